/* Signal delivery of a perf event's overflows without PAPI, as the floor of PAPI_overflow. */
#include <fcntl.h>
#include <signal.h>

static volatile long overflow_count;

static void count_overflow(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)vector, (void)context;
    overflow_count++;
}

static void count_signal(int signal_number) {
    (void)signal_number;
    overflow_count++;
}

static int open_sampling_event(int type, int config, long period) {
    struct perf_event_attr attr = {.size = sizeof attr, .type = type, .config = config, .exclude_kernel = 1,
                                   .sample_period = period};
    int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    struct f_owner_ex owner = {F_OWNER_TID, getpid()};
    signal(SIGRTMIN + 3, count_signal);
    if (fd < 0 || fcntl(fd, F_SETOWN_EX, &owner) || fcntl(fd, F_SETSIG, SIGRTMIN + 3) || fcntl(fd, F_SETFL, O_ASYNC))
        ASSERT_OK(PAPI_ESYS);
    return fd;
}
