/* The lifecycle of event sets, checked against known page fault counts. */
#include "harness.h"

/* The page faults that a first call can take in the library's own code and data. */
enum { MAX_EXTRA_FAULTS = 12 };

TEST(page_faults_are_counted_exactly) {
    int set = CREATE_SET(PAGE_FAULTS);
    long long faults;
    for (int pages = 1; pages <= 10000; pages *= 10) {
        ASSERT_OK(PAPI_start(set));
        touch_pages(pages);
        ASSERT_OK(PAPI_stop(set, &faults));
        ASSERT_BETWEEN(faults, pages, pages + (pages == 1 ? MAX_EXTRA_FAULTS : 0));
    }
}

TEST(work_between_stop_and_start_is_not_counted) {
    int set = CREATE_SET(TASK_CLOCK, PAGE_FAULTS);
    long long first[2], later[2];
    ASSERT_OK(PAPI_start(set));
    touch_pages(100);
    ASSERT_OK(PAPI_stop(set, first));
    touch_pages(500);
    spin_for_ns(30 * NS_PER_MS);
    ASSERT_OK(PAPI_read(set, later));
    ASSERT(!memcmp(first, later, sizeof first));
    ASSERT_OK(PAPI_start(set));
    touch_pages(7);
    ASSERT_OK(PAPI_stop(set, later));
    ASSERT_EQ(later[1], 7);
    ASSERT_BETWEEN(later[0], 1, 20 * NS_PER_MS);
}

TEST(read_accum_reset_and_write_update_the_counts) {
    int set = CREATE_SET(TASK_CLOCK, PAGE_FAULTS);
    long long values[2], totals[2] = {0, 1000}, cycles;
    ASSERT_OK(PAPI_start(set));
    for (int is_warm = 0; is_warm < 2; is_warm++) {
        totals[1] = 1000;
        ASSERT_OK(PAPI_reset(set));
        touch_pages(10);
        ASSERT_OK(PAPI_read(set, values));
        ASSERT_BETWEEN(values[1], 10, 10 + (is_warm ? 0 : MAX_EXTRA_FAULTS));
        touch_pages(5);
        ASSERT_OK(PAPI_accum(set, totals));
        touch_pages(3);
        ASSERT_OK(PAPI_accum(set, totals));
        ASSERT_BETWEEN(totals[1], 1018, 1018 + (is_warm ? 0 : MAX_EXTRA_FAULTS));
        ASSERT_OK(PAPI_write(set, (long long[]){1LL << 50, 70}));
        touch_pages(4);
        long long before = PAPI_get_real_cyc();
        ASSERT_OK(PAPI_read_ts(set, values, &cycles));
        ASSERT_BETWEEN(cycles, before, PAPI_get_real_cyc());
        ASSERT_BETWEEN(values[0], (1LL << 50) + 1, (1LL << 50) + 1000 * NS_PER_MS);
        ASSERT_BETWEEN(values[1], 74, 74 + (is_warm ? 0 : MAX_EXTRA_FAULTS));
    }
    ASSERT_ERROR(PAPI_write(set, (long long[]){0, -1}), PAPI_EINVAL);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[1], 74, 74 + MAX_EXTRA_FAULTS);
    totals[1] = 0;
    ASSERT_OK(PAPI_accum(set, totals));
    ASSERT_EQ(totals[1], values[1]);
    ASSERT_OK(PAPI_read(set, values));
    ASSERT(values[0] == 0 && values[1] == 0);
}

TEST(events_are_listed_and_removed_in_order) {
    int set = CREATE_SET(TASK_CLOCK, PAGE_FAULTS, "perf::MAJOR-FAULTS", "perf::MINOR-FAULTS"), codes[4] = {0}, count = 0;
    long long values[4];
    ASSERT_OK(PAPI_list_events(set, NULL, &count));
    ASSERT_EQ(count, 4);
    count = 2;
    ASSERT_OK(PAPI_list_events(set, codes, &count));
    ASSERT(count == 2 && codes[0] == get_event_code(TASK_CLOCK) && codes[1] == get_event_code(PAGE_FAULTS) && codes[2] == 0);
    ASSERT_OK(PAPI_start(set));
    touch_pages(300);
    ASSERT_OK(PAPI_stop(set, NULL));
    ASSERT_OK(PAPI_remove_events(set, codes, 2));
    ASSERT_OK(PAPI_read(set, values));
    ASSERT_BETWEEN(values[1], 300, 300 + MAX_EXTRA_FAULTS);
    ASSERT_OK(PAPI_add_event(set, codes[1]));
    ASSERT_OK(PAPI_remove_named_event(set, "perf::MAJOR-FAULTS"));
    ASSERT_EQ(PAPI_num_events(set), 2);
    ASSERT_OK(PAPI_start(set));
    touch_pages(200);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[0], 200, 200 + MAX_EXTRA_FAULTS);
    ASSERT_EQ(values[1], values[0]);
}

