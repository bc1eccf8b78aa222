/* Whole processes that add or list events, from exec to exit. */
#include "process.h"

/* Both libraries' libpfm know this CPU, so they list the same events. */
#ifdef __x86_64__
#define LISTED_PMU "skx"
#define LIBPFM_EVENT "BACLEARS:ANY"
#else
#define LISTED_PMU "arm_n1"
#define LIBPFM_EVENT "SW_INCR"
#endif

enum { EXIT_REJECTED = 3 };

static int add_event(const char *name) {
    return PAPI_add_named_event(create_empty_set(), name) == PAPI_OK ? 0 : EXIT_REJECTED;
}

static int list_presets(void) {
    PAPI_event_info_t info;
    int code = PAPI_PRESET_MASK;
    for (int modifier = PAPI_ENUM_FIRST; PAPI_enum_event(&code, modifier) == PAPI_OK; modifier = PAPI_ENUM_EVENTS)
        ASSERT_OK(PAPI_get_event_info(code, &info));
    return 0;
}

static int list_native_events(void) {
    PAPI_event_info_t info;
    int code = PAPI_NATIVE_MASK;
    for (int modifier = PAPI_ENUM_FIRST; PAPI_enum_cmp_event(&code, modifier, 0) == PAPI_OK; modifier = PAPI_ENUM_EVENTS) {
        ASSERT_OK(PAPI_get_event_info(code, &info));
        for (int mask = code; PAPI_enum_cmp_event(&mask, PAPI_NTV_ENUM_UMASKS, 0) == PAPI_OK;)
            ASSERT_OK(PAPI_get_event_info(mask, &info));
    }
    return 0;
}

static int load_libpfm(void) {
    int (*initialize)(void) = dlsym(dlopen("libpfm.so.4", RTLD_LAZY), "pfm_initialize");
    return !initialize || initialize() != 0 ? EXIT_REJECTED : 0;
}

static int run_child(const char *operation) {
    int status = run_command((char *[]){"/proc/self/exe", (char *)operation, NULL}, STDOUT_FILENO);
    if (status != 0 && status != EXIT_REJECTED) ASSERT_OK(PAPI_EMISC);
    return status;
}

/* Without a PMU the kernel rejects hardware events, after all of the library's work. */
static void report_process_time(const char *description, const char *operation, const char *floor_operation) {
    char label[128];
    snprintf(label, sizeof label, "%s%s", description, run_child(operation) == EXIT_REJECTED ? " (refused)" : "");
    report_in_microseconds(label, TIME_CALLS(2, run_child(operation)), TIME_CALLS(2, run_child(floor_operation)));
}

int main(int argc, char **argv) {
    if (argc > 1 && !strcmp(argv[1], "noop")) return 0;
    if (argc > 1 && !strcmp(argv[1], "libpfm")) return load_libpfm();
    if (argc > 1) {
        init_library();
        return !strcmp(argv[1], "presets") ? list_presets() : !strcmp(argv[1],
                                                                      "natives") ? list_native_events() : add_event(argv[1]);
    }
    report_process_time("add a preset", "PAPI_BR_MSP", "noop");
    report_process_time("add a kernel event", TASK_CLOCK, "noop");
    report_process_time("list the presets", "presets", "noop");
    setenv("LIBPFM_FORCE_PMU", LISTED_PMU, 1);
    report_process_time("add an event that only libpfm knows", LIBPFM_EVENT, "libpfm");
    report_process_time("list " LISTED_PMU "'s native events and masks", "natives", "libpfm");
    return 0;
}
