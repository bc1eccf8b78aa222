/* The overhead in a short program. Each figure comes from fresh processes. */
#include "process.h"

static int run_minimal_program(void) {
    long long values[2], start_ns = get_time_ns(CLOCK_MONOTONIC);
    int set = PAPI_NULL;
    init_library();
    ASSERT_OK(PAPI_create_eventset(&set));
    ASSERT_OK(PAPI_start(ADD_EVENTS(set, TASK_CLOCK, PAGE_FAULTS)));
    ASSERT_OK(PAPI_read(set, values));
    long long elapsed_ns = get_time_ns(CLOCK_MONOTONIC) - start_ns;
    ASSERT_OK(PAPI_stop(set, values));
    destroy_set(set);
    PAPI_shutdown();
    return write(STDOUT_FILENO, &elapsed_ns, sizeof elapsed_ns) != sizeof elapsed_ns;
}

int main(int argc, char **argv) {
    enum { RUN_COUNT = 10 };
    int pipe_fds[2];
    if (argc > 1) return run_minimal_program();
    if (pipe(pipe_fds) != 0) return 1;
    double process_cost = TIME_CALLS(RUN_COUNT,
                                     run_or_exit((char *[]){argv[0], "minimal", NULL}, pipe_fds[1])), first_read_cost = 1e18;
    for (int batch = 0; batch < BATCH_COUNT; batch++) {
        long long elapsed_ns[RUN_COUNT], sum = 0;
        if (read(pipe_fds[0], elapsed_ns, sizeof elapsed_ns) != sizeof elapsed_ns) return 1;
        for (int index = 0; index < RUN_COUNT; index++) sum += elapsed_ns[index];
        if (sum / RUN_COUNT < first_read_cost) first_read_cost = sum / RUN_COUNT;
    }
    report_in_microseconds("init to first read", first_read_cost, 0);
    report_in_microseconds("a whole minimal process", process_cost,
                           TIME_CALLS(RUN_COUNT, run_or_exit((char *[]){"/bin/true", NULL}, pipe_fds[1])));
    return 0;
}
