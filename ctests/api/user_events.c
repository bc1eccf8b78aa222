/* User-defined events and replaced presets, on known numbers of page faults. */
#include "event_sets.h"

#define MINOR_FAULTS "perf::MINOR-FAULTS"
#define MAJOR_FAULTS "perf::MAJOR-FAULTS"
enum { PAGE_COUNT = 600 };

static void init_with_event_file(const char *variable, const char *text) {
    capture_stderr();
    ASSERT(setenv(variable, create_temp_file(text), 1) == 0);
    init_library();
}

static int load_event_file(const char *path) {
    PAPI_option_t option = {.events_file = (char *)path};
    return PAPI_set_opt(PAPI_USER_EVENTS_FILE, &option);
}

/* The first round absorbs the page faults of the code itself. */
static void count_page_touches(int set, long long *values) {
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(PAPI_start(set));
        touch_pages(PAGE_COUNT);
        ASSERT_OK(PAPI_stop(set, values));
    }
}

static long long count_event(const char *name) {
    long long value;
    count_page_touches(CREATE_SET(name), &value);
    return value;
}

/* Returns the captured warning from `subject` to the end of its line. */
static const char *find_warning(const char *subject) {
    ASSERT_CONTAINS(get_captured_stderr(), subject);
    const char *warning = strstr(get_captured_stderr(), subject);
    return strtok((char *)warning, "\n");
}

TEST(every_derived_type_counts_exactly) {
    init_with_event_file("PAPI_USER_EVENTS_FILE",
           "CPU,perf\n"
           "EVENT,PLAIN,NOT_DERIVED," PAGE_FAULTS "\n"
           "EVENT,SUM,DERIVED_ADD," PAGE_FAULTS "," MINOR_FAULTS "," PAGE_FAULTS "\n"
           "EVENT,BELOW_ZERO,DERIVED_SUB," MAJOR_FAULTS "," PAGE_FAULTS "," MINOR_FAULTS "\n"
           "EVENT,FIRST,DERIVED_CMPD," PAGE_FAULTS "," MAJOR_FAULTS "\n"
           "EVENT,RATE,DERIVED_PS,SUM," MINOR_FAULTS "\n"
           "EVENT,SUM_RATE,DERIVED_ADD_PS," PAGE_FAULTS "," MINOR_FAULTS ",SUM\n"
           "EVENT,POST,DERIVED_POSTFIX,N0|4|*|N1|-|7|/|," PAGE_FAULTS "," MINOR_FAULTS "\n"
           "EVENT,LEFT_TO_RIGHT,DERIVED_INFIX,N0*3-N1-3-N0/10/2," PAGE_FAULTS "," MINOR_FAULTS "\n"
           "EVENT,EXACT,DERIVED_INFIX,N0*10000000000000000+N1/49*49+1," PAGE_FAULTS "," MINOR_FAULTS "\n"
           "EVENT,HERTZ,DERIVED_POSTFIX,#|," PAGE_FAULTS "\n");
    long long values[10], hertz = PAPI_get_hardware_info()->cpu_max_mhz * 1000000LL;
    count_page_touches(CREATE_SET("PLAIN", "SUM", "BELOW_ZERO", "FIRST", "RATE", "SUM_RATE", "POST", "LEFT_TO_RIGHT", "EXACT", "HERTZ"), values);
    long long expected[] = {PAGE_COUNT, 3 * PAGE_COUNT, -2 * PAGE_COUNT, PAGE_COUNT, hertz / 3, 4 * hertz, 3 * PAGE_COUNT / 7,
                          2 * PAGE_COUNT - 3 - PAGE_COUNT / 20, PAGE_COUNT * 10000000000000000LL + PAGE_COUNT + 1, hertz};
    for (int index = 0; index < ARRAY_LENGTH(expected); index++) ASSERT_EQ(values[index], expected[index]);
    ASSERT_STREQ(get_captured_stderr(), "");
}

