/* Helpers for events, event sets and overflow handlers. */
#ifndef EVENT_SETS_H
#define EVENT_SETS_H

#include "harness.h"

/* Maps PAPI_TOT_CYC, PAPI_TOT_INS, PAPI_FP_INS and PAPI_FP_OPS to software events. Call it before init_library. */
static inline void use_software_presets(void) {
    ASSERT_OK(setenv("PAPI_CSV_EVENT_FILE", "ctests/support/software_presets.csv", 1));
}

/* The result is valid until the next call. */
static inline const PAPI_event_info_t *get_event_info(const char *name) {
    static PAPI_event_info_t info;
    init_library();
    ASSERT_OK(PAPI_get_event_info(get_event_code(name), &info));
    return &info;
}

/* Returns `set`, so that calls can nest. */
static inline int start_set(int set) {
    ASSERT_OK(PAPI_start(set));
    return set;
}

static inline void destroy_set(int set) {
    ASSERT_OK(PAPI_cleanup_eventset(set));
    ASSERT_OK(PAPI_destroy_eventset(&set));
}

static inline void ignore_overflow(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)vector, (void)context;
}

static volatile long overflow_count;

/* Increments `overflow_count`. */
static inline void count_overflow(int set, void *address, long long vector, void *context) {
    ignore_overflow(set, address, vector, context);
    overflow_count++;
}

#endif
