/* What ../counters.h needs on the simulated x86 PMU. A cost is user instructions or, if the program
 * defines MEASURE_TIME, real time with rdtsc instead of rdpmc. */
#ifndef BENCH_PLATFORM_H
#define BENCH_PLATFORM_H

#ifdef MEASURE_TIME
#define COST_UNIT "x86 ns"
#define MEASURE_COST(call_count, ...) ((struct cost){.value = TIME_CALLS(200 * (call_count), __VA_ARGS__)})
#else
#define COST_UNIT "x86 instructions"
/* The simulator's counts are exact, so call_count is not needed. */
#define MEASURE_COST(call_count, ...) __extension__({ \
        (void)(call_count); \
        struct pmusim_totals totals_ = MEASURE_TOTALS(__VA_ARGS__); \
        (struct cost){totals_.instructions, 1, totals_.syscall_count, totals_.locked_count}; \
    })
#endif
#include "../bench.h"

#include "../../tools/pmusim/measure.h"

#define COUNTER_NAMES "PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_INS", "PAPI_BR_MSP"
/* Unit masks of the retired-branch event, which every general counter can count. */
#define RAW_EVENT_CODE(index) (((index) + 1) << 8 | 0xc4)
#define USER_ACCESS_CONFIG1 0

static inline unsigned long long read_hardware_counter(unsigned index) {
    unsigned long long low, high;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index));
    return high << 32 | low;
}

static inline long get_syscall_count(void) {
    struct pmusim_totals totals = {0};
    if (call_pmusim(PMUSIM_GET_TOTALS, (long)&totals, 0, 0) != 0) {
        fputs("this program must run under tools/pmusim/run\n", stderr);
        exit(1);
    }
    return totals.syscall_count;
}

/* Has the simulator schedule each of `event_count` multiplexed events. */
static inline void wait_for_rotations(int event_count) {
    for (int rotation = 0; rotation < event_count; rotation++) {
        call_pmusim(PMUSIM_INJECT, PMUSIM_RESCHEDULE, 0, 1);
        for (volatile int iteration = 0; iteration < 10; iteration++) {}
    }
}

#endif
