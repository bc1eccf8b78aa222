/* Native events through the system's libpfm.
 * pmusim: -w -t 0 spr,icx,zen4 */
#include "guest.h"
#include "loop.h"

#include <dlfcn.h>

/* libpfm supports this CPU on the test's architecture. The built-in table has only the first event. */
#ifdef __aarch64__
#define PMU "arm_ac53"
#define TABLE_EVENT "L1D_CACHE_REFILL"
#define LIBPFM_EVENT "SW_INCR"
#define VALID_ATTRIBUTES "period, freq"
#else
#define PMU "skx"
#define TABLE_EVENT "L1D:REPLACEMENT"
#define LIBPFM_EVENT "BACLEARS:ANY:c=1"
#define VALID_ATTRIBUTES "ANY, "
#endif

static int is_libpfm_loaded(void) {
    return dlopen("libpfm.so.4", RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

static void require_libpfm(void) {
    pid_t child = fork();
    int status;
    if (child == 0) _exit(!dlopen("libpfm.so.4", RTLD_LAZY));
    if (waitpid(child, &status, 0) != child || status != 0) SKIP("needs the system's libpfm.so.4");
    if (!is_pmu_emulated()) setenv("LIBPFM_FORCE_PMU", PMU, 1);
}

TEST(libpfm_is_loaded_only_for_a_name_that_needs_it) {
    require_libpfm();
    CREATE_SET(PAGE_FAULTS);
    PAPI_query_event(PAPI_L1_DCM);
    PAPI_get_opt(PAPI_MAX_HWCTRS, NULL);
    get_event_code(TABLE_EVENT);
    ASSERT(!is_libpfm_loaded());
    get_event_code(PMU "::" LIBPFM_EVENT ":u=1");
    ASSERT(is_libpfm_loaded());
}

TEST(missing_libpfm_error_gives_the_path_and_remedy) {
    int code;
    setenv("PAPI_LIBPFM", "/nonexistent/libpfm.so.4", 1);
    capture_stderr();
    init_library();
    ASSERT_ERROR(PAPI_event_name_to_code(LIBPFM_EVENT, &code), PAPI_ENOEVNT, "PAPI_LIBPFM");
    ASSERT(strstr(get_captured_stderr(), "/nonexistent/libpfm.so.4"));
}

TEST(invalid_mask_error_lists_the_valid_attributes) {
    int code;
    require_libpfm();
    init_library();
    ASSERT_ERROR(PAPI_event_name_to_code(LIBPFM_EVENT ":NO_SUCH_MASK", &code), PAPI_ENOEVNT, VALID_ATTRIBUTES);
    ASSERT_ERROR(PAPI_event_name_to_code(LIBPFM_EVENT "," TABLE_EVENT, &code), PAPI_ENOEVNT, LIBPFM_EVENT "," TABLE_EVENT);
}

TEST(program_can_use_and_terminate_libpfm) {
    require_libpfm();
    init_library();
    get_event_code(LIBPFM_EVENT);
    PAPI_shutdown();
    void *libpfm = dlopen("libpfm.so.4", RTLD_LAZY | RTLD_NOLOAD);
    ASSERT(libpfm && ((int (*)(const char *))dlsym(libpfm, "pfm_find_event"))(LIBPFM_EVENT) >= 0);
    ((void (*)(void))dlsym(libpfm, "pfm_terminate"))();
    init_library();
    get_event_code(LIBPFM_EVENT ":k");
}

static void *count_native_events(void *total) {
    PAPI_event_info_t info;
    int code = PAPI_NATIVE_MASK;
    get_event_code(LIBPFM_EVENT);
    for (int modifier = PAPI_ENUM_FIRST; PAPI_enum_cmp_event(&code, modifier, 0) == PAPI_OK; modifier = PAPI_ENUM_EVENTS) {
        ASSERT_OK(PAPI_get_event_info(code, &info));
        ASSERT_EQ(get_event_code(info.symbol), code);
        ++*(int *)total;
    }
    return NULL;
}

TEST(threads_load_libpfm_concurrently) {
    pthread_t threads[4];
    int totals[4] = {0};
    require_libpfm();
    init_library();
    int descriptor_count = count_open_descriptors();
    for (int index = 0; index < 4; index++) threads[index] = spawn_thread(count_native_events, &totals[index]);
    for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
    for (int index = 0; index < 4; index++) ASSERT_EQ(totals[index], PAPI_get_component_info(0)->num_native_events);
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
}

TEST(libpfm_and_sysfs_event_names_count) {
    long long counts[4];
    char name[PAPI_MAX_STR_LEN];
    int code = PAPI_NATIVE_MASK;
    require_virtual_pmu();
    require_libpfm();
    unsetenv("LIBPFM_FORCE_PMU");
    /* The dot syntax bypasses the built-in table for the first name. */
    const char *x86_name = is_model("zen4") ? "retired_instructions.u=1" : "inst_retired.any_p.u=1";
    int set = is_pmu_emulated() ? CREATE_SET("arm_ac53::inst_retired.u=1", "PAPI_TOT_INS", "armv8_pmuv3/cpu_cycles/", "armv8_pmuv3/event=8/")
                                : CREATE_SET(x86_name, "PAPI_TOT_INS", "cpu/cpu-cycles/", "cpu/event=0xc0/");
    ASSERT(is_libpfm_loaded());
    ASSERT_OK(PAPI_start(set));
    run_loop(100000);
    ASSERT_OK(PAPI_stop(set, counts));
    ASSERT_BETWEEN(counts[0], 200000, 202000);
    ASSERT_BETWEEN(counts[1], counts[0] - 500, counts[0] + 500);
    ASSERT_BETWEEN(counts[2], 2 * counts[0] - 1000, 2 * counts[0] + 1000);
    ASSERT_BETWEEN(counts[3], counts[0] - 500, counts[0] + 500);
    ASSERT_OK(PAPI_enum_cmp_event(&code, PAPI_ENUM_FIRST, 0));
    ASSERT_OK(PAPI_event_code_to_name(code, name));
    ASSERT(!strcmp(name, "perf::PERF_COUNT_HW_CPU_CYCLES"));
}
