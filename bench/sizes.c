/* The calls on sets of 1 to 64 software events, and on derived and mixed sets. */
#include "bench.h"

#include <fcntl.h>
#include <sys/wait.h>

static long long values[64];

static const struct { const char *name; int config; } base_events[] = {
    {PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS}, {"perf::MINOR-FAULTS", PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {TASK_CLOCK, PERF_COUNT_SW_TASK_CLOCK}, {"perf::MAJOR-FAULTS", PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"perf::CPU-CLOCK", PERF_COUNT_SW_CPU_CLOCK},
};
enum { BASE_EVENT_COUNT = sizeof base_events / sizeof *base_events, DISTINCT_EVENT_COUNT = 9 * BASE_EVENT_COUNT };

/* Mode and guest/host qualifiers make the first 45 events distinct; the rest can share counters.
 * Needs permission to count the kernel. */
static int create_sized_set(int event_count) {
    static const char *modes[] = {"u=1", "u=1:k=1", "k=1"};
    static const char *guest_qualifiers[] = {"", ":mg=1", ":mg=1:mh=1", ":mh=1", ":mg=0:mh=1"};
    int set = create_empty_set();
    for (int index = 0; index < event_count; index++) {
        char name[80];
        sprintf(name, "%s:%s%s", base_events[index % BASE_EVENT_COUNT].name, modes[index / BASE_EVENT_COUNT % 3],
                guest_qualifiers[index / BASE_EVENT_COUNT / 3]);
        if (PAPI_add_named_event(set, name) != PAPI_OK) return destroy_set(set), PAPI_NULL;
    }
    return set;
}

static void open_event_group(int event_count, int *fds) {
    for (int index = 0; index < event_count && index < DISTINCT_EVENT_COUNT; index++)
        fds[index] = open_software_event(base_events[index % BASE_EVENT_COUNT].config, 0, index ? fds[0] : -1,
                                         event_count > 1 ? PERF_FORMAT_GROUP : 0);
}

static void close_event_group(int event_count, int *fds) {
    for (int index = event_count < DISTINCT_EVENT_COUNT ? event_count : DISTINCT_EVENT_COUNT; index-- > 0;) close(fds[index]);
}

static void report_set_size(int event_count) {
    int set = create_sized_set(event_count), fds[64];
    if (set == PAPI_NULL) return;
    open_event_group(event_count, fds);
    double floor = TIME_CALLS(500, read_event_fd(fds[0]));
    close_event_group(event_count, fds);

    ASSERT_OK(PAPI_start(set));
    report_figure(format_label("set of %d: read", event_count), TIME_CALLS(500, ASSERT_OK(PAPI_read(set, values))), floor);
    report_figure(format_label("set of %d: accum", event_count), TIME_CALLS(200, ASSERT_OK(PAPI_accum(set, values))), floor);
    ASSERT_OK(PAPI_stop(set, NULL));
    report_figure(format_label("set of %d: start and stop", event_count),
                  TIME_CALLS(100, ASSERT_OK(PAPI_start(set)); ASSERT_OK(PAPI_stop(set, values))), 2 * floor);
    floor = TIME_CALLS(5, open_event_group(event_count, fds); close_event_group(event_count, fds));
    report_figure(format_label("set of %d: create, add, destroy", event_count),
                  TIME_CALLS(5, destroy_set(create_sized_set(event_count))), floor);
    destroy_set(set);
}

static void report_derived_read(void) {
    int set = create_empty_set(), fds[2];
    if (PAPI_add_named_event(set, "PAPI_TLB_TL") != PAPI_OK) return;
    open_event_group(2, fds);
    ASSERT_OK(PAPI_start(set));
    report_figure("read, a sum of two events", TIME_CALLS(500, ASSERT_OK(PAPI_read(set, values))),
                  TIME_CALLS(500, read_event_fd(fds[0])));
    ASSERT_OK(PAPI_stop(set, NULL));
    close_event_group(2, fds);
}

/* PAPI cannot mix components, so it has no figure. */
static void report_mixed_read(void) {
    int set = PAPI_NULL, io_fd = open("/proc/self/io", O_RDONLY), faults_fd;
    char text[1024];
    ASSERT_OK(PAPI_create_eventset(&set));
    if (PAPI_add_named_event(ADD_EVENTS(set, TASK_CLOCK, PAGE_FAULTS), "io:::wchar") != PAPI_OK) return;
    open_event_group(1, &faults_fd);
    ASSERT_OK(PAPI_start(set));
    double floor = TIME_CALLS(500, read_event_fd(faults_fd); if (pread(io_fd, text, sizeof text, 0) <= 0) ASSERT_OK(PAPI_ESYS));
    report_figure("read, mixed with the process's I/O", TIME_CALLS(500, ASSERT_OK(PAPI_read(set, values))), floor);
}

/* PAPI reads only a section that is named after one of the CPU's PMUs. */
static void define_sum_preset(void) {
    if (fork() == 0) {
        FILE *presets = fopen("presets.csv", "w");
        init_library();
        for (char *const *pmu = PAPI_get_component_info(0)->pmu_names; *pmu; pmu++) fprintf(presets, "CPU,%s\n", *pmu);
        fputs("PRESET,PAPI_TLB_TL,DERIVED_ADD,perf::MINOR-FAULTS,perf::MAJOR-FAULTS\n", presets);
        exit(0);
    }
    wait(NULL);
    setenv("PAPI_CSV_EVENT_FILE", "presets.csv", 1);
}

int main(void) {
    define_sum_preset();
    init_library();
    for (int *event_count = (int[]){1, 2, 8, 64, 0}; *event_count; event_count++) report_set_size(*event_count);
    report_derived_read();
    report_mixed_read();
    return 0;
}
