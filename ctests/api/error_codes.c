/* Invalid calls and exhausted resources return PAPI's error code and a message, and change no state. */
#include "stress.h"

TEST(calls_before_init_and_after_shutdown_fail) {
    for (int round = 0; round < 2; round++) {
        int set = PAPI_NULL, code = 7;
        long long value = 7;
        ASSERT_ERROR(PAPI_create_eventset(&set), PAPI_ENOINIT, "PAPI_library_init");
        ASSERT_EQ(PAPI_event_name_to_code(TASK_CLOCK, &code), PAPI_ENOINIT);
        ASSERT_EQ(PAPI_query_event(PAPI_TOT_CYC), PAPI_ENOINIT);
        ASSERT_EQ(PAPI_add_named_event(0, TASK_CLOCK), PAPI_ENOINIT);
        ASSERT_EQ(PAPI_get_opt(PAPI_MAX_CPUS, NULL), PAPI_ENOINIT);
        ASSERT_EQ(PAPI_start(0), PAPI_ENOEVST);
        ASSERT_EQ(PAPI_read(0, &value), PAPI_ENOEVST);
        ASSERT(set == PAPI_NULL && code == 7 && value == 7);
        PAPI_shutdown();
        CREATE_SET(TASK_CLOCK);
        PAPI_shutdown();
    }
}

TEST(null_pointers_return_einval) {
    int set = CREATE_SET(TASK_CLOCK), one = 1;
    long long value;
    float real_time;
    ASSERT_OK(PAPI_start(set));
    int stopped_set = CREATE_SET(PAGE_FAULTS);
    int statuses[] = {
        PAPI_create_eventset(NULL), PAPI_destroy_eventset(NULL), PAPI_read(set, NULL), PAPI_accum(set, NULL),
        PAPI_write(set, NULL), PAPI_read_ts(set, &value, NULL), PAPI_read_ts(set, NULL, &value), PAPI_state(set, NULL),
        PAPI_list_events(set, &one, NULL), PAPI_add_named_event(stopped_set, NULL), PAPI_remove_named_event(stopped_set, NULL),
        PAPI_add_events(stopped_set, NULL, 1), PAPI_remove_events(stopped_set, NULL, 1), PAPI_add_events(stopped_set, &one, -1),
        PAPI_event_name_to_code(NULL, &one), PAPI_event_name_to_code(TASK_CLOCK, NULL), PAPI_event_code_to_name(PAPI_TOT_CYC, NULL),
        PAPI_query_named_event(NULL), PAPI_get_event_info(PAPI_TOT_CYC, NULL), PAPI_enum_event(NULL, 0),
        PAPI_get_opt(PAPI_DOMAIN, NULL), PAPI_get_opt(PAPI_HWINFO, NULL), PAPI_set_opt(PAPI_GRANUL, NULL),
        PAPI_get_dmem_info(NULL), PAPI_get_component_index(NULL), PAPI_list_threads(NULL, NULL), PAPI_thread_init(NULL),
        PAPI_get_thr_specific(0, NULL), PAPI_get_overflow_event_index(set, 1, NULL, &one), PAPI_ipc(&real_time, &real_time, NULL, &real_time),
        PAPI_overflow(stopped_set, get_event_code(PAGE_FAULTS), 1, 0, NULL), PAPI_sprofil(NULL, 1, stopped_set, get_event_code(PAGE_FAULTS), 1, 0),
        PAPI_profil(NULL, 2, NULL, 65536, stopped_set, get_event_code(PAGE_FAULTS), 1, 0), PAPI_start_counters(NULL, 1)};
    for (int index = 0; index < ARRAY_LENGTH(statuses); index++)
        if (statuses[index] != PAPI_EINVAL) FAIL("call %d returned %d, expected PAPI_EINVAL", index, statuses[index]);
    ASSERT_EQ(PAPI_num_events(stopped_set), 1);
    ASSERT_OK(PAPI_stop(set, NULL));
}

