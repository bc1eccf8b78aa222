/* Event sets of hardware counters, and the rows on them that the Arm and x86 programs share.
 * Include the platform.h of either first. */
#ifndef BENCH_COUNTERS_H
#define BENCH_COUNTERS_H

#include <dlfcn.h>
#include <err.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* The result of MEASURE_COST. `value` is in COST_UNIT. */
struct cost {
    double value;
    int has_counts;
    long syscall_count, locked_count;
};

static long long values[64];

static inline void report_cost(const char *label, struct cost cost, double floor) {
    char counts[48] = "";
    if (cost.has_counts) snprintf(counts, sizeof counts, "\t%ld\t%ld", cost.syscall_count, cost.locked_count);
    print_record(COST_UNIT, label, cost.value, floor, counts);
}

/* `format` has one %s, for a phrase such as "two counters". The result is valid until the next call. */
static inline const char *format_counter_label(const char *format, int counter_count) {
    static const char *phrases[] = {[1] = "one counter", [2] = "two counters", [4] = "four counters", [6] = "six counters"};
    static char text[80];
    snprintf(text, sizeof text, format, phrases[counter_count]);
    return text;
}

/* A set of the first `counter_count` COUNTER_NAMES. Its first value is instructions. */
static inline int create_counter_set(int counter_count) {
    static const char *names[] = {COUNTER_NAMES};
    int set = create_empty_set();
    for (int index = 0; index < counter_count; index++) ADD_EVENTS(set, names[index]);
    return set;
}

static inline void check_library_identity(void) {
    int is_ours = dlsym(RTLD_DEFAULT, "PAPIX_last_error") != NULL;
#ifdef PAPIX_HAS_LAST_ERROR
    if (!is_ours) errx(1, "loaded the real PAPI, expected papi-rs");
#else
    if (is_ours) errx(1, "loaded papi-rs, expected the real PAPI");
    int version = PAPI_get_opt(PAPI_LIB_VERSION, NULL), major = PAPI_VERSION_MAJOR(version), minor = PAPI_VERSION_MINOR(version);
    if (major != 7 || minor != 2) errx(1, "the peer is PAPI %d.%d, expected 7.2", major, minor);
#endif
}

static inline void check_user_space_read(void) {
    int set = create_counter_set(2);
    ASSERT_OK(PAPI_start(set));
    long first = get_syscall_count(), second = get_syscall_count();
    ASSERT_OK(PAPI_read(set, values));
    long syscall_count = get_syscall_count() - second - (second - first);
    if (syscall_count != 0) errx(1, "PAPI_read of two counters made %ld system calls, expected a user-space read", syscall_count);
}

/* Exits unless the library is the one that this program was built for, reads in user space, and
 * is release 7.2 if it is the peer. A child does the checks, so the caller stays uninitialized. */
static inline void check_library(void) {
    int status;
    if (fork() == 0) {
        init_library();
        check_library_identity();
        check_user_space_read();
        _exit(0);
    }
    if (wait(&status) < 0 || status != 0) exit(1);
}

/* Accum, reset, start and stop. `start_stop_floor` is the cost of the raw ioctls, or 0. */
static inline void report_set_calls(double start_stop_floor) {
    int set = create_counter_set(2);
    ASSERT_OK(PAPI_start(set));
    report_cost("accum of two counters", MEASURE_COST(100, ASSERT_OK(PAPI_accum(set, values))), 0);
    report_cost("reset of two counters", MEASURE_COST(100, ASSERT_OK(PAPI_reset(set))), 0);
    ASSERT_OK(PAPI_stop(set, values));
    report_cost("start and stop of two counters", MEASURE_COST(20, ASSERT_OK(PAPI_start(set)); ASSERT_OK(PAPI_stop(set, values))),
                start_stop_floor);
    destroy_set(set);

    for (int counter_count = 1; counter_count <= 4; counter_count *= 2) {
        long long minimum = -1;
        set = create_counter_set(counter_count);
        for (int iteration = 0; iteration < 4; iteration++) {
            ASSERT_OK(PAPI_start(set));
            ASSERT_OK(PAPI_stop(set, values));
            if (minimum < 0 || values[0] < minimum) minimum = values[0];
        }
        report_figure(format_counter_label("start and stop, in the set's own count, %s", counter_count), minimum, 0);
        destroy_set(set);
    }
}

#endif