TEST(add_events_returns_the_number_added_on_partial_failure) {
    int set = create_empty_set(), codes[] = {get_event_code(TASK_CLOCK), get_event_code(PAGE_FAULTS), get_event_code(TASK_CLOCK)};
    ASSERT_ERROR(PAPI_add_events(set, codes, 3), 2, TASK_CLOCK);
    ASSERT_EQ(PAPI_add_events(set, codes, 3), PAPI_ECNFLCT);
    ASSERT_EQ(PAPI_num_events(set), 2);
}

TEST(invalid_state_transitions_return_papi_error_codes) {
    int set = create_empty_set(), state, stale_handle = set;
    long long values[2];
    ASSERT_EQ(set, 0);
    ASSERT_EQ(PAPI_create_eventset(&set), PAPI_EINVAL);
    ASSERT_EQ(PAPI_start(set), PAPI_ENOCMP);
    ASSERT_EQ(PAPI_get_eventset_component(set), PAPI_ENOCMP);
    ASSERT_OK(PAPI_assign_eventset_component(set, 0));
    ASSERT_EQ(PAPI_assign_eventset_component(set, 0), PAPI_EINVAL);
    ASSERT_EQ(PAPI_start(set), PAPI_EINVAL);
    ASSERT_OK(PAPI_add_named_event(set, TASK_CLOCK));
    ASSERT_EQ(PAPI_add_named_event(set, TASK_CLOCK), PAPI_ECNFLCT);
    ASSERT_EQ(PAPI_remove_named_event(set, PAGE_FAULTS), PAPI_EINVAL);
    ASSERT_EQ(PAPI_stop(set, values), PAPI_ENOTRUN);
    ASSERT_EQ(PAPI_destroy_eventset(&set), PAPI_EINVAL);
    ASSERT_OK(PAPI_start(set));
    ASSERT_OK(PAPI_state(set, &state));
    ASSERT_EQ(state, PAPI_RUNNING);
    ASSERT_EQ(PAPI_start(set), PAPI_EISRUN);
    ASSERT_EQ(PAPI_add_named_event(set, PAGE_FAULTS), PAPI_EISRUN);
    ASSERT_EQ(PAPI_remove_named_event(set, TASK_CLOCK), PAPI_EISRUN);
    ASSERT_EQ(PAPI_cleanup_eventset(set), PAPI_EISRUN);
    ASSERT_EQ(PAPI_destroy_eventset(&set), PAPI_EISRUN);
    ASSERT_EQ(set_domain(set, PAPI_DOM_USER), PAPI_EISRUN);
    ASSERT_OK(PAPI_stop(set, NULL));
    ASSERT_OK(PAPI_state(set, &state));
    ASSERT_EQ(state, PAPI_STOPPED);
    ASSERT_OK(PAPI_cleanup_eventset(set));
    ASSERT_OK(PAPI_destroy_eventset(&set));
    ASSERT_EQ(set, PAPI_NULL);
    ASSERT_ERROR(PAPI_read(stale_handle, values), PAPI_ENOEVST, "PAPI_create_eventset");
    ASSERT_EQ(create_empty_set(), stale_handle);
}

