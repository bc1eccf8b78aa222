/* Intel's top-down metrics, which the kernel counts only in a group that `slots` leads.
 *
 * pmusim: -w -t 0 spr,icx
 */
#include "simulator.h"

#define SLOTS "cpu/slots/"
#define RETIRING "cpu/topdown-retiring/"
#define BACKEND_BOUND "cpu/topdown-be-bound/"

static long get_weight(const char *name) {
    uint64_t config = !strcmp(name, SLOTS) ? 0x400 : !strcmp(name, RETIRING) ? 0x8000 : !strcmp(name, BACKEND_BOUND) ? 0x8300 : 0;
    return config ? get_config_weight(PERF_TYPE_RAW, config) : get_expected_weight(name);
}

static void check_counts(const char *const *names, int name_count, bool is_multiplexed) {
    long long values[MAX_SET_SIZE];
    int set = create_set(names, name_count, is_multiplexed);
    count_workload(set, 1, WORKLOAD, values);
    for (int index = 0; index < name_count; index++) {
        long expected = WORKLOAD * get_weight(names[index]), margin = is_multiplexed ? expected / 1000 : 0;
        ASSERT(expected > 0);
        ASSERT_BETWEEN(values[index], expected - margin, expected + margin);
    }
    destroy_set(set);
}

TEST(metrics_count_in_any_order_and_without_slots) {
    for (int is_multiplexed = 0; is_multiplexed < 2; is_multiplexed++) {
        check_counts((const char *[]){"PAPI_TOT_CYC", SLOTS, RETIRING}, 3, is_multiplexed);
        check_counts((const char *[]){RETIRING, "PAPI_TOT_INS", BACKEND_BOUND, SLOTS}, 4, is_multiplexed);
        check_counts((const char *[]){TASK_CLOCK, "PAPI_BR_INS", BACKEND_BOUND, RETIRING}, 4, is_multiplexed);
    }
}

TEST(metric_counts_after_slots_is_removed) {
    long long value;
    int set = CREATE_SET(SLOTS, RETIRING);
    ASSERT_OK(PAPI_query_named_event(RETIRING));
    ASSERT_OK(PAPI_remove_named_event(set, SLOTS));
    count_workload(set, 1, WORKLOAD, &value);
    ASSERT_EQ(value, WORKLOAD * get_weight(RETIRING));
}

TEST(metrics_in_different_domains_are_rejected) {
    ASSERT_ERROR(PAPI_add_named_event(CREATE_SET(RETIRING), BACKEND_BOUND "k"), PAPI_ECNFLCT, "topdown-retiring", "topdown-be-bound", "domain");
}
