/* Resident memory of a process that counts, and of each further thread. */
#include "regions.h"

#include <pthread.h>

enum { THREAD_COUNT = 64 };
static pthread_barrier_t barrier;

/* Sums the kB values of the lines that start with `name`. Unlike those of /proc/self/status, they are exact. */
static double read_smaps_kilobytes(const char *name) {
    char line[256];
    long sum = 0;
    FILE *maps = fopen("/proc/self/smaps_rollup", "r");
    while (fgets(line, sizeof line, maps))
        if (!strncmp(line, name, strlen(name))) sum += atol(line + strlen(name));
    fclose(maps);
    return sum;
}

static void report_kilobytes(const char *label, double size, double floor) { print_record("kB", label, size, floor, ""); }

static void run_noop(void) {}

static void start_and_read_set(void) {
    long long values[2];
    int set = ADD_EVENTS(create_empty_set(), TASK_CLOCK, PAGE_FAULTS);
    ASSERT_OK(PAPI_start(set));
    ASSERT_OK(PAPI_read(set, values));
}

static void run_one_region(void) { run_empty_region("solve"); }

static void *run_and_block(void *workload) {
    ((void (*)(void))workload)();
    pthread_barrier_wait(&barrier);
    for (;;) pause();
    return NULL;
}

static double measure_rss_per_thread(void (*workload)(void)) {
    double before = read_smaps_kilobytes("Rss:");
    pthread_t thread;
    for (int index = 0; index < THREAD_COUNT; index++)
        if (pthread_create(&thread, NULL, run_and_block, workload) != 0) ASSERT_OK(PAPI_ESYS);
    pthread_barrier_wait(&barrier);
    return (read_smaps_kilobytes("Rss:") - before) / THREAD_COUNT;
}

int main(void) {
    setenv("PAPI_EVENTS", TASK_CLOCK "," PAGE_FAULTS, 1);
    pthread_barrier_init(&barrier, NULL, THREAD_COUNT + 1);
    init_library();
    ASSERT_OK(PAPI_thread_init((unsigned long (*)(void))pthread_self));
    start_and_read_set();
    report_kilobytes("a process with one set", read_smaps_kilobytes("Rss:"), 0);
    report_kilobytes("a process with one set, unshared pages", read_smaps_kilobytes("Anonymous:"), 0);
    double floor = measure_rss_per_thread(run_noop);
    report_kilobytes("each thread with a set", measure_rss_per_thread(start_and_read_set), floor);
    measure_rss_per_thread(run_one_region); /* The first threads also initialize the region API. */
    report_kilobytes("each thread with a region", measure_rss_per_thread(run_one_region), floor);
    _exit(0);
}
