/* Multiplexed sets that are read sooner and more often than the kernel rotates them.
 *
 * pmusim: -w -t 1 -m 4 spr,icx,zen4
 * pmusim: -w -R -t 1 -m 4 zen4
 */
#include "simulator.h"

enum { EVENT_COUNT = 16 };

#define ROTATION_INTERVAL (4 * NS_PER_MS)
#define FULL_ROTATION (EVENT_COUNT * ROTATION_INTERVAL)

static long weights[EVENT_COUNT];

static int start_multiplexed_set(void) {
    int set = create_set(NULL, 0, true);
    for (int index = 0; index < EVENT_COUNT; index++) {
        char name[32];
        sprintf(name, "r%x", 0x1c4 + (index << 8));
        ASSERT_OK(PAPI_add_named_event(set, name));
        weights[index] = get_config_weight(PERF_TYPE_RAW, 0x1c4 + (index << 8));
    }
    ASSERT_OK(PAPI_start(set));
    return set;
}

/* Expects each value to be within 1% of the count of `instruction_count` instructions, or 0. Returns how many are 0. */
static int count_zeros(const long long *values, long instruction_count) {
    int zero_count = 0;
    for (int index = 0; index < EVENT_COUNT; index++) {
        long long expected = instruction_count * weights[index];
        if (values[index] == 0) zero_count++;
        else ASSERT_BETWEEN(values[index], expected - expected / 100, expected + expected / 100);
    }
    return zero_count;
}

TEST(read_accum_and_reset_succeed_from_the_start) {
    long long values[EVENT_COUNT], totals[EVENT_COUNT] = {0};
    int set = start_multiplexed_set();
    ASSERT_OK(PAPI_read(set, values));
    ASSERT_OK(PAPI_reset(set));
    advance_counters(NS_PER_MS);
    ASSERT_OK(PAPI_read(set, values));
    ASSERT_OK(PAPI_accum(set, totals));
    ASSERT_BETWEEN(count_zeros(values, NS_PER_MS), 8, 11);
    ASSERT_BETWEEN(count_zeros(totals, NS_PER_MS), 8, 11);
}

TEST(stop_fails_if_an_event_was_never_scheduled) {
    long long values[EVENT_COUNT];
    int set = start_multiplexed_set();
    advance_counters(2 * FULL_ROTATION);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_EQ(count_zeros(values, 2 * FULL_ROTATION), 0);
    ASSERT_OK(PAPI_start(set));
    advance_counters(NS_PER_MS);
    ASSERT_ERROR(PAPI_stop(set, values), PAPI_ECNFLCT, "fewer events");
    ASSERT_EQ(PAPI_read(set, values), PAPI_ECNFLCT);
    ASSERT_OK(PAPI_start(set));
    advance_counters(NS_PER_MS);
    ASSERT_ERROR(PAPI_stop(set, NULL), PAPI_ECNFLCT, "fewer events");
}

TEST(snapshots_shorter_than_a_rotation_are_estimated_from_the_rate_so_far) {
    enum { SNAPSHOT_COUNT = 100 };
    long long values[EVENT_COUNT], totals[EVENT_COUNT] = {0};
    int set = start_multiplexed_set();
    advance_counters(FULL_ROTATION);
    ASSERT_OK(PAPI_reset(set));
    for (int snapshot = 0; snapshot < SNAPSHOT_COUNT; snapshot++) {
        advance_counters(3 * NS_PER_MS);
        ASSERT_OK(PAPI_read(set, values));
        ASSERT_EQ(count_zeros(values, 3 * NS_PER_MS), 0);
        ASSERT_OK(snapshot % 2 ? PAPI_reset(set) : PAPI_accum(set, totals));
    }
    ASSERT_EQ(count_zeros(totals, SNAPSHOT_COUNT / 2 * 3 * NS_PER_MS), 0);
    advance_counters(NS_PER_MS);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_EQ(count_zeros(values, NS_PER_MS), 0);
    ASSERT_OK(PAPI_read(set, values));
    ASSERT_EQ(count_zeros(values, NS_PER_MS), 0);
}

TEST(starved_event_fails_every_call) {
    long long values[EVENT_COUNT], totals[EVENT_COUNT] = {0};
    int set = start_multiplexed_set();
    advance_counters(FULL_ROTATION);
    inject_action(PMUSIM_RESERVE_COUNTERS, INT_MAX, 0);
    for (int rotation = 0; rotation < 2; rotation++) {
        ASSERT_OK(PAPI_reset(set));
        advance_counters(FULL_ROTATION);
        ASSERT_OK(PAPI_read(set, values));
        ASSERT_EQ(count_zeros(values, FULL_ROTATION), 0);
    }
    advance_counters(3 * FULL_ROTATION);
    ASSERT_ERROR(PAPI_read(set, values), PAPI_ECNFLCT, "rotation");
    ASSERT_ERROR(PAPI_accum(set, totals), PAPI_ECNFLCT, "rotation");
    ASSERT_ERROR(PAPI_reset(set), PAPI_ECNFLCT, "rotation");
    ASSERT_EQ(count_zeros(totals, 0), EVENT_COUNT);

    inject_action(PMUSIM_RESERVE_COUNTERS, 0, 0);
    advance_counters(FULL_ROTATION);
    ASSERT_OK(PAPI_read(set, values));
    ASSERT_EQ(count_zeros(values, 5 * FULL_ROTATION), 0);

    inject_action(PMUSIM_RESERVE_COUNTERS, INT_MAX, 0);
    ASSERT_OK(PAPI_read(set, values));
    advance_counters(5 * FULL_ROTATION);
    ASSERT_ERROR(PAPI_stop(set, values), PAPI_ECNFLCT, "rotation");
}

TEST(starvation_is_detected_without_a_prior_read) {
    long long values[2];
    int set = create_set((const char *[]){"r1c4", "r2c4"}, 2, true);
    ASSERT_OK(PAPI_start(set));
    advance_counters(100 * NS_PER_MS);
    inject_action(PMUSIM_RESERVE_COUNTERS, INT_MAX, 0);
    advance_counters(1000 * NS_PER_MS);
    ASSERT_ERROR(PAPI_stop(set, values), PAPI_ECNFLCT, "rotation");
    inject_action(PMUSIM_RESERVE_COUNTERS, 0, 0);
}

TEST(never_scheduled_event_fails_after_several_rotations) {
    long long values[EVENT_COUNT];
    init_library();
    inject_action(PMUSIM_RESERVE_COUNTERS, INT_MAX, 0);
    int set = start_multiplexed_set();
    advance_counters(5 * FULL_ROTATION);
    ASSERT_ERROR(PAPI_read(set, values), PAPI_ECNFLCT, "rotation");
    inject_action(PMUSIM_RESERVE_COUNTERS, 0, 0);
}

TEST(contention_with_other_multiplexed_sets_is_not_starvation) {
    enum { SET_COUNT = 6 };
    long long values[EVENT_COUNT];
    int sets[SET_COUNT];
    for (int index = 0; index < SET_COUNT; index++) sets[index] = start_multiplexed_set();
    for (int rotation = 0; rotation < 2 * SET_COUNT; rotation++) {
        advance_counters(FULL_ROTATION);
        ASSERT_OK(PAPI_read(sets[SET_COUNT - 1], values));
    }
    ASSERT_EQ(count_zeros(values, 2 * SET_COUNT * FULL_ROTATION), 0);
    for (int index = 1; index < SET_COUNT; index++) ASSERT_OK(PAPI_stop(sets[index], NULL));
    ASSERT_OK(PAPI_stop(sets[0], values));
}
