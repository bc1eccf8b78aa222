/* The rows of PAPI_read on hardware counters, and their floor. Include a platform.h first. */
#ifndef BENCH_COUNTER_READS_H
#define BENCH_COUNTER_READS_H

#include "counters.h"

enum { MAX_FLOOR_COUNTERS = 6 };
static struct perf_event_mmap_page *floor_pages[MAX_FLOOR_COUNTERS];
static long long floor_baselines[MAX_FLOOR_COUNTERS];

/* The seqlock read of perf_event_open(2) and a baseline subtraction, with no handle or thread check. */
__attribute__((noipa)) static int read_counters_directly(int counter_count, long long *output) {
    for (int counter = 0; counter < counter_count; counter++) {
        volatile struct perf_event_mmap_page *page = floor_pages[counter];
        unsigned sequence;
        do {
            sequence = page->lock;
            unsigned index = page->index;
            if (index == 0) return PAPI_ECNFLCT;
            unsigned long long raw_value = read_hardware_counter(index - 1);
            unsigned shift = -page->pmc_width & 63;
            output[counter] = ((long long)(raw_value << shift) >> shift) + page->offset - floor_baselines[counter];
        } while (__builtin_expect(page->lock != sequence, 0));
    }
    return PAPI_OK;
}

static inline double measure_direct_read_cost(int counter_count) {
    struct perf_event_attr attr = {
        .size = sizeof attr, .config = PERF_COUNT_HW_INSTRUCTIONS, .config1 = USER_ACCESS_CONFIG1, .exclude_kernel = 1};
    int fds[MAX_FLOOR_COUNTERS];
    for (int counter = 0; counter < counter_count; counter++) {
        fds[counter] = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
        floor_pages[counter] = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fds[counter], 0);
        if (floor_pages[counter] == MAP_FAILED) err(1, "cannot open and map counter %d", counter);
    }
    double floor = MEASURE_COST(100, ASSERT_OK(read_counters_directly(counter_count, values))).value;
    for (int counter = 0; counter < counter_count; counter++) {
        munmap(floor_pages[counter], getpagesize());
        close(fds[counter]);
    }
    return floor;
}

/* Reports the cost of PAPI_read on `set`, then destroys `set`. */
static inline void report_read(const char *label, int set, double floor) {
    ASSERT_OK(PAPI_start(set));
    report_cost(label, MEASURE_COST(100, ASSERT_OK(PAPI_read(set, values))), floor);
    ASSERT_OK(PAPI_stop(set, values));
    destroy_set(set);
}

static inline void report_plain_read(int counter_count) {
    double floor = measure_direct_read_cost(counter_count);
    report_read(format_counter_label("read of %s", counter_count), create_counter_set(counter_count), floor);
}

static inline void report_derived_read(const char *label, const char *event_name) {
    static PAPI_event_info_t info;
    int code;
    ASSERT_OK(PAPI_event_name_to_code(event_name, &code));
    ASSERT_OK(PAPI_get_event_info(code, &info));
    if (info.count < 2 || info.count > MAX_FLOOR_COUNTERS)
        errx(1, "%s has %u terms, expected 2 to %d", event_name, info.count, MAX_FLOOR_COUNTERS);
    double floor = measure_direct_read_cost(info.count);
    report_read(label, ADD_EVENTS(create_empty_set(), event_name), floor);
}

static inline void report_read_with_task_clock(void) {
    report_read("read of two counters and the task clock", ADD_EVENTS(create_counter_set(2), TASK_CLOCK), 0);
}

static inline void report_multiplexed_read(int event_count) {
    int set = create_empty_set();
    ASSERT_OK(PAPI_set_multiplex(set));
    for (int index = 0; index < event_count; index++) ADD_EVENTS(set, format_label("r%x", RAW_EVENT_CODE(index)));
    ASSERT_OK(PAPI_start(set));
    wait_for_rotations(event_count);
    report_cost(format_label("read of %d multiplexed counters", event_count),
                MEASURE_COST(10, ASSERT_OK(PAPI_read(set, values))), 0);
    ASSERT_OK(PAPI_stop(set, values));
    destroy_set(set);
}

/* Weak, because conda-forge's PAPI has no Fortran interface. */
void papif_read_(int *set, long long *output, int *status) __attribute__((weak));

static inline void report_fortran_read(void) {
    if (!papif_read_) return;
    double floor = measure_direct_read_cost(2);
    int set = create_counter_set(2), status;
    ASSERT_OK(PAPI_start(set));
    report_cost("Fortran read of two counters", MEASURE_COST(100, papif_read_(&set, values, &status); ASSERT_OK(status)), floor);
    ASSERT_OK(PAPI_stop(set, values));
    destroy_set(set);
}

#endif
