/* Every C and Fortran entry point with invalid arguments, and with valid ones in adverse states. */
#include "entry_calls.h"

enum { MEGABYTE = 1 << 20 };

TEST(entry_table_covers_every_export) {
    char line[200], kind[20], name[100];
    int export_count = 0;
    FILE *list = fopen("ctests/abi/fixtures/exports.txt", "r");
    ASSERT(list);
    while (fgets(line, sizeof line, list)) {
        if (sscanf(line, "%19s %99s", kind, name) != 2) continue;
        int missing = !strcmp(kind, "c") ? C : !strcmp(kind, "fortran") ? FORTRAN : 0;
        export_count += missing != 0;
        for (entry = entries; entry < entries + ARRAY_LENGTH(entries); entry++)
            if (!strcmp(entry->name, name)) missing &= ~entry->languages;
        if (missing) FAIL("entry_points.h lacks %s %s", kind, name);
    }
    ASSERT(export_count > ARRAY_LENGTH(entries));
}

/* Returns an overlong name. In C it is unterminated, and only the bytes needed to reject it are readable. */
static char *create_overlong_name(void) {
    const int readable_size = language == C ? 1 << 16 : MEGABYTE;
    char *name = mmap(NULL, 2 * MEGABYTE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT(name != MAP_FAILED);
    memset(name, 'A', readable_size);
    if (language == C) ASSERT_OK(mprotect(name + readable_size, MEGABYTE, PROT_NONE));
    return name;
}

static void call_with_argument(int argument_index, void *address, int must_fail) {
    arguments[argument_index].address = address;
    const char *message = call_current_entry();
    if (must_fail && !message) FAIL("%p was accepted", address && is_integer(arguments[argument_index].kind) ? (void *)(long)*(int *)address : address);
    ASSERT(!message || (*message && strlen(message) < 1000));
}

static void pass_invalid_values(int argument_index) {
    prepare_entry();
    const struct argument valid_argument = arguments[argument_index];
    /* A large count or threshold is valid, and in Fortran the event of PAPIF_epc can be NULL for 0. */
    int sets[] = {stale_set, PAPI_NULL, -2, 65535, 65536, INT_MAX, INT_MIN}, numbers[] = {-2, -65536, INT_MIN};
    int codes[] = {1, -1, INT_MAX, PAPI_NATIVE_MASK | 0xfffff, PAPI_PRESET_MASK | 0xfff, PAPI_UE_MASK | 7};
    int any_numbers[] = {0, -1, 99, 1 << 30, INT_MAX, INT_MIN};
    int has_invalid_values = valid_argument.kind != ANY_NUMBER && valid_argument.kind != ANY_POINTER;
#define CALL_WITH_EACH(values, must_fail) \
    for (int index = 0; index < ARRAY_LENGTH(values); index++) call_with_argument(argument_index, &values[index], must_fail)
    if (valid_argument.kind == SET) CALL_WITH_EACH(sets, 1);
    if (valid_argument.kind == CODE) CALL_WITH_EACH(codes, 1);
    if (valid_argument.kind == NUMBER) CALL_WITH_EACH(numbers, 1);
    if (valid_argument.kind == NAME) call_with_argument(argument_index, create_overlong_name(), 1);
    if (valid_argument.kind == DEVICE) CALL_WITH_EACH(((void *[]){NULL, output_buffer, (char *)device + 1}), 1);
    else if (language == FORTRAN || !is_integer(valid_argument.kind) || valid_argument.by_address)
        if (language == C || strcmp(entry->name, "epc") || argument_index) call_with_argument(argument_index, NULL, valid_argument.kind != ANY_POINTER);
    /* The failed calls changed no state. */
    arguments[argument_index] = valid_argument;
    if (has_invalid_values && call_current_entry()) FAIL("the valid arguments were rejected");
    /* The library trusts an array's count, so a count gets no large value. */
    int is_count = argument_index && (arguments[argument_index - 1].by_address || !strcmp(entry->name, "sprofil"));
    if (!strcmp(entry->name, "lock")) ASSERT_OK(PAPI_unlock(PAPI_USR1_LOCK));
    if (is_integer(valid_argument.kind) && !is_count) CALL_WITH_EACH(any_numbers, 0);
    ASSERT(!strstr(get_captured_stderr(), "panicked"));
}

TEST(invalid_arguments_are_rejected_without_side_effects) {
    run_for_each_entry(pass_invalid_values, 1);
}

static void call_after_shutdown(int unused) {
    int takes_set = 0;
    (void)unused;
    prepare_entry();
    PAPI_shutdown();
    for (struct argument *argument = arguments; argument->kind; argument++) takes_set |= argument->kind == SET;
    const char *message = call_current_entry();
    ASSERT(message ? *message : !takes_set);
    PAPI_shutdown();
    ASSERT_OK(PAPI_start(CREATE_SET(PAGE_FAULTS)));
}

TEST(shutdown_invalidates_every_handle) {
    run_for_each_entry(call_after_shutdown, 0);
}

static void *call_in_cancelled_thread(void *has_succeeded) {
    pthread_cancel(pthread_self());
    prepare_entry();
    *(int *)has_succeeded = !call_current_entry();
    pthread_testcancel();
    return NULL;
}

static void call_with_pending_cancel(int unused) {
    int has_succeeded = 0;
    void *result;
    (void)unused;
    pthread_join(spawn_thread(call_in_cancelled_thread, &has_succeeded), &result);
    ASSERT(has_succeeded && result == PTHREAD_CANCELED);
}

TEST(no_entry_point_is_a_cancellation_point) {
    /* glibc loads its unwinder at the first cancellation. Loading it here saves that in each child. */
    dlopen("libgcc_s.so.1", RTLD_NOW);
    run_for_each_entry(call_with_pending_cancel, 0);
}

static void call_without_descriptors(int unused) {
    (void)unused;
    prepare_entry();
    limit_free_descriptors(0);
    const char *message = call_current_entry();
    ASSERT(!message || mentions_descriptor_limit(message));
}

TEST(entry_points_succeed_or_report_descriptor_exhaustion) {
    run_for_each_entry(call_without_descriptors, 0);
}

static void call_under_seccomp(int unused) {
    (void)unused;
    prepare_entry();
    deny_system_call(SYS_perf_event_open, EPERM);
    const char *message = call_current_entry();
    ASSERT(!message || strstr(message, "seccomp"));
}

TEST(entry_points_succeed_or_report_the_seccomp_filter) {
    run_for_each_entry(call_under_seccomp, 0);
}

/* An option's arguments are inside the PAPI_option_t union. */
TEST(every_option_rejects_null_and_a_stale_set) {
    const int set_options[] = {PAPI_DOMAIN, PAPI_GRANUL, PAPI_ATTACH, PAPI_DETACH, PAPI_CPU_ATTACH, PAPI_INHERIT, PAPI_MULTIPLEX};
    int *fields = (int *)output_buffer;
    prepare_arguments();
    for (int index = 0; index < ARRAY_LENGTH(set_options); index++) {
        for (int field = 0; field < 16; field++) fields[field] = stale_set;
        ASSERT_EQ(PAPI_get_opt(set_options[index], (PAPI_option_t *)fields), PAPI_ENOEVST);
        ASSERT_EQ(PAPI_set_opt(set_options[index], (PAPI_option_t *)fields), PAPI_ENOEVST);
    }
    for (int option = -1; option < 100; option++) {
        ASSERT(PAPI_get_opt(option, NULL) != PAPI_EBUG);
        int status = PAPI_set_opt(option, NULL);
        ASSERT(status == PAPI_EINVAL || status == PAPI_ENOSUPP);
    }
    language = C;
    ASSERT_ERROR(PAPI_set_opt(PAPI_USER_EVENTS_FILE, &(PAPI_option_t){.events_file = create_overlong_name()}), PAPI_EINVAL, "4095");
}

TEST(megabyte_names_in_files_and_variables_are_rejected_quickly) {
    char *name = create_overlong_name(), *text;
    ASSERT(asprintf(&text, "CPU,perf\nEVENT,%s,NOT_DERIVED," PAGE_FAULTS "\nEVENT,A,NOT_DERIVED,%s\nEVENT,B,%s,x\n"
                          "EVENT,C,DERIVED_INFIX,%s,x\nEVENT,GOOD,NOT_DERIVED," PAGE_FAULTS "\n", name, name, name, name) > 0);
    setenv("PAPI_USER_EVENTS_FILE", create_temp_file(text), 1);
    setenv("PAPI_DISABLE_COMPONENTS", name, 1);
    setenv("PAPI_CSV_EVENT_FILE", name, 1);
    capture_stderr();
    long long start_ns = get_time_ns(CLOCK_THREAD_CPUTIME_ID);
    ASSERT_OK(PAPI_start(CREATE_SET("GOOD")));
    ASSERT_BETWEEN(get_time_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns, 0, 1000 * NS_PER_MS);
    ASSERT_BETWEEN(strlen(get_captured_stderr()), 100, 30000);
    ASSERT_CONTAINS(get_captured_stderr(), "1023");
}
