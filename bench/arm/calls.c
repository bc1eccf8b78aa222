/* The calls of a measuring program on hardware counters, other than reads. */
#include "platform.h"

#include "../attach.h"
#include "../counters.h"

static int open_hardware_event(int config, int leader) {
    struct perf_event_attr attr = {
        .size = sizeof attr, .config = config, .config1 = USER_ACCESS_CONFIG1, .exclude_kernel = 1, .disabled = leader < 0};
    int fd = syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0);
    if (fd < 0) ASSERT_OK(PAPI_ESYS);
    return fd;
}

/* The instructions for each iteration, measured by another counter of this thread. It misses the part of an ioctl
 * during which the kernel has the whole PMU stopped. */
#define COUNT_INSTRUCTIONS(call_count, ...) __extension__({ \
        struct perf_event_attr attr_ = {.size = sizeof attr_, .config = PERF_COUNT_HW_INSTRUCTIONS}; \
        int counter_fd_ = syscall(SYS_perf_event_open, &attr_, 0, -1, -1, 0); \
        double minimum_ = 1e18; \
        for (int batch_ = 0; batch_ < BATCH_COUNT; batch_++) { \
            long long before_, after_; \
            if (read(counter_fd_, &before_, 8) != 8) ASSERT_OK(PAPI_ESYS); \
            for (int call_ = 0; call_ < (call_count); call_++) { __VA_ARGS__; } \
            if (read(counter_fd_, &after_, 8) != 8) ASSERT_OK(PAPI_ESYS); \
            if ((double)(after_ - before_) / (call_count) < minimum_) minimum_ = (double)(after_ - before_) / (call_count); \
        } \
        close(counter_fd_); \
        minimum_; \
    })

static void enable_and_disable(int leader) {
    ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
    ioctl(leader, PERF_EVENT_IOC_DISABLE, 0);
}

static void open_and_close_group(void) {
    int leader = open_hardware_event(PERF_COUNT_HW_CPU_CYCLES, -1);
    close(open_hardware_event(PERF_COUNT_HW_INSTRUCTIONS, leader));
    close(leader);
}

int main(void) {
    check_library();
    int leader = open_hardware_event(PERF_COUNT_HW_CPU_CYCLES, -1), member = open_hardware_event(PERF_COUNT_HW_INSTRUCTIONS,
                                                                                                 leader);
    void *pages[] = {mmap(NULL, 1, PROT_READ, MAP_SHARED, leader, 0), mmap(NULL, 1, PROT_READ, MAP_SHARED, member, 0)};
    double floor = TIME_CALLS(20, enable_and_disable(leader)), counted_floor = COUNT_INSTRUCTIONS(50, enable_and_disable(leader));
    munmap(pages[0], 1);
    munmap(pages[1], 1);
    close(member);
    close(leader);

    init_library();
    report_set_calls(floor);
    int set = create_counter_set(2);
    report_figure("start and stop, as a counter sees them",
                  COUNT_INSTRUCTIONS(50, ASSERT_OK(PAPI_start(set)); ASSERT_OK(PAPI_stop(set, values))), counted_floor);
    destroy_set(set);
    report_figure("create, add two, destroy",
                  TIME_CALLS(2, destroy_set(ADD_EVENTS(create_empty_set(), "PAPI_TOT_CYC", "PAPI_TOT_INS"))), TIME_CALLS(2, open_and_close_group()));

    float real, cpu, ipc;
    ASSERT_OK(PAPI_ipc(&real, &cpu, values, &ipc));
    report_figure("ipc", TIME_CALLS(20, ASSERT_OK(PAPI_ipc(&real, &cpu, values, &ipc))),
                  TIME_CALLS(20, get_time_ns(CLOCK_THREAD_CPUTIME_ID)));
    ASSERT_OK(PAPI_rate_stop());
    report_attached_read(20);
    return 0;
}
