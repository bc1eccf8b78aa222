/* Event names in perf's PMU/TERMS/ syntax, and the uncore component. */
#include "fake_pmus.h"

enum { IMC = FIRST_FAKE_TYPE, POWER = IMC + 2, UNCORE = 1 };

static void create_core_pmu(void) {
    hide_real_pmus();
    add_pmu("cpu", PERF_TYPE_RAW);
    write_pmu_file("cpu", "format/inv", "config:23\n");
    write_pmu_file("cpu", "format/ldlat", "config1:0-15\n");
    write_pmu_file("cpu", "format/filter", "config3:0-63\n");
    write_pmu_file("cpu", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n");
    write_pmu_file("cpu", "events/open-ended", "event=0x5,umask=?\n");
}

static void create_uncore_pmus(void) {
    hide_real_pmus();
    add_uncore_pmu("uncore_imc_0", IMC, "0\n");
    add_uncore_pmu("uncore_imc_1", IMC + 1, "0\n");
    write_pmu_file("uncore_imc_0", "events/cas_count_read", "event=0x04,umask=0x03\n");
    write_pmu_file("uncore_imc_1", "events/cas_count_read", "event=0x04,umask=0x03\n");
    add_uncore_pmu("power", POWER, "0-1\n");
    write_pmu_file("power", "events/energy-pkg", "event=0x02\n");
    write_pmu_file("power", "events/energy-pkg.scale", "2.3283064365386962890625e-10\n");
    write_pmu_file("power", "events/energy-pkg.unit", "Joules\n");
}

static struct perf_event_attr encode_event(const char *name) {
    CREATE_SET(name);
    return get_last_open_call().attr;
}

/* Returns the names with a slash that `component` enumerates, each followed by a space. */
static const char *list_sysfs_events(int component) {
    static char names[4096];
    char name[PAPI_MAX_STR_LEN];
    int code = PAPI_NATIVE_MASK;
    names[0] = 0;
    for (int modifier = PAPI_ENUM_FIRST; PAPI_enum_cmp_event(&code, modifier, component) == PAPI_OK; modifier = PAPI_ENUM_EVENTS) {
        ASSERT_OK(PAPI_event_code_to_name(code, name));
        if (strchr(name, '/')) strcat(strcat(names, name), " ");
    }
    return names;
}

TEST(msr_pmu_counts_with_other_events) {
    long long counts[3];
    if (access(PMU_DIRECTORY "/msr/events/tsc", R_OK) != 0 || !can_count_kernel()) SKIP("needs the msr PMU, and permission to count in kernel mode");
    int set = CREATE_SET("msr/tsc/", TASK_CLOCK, "MSR/event=0/");
    ASSERT_OK(PAPI_start(set));
    spin_for_ns(20 * NS_PER_MS);
    ASSERT_OK(PAPI_stop(set, counts));
    /* The TSC frequency is between 0.5 and 6 GHz. */
    ASSERT_BETWEEN(counts[0], counts[1] / 2, counts[1] * 6);
    ASSERT_EQ(counts[2], counts[0]);
    ASSERT_ERROR(PAPI_add_named_event(set, "msr/tsc/u"), PAPI_ENOEVNT, "PMU", "qualifier");
}

TEST(terms_are_encoded_by_the_sysfs_formats) {
    create_core_pmu();
    ASSERT_EQ(encode_event("cpu/event=0xc0,umask=0/").config, 0xc0);
    ASSERT_EQ(encode_event("CPU/ Event=0X1C2 , umask=255, inv, name=mine /").config, 0x10080ffc2);
    ASSERT_EQ(encode_event("cpu/config=0x1234/").config, 0x1234);
    ASSERT_EQ(encode_event("cpu/MEM-LOADS/").config, 0x1cd);
    ASSERT_EQ(encode_event("cpu/ldlat=64,mem-loads/").config1 & ~2, 64);
    ASSERT_EQ(encode_event("cpu/open-ended,umask=2/").config, 0x205);
    ASSERT(encode_event("cpu/event=1/").exclude_kernel);
    if (can_count_kernel()) ASSERT(encode_event("cpu/event=1/k").exclude_user && !encode_event("cpu/event=1/uk").exclude_kernel);
    CREATE_SET("cpu/event=1/u:cpu=0");
    ASSERT_EQ(get_last_open_call().cpu, 0);
    ASSERT(!strcmp(list_sysfs_events(0), "cpu/mem-loads/ cpu/open-ended/ "));
}

TEST(invalid_name_errors_identify_the_term) {
    create_core_pmu();
    int set = create_empty_set();
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu/event=0x1000/"), PAPI_ENOEVNT, "12");
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu/event=x/"), PAPI_ENOEVNT, "\"x\"");
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu/evnt=1/"), PAPI_ENOEVNT, "\"evnt\"", "event, filter");
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu/../"), PAPI_ENOEVNT, "\"..\"");
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu/event=1"), PAPI_ENOEVNT, "cpu/TERM=VALUE");
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu//"), PAPI_ENOEVNT, "cpu/TERM=VALUE");
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu/event=1/z"), PAPI_ENOEVNT, "\"z\"", "cpu=N");
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu/open-ended/"), PAPI_ENOEVNT, "umask=N");
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu/mem-loads,open-ended/"), PAPI_ENOEVNT, "cpu/mem-loads,open-ended/");
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu/filter=1/"), PAPI_ENOSUPP, "config3");
    ASSERT_ERROR(PAPI_add_named_event(set, "gpu/event=1/"), PAPI_ENOEVNT, "PMU \"gpu\"");
    ASSERT_ERROR(PAPI_add_named_event(set, "cpu/foo/"), PAPI_ENOEVNT, "mem-loads");
    ASSERT_EQ(open_call_count, 0);
}

