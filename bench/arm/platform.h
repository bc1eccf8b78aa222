/* What ../counters.h needs on the emulated Arm PMU. A cost is instructions, the kernel's included. */
#ifndef BENCH_PLATFORM_H
#define BENCH_PLATFORM_H

/* bench/run starts QEMU with -icount shift=1, so each instruction advances the clock by 2 ns. */
#define COST_UNIT "Arm instructions"
#define NANOSECONDS_PER_COST_UNIT 2
#include "../bench.h"

#define COUNTER_NAMES "PAPI_TOT_INS", "PAPI_TOT_CYC", "r40", "r41", "r42", "r43"
#define RAW_EVENT_CODE(index) (0x40 + (index))
/* Bit 1 of config1 requests a counter that user space may read. */
#define USER_ACCESS_CONFIG1 2

#define MEASURE_COST(call_count, ...) ((struct cost){.value = TIME_CALLS(call_count, __VA_ARGS__)})

/* `index` is that of a general counter. */
static inline unsigned long long read_hardware_counter(unsigned long index) {
    unsigned long long count;
    __asm__ volatile("msr pmselr_el0, %1; isb; mrs %0, pmxevcntr_el0" : "=r"(count) : "r"(index));
    return count;
}

/* The number of read(2) calls that this process has made. Each call of this function adds the same number. */
static inline long get_syscall_count(void) {
    long syscall_count;
    FILE *statistics = fopen("/proc/self/io", "r");
    if (!statistics || fscanf(statistics, "rchar: %*d wchar: %*d syscr: %ld", &syscall_count) != 1) ASSERT_OK(PAPI_ESYS);
    fclose(statistics);
    return syscall_count;
}

/* Spins until the kernel has scheduled each of `event_count` multiplexed events. It rotates them every 4 ms. */
static inline void wait_for_rotations(int event_count) {
    for (long long deadline = get_time_ns(CLOCK_MONOTONIC) + event_count * 6000000LL; get_time_ns(CLOCK_MONOTONIC) < deadline;)
        for (volatile int iteration = 0; iteration < 10000; iteration++) {}
}

#endif