TEST(invalid_handles_and_codes_are_rejected) {
    int set = create_empty_set(), invalid_handles[] = {PAPI_NULL, -2, 1, 65535, 65536, INT_MAX, INT_MIN};
    long long value;
    char name[PAPI_MAX_STR_LEN];
    for (int index = 0; index < ARRAY_LENGTH(invalid_handles); index++) {
        int handle = invalid_handles[index];
        ASSERT_EQ(PAPI_start(handle), PAPI_ENOEVST);
        ASSERT_EQ(PAPI_read(handle, &value), PAPI_ENOEVST);
        ASSERT_EQ(PAPI_add_named_event(handle, TASK_CLOCK), PAPI_ENOEVST);
        ASSERT_EQ(PAPI_destroy_eventset(&handle), PAPI_ENOEVST);
        ASSERT_EQ(handle, invalid_handles[index]);
    }
    ASSERT_EQ(PAPI_add_event(set, 0), PAPI_EINVAL);
    ASSERT_EQ(PAPI_add_event(set, INT_MAX), PAPI_ENOEVNT);
    ASSERT_EQ(PAPI_add_event(set, -1), PAPI_ENOEVNT);
    ASSERT_EQ(PAPI_query_event(PAPI_PRESET_MASK | 127), PAPI_ENOEVNT);
    ASSERT_EQ(PAPI_event_code_to_name(PAPI_PRESET_MASK | 127, name), PAPI_ENOTPRESET);
    ASSERT_EQ(PAPI_assign_eventset_component(set, 99), PAPI_ENOCMP);
    ASSERT(PAPI_get_component_info(-1) == NULL);
}

TEST(malformed_event_names_are_rejected) {
    int set = create_empty_set();
    const char *names[] = {"", ":", "::", ":::", "perf::", "r", "r+1", "rfffffffffffffffff", "\xff\xfe", "%s%n", TASK_CLOCK ":bad",
                           TASK_CLOCK ":u=2", TASK_CLOCK ":u=0:k=0", TASK_CLOCK ":cpu=-1", "nowhere:::" TASK_CLOCK, "perf::PERF_COUNT_HW_CACHE_L1D:READ:WRITE"};
    for (int index = 0; index < ARRAY_LENGTH(names); index++)
        if (PAPI_add_named_event(set, names[index]) != PAPI_ENOEVNT) FAIL("\"%s\" did not return PAPI_ENOEVNT", names[index]);
    ASSERT_ERROR(PAPI_add_named_event(set, "PAPI_TOT_CYCLES"), PAPI_ENOEVNT, "PAPI_TOT_CYCLES");
    ASSERT_ERROR(PAPI_add_named_event(set, memset(malloc(1 << 20), 'A', 1 << 20)), PAPI_EINVAL, "1023");
    ASSERT_EQ(PAPI_num_events(set), 0);
}

TEST(hardware_events_are_unavailable_without_a_pmu) {
    if (has_pmu()) SKIP("this machine has a PMU");
    int set = create_empty_set(), code = PAPI_PRESET_MASK;
    static PAPI_event_info_t info;
    /* The remedy is a software event. */
    ASSERT_ERROR(PAPI_query_event(PAPI_TOT_CYC), PAPI_ENOEVNT, "PMU", TASK_CLOCK);
    ASSERT_ERROR(PAPI_add_event(set, PAPI_TOT_INS), PAPI_ENOEVNT, "PMU", TASK_CLOCK);
    ASSERT_ERROR(PAPI_add_named_event(set, "perf::CYCLES"), PAPI_ENOEVNT, "PMU", TASK_CLOCK);
    ASSERT(PAPI_enum_event(&code, PAPI_PRESET_ENUM_AVAIL) != PAPI_OK);
    ASSERT_OK(PAPI_get_event_info(PAPI_TOT_CYC, &info));
    ASSERT_EQ(info.count, 0);
}

TEST(descriptor_exhaustion_leaves_the_set_unchanged) {
    int set = CREATE_SET(PAGE_FAULTS);
    long long faults;
    limit_free_descriptors(0);
    ASSERT_ERROR(PAPI_add_named_event(set, TASK_CLOCK), PAPI_ECOUNT, "ulimit -n");
    ASSERT_OK(PAPI_start(set));
    touch_pages(100);
    ASSERT_OK(PAPI_stop(set, &faults));
    ASSERT_BETWEEN(faults, 100, 112);
    set_resource_limit(RLIMIT_NOFILE, RLIM_INFINITY);
    ASSERT_OK(PAPI_add_named_event(set, TASK_CLOCK));
}

TEST(read_fails_after_the_program_closes_the_descriptor) {
    int event_fd = dup(0);
    long long faults = 7;
    close(event_fd);
    int set = CREATE_SET(PAGE_FAULTS);
    ASSERT_OK(PAPI_start(set));
    ASSERT_EQ(close(event_fd), 0);
    ASSERT_ERROR(PAPI_read(set, &faults), PAPI_ESYS, "descriptor");
    ASSERT_EQ(faults, 7);
    ASSERT_EQ(PAPI_stop(set, &faults), PAPI_ESYS);
    ASSERT_EQ(PAPI_read(set, &faults), PAPI_ECLOST);
    ASSERT_OK(PAPI_cleanup_eventset(set));
}

