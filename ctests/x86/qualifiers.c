/* The qualifiers that describe sampling.
 *
 * pmusim: -w -t 0 spr,icx,zen4
 */
#include "simulator.h"

/* The attributes of the only open event. */
static struct perf_event_attr get_open_attr(void) {
    struct perf_event_attr attr;
    int fd = 3;
    while (call_pmusim(PMUSIM_GET_ATTR, fd, (long)&attr, 0) != 0) ASSERT(++fd < 100);
    return attr;
}

TEST(sampling_qualifiers_resolve_and_do_not_change_counts) {
    const char *events[] = {"perf::INSTRUCTIONS", "r00c0", is_model("zen4") ? "RETIRED_INSTRUCTIONS" : "INST_RETIRED:ANY_P", "cpu/event=0xc0/"};
    const char *qualifiers[] = {"period=1000", "period=99999999999", "freq=4000", "precise=2", "excl=1", "excl", "hw_smpl=1", "u:PERIOD=5:Precise=3"};
    for (int index = 0; index < ARRAY_LENGTH(events) * ARRAY_LENGTH(qualifiers); index++) {
        char name[128];
        long long value;
        sprintf(name, "%s:%s", events[index % ARRAY_LENGTH(events)], qualifiers[index / ARRAY_LENGTH(events)]);
        int set = CREATE_SET(name);
        count_workload(set, 1, WORKLOAD, &value);
        ASSERT_EQ(value, WORKLOAD);
        destroy_set(set);
    }
    ASSERT_ERROR(PAPI_query_named_event("perf::INSTRUCTIONS:precise=4"), PAPI_ENOEVNT, "precise", "\"4\"");
}

TEST(precise_reaches_the_kernel_only_when_sampling) {
    const struct { const char *name; unsigned level; } cases[] = {{"r00c4:precise=2", 2}, {"r00c4:hw_smpl", 1}};
    for (int index = 0; index < ARRAY_LENGTH(cases); index++) {
        long long value;
        int set = CREATE_SET(cases[index].name), threshold = WORKLOAD / 10 * get_config_weight(PERF_TYPE_RAW, 0xc4) - 1000;
        ASSERT_EQ(get_open_attr().precise_ip, 0);
        if (is_model("zen4")) {
            ASSERT_ERROR(PAPI_overflow(set, get_event_code(cases[index].name), threshold, 0, count_overflow), PAPI_ENOSUPP, "precise=");
        } else {
            ASSERT_OK(PAPI_overflow(set, get_event_code(cases[index].name), threshold, 0, count_overflow));
            ASSERT_EQ(get_open_attr().precise_ip, cases[index].level);
            ASSERT_EQ(get_open_attr().wakeup_events, 1);
            overflow_count = 0;
            count_workload(set, 1, WORKLOAD, &value);
            ASSERT_EQ(overflow_count, 10);
        }
        destroy_set(set);
    }
}