TEST(definitions_nest_and_later_ones_override) {
    init_with_event_file("PAPI_USER_EVENTS_FILE",
           "CPU,perf\n"
           "PRESET,PAPI_TLB_DM,DERIVED_ADD," PAGE_FAULTS "," MINOR_FAULTS "\n"
           "EVENT,INNER,DERIVED_INFIX,N0-100,papi_tlb_dm\n"
           "EVENT,OUTER,DERIVED_INFIX,N1-2*N0,inner," PAGE_FAULTS "\n"
           "EVENT,Inner,DERIVED_INFIX,N0+1,INNER\n");
    ASSERT_EQ(count_event("outer"), PAGE_COUNT - 2 * (2 * PAGE_COUNT - 100));
    ASSERT_EQ(count_event("INNER"), 2 * PAGE_COUNT - 99);
    ASSERT_EQ(count_event("PAPI_TLB_DM"), 2 * PAGE_COUNT);
    const PAPI_event_info_t *info = get_event_info("OUTER");
    ASSERT_EQ(info->count, 2);
    ASSERT_STREQ(info->postfix, "N0|2|N0|N1|+|100|-|*|-|");
}

TEST(reset_and_accum_apply_the_formula_to_each_interval) {
    init_with_event_file("PAPI_USER_EVENTS_FILE", "CPU,perf\nEVENT,TWICE,DERIVED_INFIX,2*N0," PAGE_FAULTS "\n");
    int set = CREATE_SET("TWICE", PAGE_FAULTS);
    long long totals[2];
    ASSERT_OK(PAPI_start(set));
    for (int round = 0; round < 2; round++) {
        totals[0] = totals[1] = 0;
        touch_pages(50);
        ASSERT_OK(PAPI_reset(set));
        for (int part = 0; part < 3; part++) {
            touch_pages(PAGE_COUNT);
            ASSERT_OK(PAPI_accum(set, totals));
        }
    }
    ASSERT_EQ(totals[0], 6 * PAGE_COUNT);
    ASSERT_EQ(totals[1], 3 * PAGE_COUNT);
}

TEST(division_by_zero_and_overflow_return_errors) {
    init_with_event_file("PAPI_USER_EVENTS_FILE",
           "CPU,perf\nEVENT,RATIO,DERIVED_INFIX,N0/(N0-N1)," PAGE_FAULTS "," PAGE_FAULTS "\n"
           "EVENT,HUGE,DERIVED_INFIX,N0*999999999999999999," PAGE_FAULTS "\n");
    long long value;
    int ratio_set = CREATE_SET("RATIO"), huge_set = CREATE_SET("HUGE");
    ASSERT_OK(PAPI_start(ratio_set));
    ASSERT_OK(PAPI_start(huge_set));
    touch_pages(PAGE_COUNT);
    ASSERT_ERROR(PAPI_stop(ratio_set, &value), PAPI_EINVAL);
    ASSERT_ERROR(PAPI_stop(huge_set, &value), PAPI_EBUF, "64");
    ASSERT_OK(PAPI_cleanup_eventset(ratio_set));
}

TEST(set_opt_adds_user_events_until_shutdown) {
    init_with_event_file("PAPI_USER_EVENTS_FILE", "CPU,perf\nEVENT,ONE,NOT_DERIVED," PAGE_FAULTS "\n");
    ASSERT_OK(load_event_file(create_temp_file("\xef\xbb\xbf" "cpu, PERF\r\n\r\n event , TWO , derived_add , one , minor-faults \r\n")));
    ASSERT_EQ(count_event("TWO"), 2 * PAGE_COUNT);
    ASSERT_STREQ(get_captured_stderr(), "");
    PAPI_shutdown();
    init_library();
    ASSERT_OK(PAPI_query_named_event("ONE"));
    ASSERT_EQ(PAPI_query_named_event("TWO"), PAPI_ENOEVNT);
}

