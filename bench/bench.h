/* The timing loop of the benchmarks. They build against our library and the real PAPI alike, and
 * print one record for each figure, in the format that figures.awk describes. */
#ifndef BENCH_H
#define BENCH_H

#define _GNU_SOURCE
#include <linux/perf_event.h>
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TASK_CLOCK "perf::TASK-CLOCK"
#define PAGE_FAULTS "perf::PAGE-FAULTS"

/* The unit of TIME_CALLS and report_figure. A platform.h defines its own before it includes this file. */
#ifndef COST_UNIT
#define COST_UNIT "ns"
#endif
#ifndef NANOSECONDS_PER_COST_UNIT
#define NANOSECONDS_PER_COST_UNIT 1
#endif

enum { BATCH_COUNT = 15 };

#define ASSERT_OK(call) do { \
        int status_ = (call); \
        if (status_ != PAPI_OK) { \
            fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, #call, PAPI_strerror(status_)); \
            exit(1); \
        } \
    } while (0)

static inline long long get_time_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The time of the statements in COST_UNIT, in the fastest of the batches of `call_count` iterations. */
#define TIME_CALLS(call_count, ...) TIME_CALLS_ON_CLOCK(CLOCK_MONOTONIC, call_count, __VA_ARGS__)
#define TIME_CALLS_ON_CLOCK(clock, call_count, ...) __extension__({ \
        double minimum_ = 1e18; \
        for (int batch_ = 0; batch_ < BATCH_COUNT; batch_++) { \
            long long start_ns_ = get_time_ns(clock); \
            for (int call_ = 0; call_ < (call_count); call_++) { __VA_ARGS__; } \
            double cost_ = (double)(get_time_ns(clock) - start_ns_) / (call_count); \
            if (cost_ < minimum_) minimum_ = cost_; \
        } \
        minimum_ / NANOSECONDS_PER_COST_UNIT; \
    })

/* `floor` is the cost of the raw system calls or instructions that the operation needs, or 0. */
static inline void print_record(const char *unit, const char *label, double cost, double floor, const char *extra_fields) {
    printf("%s\t%s\t%.1f\t%.1f%s\n", unit, label, cost, floor, extra_fields);
    fflush(stdout);
}

static inline void report_figure(const char *label, double cost,
                                 double floor) { print_record(COST_UNIT, label, cost, floor, ""); }

static inline void report_in_microseconds(const char *label, double cost_ns, double floor_ns) {
    print_record("µs", label, cost_ns / 1000, floor_ns / 1000, "");
}

/* `format` has one integer conversion. The result is valid until the next call. */
static inline const char *format_label(const char *format, int number) {
    static char text[80];
    snprintf(text, sizeof text, format, number);
    return text;
}

static inline void init_library(void) {
    if (PAPI_library_init(PAPI_VER_CURRENT) != (int)PAPI_VER_CURRENT) ASSERT_OK(PAPI_ENOINIT);
}

static inline int create_empty_set(void) {
    int set = PAPI_NULL;
    ASSERT_OK(PAPI_create_eventset(&set));
    ASSERT_OK(PAPI_assign_eventset_component(set, 0));
    return set;
}

#define ADD_EVENTS(set, ...) add_named_events(set, (const char *[]){__VA_ARGS__, NULL})
static inline int add_named_events(int set, const char **names) {
    while (*names) ASSERT_OK(PAPI_add_named_event(set, *names++));
    return set;
}

static inline void destroy_set(int set) {
    ASSERT_OK(PAPI_cleanup_eventset(set));
    ASSERT_OK(PAPI_destroy_eventset(&set));
}

/* Opens a software event on the task `pid` without PAPI, for measuring floors. */
static inline int open_software_event(int config, int pid, int leader, int read_format) {
    struct perf_event_attr attr = {.size = sizeof attr, .type = PERF_TYPE_SOFTWARE, .config = config, .exclude_kernel = 1,
                                   .read_format = read_format};
    int fd = syscall(SYS_perf_event_open, &attr, pid, -1, leader, 0);
    if (fd < 0) ASSERT_OK(PAPI_ESYS);
    return fd;
}

static inline void read_event_fd(int fd) {
    long long buffer[80];
    if (read(fd, buffer, sizeof buffer) <= 0) ASSERT_OK(PAPI_ESYS);
}

#endif
