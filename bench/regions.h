/* The region API reads PAPI_EVENTS once, so each figure comes from a child process. */
#ifndef BENCH_REGIONS_H
#define BENCH_REGIONS_H

#include "bench.h"

#include <sys/wait.h>

static inline void run_empty_region(const char *name) {
    ASSERT_OK(PAPI_hl_region_begin(name));
    ASSERT_OK(PAPI_hl_region_end(name));
}

/* Returns the child's wall time in ns, which includes writing its regions if `workload` returns. */
static inline double run_in_child(const char *events, void (*workload)(const char *), const char *label) {
    char directory[] = "regions-XXXXXX", command[40];
    int status = 1;
    if (!mkdtemp(directory)) ASSERT_OK(PAPI_ESYS);
    long long start_ns = get_time_ns(CLOCK_MONOTONIC);
    if (fork() == 0) {
        if (events) setenv("PAPI_EVENTS", events, 1);
        setenv("PAPI_OUTPUT_DIRECTORY", directory, 1);
        workload(label);
        exit(0);
    }
    wait(&status);
    long long elapsed_ns = get_time_ns(CLOCK_MONOTONIC) - start_ns;
    snprintf(command, sizeof command, "rm -r %s", directory);
    if (system(command) != 0 || status != 0) ASSERT_OK(PAPI_ESYS);
    return elapsed_ns;
}

#endif
