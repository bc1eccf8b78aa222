/* Which perf events stay enabled after PAPI_stop, and how stopped sets restart. */
#include "harness.h"

#include <sys/prctl.h>
#include <sys/resource.h>

enum { MAX_IDLE_EVENTS = 8 };

/* Returns how many page fault events on descriptors below `fd_limit` are counting. */
static int count_enabled_events(int fd_limit) {
    long long before[fd_limit], fields[8];
    int enabled_count = 0;
    for (int fd = 3; fd < fd_limit; fd++) before[fd] = read(fd, fields, sizeof fields) > 0 ? fields[0] : -1;
    touch_pages(10);
    for (int fd = 3; fd < fd_limit; fd++) enabled_count += before[fd] >= 0 && read(fd, fields, sizeof fields) > 0 && fields[0] > before[fd];
    return enabled_count;
}

static void check_page_faults(int set, int event_index) {
    long long values[3];
    ASSERT_OK(PAPI_start(set));
    touch_pages(300);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[event_index], 300, 320);
}

TEST(stopped_sets_leave_at_most_8_events_enabled_and_restart) {
    enum { SET_COUNT = 900 };
    static int sets[SET_COUNT];
    closefrom(3);
    for (int index = 0; index < SET_COUNT; index++) {
        ASSERT_OK(PAPI_start(sets[index] = CREATE_SET(PAGE_FAULTS)));
        if (index == 0) ASSERT_EQ(count_enabled_events(4), 1);
        ASSERT_OK(PAPI_stop(sets[index], NULL));
    }
    ASSERT_BETWEEN(count_enabled_events(SET_COUNT + 3), 0, MAX_IDLE_EVENTS);
    for (int index = 0; index < SET_COUNT; index += 30) {
        touch_pages(50);
        check_page_faults(sets[index], 0);
    }
    ASSERT_BETWEEN(count_enabled_events(SET_COUNT + 3), 0, MAX_IDLE_EVENTS);
}

TEST(stop_disables_a_cpu_wide_set) {
    require_root();
    pin_to_cpu(0);
    closefrom(3);
    int set = create_empty_set();
    ASSERT_OK(set_granularity(set, PAPI_GRN_SYS));
    ASSERT_OK(PAPI_start(add_named_events(set, (const char *[]){PAGE_FAULTS, NULL})));
    ASSERT_EQ(count_enabled_events(8), 1);
    ASSERT_OK(PAPI_stop(set, NULL));
    ASSERT_EQ(count_enabled_events(8), 0);
}

TEST(set_restarts_after_prctl_disables_all_events) {
    int single_set = CREATE_SET(PAGE_FAULTS), group_set = CREATE_SET(TASK_CLOCK, "perf::MINOR-FAULTS", PAGE_FAULTS), clock_set = CREATE_SET(TASK_CLOCK);
    int pair_set = CREATE_SET(PAGE_FAULTS, TASK_CLOCK);
    for (int round = 0; round < 3; round++) {
        long long nanoseconds;
        check_page_faults(single_set, 0);
        ASSERT_OK(prctl(PR_TASK_PERF_EVENTS_DISABLE));
        check_page_faults(group_set, 2);
        ASSERT_OK(prctl(PR_TASK_PERF_EVENTS_DISABLE));
        check_page_faults(group_set, 1);
        ASSERT_OK(prctl(PR_TASK_PERF_EVENTS_DISABLE));
        check_page_faults(pair_set, 0);
        ASSERT_OK(PAPI_start(clock_set));
        ASSERT_OK(PAPI_stop(clock_set, NULL));
        ASSERT_OK(prctl(PR_TASK_PERF_EVENTS_DISABLE));
        ASSERT_OK(PAPI_start(clock_set));
        spin_for_ns(5 * NS_PER_MS);
        ASSERT_OK(PAPI_stop(clock_set, &nanoseconds));
        ASSERT(nanoseconds >= 49 * NS_PER_MS / 10);
    }
}