TEST(event_names_and_codes_round_trip) {
    char name[PAPI_MAX_STR_LEN];
    init_library();
    ASSERT_EQ(get_event_code("PAPI_TOT_CYC"), PAPI_TOT_CYC);
    ASSERT_EQ(get_event_code(" papi_l1_dcm\r\n"), PAPI_L1_DCM);
    for (int code = PAPI_PRESET_MASK; code != PAPI_END; code++) {
        ASSERT_OK(PAPI_event_code_to_name(code, name));
        ASSERT_EQ(get_event_code(name), code);
    }
    const char *native_names[] = {TASK_CLOCK, "task-clock", "perf_event:::perf::faults:u", "perf::PERF_COUNT_HW_CPU_CYCLES", "r00c0",
                             "perf::PERF_COUNT_HW_CACHE_L1D:READ:MISS", "perf::LLC-STORE-MISSES:k=1"};
    for (int index = 0; index < ARRAY_LENGTH(native_names); index++) {
        int code = get_event_code(native_names[index]);
        ASSERT(IS_NATIVE(code));
        ASSERT_OK(PAPI_event_code_to_name(code, name));
        ASSERT(!strcmp(name, native_names[index]));
    }
}

TEST(set_accepts_384_events_and_rejects_the_next) {
    int set = create_empty_set(), status = PAPI_OK, count = 0;
    static long long values[400];
    for (; status == PAPI_OK; count += status == PAPI_OK) {
        char name[] = "perf::page-faults";
        for (int bit = 0; bit < 10; bit++)
            if (count >> bit & 1) name[6 + bit + (bit > 3)] ^= 'a' ^ 'A';
        status = PAPI_add_named_event(set, name);
    }
    ASSERT_ERROR(status, PAPI_ECOUNT, "384");
    ASSERT_EQ(count, PAPI_get_opt(PAPI_MAX_MPX_CTRS, NULL));
    ASSERT_OK(PAPI_start(set));
    touch_pages(100);
    ASSERT_OK(PAPI_stop(set, values));
    for (int index = 0; index < count; index++) ASSERT_BETWEEN(values[index], 100, 100 + MAX_EXTRA_FAULTS);
}

TEST(timers_match_the_system_clocks) {
    long long real_ns = get_time_ns(CLOCK_REALTIME), cpu_ns = get_time_ns(CLOCK_THREAD_CPUTIME_ID), cycles = PAPI_get_real_cyc();
    long long nsec = PAPI_get_real_nsec(), usec = PAPI_get_real_usec();
    ASSERT_BETWEEN(nsec, real_ns, get_time_ns(CLOCK_REALTIME));
    ASSERT_BETWEEN(usec, real_ns / 1000, get_time_ns(CLOCK_REALTIME) / 1000);
    nsec = PAPI_get_virt_nsec(), usec = PAPI_get_virt_usec();
    ASSERT_BETWEEN(nsec, cpu_ns, get_time_ns(CLOCK_THREAD_CPUTIME_ID));
    ASSERT_BETWEEN(usec, cpu_ns / 1000, get_time_ns(CLOCK_THREAD_CPUTIME_ID) / 1000);
    init_library();
    long long megahertz = PAPI_get_opt(PAPI_CLOCKRATE, NULL), virtual_cycles = PAPI_get_virt_cyc();
    ASSERT_BETWEEN(virtual_cycles, usec * megahertz, (PAPI_get_virt_usec() + 1) * megahertz);
    ASSERT(PAPI_get_real_cyc() > cycles);
}

static int count_perf_mappings(void) {
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += strstr(line, "perf_event") != NULL;
    fclose(maps);
    return count;
}

TEST(shutdown_releases_all_resources_and_allows_reinitialization) {
    int descriptor_count = count_open_descriptors();
    long long values[2];
    for (int round = 0; round < 20; round++) {
        int running_set = CREATE_SET(TASK_CLOCK, PAGE_FAULTS), cleaned_set = CREATE_SET(PAGE_FAULTS);
        ASSERT_EQ(running_set, 0);
        ASSERT_OK(PAPI_start(running_set));
        ASSERT_OK(PAPI_cleanup_eventset(cleaned_set));
        ASSERT_EQ(PAPI_is_initialized(), PAPI_LOW_LEVEL_INITED);
        PAPI_shutdown();
        ASSERT_EQ(PAPI_is_initialized(), PAPI_NOT_INITED);
        ASSERT_EQ(PAPI_read(running_set, values), PAPI_ENOEVST);
        ASSERT_EQ(count_open_descriptors(), descriptor_count);
        ASSERT_EQ(count_perf_mappings(), 0);
    }
}

TEST(descriptors_close_on_exec) {
    ASSERT_OK(PAPI_start(CREATE_SET(TASK_CLOCK, PAGE_FAULTS)));
    ASSERT_EQ(system("! ls -l /proc/self/fd | grep -q perf_event"), 0);
}
