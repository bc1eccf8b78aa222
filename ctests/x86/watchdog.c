/* The counter that the NMI watchdog holds.
 *
 * pmusim: -w -t 0 spr,icx,zen4
 * pmusim: -w -t 0 -k 5.9.0 zen2
 * pmusim: -t 0 spr,zen4
 */
#include "simulator.h"

/* Adds raw events from `first_config` on, with rising unit masks, until one is rejected. */
static void fill_set(int set, int first_config) {
    char name[32];
    int status = PAPI_OK;
    for (int config = first_config; status == PAPI_OK; config += 0x100) {
        sprintf(name, "r%x", config);
        status = PAPI_add_named_event(set, name);
    }
    ASSERT_EQ(status, PAPI_ECNFLCT);
}

TEST(max_hwctrs_is_the_size_of_the_largest_set_that_counts) {
    long long values[MAX_SET_SIZE];
    int set = CREATE_SET("PAPI_TOT_INS", "PAPI_TOT_CYC");
    if (PAPI_query_event(PAPI_REF_CYC) == PAPI_OK && PAPI_get_hardware_info()->vendor == PAPI_VENDOR_INTEL) ASSERT_OK(PAPI_add_event(set, PAPI_REF_CYC));
    fill_set(set, 0x1c4);
    count_workload(set, 1, WORKLOAD, values);
    ASSERT_EQ(values[0], WORKLOAD);
    ASSERT_EQ(PAPI_get_opt(PAPI_MAX_HWCTRS, NULL), PAPI_num_events(set));
}

/* On AMD, event 3 takes a pair of counters. Before Linux 5.10, a failure to schedule it leaks one. */
TEST(a_full_set_of_event_3_counts) {
    long long values[MAX_SET_SIZE];
    int set = CREATE_SET("r1c4");
    fill_set(set, 0x103);
    count_workload(set, 1, WORKLOAD, values);
    for (int index = 1; index < PAPI_num_events(set); index++) ASSERT_EQ(values[index], WORKLOAD * get_config_weight(PERF_TYPE_RAW, index << 8 | 3));
    ASSERT(PAPI_num_events(set) >= 3);
}

TEST(set_built_while_another_runs_counts_after_that_one_stops) {
    long long values[MAX_SET_SIZE];
    int running_set = CREATE_SET("PAPI_TOT_INS"), set = CREATE_SET("PAPI_TOT_CYC");
    ASSERT_OK(PAPI_start(running_set));
    fill_set(set, 0x1c4);
    ASSERT_OK(PAPI_stop(running_set, NULL));
    count_workload(set, 1, WORKLOAD, values);
    ASSERT_EQ(values[0], WORKLOAD * get_expected_weight("PAPI_TOT_CYC"));
}
