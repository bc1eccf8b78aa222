/* The Cray X2, a described PMU: it lists events, assigns counters and detects conflicts, but does not count. */
#include "harness.h"

static void init_with_forced_pmu(const char *pmu) {
    ASSERT(setenv("LIBPFM_FORCE_PMU", pmu, 1) == 0);
    init_library();
}

struct assignment { char kind[16]; int chip, counter, selector, data_register; };

static struct assignment get_assignment(int code) {
    static PAPI_event_info_t info;
    struct assignment assignment;
    ASSERT_OK(PAPI_get_event_info(code, &info));
    const char *fields = strstr(info.long_descr, "kind=");
    ASSERT(fields);
    ASSERT_EQ(sscanf(fields, "kind=%15s chip=%d counter=%d selector=%d register=%d", assignment.kind, &assignment.chip,
                 &assignment.counter, &assignment.selector, &assignment.data_register), 5);
    return assignment;
}

TEST(all_events_are_listed_with_their_registers) {
    init_with_forced_pmu("crayx2");
    int code = PAPI_NATIVE_MASK, processor_count = 0, cache_count = 0, memory_count = 0;
    ASSERT_OK(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, 0));
    do {
        char name[PAPI_MAX_STR_LEN];
        struct assignment assignment = get_assignment(code);
        ASSERT_OK(PAPI_event_code_to_name(code, name));
        ASSERT_EQ(get_event_code(name), code);
        ASSERT_EQ(PAPI_get_event_component(code), 0);
        ASSERT_OK(PAPI_query_event(code));
        if (!strcmp(assignment.kind, "processor")) {
            processor_count++;
            ASSERT_EQ(assignment.data_register, assignment.counter);
        } else if (!strcmp(assignment.kind, "cache")) {
            cache_count++;
            ASSERT_EQ(assignment.data_register, 32 + assignment.counter);
        } else {
            memory_count++;
            ASSERT_EQ(atoi(strchr(name, '@') + 1), assignment.chip);
            ASSERT_EQ(assignment.data_register, 48 + 28 * assignment.chip + assignment.counter);
        }
    } while (PAPI_enum_cmp_event(&code, PAPI_ENUM_EVENTS, 0) == PAPI_OK);
    ASSERT_EQ(processor_count, 119);
    ASSERT_EQ(cache_count, 55);
    ASSERT_EQ(memory_count, 16 * 96);
    const PAPI_component_info_t *component = PAPI_get_component_info(0);
    ASSERT_EQ(component->num_native_events, processor_count + cache_count + memory_count);
    ASSERT_EQ(component->num_cntrs, 496);
    ASSERT_EQ(component->num_preset_events, 2);
    ASSERT(!component->disabled && !strcmp(component->pmu_names[0], "crayx2"));
}

TEST(set_lists_each_events_register) {
    init_with_forced_pmu(" CrayX2 ");
    int set = CREATE_SET("crayx2::cycles", "VOPS_VL_32-BIT", "ls/vs", "AMOS@0", "AMOS@15", "W_SWORD_NGETS@15");
    int codes[6], count = ARRAY_LENGTH(codes), registers[] = {0, 17, 33, 64, 484, 495}, selectors[] = {0, 2, 3, 1, 1, 0};
    ASSERT_OK(PAPI_list_events(set, codes, &count));
    ASSERT_EQ(count, ARRAY_LENGTH(codes));
    for (int index = 0; index < count; index++) {
        ASSERT_EQ(get_assignment(codes[index]).data_register, registers[index]);
        ASSERT_EQ(get_assignment(codes[index]).selector, selectors[index]);
    }
}

TEST(two_events_of_one_counter_conflict) {
    init_with_forced_pmu("crayx2");
    int set = CREATE_SET("ITLB_MISS", "L2_MISSES", "AMOS@3", "CYCLES", "PAPI_TOT_CYC", "PAPI_TOT_INS");
    ASSERT_ERROR(PAPI_add_named_event(set, "JB_CORRECT"), PAPI_ECNFLCT, "ITLB_MISS", "JB_CORRECT", "processor counter 2");
    ASSERT_ERROR(PAPI_add_named_event(set, "REQUESTS"), PAPI_ECNFLCT, "L2_MISSES", "cache counter 0");
    ASSERT_ERROR(PAPI_add_named_event(set, "MM0_ANY_BANK_BUSY@3"), PAPI_ECNFLCT, "AMOS@3", "memory counter 16");
    ASSERT_ERROR(PAPI_add_named_event(set, "MM0_ANY_BANK_BUSY@4"), PAPI_ECNFLCT, "AMOS@3", "memory counter 16", "selector");
    ASSERT_EQ(PAPI_num_events(set), 6);
    ASSERT_OK(PAPI_remove_named_event(set, "AMOS@3"));
    ASSERT_OK(PAPI_add_named_event(set, "MM0_ANY_BANK_BUSY@4"));
}

TEST(start_and_multiplex_are_not_supported) {
    init_with_forced_pmu("crayx2");
    int set = CREATE_SET("CYCLES"), state;
    long long value;
    ASSERT_ERROR(PAPI_start(set), PAPI_ENOSUPP, "LIBPFM_FORCE_PMU");
    ASSERT_OK(PAPI_state(set, &state));
    ASSERT_EQ(state, PAPI_STOPPED);
    ASSERT_EQ(PAPI_stop(set, &value), PAPI_ENOTRUN);
    ASSERT_ERROR(PAPI_set_multiplex(set), PAPI_ENOSUPP, "multiplex");
}

TEST(invalid_name_errors_give_the_valid_form) {
    init_with_forced_pmu("crayx2");
    int set = create_empty_set();
    ASSERT_ERROR(PAPI_add_named_event(set, "AMOS"), PAPI_ENOEVNT, "AMOS@0", "AMOS@15");
    ASSERT_ERROR(PAPI_add_named_event(set, "AMOS@16"), PAPI_ENOEVNT, "AMOS@0", "AMOS@15");
    ASSERT_ERROR(PAPI_add_named_event(set, "CYCLES:u"), PAPI_ENOEVNT, "qualifier");
    ASSERT_EQ(PAPI_add_named_event(set, "perf::CYCLES"), PAPI_ENOEVNT);
    ASSERT_EQ(PAPI_add_event(set, PAPI_BR_INS), PAPI_ENOEVNT);
}

TEST(user_events_conflict_on_shared_counters) {
    const char *definitions = "CPU,crayx2\nEVENT,FLOPS,DERIVED_ADD,VOPS_FP_ADD,VOPS_FP_MULT\nEVENT,CLASH,DERIVED_ADD,INST_V,INST_V_FP\n";
    ASSERT(setenv("PAPI_USER_EVENTS_FILE", create_temp_file(definitions), 1) == 0);
    init_with_forced_pmu("crayx2");
    int set = CREATE_SET("FLOPS", "VOPS_FP_ADD");
    ASSERT_ERROR(PAPI_add_named_event(set, "JTB_CORRECT"), PAPI_ECNFLCT, "VOPS_FP_MULT");
    ASSERT_ERROR(PAPI_add_named_event(set, "CLASH"), PAPI_ECNFLCT, "CLASH", "INST_V_FP");
}

TEST(crayx2_events_are_unknown_unless_the_pmu_is_forced) {
    ASSERT_EQ(PAPI_add_named_event(create_empty_set(), "crayx2::CYCLES"), PAPI_ENOEVNT);
}
