/* The calls of a measuring program, on software events. */
#include "bench.h"
#include "attach.h"

static long long values[64];

/* The median time of a read that follows 5 microseconds of other work. We then verify the descriptor first. */
static double time_isolated_read(int set, double clock_cost) {
    enum { MAX_NS = 100000, CALL_COUNT = 5000 };
    static int histogram[MAX_NS];
    for (int call = 0; call < CALL_COUNT; call++) {
        long long begin, deadline = get_time_ns(CLOCK_MONOTONIC) + 5000;
        while ((begin = get_time_ns(CLOCK_MONOTONIC)) < deadline) {}
        ASSERT_OK(PAPI_read(set, values));
        long long elapsed = get_time_ns(CLOCK_MONOTONIC) - begin;
        histogram[elapsed < MAX_NS ? elapsed : MAX_NS - 1]++;
    }
    int median = 0;
    for (int count = 0; (count += histogram[median]) < CALL_COUNT / 2;) median++;
    return median - clock_cost;
}

static void report_counting_calls(void) {
    int faults_fd = open_software_event(PERF_COUNT_SW_PAGE_FAULTS, 0, -1, 0);
    double read_floor = TIME_CALLS(2000, read_event_fd(faults_fd)), vdso_cost = TIME_CALLS(20000, get_time_ns(CLOCK_REALTIME));
    close(faults_fd);

    int set = ADD_EVENTS(create_empty_set(), TASK_CLOCK, "perf::CPU-CLOCK");
    ASSERT_OK(PAPI_start(set));
    report_figure("read, clock events only", TIME_CALLS(5000, ASSERT_OK(PAPI_read(set, values))), vdso_cost);
    ASSERT_OK(PAPI_stop(set, NULL));
    destroy_set(set);

    set = ADD_EVENTS(create_empty_set(), TASK_CLOCK, PAGE_FAULTS);
    ASSERT_OK(PAPI_start(set));
    report_figure("read of the task clock and page faults", TIME_CALLS(2000, ASSERT_OK(PAPI_read(set, values))), read_floor);
    report_figure("read of the task clock and page faults, after other work", time_isolated_read(set, vdso_cost), read_floor);
    report_figure("read_ts", TIME_CALLS(2000, ASSERT_OK(PAPI_read_ts(set, values, values + 2))), read_floor);
    report_figure("accum", TIME_CALLS(2000, ASSERT_OK(PAPI_accum(set, values))), read_floor);
    report_figure("reset", TIME_CALLS(2000, ASSERT_OK(PAPI_reset(set))), read_floor);
    ASSERT_OK(PAPI_stop(set, NULL));
    report_figure("start and stop", TIME_CALLS(1000, ASSERT_OK(PAPI_start(set)); ASSERT_OK(PAPI_stop(set, values))),
                  2 * read_floor);
    destroy_set(set);
}

static void create_and_destroy_set(void) {
    int set = PAPI_NULL;
    ASSERT_OK(PAPI_create_eventset(&set));
    destroy_set(ADD_EVENTS(set, TASK_CLOCK, PAGE_FAULTS));
}

static void open_and_close_group(void) {
    int leader = open_software_event(PERF_COUNT_SW_TASK_CLOCK, 0, -1, PERF_FORMAT_GROUP);
    close(open_software_event(PERF_COUNT_SW_PAGE_FAULTS, 0, leader, 0));
    close(leader);
}

static void report_set_and_name_calls(void) {
    double isolated_cost = TIME_CALLS(50, create_and_destroy_set());
    /* While any page-fault event is open, the kernel need not patch its code for the next. */
    int other_fd = open_software_event(PERF_COUNT_SW_PAGE_FAULTS, 0, -1, 0), code;
    double floor = TIME_CALLS(100, open_and_close_group());
    report_figure("create, add two, destroy", isolated_cost, floor);
    report_figure("create, add two, destroy, beside an open set", TIME_CALLS(100, create_and_destroy_set()), floor);
    close(other_fd);
    report_figure("name to code, native", TIME_CALLS(5000, ASSERT_OK(PAPI_event_name_to_code(PAGE_FAULTS, &code))), 0);
    report_figure("name to code, preset", TIME_CALLS(5000, ASSERT_OK(PAPI_event_name_to_code("PAPI_TOT_CYC", &code))), 0);
    char name[PAPI_MAX_STR_LEN];
    PAPI_event_info_t info;
    ASSERT_OK(PAPI_event_name_to_code(PAGE_FAULTS, &code));
    report_figure("code to name", TIME_CALLS(5000, ASSERT_OK(PAPI_event_code_to_name(code, name))), 0);
    report_figure("get_event_info", TIME_CALLS(500, ASSERT_OK(PAPI_get_event_info(code, &info))),
           TIME_CALLS(500, memset(&info, 0, sizeof info); __asm__ volatile("" : : "r"(&info) : "memory")));
    report_figure("query_event, repeated", TIME_CALLS(5000, ASSERT_OK(PAPI_query_event(code))), 0);
}

static void read_cycle_counter(void) {
#ifdef __x86_64__
    __asm__ volatile("rdtsc" : : : "rax", "rdx");
#else
    __asm__ volatile("mrs x0, cntvct_el0" : : : "x0");
#endif
}

static void report_timer_calls(void) {
    double vdso_cost = TIME_CALLS(20000, get_time_ns(CLOCK_REALTIME));
    report_figure("get_real_nsec", TIME_CALLS(20000, PAPI_get_real_nsec()), vdso_cost);
    report_figure("get_real_usec", TIME_CALLS(20000, PAPI_get_real_usec()), vdso_cost);
    report_figure("get_real_cyc", TIME_CALLS(20000, PAPI_get_real_cyc()), TIME_CALLS(20000, read_cycle_counter()));
    report_figure("get_virt_nsec", TIME_CALLS(2000, PAPI_get_virt_nsec()),
                  TIME_CALLS(2000, get_time_ns(CLOCK_THREAD_CPUTIME_ID)));
}

int main(void) {
    init_library();
    report_counting_calls();
    report_attached_read(2000);
    report_set_and_name_calls();
    report_timer_calls();
    return 0;
}
