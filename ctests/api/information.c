/* Enumeration, components, options, and the calls that manage their own event set. */
#include "harness.h"

#include <dlfcn.h>

static PAPI_event_info_t info;

TEST(native_event_and_mask_names_round_trip) {
    int code = PAPI_NATIVE_MASK, event_count = 0, mask_count = 0;
    init_library();
    ASSERT_OK(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, 0));
    do {
        int mask_code = code;
        do {
            ASSERT_OK(PAPI_get_event_info(mask_code, &info));
            ASSERT(*info.long_descr && info.component_index == 0);
            if (strstr(info.symbol, "perf::")) ASSERT_EQ(get_event_code(info.symbol), mask_code);
            mask_count += mask_code != code;
        } while (PAPI_enum_cmp_event(&mask_code, PAPI_NTV_ENUM_UMASKS, 0) == PAPI_OK);
        event_count++;
    } while (PAPI_enum_event(&code, PAPI_ENUM_EVENTS) == PAPI_OK);
    ASSERT_EQ(event_count, PAPI_get_component_info(0)->num_native_events);
    ASSERT(event_count > 60 && mask_count > event_count);
}

static int count_presets(int modifier) {
    int code = PAPI_PRESET_MASK, count = 0;
    while (PAPI_enum_event(&code, modifier) == PAPI_OK) count++;
    return count;
}

static void map_presets_to_software(void) {
    setenv("PAPI_CSV_EVENT_FILE", create_temp_file("CPU,perf\nPRESET,PAPI_TOT_CYC,NOT_DERIVED," TASK_CLOCK "\nPRESET,PAPI_TOT_INS,NOT_DERIVED," PAGE_FAULTS
                                            "\nPRESET,PAPI_FP_OPS,DERIVED_POSTFIX,N0|2|*|," PAGE_FAULTS "\nPRESET,PAPI_FP_INS,NOT_DERIVED," PAGE_FAULTS "\n"), 1);
}

TEST(presets_enumerate_by_availability_and_category) {
    map_presets_to_software();
    init_library();
    ASSERT_EQ(count_presets(PAPI_ENUM_EVENTS), 107);
    ASSERT_EQ(count_presets(PAPI_PRESET_ENUM_AVAIL), 4);
    ASSERT_EQ(count_presets(PAPI_PRESET_ENUM_TLB), 4);
    ASSERT_EQ(PAPI_get_component_info(0)->num_preset_events, 4);
    ASSERT_OK(PAPI_get_event_info(PAPI_FP_OPS, &info));
    ASSERT(info.count == 1 && !strcmp(info.derived, "DERIVED_POSTFIX") && !strcmp(info.postfix, "N0|2|*|"));
    ASSERT(!strcmp(info.name[0], PAGE_FAULTS) && (int)info.code[0] == get_event_code(PAGE_FAULTS));
    ASSERT_ERROR(PAPI_query_event(PAPI_BR_INS), PAPI_ENOEVNT, "PAPI_CSV_EVENT_FILE");
}

static void check_perf_event_disabled(const char *reason) {
    int code = PAPI_NATIVE_MASK;
    ASSERT_ERROR(PAPI_add_named_event(create_empty_set(), TASK_CLOCK), PAPI_ECMP_DISABLED, reason);
    ASSERT_EQ(PAPI_enum_event(&code, PAPI_ENUM_FIRST), PAPI_ECMP_DISABLED);
    ASSERT(PAPI_get_component_info(0)->disabled && strstr(PAPI_get_component_info(0)->disabled_reason, reason));
    ASSERT_EQ(PAPI_num_hwctrs(), 0);
}