TEST(file_on_a_reused_descriptor_is_not_read_or_closed) {
    long long values[2];
    int first_fd = dup(0);
    close(first_fd);
    int sets[] = {CREATE_SET(PAGE_FAULTS), CREATE_SET(PAGE_FAULTS, "perf::MINOR-FAULTS")}, file_fd = open("/proc/self/exe", O_RDONLY);
    for (int index = 0; index < ARRAY_LENGTH(sets); index++) ASSERT_OK(PAPI_start(sets[index]));
    for (int fd = first_fd; fd < file_fd; fd++) ASSERT_EQ(dup2(file_fd, fd), fd);
    for (int index = 0; index < ARRAY_LENGTH(sets); index++) ASSERT_ERROR(PAPI_read(sets[index], values), PAPI_ESYS, "descriptor");
    PAPI_shutdown();
    for (int fd = first_fd; fd < file_fd; fd++) ASSERT_OK(close(fd));
}

TEST(error_message_names_the_seccomp_filter) {
    deny_system_call(SYS_perf_event_open, EPERM);
    ASSERT_ERROR(PAPI_add_named_event(create_empty_set(), TASK_CLOCK), PAPI_EPERM, "seccomp");
    ASSERT_EQ(PAPI_get_component_info(0)->disabled, PAPI_EPERM);
    ASSERT(strstr(PAPI_get_component_info(0)->disabled_reason, "seccomp"));
}

static void *fail_in_other_thread(void *unused) {
    ASSERT(!*PAPIX_last_error());
    ASSERT_ERROR(PAPI_query_named_event("other_thread"), PAPI_ENOEVNT, "other_thread");
    return unused;
}

TEST(perror_prints_the_calling_threads_error) {
    capture_stderr();
    ASSERT_EQ(PAPI_add_named_event(create_empty_set(), "here"), PAPI_ENOEVNT);
    pthread_join(spawn_thread(fail_in_other_thread, NULL), NULL);
    ASSERT(!*get_captured_stderr());
    PAPI_perror("adding");
    ASSERT(strstr(get_captured_stderr(), "adding: Event does not exist: \"here\"") == get_captured_stderr());
    PAPI_perror(NULL);
    ASSERT(strstr(get_captured_stderr(), "\nEvent does not exist: "));
    for (int code = 0; code < PAPI_NUM_ERRORS; code++) ASSERT(*PAPI_strerror(-code));
    ASSERT(!PAPI_strerror(1) && !PAPI_strerror(-PAPI_NUM_ERRORS) && !PAPI_strerror(INT_MIN));
}

TEST(papi_verbose_reports_failures) {
    capture_stderr();
    setenv("PAPI_VERBOSE", "1", 1);
    ASSERT_EQ(PAPI_start(create_empty_set()), PAPI_ENOCMP);
    ASSERT(strstr(get_captured_stderr(), "PAPI Error: "));
}

static int handled_code;
static int record_error_code(int code) { return handled_code = code; }

TEST(debug_levels_report_failures) {
    capture_stderr();
    ASSERT_EQ(PAPI_set_debug(9), PAPI_EINVAL);
    ASSERT_OK(PAPI_set_debug(PAPI_VERB_ECONT));
    init_library();
    ASSERT_EQ(PAPI_query_named_event("nothing"), PAPI_ENOEVNT);
    ASSERT(!*get_captured_stderr());
    ASSERT_EQ(PAPI_start(5), PAPI_ENOEVST);
    ASSERT(strstr(get_captured_stderr(), "PAPI Error: No such EventSet available: "));
    for (int repeat = 0; repeat < 100; repeat++) ASSERT_EQ(PAPI_start(5), PAPI_ENOEVST);
    ASSERT(strstr(get_captured_stderr(), "PAPI_VERBOSE") && strlen(get_captured_stderr()) < 3000);
    PAPI_option_t option = {.debug = {PAPI_VERB_ESTOP, record_error_code}}, actual;
    ASSERT_OK(PAPI_set_opt(PAPI_DEBUG, &option));
    ASSERT_OK(PAPI_get_opt(PAPI_DEBUG, &actual));
    ASSERT(actual.debug.level == PAPI_VERB_ESTOP && actual.debug.handler == record_error_code);
    ASSERT_EQ(PAPI_lock(9), PAPI_EINVAL);
    ASSERT_EQ(handled_code, PAPI_EINVAL);
}
