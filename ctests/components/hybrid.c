/* Hybrid CPUs, on fake PMUs whose events all count page faults. CPU 0 is a P core and CPU 1 an E core. */
#include "fake_pmus.h"

enum { P_CORE_TYPE = PERF_TYPE_RAW, E_CORE_TYPE = FIRST_FAKE_TYPE, ALDER_LAKE = 151, UNKNOWN_MODEL = 255, MAX_EXTRA_FAULTS = 40 };

#define ASSERT_FAULT_COUNT(value, expected) ASSERT_BETWEEN(value, expected, (expected) + MAX_EXTRA_FAULTS)

static void allow_both_cpus(void) {
    cpu_set_t cpu_set;
    CPU_ZERO(&cpu_set);
    CPU_SET(0, &cpu_set);
    CPU_SET(1, &cpu_set);
    ASSERT(sched_setaffinity(0, sizeof cpu_set, &cpu_set) == 0);
}

static void create_hybrid_cpu(int model) {
    pin_to_cpu(0);
    pin_to_cpu(1);
    allow_both_cpus();
    hide_real_pmus();
    mount_intel_cpuinfo(model);
    add_core_pmu("cpu_core", P_CORE_TYPE, 0);
    add_core_pmu("cpu_atom", E_CORE_TYPE, 1);
}

/* Counts 1000 page faults on the P core and 300 on the E core. */
static void count_on_both_cores(int set, long long *counts) {
    pin_to_cpu(0);
    ASSERT_OK(PAPI_start(set));
    touch_pages(1000);
    pin_to_cpu(1);
    touch_pages(300);
    ASSERT_OK(PAPI_stop(set, counts));
}

static int was_opened(int type, unsigned long long config) {
    int found = 0;
    for (int index = 0; index < open_call_count; index++)
        found |= open_calls[index].type == type && open_calls[index].attr.config == config;
    return found;
}

TEST(counts_are_summed_across_core_types) {
    long long counts[5];
    create_hybrid_cpu(UNKNOWN_MODEL);
    int set = CREATE_SET("PAPI_TOT_INS", PAGE_FAULTS, "r1234", "cpu_core/event=1/", "cpu_atom/event=1/");
    for (int round = 0; round < 2; round++) {
        count_on_both_cores(set, counts);
        for (int event = 0; event < 3; event++) ASSERT_FAULT_COUNT(counts[event], 1300);
        ASSERT_FAULT_COUNT(counts[3], 1000);
        ASSERT_FAULT_COUNT(counts[4], 300);
    }
    ASSERT(was_opened(P_CORE_TYPE, 0x1234) && was_opened(E_CORE_TYPE, 0x1234));
}

TEST(preset_opens_each_core_types_native_events) {
    long long counts[2];
    PAPI_event_info_t info;
    create_hybrid_cpu(ALDER_LAKE);
    int set = CREATE_SET("PAPI_BR_CN", "BR_INST_RETIRED:COND");
    ASSERT(was_opened(P_CORE_TYPE, 0x11c4) && was_opened(E_CORE_TYPE, 0x7ec4));
    count_on_both_cores(set, counts);
    ASSERT_FAULT_COUNT(counts[0], 1300);
    ASSERT_FAULT_COUNT(counts[1], 1300);

    ASSERT_OK(PAPI_get_event_info(PAPI_LD_INS, &info));
    ASSERT(!strcmp(info.derived, "DERIVED_ADD") && strstr(info.name[0], "adl_glc::") && strstr(info.name[1], "adl_grt::"));
    allow_both_cpus();
    count_on_both_cores(CREATE_SET("PAPI_LD_INS"), counts);
    ASSERT_FAULT_COUNT(counts[0], 1300);
}

TEST(preset_of_one_core_type_requires_cpu_affinity) {
    long long count;
    create_hybrid_cpu(ALDER_LAKE);
    int set = create_empty_set();
    ASSERT_ERROR(PAPI_add_event(set, PAPI_VEC_INS), PAPI_ENOEVNT, "cpu_core", "taskset -c 0");
    pin_to_cpu(1);
    ASSERT_ERROR(PAPI_query_event(PAPI_VEC_INS), PAPI_ENOEVNT, "taskset -c 0");
    pin_to_cpu(0);
    ASSERT_OK(PAPI_add_event(set, PAPI_VEC_INS));
    ASSERT_OK(PAPI_start(set));
    touch_pages(500);
    ASSERT_OK(PAPI_stop(set, &count));
    ASSERT_FAULT_COUNT(count, 500);
}