TEST(user_events_are_listed_and_described) {
    init_with_event_file("PAPI_USER_EVENTS_FILE",
           "CPU,perf\nEVENT,Both,DERIVED_ADD," PAGE_FAULTS "," MINOR_FAULTS ",LDESC,\"Long, with a comma\",SDESC,[Short],NOTE,'A note'\n"
           "CPU,another_pmu\nEVENT,ELSEWHERE,NOT_DERIVED,no_such\n"
           "CPU,another_pmu\nCPU,perf\nEVENT,Scaled,DERIVED_INFIX,N0*(N1+3)," PAGE_FAULTS "," MINOR_FAULTS "\n");
    char name[PAPI_MAX_STR_LEN];
    int code = PAPI_UE_MASK;
    ASSERT_OK(PAPI_enum_event(&code, PAPI_ENUM_FIRST));
    ASSERT_EQ(code, get_event_code("both"));
    ASSERT(IS_USER_DEFINED(code) && (unsigned)code == 0xC0000000u);
    ASSERT_OK(PAPI_enum_event(&code, PAPI_ENUM_EVENTS));
    ASSERT_OK(PAPI_event_code_to_name(code, name));
    ASSERT_STREQ(name, "Scaled");
    ASSERT_EQ(PAPI_get_event_component(code), 0);
    ASSERT(PAPI_enum_event(&code, PAPI_ENUM_EVENTS) != PAPI_OK);
    ASSERT_EQ(PAPI_query_event(code + 1), PAPI_ENOEVNT);

    const PAPI_event_info_t *info = get_event_info("BOTH");
    ASSERT_STREQ(info->symbol, "Both");
    ASSERT_STREQ(info->derived, "DERIVED_ADD");
    ASSERT_STREQ(info->long_descr, "Long, with a comma");
    ASSERT_STREQ(info->short_descr, "Short");
    ASSERT_STREQ(info->note, "A note");
    ASSERT_EQ(info->count, 2);
    ASSERT_STREQ(info->name[1], MINOR_FAULTS);
    ASSERT_EQ(info->code[1], get_event_code(MINOR_FAULTS));
    info = get_event_info("Scaled");
    ASSERT_STREQ(info->derived, "DERIVED_POSTFIX");
    ASSERT_STREQ(info->postfix, "N0|N1|3|+|*|");
    ASSERT_STREQ(get_captured_stderr(), "");
}

TEST(a_preset_file_replaces_the_built_in_presets) {
    init_with_event_file("PAPI_CSV_EVENT_FILE",
           "CPU,perf\nPRESET,PAPI_TOT_INS,DERIVED_ADD," PAGE_FAULTS "," MINOR_FAULTS ",NOTE,Ours\n"
           "PRESET,PAPI_L1_DCM,DERIVED_SUB," MAJOR_FAULTS "," PAGE_FAULTS "\n"
           "cuda,GA100\nPRESET,PAPI_CUDA_FP_FMA,NOT_DERIVED,cuda:::no_such\n");
    ASSERT_EQ(count_event("PAPI_TOT_INS"), 2 * PAGE_COUNT);
    ASSERT_EQ(count_event("PAPI_L1_DCM"), 0);
    ASSERT_ERROR(PAPI_add_event(create_empty_set(), PAPI_TOT_CYC), PAPI_ENOEVNT, "PAPI_CSV_EVENT_FILE");
    int code = PAPI_L1_DCM;
    ASSERT_OK(PAPI_enum_event(&code, PAPI_PRESET_ENUM_AVAIL));
    ASSERT_EQ(code, PAPI_TOT_INS);
    ASSERT(PAPI_enum_event(&code, PAPI_PRESET_ENUM_AVAIL) != PAPI_OK);
    ASSERT_STREQ(get_event_info("PAPI_TOT_INS")->note, "Ours");
    ASSERT_STREQ(get_captured_stderr(), "");
}

