/* A read of a set that is attached to a sleeping process. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static void report_attached_read(int call_count) {
    long long values[2];
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(pause());
    }
    int set = create_empty_set();
    /* PAPI tests its permission on a hardware counter, so without one it has no figure. */
    if (PAPI_attach(set, child) == PAPI_OK) {
        ASSERT_OK(PAPI_start(ADD_EVENTS(set, TASK_CLOCK, PAGE_FAULTS)));
        int leader_fd = open_software_event(PERF_COUNT_SW_TASK_CLOCK, child, -1, PERF_FORMAT_GROUP);
        int faults_fd = open_software_event(PERF_COUNT_SW_PAGE_FAULTS, child, leader_fd, 0);
        usleep(20000);
        report_figure("read, attached to a process", TIME_CALLS(call_count, ASSERT_OK(PAPI_read(set, values))),
                      TIME_CALLS(call_count, read_event_fd(leader_fd)));
        ASSERT_OK(PAPI_stop(set, NULL));
        close(faults_fd);
        close(leader_fd);
    }
    destroy_set(set);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}