TEST(migration_to_an_unsupported_core_type_returns_eclost) {
    long long count;
    create_hybrid_cpu(ALDER_LAKE);
    pin_to_cpu(0);
    int set = CREATE_SET("PAPI_VEC_INS");
    ASSERT_OK(PAPI_start(set));
    pin_to_cpu(1);
    touch_pages(10);
    pin_to_cpu(0);
    ASSERT_ERROR(PAPI_read(set, &count), PAPI_ECLOST, "sched_setaffinity");
    ASSERT_ERROR(PAPI_stop(set, &count), PAPI_ECLOST, "sched_setaffinity");
    ASSERT_OK(PAPI_start(set));
    touch_pages(100);
    ASSERT_OK(PAPI_stop(set, &count));
    ASSERT_FAULT_COUNT(count, 100);
}

TEST(generic_event_of_one_driver_requires_cpu_affinity) {
    create_hybrid_cpu(UNKNOWN_MODEL);
    type_without_cache_events = P_CORE_TYPE;
    int set = create_empty_set();
    ASSERT_ERROR(PAPI_add_event(set, PAPI_L1_ICM), PAPI_ENOEVNT, "cpu_atom", "taskset -c 1");
    pin_to_cpu(1);
    ASSERT_OK(PAPI_add_event(set, PAPI_L1_ICM));
}

TEST(multiplex_scaling_excludes_time_on_the_other_core_type) {
    long long counts[2];
    create_hybrid_cpu(ALDER_LAKE);
    int set = create_empty_set();
    ASSERT_OK(PAPI_assign_eventset_component(set, 0));
    ASSERT_OK(PAPI_set_multiplex(set));
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu_atom/event=1/"), PAPI_ENOEVNT, "cpu_atom", "taskset -c 1");
    ASSERT_OK(PAPI_add_event(set, PAPI_TOT_CYC));
    ASSERT_OK(PAPI_add_event(set, PAPI_LD_INS));
    pin_to_cpu(0);
    ASSERT_OK(PAPI_start(set));
    for (int cpu = 0; cpu < 2; cpu++) {
        pin_to_cpu(cpu);
        touch_pages(1000);
        spin_for_ns(50 * NS_PER_MS);
    }
    ASSERT_OK(PAPI_stop(set, counts));
    ASSERT_BETWEEN(counts[0], 2000, 2400);
    ASSERT_BETWEEN(counts[1], 2000, 2400);
}

TEST(watchdog_counter_is_reserved_on_every_core_type) {
    const char *names[] = {"r1", "r2", "r3", "r4", "r5", "r6", "r7"};
    create_hybrid_cpu(ALDER_LAKE);
    fake_pmus[P_CORE_TYPE].max_group_size = 10;
    fake_pmus[E_CORE_TYPE].max_group_size = 6;
    ASSERT(mount_tmpfs("/proc/sys/kernel"));
    for (int has_watchdog = 0; has_watchdog < 2; has_watchdog++)
        for (int cpu = 0; cpu < 2; cpu++) {
            int set = create_empty_set(), event_count = 0;
            write_file("/proc/sys/kernel/nmi_watchdog", has_watchdog ? "1\n" : "0\n");
            pin_to_cpu(cpu);
            while (event_count < ARRAY_LENGTH(names) && PAPI_add_named_event(set, names[event_count]) == PAPI_OK) event_count++;
            ASSERT_EQ(event_count, 6 - has_watchdog);
        }
}

TEST(set_bound_to_one_cpu_opens_only_its_core_type) {
    long long count;
    create_hybrid_cpu(ALDER_LAKE);
    int set = CREATE_SET("perf::INSTRUCTIONS:cpu=1");
    ASSERT_ERROR(PAPI_add_named_event(set, "adl_glc::BR_INST_RETIRED:COND:cpu=1"), PAPI_ENOEVNT, "cpu_core", "taskset -c 0");
    ASSERT_ERROR(PAPI_add_named_event(set, "perf::INSTRUCTIONS:cpu=9999"), PAPI_EINVAL, "CPU 9999");
    count_on_both_cores(set, &count);
    ASSERT_FAULT_COUNT(count, 300);
}

TEST(per_cpu_granularity_counts_on_each_core_type) {
    require_root();
    create_hybrid_cpu(ALDER_LAKE);
    int set = create_empty_set(), row_length = PAPI_get_opt(PAPI_MAX_HWCTRS, NULL);
    if (sysconf(_SC_NPROCESSORS_ONLN) != 2) SKIP("needs exactly two online CPUs");
    long long counts[2 * row_length];
    ASSERT_OK(PAPI_assign_eventset_component(set, 0));
    ASSERT_OK(set_granularity(set, PAPI_GRN_SYS_CPU));
    ASSERT_OK(PAPI_add_event(set, PAPI_LD_INS));
    ASSERT_OK(PAPI_add_named_event(set, PAGE_FAULTS));
    count_on_both_cores(set, counts);
    ASSERT(counts[0] >= 1000 && counts[1] >= 1000 && counts[row_length] >= 300 && counts[row_length + 1] >= 300);
}
