/* Regions on hardware counters. Each test reads the report that its child process writes.
 * pmusim: -w -t 0 -m 1 spr,icx,zen4 */
#include "guest.h"
#include "loop.h"

#include <glob.h>

static char report[1 << 16];

static void run_region(const char *name, long iteration_count) {
    ASSERT_OK(PAPI_hl_region_begin(name));
    run_loop(iteration_count);
    ASSERT_OK(PAPI_hl_region_end(name));
}

static void record_report(const char *events, void (*program)(void)) {
    char directory[] = "/tmp/regions-XXXXXX";
    glob_t found;
    if (!has_pmu()) SKIP("this machine has no PMU");
    ASSERT(mkdtemp(directory) && chdir(directory) == 0);
    ASSERT_EQ(events ? setenv("PAPI_EVENTS", events, 1) : unsetenv("PAPI_EVENTS"), 0);
    unsetenv("PAPI_OUTPUT_DIRECTORY");
    capture_stderr();
    pid_t child = fork();
    if (child == 0) {
        program();
        exit(0);
    }
    wait_for_success(child);
    ASSERT(glob("papi_hl_output/*", 0, NULL, &found) == 0);
    FILE *file = fopen(found.gl_pathv[0], "r");
    ASSERT(file && fread(report, 1, sizeof report - 1, file) > 0);
    ASSERT(unlink(found.gl_pathv[0]) == 0 && rmdir("papi_hl_output") == 0 && rmdir(directory) == 0);
}

/* Returns the value of `event` in region `name`, or -1 if the report has none. */
static long long get_region_value(const char *name, const char *event) {
    char key[100];
    snprintf(key, sizeof key, "\"name\":\"%s\"", name);
    const char *start = strstr(report, key);
    ASSERT(start);
    snprintf(key, sizeof key, "\"%s\":\"", event);
    const char *value = strstr(start, key);
    return value && value < strchr(start, '}') ? atoll(value + strlen(key)) : -1;
}

static void run_nested_regions(void) {
    run_region("warm", 1);
    ASSERT_OK(PAPI_hl_region_begin("outer"));
    run_region("short", 1000000);
    run_region("long", 3000000);
    ASSERT_OK(PAPI_hl_region_end("outer"));
}

TEST(regions_count_instructions_by_default) {
    record_report(NULL, run_nested_regions);
    ASSERT(!*get_captured_stderr());
    ASSERT_BETWEEN(get_region_value("short", "PAPI_TOT_INS"), 2000000, 2005000);
    ASSERT_BETWEEN(get_region_value("outer", "PAPI_TOT_INS"), 8000000, 8020000);
    if (is_pmu_emulated()) ASSERT_BETWEEN(get_region_value("long", "real_time_nsec"), 12000000, 12600000);
    ASSERT(get_region_value("long", "PAPI_TOT_CYC") > 0 && get_region_value("long", TASK_CLOCK) > 0);
}

TEST(a_region_adds_few_instructions) {
    if (is_pmu_simulated()) SKIP("the library is not single-stepped here; x86/instruction_counts.c measures a region");
    record_report("PAPI_TOT_CYC,PAPI_TOT_INS", run_nested_regions);
    ASSERT_BETWEEN(get_region_value("long", "PAPI_TOT_INS"), 6000000, 6001500);
}

static void require_raw_events(void) {
    if (!is_pmu_virtual()) SKIP("opens raw events, so it runs only on an emulated or simulated PMU");
}

/* Returns more events than any PMU has counters. Only the first has the same meaning on every PMU. */
static const char *list_excess_events(void) {
    static char events[1000] = "PAPI_TOT_INS";
    require_raw_events();
    for (int code = 0x20; code < 0x2c; code++) sprintf(events + strlen(events), ",perf_raw::r%04x", code);
    return events;
}

TEST(excess_events_warning_names_papi_multiplex) {
    record_report(list_excess_events(), run_nested_regions);
    ASSERT_CONTAINS(get_captured_stderr(), "\"perf_raw::r0028\"", "PAPI_MULTIPLEX");
    ASSERT_BETWEEN(get_region_value("short", "PAPI_TOT_INS"), 2000000, 2005000);
}

static void run_long_and_short_regions(void) {
    run_region("first", 1);
    run_region("warm", 10000000);
    run_region("long", 100000000);
    run_region("tiny", 1);
}

TEST(multiplexed_regions_are_scaled_and_omit_events_that_never_ran) {
    int omitted_count = 0;
    char event[20];
    setenv("PAPI_MULTIPLEX", "1", 1);
    record_report(list_excess_events(), run_long_and_short_regions);
    ASSERT_BETWEEN(get_region_value("long", "PAPI_TOT_INS"), 196000000, 204000000);
    for (int code = 0x20; code < 0x2c; code++) {
        sprintf(event, "perf_raw::r%04x", code);
        ASSERT(get_region_value("long", event) >= 0);
        ASSERT(get_region_value("tiny", event) >= 0); /* Estimated from the event's rate so far. */
        omitted_count += get_region_value("first", event) < 0;
    }
    ASSERT(omitted_count > 0);
    ASSERT_CONTAINS(get_captured_stderr(), "fewer events");
}

static void alternate_regions_and_set(void) {
    long long values[8];
    int set = CREATE_SET("perf_raw::r0023", "perf_raw::r0024", "perf_raw::r0025", "perf_raw::r0026");
    run_region("first", 1000);
    ASSERT_EQ(PAPI_start(set), PAPI_ECNFLCT);
    ASSERT_OK(PAPI_hl_stop());
    ASSERT_OK(PAPI_start(set));
    ASSERT_EQ(PAPI_hl_region_begin("conflicting"), PAPI_ECNFLCT);
    ASSERT(PAPI_hl_region_end("conflicting") != PAPI_OK);
    ASSERT_OK(PAPI_stop(set, values));
    run_region("last", 1000000);
}

TEST(hl_stop_releases_the_counters_for_an_event_set) {
    require_raw_events();
    record_report("PAPI_TOT_INS,perf_raw::r0020,perf_raw::r0021,perf_raw::r0022", alternate_regions_and_set);
    ASSERT(get_region_value("conflicting", "PAPI_TOT_INS") < 0 && get_region_value("conflicting", "real_time_nsec") > 0);
    ASSERT_BETWEEN(get_region_value("last", "PAPI_TOT_INS"), 2000000, 2005000);
}