TEST(invalid_lines_are_reported_and_valid_lines_load) {
    init_with_event_file("PAPI_USER_EVENTS_FILE",
           "EVENT,EARLY,NOT_DERIVED," PAGE_FAULTS "\nCPU,perf\nnonsense\n"
           "EVENT,A,DERIVED_MUL," PAGE_FAULTS "\n"
           "EVENT,B,NOT_DERIVED,no_such\n"
           "EVENT,C,DERIVED_INFIX,N0+N1," PAGE_FAULTS "\n"
           "EVENT,D,DERIVED_INFIX,(((((((((((((((((N0)))))))))))))))))," PAGE_FAULTS "\n"
           "EVENT,E,DERIVED_ADD,E," PAGE_FAULTS "\n"
           "EVENT,GOOD,NOT_DERIVED," PAGE_FAULTS "\n");
    ASSERT_CONTAINS(get_captured_stderr(), getenv("PAPI_USER_EVENTS_FILE"));
    ASSERT_CONTAINS(find_warning(":1: "), "CPU,perf");
    ASSERT_CONTAINS(find_warning(":3: "), "PRESET", "EVENT");
    ASSERT_CONTAINS(find_warning(":4: A: "), "DERIVED_MUL");
    ASSERT_CONTAINS(find_warning(":5: B: "), "no_such");
    ASSERT_CONTAINS(find_warning(":6: C: "), "N1");
    ASSERT_CONTAINS(find_warning(":7: D: "), "16");
    ASSERT_CONTAINS(find_warning(":8: E: "), "\"E\"");
    ASSERT_EQ(count_event("GOOD"), PAGE_COUNT);
    ASSERT_EQ(get_event_code("GOOD"), PAPI_UE_MASK);
}

TEST(error_names_the_unreadable_event_file) {
    capture_stderr();
    ASSERT(setenv("PAPI_USER_EVENTS_FILE", "/no/such.csv", 1) == 0);
    ASSERT_EQ(count_event(PAGE_FAULTS), PAGE_COUNT);
    ASSERT_CONTAINS(find_warning("PAPI_USER_EVENTS_FILE"), "/no/such.csv", strerror(ENOENT));
    ASSERT_ERROR(load_event_file("/no/other.csv"), PAPI_ESYS, "/no/other.csv", strerror(ENOENT));
    ASSERT_ERROR(load_event_file("/"), PAPI_ESYS, strerror(EISDIR));
    ASSERT_ERROR(load_event_file("/dev/zero"), PAPI_EINVAL, "/dev/zero", "16");
    const char *empty_file = create_temp_file("");
    ASSERT_ERROR(load_event_file(empty_file), PAPI_EINVAL, empty_file);
    ASSERT_ERROR(load_event_file(NULL), PAPI_EINVAL, "NULL");
}

TEST(formula_expansion_and_event_count_are_limited) {
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    fputs("CPU,perf\nEVENT,E0,NOT_DERIVED," PAGE_FAULTS "\n", file);
    for (int level = 1; level <= 10; level++) fprintf(file, "EVENT,E%d,DERIVED_ADD,E%d,E%d\n", level, level - 1, level - 1);
    for (int index = 10; index < 4200; index++) fprintf(file, "EVENT,F%d,NOT_DERIVED,E1\n", index);
    fclose(file);
    init_with_event_file("PAPI_USER_EVENTS_FILE", text);
    ASSERT_CONTAINS(find_warning(":12: E10: "), "1024");
    ASSERT_CONTAINS(find_warning("F4096: "), " 4096");
    ASSERT_CONTAINS(get_captured_stderr(), " 85 "); /* The number of errors that are not printed. */
    ASSERT_EQ(count_event("E9"), 512 * PAGE_COUNT);
    ASSERT_EQ(count_event("F4095"), 2 * PAGE_COUNT);
}
