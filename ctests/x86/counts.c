/* Exact counts through rdpmc, and through read(2) when rdpmc is disabled.
 * pmusim: -w spr,icx,zen4
 * pmusim: -w -R spr */
#include "simulator.h"

static const char *const names[] = {"PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_INS", "PAPI_BR_MSP"};

TEST(sets_of_one_to_four_events_count_a_loop_exactly) {
    for (int name_count = 1; name_count <= ARRAY_LENGTH(names); name_count++) {
        int set = create_set(names, name_count, false);
        check_workload(set, names, name_count, 1000, 0);
        destroy_set(set);
    }
}

TEST(counts_are_exact_across_the_wrap_of_48_bit_counters) {
    const long advances[] = {1L << 31, 1L << 32, (1L << 47) - 400, 1L << 47, (1L << 48) - 1, 1L << 48, 5L << 48};
    int set = create_set(names, ARRAY_LENGTH(names), false);
    for (int index = 0; index < ARRAY_LENGTH(advances); index++) check_workload(set, names, ARRAY_LENGTH(names), 0, advances[index]);
}

TEST(all_accepted_events_count_with_the_watchdog_enabled) {
    static char storage[MAX_SET_SIZE][32];
    const char *raw_names[MAX_SET_SIZE];
    int set = create_set(NULL, 0, false), name_count = 0, status = PAPI_OK;
    for (; name_count < MAX_SET_SIZE; name_count++) {
        sprintf(storage[name_count], "perf_raw::r%x", 0x1c4 + (name_count << 8));
        if ((status = PAPI_add_named_event(set, raw_names[name_count] = storage[name_count])) != PAPI_OK) break;
    }
    ASSERT_EQ(status, PAPI_ECNFLCT);
    /* The watchdog takes a general counter on AMD, and a fixed one on Intel. */
    ASSERT_EQ(name_count, is_model("zen4") ? 5 : 8);
    check_workload(set, raw_names, name_count, 0, WORKLOAD);
}

TEST(a_set_that_loses_its_counters_fails_and_counts_after_a_restart) {
    long long values[2];
    int set = create_set(names + 2, 2, false);
    ASSERT_OK(PAPI_start(set));
    inject_action(PMUSIM_RESERVE_COUNTERS, INT_MAX, 0);
    advance_counters(WORKLOAD);
    ASSERT_EQ(PAPI_read(set, values), PAPI_ECLOST);
    ASSERT_EQ(PAPI_stop(set, values), PAPI_ECLOST);
    ASSERT_EQ(PAPI_start(set), PAPI_ECNFLCT);
    inject_action(PMUSIM_RESERVE_COUNTERS, 0, 0);
    check_workload(set, names + 2, 2, 0, WORKLOAD);
}

static void count_first_event_overflow(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)context;
    overflow_count += vector == 1;
}

TEST(each_period_triggers_one_overflow) {
    long long values[2];
    int set = create_set(names, 2, false);
    ASSERT_OK(PAPI_overflow(set, PAPI_TOT_INS, WORKLOAD, 0, count_first_event_overflow));
    count_workload(set, 1, 10 * WORKLOAD + WORKLOAD / 4, values);
    ASSERT_EQ(overflow_count, 10);
    ASSERT_BETWEEN(values[0], 10 * WORKLOAD + WORKLOAD / 4, 10 * WORKLOAD + WORKLOAD / 2);
}