TEST(a_component_can_be_disabled_before_init) {
    const PAPI_component_info_t *info_before_init = PAPI_get_component_info(0);
    ASSERT(!strcmp(info_before_init->name, "perf_event") && !info_before_init->disabled);
    ASSERT_EQ(PAPI_get_component_index("perf_event"), 0);
    ASSERT_EQ(PAPI_disable_component_by_name("none"), PAPI_ENOCMP);
    ASSERT_OK(PAPI_disable_component_by_name("perf_event"));
    check_perf_event_disabled("PAPI_disable_component");
    ASSERT(info_before_init == PAPI_get_component_info(0));
    ASSERT_EQ(PAPI_disable_component(0), PAPI_ENOINIT);
}

TEST(environment_variable_disables_a_component) {
    capture_stderr();
    setenv("PAPI_DISABLE_COMPONENTS", " misspelt: Perf_Event,\r", 1);
    check_perf_event_disabled("PAPI_DISABLE_COMPONENTS");
    ASSERT(strstr(get_captured_stderr(), "\"misspelt\""));
}

TEST(process_options_can_be_read_and_set) {
    PAPI_option_t option;
    init_library();
    ASSERT_EQ(PAPI_get_opt(PAPI_LIB_VERSION, NULL), PAPI_VERSION);
    ASSERT(PAPI_get_opt(PAPI_MAX_CPUS, NULL) >= sysconf(_SC_NPROCESSORS_ONLN));
    ASSERT_EQ(PAPI_get_opt(PAPI_MAX_HWCTRS, NULL), PAPI_get_component_info(0)->num_cntrs);
    ASSERT_EQ(PAPI_get_component_info(0)->hardware_intr_sig, SIGRTMIN + 2);
    ASSERT_EQ(PAPI_get_opt(PAPI_CLOCKRATE, NULL), PAPI_get_hardware_info()->cpu_max_mhz);
    ASSERT(PAPI_get_opt(PAPI_HWINFO, &option) == PAPI_OK && option.hw_info == PAPI_get_hardware_info());
    ASSERT(PAPI_get_opt(PAPI_EXEINFO, &option) == PAPI_OK && option.exe_info == PAPI_get_executable_info());
    ASSERT(PAPI_get_opt(PAPI_COMPONENTINFO, &option) == PAPI_OK && option.cmp_info == PAPI_get_component_info(0));
    ASSERT(PAPI_get_opt(PAPI_PRELOAD, &option) == PAPI_OK && !strcmp(option.preload.lib_preload_env, "LD_PRELOAD"));
    ASSERT_OK(PAPI_set_opt(PAPI_DEF_ITIMER_NS, &(PAPI_option_t){.itimer.ns = 2000000}));
    ASSERT(PAPI_get_opt(PAPI_DEF_ITIMER, &option) == PAPI_OK && option.itimer.ns == 2000000);
    ASSERT_EQ(PAPI_set_opt(PAPI_DATA_ADDRESS, &option), PAPI_ENOSUPP);
    ASSERT_EQ(PAPI_set_opt(PAPI_MAX_CPUS, &option), PAPI_EINVAL);
    ASSERT_EQ(PAPI_get_opt(999, &option), PAPI_EINVAL);
}

