/* What one overflow of the cycle counter adds to a loop. */
#include "platform.h"

#include "../counters.h"
#include "../overflow.h"

enum { PERIOD = 200000 };

static double time_spin_loop(void) {
    long long start_ns = get_time_ns(CLOCK_MONOTONIC);
    for (volatile long iteration = 0; iteration < 5000000; iteration++) {}
    return (double)(get_time_ns(CLOCK_MONOTONIC) - start_ns) / NANOSECONDS_PER_COST_UNIT;
}

int main(void) {
    check_library();
    init_library();
    int set = ADD_EVENTS(create_empty_set(), "PAPI_TOT_CYC");
    double baseline = time_spin_loop();

    int sampler_fd = open_sampling_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, PERIOD);
    double floor = time_spin_loop() - baseline;
    close(sampler_fd);
    floor /= overflow_count;

    ASSERT_OK(PAPI_overflow(set, PAPI_TOT_CYC, PERIOD, 0, count_overflow));
    ASSERT_OK(PAPI_start(set));
    overflow_count = 0;
    double overhead = time_spin_loop() - baseline;
    report_figure("overflow delivery", overhead / overflow_count, floor);
    ASSERT_OK(PAPI_stop(set, NULL));
    return 0;
}