TEST(uncore_component_is_disabled_without_uncore_pmus) {
    create_core_pmu();
    init_library();
    ASSERT_EQ(PAPI_get_component_index("perf_event_uncore"), UNCORE);
    ASSERT_CONTAINS(PAPI_get_component_info(UNCORE)->disabled_reason, "uncore PMU");
}

TEST(uncore_events_are_listed_with_their_units) {
    PAPI_event_info_t info;
    create_uncore_pmus();
    init_library();
    ASSERT(!strcmp(list_sysfs_events(UNCORE), "power/energy-pkg/ uncore_imc_0/cas_count_read/ uncore_imc_1/cas_count_read/ "));
    ASSERT(!strcmp(list_sysfs_events(0), ""));
    ASSERT_OK(PAPI_get_event_info(get_event_code("perf_event_uncore:::power/energy-pkg/"), &info));
    ASSERT_EQ(info.component_index, UNCORE);
    ASSERT(!strcmp(info.units, "2.3283064365386962890625e-10 Joules"));
}

TEST(uncore_event_sums_over_its_cpumask_and_boxes) {
    long long counts[3];
    require_root();
    pin_to_cpu(1);
    create_uncore_pmus();
    int set = CREATE_SET("power/energy-pkg/", "imc/cas_count_read/", "power/energy-pkg/:cpu=1");
    ASSERT_EQ(PAPI_get_component_info(UNCORE)->disabled, PAPI_OK);
    ASSERT_OK(PAPI_start(set));
    touch_pages(3000);
    pin_to_cpu(0);
    touch_pages(2000);
    ASSERT_OK(PAPI_stop(set, counts));
    ASSERT(counts[0] >= 5000 && counts[1] >= 2 * 2000 && counts[2] >= 3000 && counts[0] >= counts[2] + 2000);
}

TEST(each_uncore_box_is_opened_on_its_own_cpumask) {
    long long counts[3];
    require_root();
    pin_to_cpu(1);
    hide_real_pmus();
    for (int cpu = 0; cpu < 2; cpu++) {
        add_uncore_pmu(cpu ? "amd_umc_1" : "amd_umc_0", FIRST_FAKE_TYPE + cpu, cpu ? "1\n" : "0\n");
        fake_pmus[FIRST_FAKE_TYPE + cpu].rejected_cpu_mask = ~(1 << cpu);
    }
    int set = CREATE_SET("amd_umc/event=1/", "amd_umc/event=2/:cpu=0", "amd_umc/event=3/:cpu=1");
    ASSERT_ERROR(PAPI_add_named_event(set, "amd_umc_0/event=4/:cpu=1"), PAPI_ENOEVNT, strerror(ENODEV));
    ASSERT_OK(PAPI_start(set));
    touch_pages(3000);
    pin_to_cpu(0);
    touch_pages(2000);
    ASSERT_OK(PAPI_stop(set, counts));
    ASSERT(counts[0] >= 5000 && counts[1] >= 2000 && counts[2] >= 3000);
    for (int index = 0; index < open_call_count; index++) ASSERT_EQ(open_calls[index].cpu, open_calls[index].type - FIRST_FAKE_TYPE);
}

TEST(psys_event_requires_its_powercap_zone) {
    require_root();
    create_uncore_pmus();
    write_pmu_file("power", "events/energy-psys", "event=0x05\n");
    ASSERT(mount_tmpfs("/sys/class"));
    ASSERT_ERROR(PAPI_add_named_event(create_empty_set(), "power/energy-psys/"), PAPI_ENOSUPP, "/sys/class/powercap", "psys");
    ASSERT_ERROR(PAPI_add_named_event(create_empty_set(), "power/event=5/"), PAPI_ENOSUPP, "/sys/class/powercap", "psys");
    CREATE_SET("uncore_imc_0/event=5/");
    write_file("/sys/class/powercap/intel-rapl:1/name", "psys\n");
    CREATE_SET("power/energy-psys/");
}

TEST(uncore_set_attaches_to_a_cpu) {
    require_root();
    pin_to_cpu(1);
    create_uncore_pmus();
    int set = create_empty_set();
    PAPI_option_t option = {.cpu = {.eventset = set, .cpu_num = 1}};
    ASSERT_OK(PAPI_assign_eventset_component(set, UNCORE));
    ASSERT_OK(PAPI_set_opt(PAPI_CPU_ATTACH, &option));
    ASSERT_OK(set_granularity(set, PAPI_GRN_SYS));
    ASSERT_OK(set_domain(set, PAPI_DOM_ALL));
    ASSERT_OK(PAPI_add_named_event(set, "uncore_imc_1/cas_count_read/"));
    ASSERT(open_call_count == 1 && open_calls[0].type == IMC + 1 && open_calls[0].cpu == 1 && open_calls[0].attr.config == 0x304);
}

TEST(uncore_permission_matches_the_kernels) {
    struct perf_event_attr attr = {.size = sizeof attr, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    create_uncore_pmus();
    if (can_count_kernel()) switch_to_nobody();
    int is_allowed = syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0) >= 0, set = create_empty_set();
    ASSERT_EQ(PAPI_get_component_info(UNCORE)->disabled, is_allowed ? PAPI_OK : PAPI_EPERM);
    if (is_allowed) ASSERT_OK(PAPI_add_named_event(set, "power/energy-pkg/"));
    else ASSERT_ERROR(PAPI_add_named_event(set, "power/energy-pkg/"), PAPI_EPERM, "perf_event_paranoid");
}
