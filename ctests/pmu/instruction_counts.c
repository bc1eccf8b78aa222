/* The user instructions of the calls that a program makes while it measures, for two counters, on the emulated Arm PMU. */
#include "guest.h"
#include "instruction_limits.h"

#include <limits.h>

/* The counts as last measured. */
enum {
    READ_INSTRUCTIONS = 137,
    ACCUM_INSTRUCTIONS = 238,
    RESET_INSTRUCTIONS = 193,
    START_STOP_INSTRUCTIONS = 618,
    REGION_INSTRUCTIONS = 826,
};

enum { ITERATION_COUNT = 8 };

static long long values[2];
static int reference_fd; /* Counts the thread's user instructions, independently of the library. */

#define MEASURE_WITH_MARKERS(...) ({ \
        long minimum_ = LONG_MAX; \
        for (int iteration_ = 0; iteration_ < ITERATION_COUNT; iteration_++) { \
            long before_ = read_kernel_counter(reference_fd); \
            __VA_ARGS__; \
            long count_ = read_kernel_counter(reference_fd) - before_; \
            if (count_ < minimum_) minimum_ = count_; \
        } \
        minimum_; \
    })
#define MEASURE_INSTRUCTIONS(...) (MEASURE_WITH_MARKERS(__VA_ARGS__) - MEASURE_WITH_MARKERS())

static void open_reference_counter(void) {
    require_pmu();
    if (!is_pmu_emulated()) SKIP("the expected counts are those of the emulated Arm PMU");
    require_release_profile();
    ASSERT((reference_fd = open_kernel_counter(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0)) >= 0);
}

static int start_measured_set(void) {
    open_reference_counter();
    return start_two_counter_set();
}

TEST(read_stays_within_its_instruction_count) {
    int set = start_measured_set();
    check_instruction_count(MEASURE_INSTRUCTIONS(ASSERT_OK(PAPI_read(set, values))), READ_INSTRUCTIONS);
}

TEST(accum_stays_within_its_instruction_count) {
    int set = start_measured_set();
    check_instruction_count(MEASURE_INSTRUCTIONS(ASSERT_OK(PAPI_accum(set, values))), ACCUM_INSTRUCTIONS);
}

TEST(reset_stays_within_its_instruction_count) {
    int set = start_measured_set();
    check_instruction_count(MEASURE_INSTRUCTIONS(ASSERT_OK(PAPI_reset(set))), RESET_INSTRUCTIONS);
}

TEST(start_and_stop_stay_within_their_instruction_count) {
    int set = start_measured_set();
    check_instruction_count(MEASURE_INSTRUCTIONS(ASSERT_OK(PAPI_stop(set, values)); ASSERT_OK(PAPI_start(set))), START_STOP_INSTRUCTIONS);
}

TEST(a_region_stays_within_its_instruction_count) {
    open_reference_counter();
    prepare_regions();
    check_instruction_count(MEASURE_INSTRUCTIONS(run_region()), REGION_INSTRUCTIONS);
    _exit(0);
}
