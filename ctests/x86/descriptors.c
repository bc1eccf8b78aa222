/* Hardware counters in a program that closes their descriptors, or disables them.
 *
 * pmusim: -w -t 0 spr,zen4
 */
#include "simulator.h"

#include <sys/prctl.h>

static const char *const names[] = {"PAPI_TOT_INS", "PAPI_TOT_CYC", TASK_CLOCK};

TEST(stopping_a_stale_set_does_not_stop_a_new_set_on_the_same_descriptors) {
    long long values[2];
    closefrom(3);
    int old_set = create_set(names, 2, false);
    ASSERT_OK(PAPI_start(old_set));
    closefrom(3);
    int new_set = create_set(names, 2, false);
    ASSERT_OK(PAPI_start(new_set));
    /* The mappings keep the old events alive, so their counts stay correct. */
    advance_counters(WORKLOAD);
    ASSERT_OK(PAPI_stop(old_set, values));
    ASSERT_EQ(values[0], WORKLOAD);
    ASSERT_ERROR(PAPI_start(old_set), PAPI_ESYS, "descriptor");
    destroy_set(old_set);
    advance_counters(WORKLOAD);
    ASSERT_OK(PAPI_stop(new_set, values));
    ASSERT_EQ(values[0], 2 * WORKLOAD);
}

TEST(every_member_restarts_after_the_program_disabled_all_events) {
    int set = create_set(names, 3, false);
    for (int round = 0; round < 2; round++) {
        long long values[3];
        ASSERT_OK(prctl(PR_TASK_PERF_EVENTS_DISABLE));
        count_workload(set, 1, WORKLOAD, values);
        for (int index = 0; index < 3; index++) ASSERT_EQ(values[index], WORKLOAD * get_expected_weight(names[index]));
    }
}
