/* The preset tables: this CPU's, and those that LIBPFM_FORCE_PMU selects.
 * pmusim: -w -t 0 spr,icx,zen4 */
#include "guest.h"
#include "loop.h"

static PAPI_event_info_t describe_event(int code) {
    PAPI_event_info_t info;
    ASSERT_OK(PAPI_get_event_info(code, &info));
    return info;
}

static void force_pmu(const char *pmu) {
    setenv("LIBPFM_FORCE_PMU", pmu, 1);
    setenv("PAPI_LIBPFM", "none", 1);
}

/* A PMU of the other architecture. */
#ifdef __aarch64__
#define OTHER_PMU "skx"
#define OTHER_EVENT "L1D:REPLACEMENT"
#else
#define OTHER_PMU "arm_ac53"
#define OTHER_EVENT "L1D_CACHE_REFILL"
#endif

TEST(a_forced_pmu_lists_its_whole_table) {
    int code = PAPI_PRESET_MASK, listed_count = 1;
    force_pmu(" AMD64_fam1ah_zen5,0");
    init_library();
    if (describe_event(code).count == 0) listed_count = 0;
    while (PAPI_enum_event(&code, PAPI_PRESET_ENUM_AVAIL) == PAPI_OK) listed_count++;
    /* The number that the manual states. */
    ASSERT_EQ(listed_count, 55);
}

TEST(presets_report_their_derived_type_and_note) {
    force_pmu("arm_ac53");
    init_library();
    ASSERT(!strcmp(describe_event(PAPI_L1_DCM).derived, "NOT_DERIVED"));
    ASSERT(!strcmp(describe_event(PAPI_L1_TCM).derived, "DERIVED_ADD"));
    ASSERT(!strcmp(describe_event(PAPI_L1_DCH).derived, "DERIVED_SUB"));
    ASSERT(!strcmp(describe_event(PAPI_L1_DCH).name[1], "L1D_CACHE_REFILL"));
    ASSERT(!strcmp(describe_event(PAPI_L1_TCH).postfix, "N0|N1|+|N2|-|N3|-|"));
    ASSERT(strstr(describe_event(PAPI_L2_DCM).note, "unified"));
    ASSERT_EQ(describe_event(PAPI_FP_OPS).count, 0);
}

TEST(events_of_a_forced_foreign_pmu_are_rejected) {
    force_pmu(OTHER_PMU);
    int set = create_empty_set();
    ASSERT_ERROR(PAPI_add_event(set, PAPI_L1_DCM), PAPI_ENOSUPP, "LIBPFM_FORCE_PMU");
    ASSERT_ERROR(PAPI_query_event(PAPI_L1_DCM), PAPI_ENOSUPP, "LIBPFM_FORCE_PMU");
    ASSERT_ERROR(PAPI_add_event(set, get_event_code(OTHER_PMU "::" OTHER_EVENT ":u")), PAPI_ENOSUPP, OTHER_EVENT, "LIBPFM_ENCODE_INACTIVE");
    ASSERT_OK(PAPI_add_named_event(set, PAGE_FAULTS));
    if (has_pmu()) ASSERT_OK(PAPI_add_event(set, PAPI_TOT_INS));
}

TEST(event_file_uses_the_section_of_the_forced_pmu) {
    int code;
    force_pmu("clx");
    setenv("PAPI_USER_EVENTS_FILE",
           create_temp_file("CPU,CLX\nEVENT,MATCHING,NOT_DERIVED,l1d:replacement\nCPU,icx\nEVENT,OTHER,NOT_DERIVED," PAGE_FAULTS "\n"), 1);
    init_library();
    ASSERT_EQ(describe_event(get_event_code("MATCHING")).count, 1);
    ASSERT_EQ(PAPI_event_name_to_code("OTHER", &code), PAPI_ENOEVNT);
}

TEST(built_in_table_events_count_without_libpfm) {
    long long counts[4];
    require_virtual_pmu();
    setenv("PAPI_LIBPFM", "none", 1);
    int set = is_pmu_emulated() ? CREATE_SET("PAPI_TOT_INS", "inst_retired", "arm_ac53::CPU_CYCLES:u=1", "PAPI_L1_DCM")
              : is_model("zen4") ? CREATE_SET("PAPI_TOT_INS", "retired_instructions", "CYCLES_NOT_IN_HALT:u=1", "PAPI_L1_DCM")
                                 : CREATE_SET("PAPI_TOT_INS", "inst_retired:any_p", "CPU_CLK_UNHALTED:THREAD_P:u=1", "PAPI_L1_DCM");
    ASSERT_OK(PAPI_start(set));
    run_loop(100000);
    ASSERT_OK(PAPI_stop(set, counts));
    ASSERT_BETWEEN(counts[0], 200000, 202000);
    ASSERT_BETWEEN(counts[1], counts[0] - 500, counts[0] + 500);
    ASSERT_BETWEEN(counts[2], 2 * counts[0] - 1000, 2 * counts[0] + 1000);
}