TEST(process_info_reflects_the_current_state) {
    PAPI_dmem_info_t before, after;
    init_library();
    const PAPI_address_map_t *address_map = &PAPI_get_executable_info()->address_info;
    ASSERT((char *)address_map->text_start <= (char *)main && (char *)main < (char *)address_map->text_end);
    const PAPI_shlib_info_t *libraries = PAPI_get_shared_lib_info();
    ASSERT(libraries == PAPI_get_shared_lib_info() && dlopen("libresolv.so.2", RTLD_NOW));
    ASSERT_EQ(PAPI_get_shared_lib_info()->count, libraries->count + 1);
    ASSERT_OK(PAPI_get_dmem_info(&before));
    ASSERT(mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
    ASSERT_OK(PAPI_get_dmem_info(&after));
    ASSERT_BETWEEN(after.resident - before.resident, 63 << 10, 66 << 10);
}

TEST(rates_cover_the_time_since_the_last_call) {
    float real_time, cpu_time, rate;
    long long count, reference_cycles, core_cycles;
    map_presets_to_software();
    ASSERT_EQ(PAPI_rate_stop(), PAPI_ENOEVNT);
    ASSERT_EQ(PAPI_flops_rate(PAPI_TOT_INS, &real_time, &cpu_time, &count, &rate), PAPI_ENOEVNT);
    ASSERT_OK(PAPI_flops_rate(PAPI_FP_OPS, &real_time, &cpu_time, &count, &rate));
    ASSERT(count == 0 && real_time == 0 && rate == 0);
    for (int pages = 4000; pages > 0; pages -= 2000) {
        touch_pages(pages);
        usleep(50000);
        ASSERT_OK(PAPI_flops_rate(PAPI_FP_OPS, &real_time, &cpu_time, &count, &rate));
        ASSERT_BETWEEN(count, 2 * pages, 2 * pages + 60);
        ASSERT(cpu_time > 0 && real_time > cpu_time + 0.045);
        ASSERT_BETWEEN(rate * cpu_time * 1e6, count - 2, count + 2);
    }
    ASSERT_OK(PAPI_ipc(&real_time, &cpu_time, &count, &rate));
    touch_pages(1000);
    ASSERT_OK(PAPI_ipc(&real_time, &cpu_time, &count, &rate));
    ASSERT_BETWEEN(count, 1000, 1030);
    ASSERT_OK(PAPI_epc(PAPI_FP_OPS, &real_time, &cpu_time, &reference_cycles, &core_cycles, &count, &rate));
    touch_pages(1000);
    ASSERT_OK(PAPI_epc(PAPI_FP_OPS, &real_time, &cpu_time, &reference_cycles, &core_cycles, &count, &rate));
    ASSERT_BETWEEN(count, 2000, 2060);
    ASSERT_BETWEEN(rate * core_cycles, count - 2, count + 2);
    ASSERT_OK(PAPI_rate_stop());
    ASSERT_EQ(create_empty_set(), 0);
}

TEST(papi_5_rates_cover_the_time_since_the_first_call) {
    float real_time, cpu_time, rate;
    long long count;
    map_presets_to_software();
    for (int call = 0; call < 3; call++) {
        ASSERT_OK(PAPI_flips(&real_time, &cpu_time, &count, &rate));
        ASSERT_BETWEEN(count, 1000 * call, 1030 * call);
        touch_pages(1000);
    }
    ASSERT_OK(PAPI_stop_counters(NULL, 0));
    ASSERT_OK(PAPI_flops(&real_time, &cpu_time, &count, &rate));
    ASSERT_EQ(count, 0);
}

TEST(papi_5_counter_calls_count_page_faults) {
    int events[] = {PAPI_TOT_CYC, PAPI_TOT_INS}, unavailable_event = PAPI_BR_INS;
    long long values[2];
    map_presets_to_software();
    ASSERT(PAPI_num_counters() >= 2);
    ASSERT_EQ(PAPI_is_initialized(), PAPI_HIGH_LEVEL_INITED);
    ASSERT_EQ(PAPI_read_counters(values, 2), PAPI_EINVAL);
    ASSERT_EQ(PAPI_start_counters(&unavailable_event, 1), PAPI_ENOEVNT);
    ASSERT_OK(PAPI_start_counters(events, 2));
    ASSERT_EQ(PAPI_start_counters(events, 2), PAPI_EINVAL);
    touch_pages(1000);
    ASSERT_EQ(PAPI_read_counters(values, 1), PAPI_EINVAL);
    ASSERT_OK(PAPI_read_counters(values, 2));
    ASSERT_BETWEEN(values[1], 1000, 1030);
    touch_pages(500);
    ASSERT_OK(PAPI_accum_counters(values, 2));
    ASSERT_BETWEEN(values[1], 1500, 1540);
    touch_pages(200);
    ASSERT_OK(PAPI_stop_counters(values, 2));
    ASSERT_BETWEEN(values[1], 200, 210);
    ASSERT_EQ(PAPI_stop_counters(values, 2), PAPI_ENOTRUN);
}
