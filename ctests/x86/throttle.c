/* Sampling faster than perf_event_max_sample_rate, before and after Linux began to throttle whole groups.
 *
 * pmusim: -w -t 0 -s 1000 -k 6.15.0 spr,zen4
 * pmusim: -w -t 0 -s 1000 -k 6.16.0 spr,icx,zen4
 */
#include "simulator.h"

enum { THRESHOLD = 100000 };

static void check_profile(int sampled_index) {
    const char *names[] = {"PAPI_TOT_INS", "PAPI_TOT_CYC", TASK_CLOCK};
    unsigned long long sample_count = 0;
    long long values[3];
    int set = create_set(names, 3, false);
    ASSERT_OK(PAPI_profil(&sample_count, sizeof sample_count, NULL, 2, set, get_event_code(names[sampled_index]), THRESHOLD, PAPI_PROFIL_BUCKET_64));
    count_workload(set, 1, WORKLOAD, values);
    for (int index = 0; index < 3; index++) ASSERT_EQ(values[index], WORKLOAD * get_expected_weight(names[index]));
    ASSERT_BETWEEN(sample_count, values[sampled_index] / THRESHOLD - 1, values[sampled_index] / THRESHOLD);
}

TEST(throttling_of_the_leader_loses_no_count) { check_profile(0); }
TEST(throttling_of_another_member_loses_no_count) { check_profile(1); }
TEST(throttling_of_a_clock_in_the_group_loses_no_count) { check_profile(2); }
