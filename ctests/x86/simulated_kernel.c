/* The simulator's own rules, through system calls alone. The other simulator tests rely on them.
 * pmusim: -w -t 0 -s 1000 spr,icx,zen4
 * pmusim: -w -t 0 -s 1000 -k 6.15 spr */
#include "simulator.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

enum { INSTRUCTIONS = 0xc0, UNCONSTRAINED = 0x1c4, SLOTS = 0x400, RETIRING = 0x8000, HEAVY_OPERATIONS = 0x8400 };
enum { TIMER_INTERVAL = 4000000, SAMPLES_PER_TICK = 4, PERIOD = 1000, SKID = 3, SAMPLE_SIZE = 16, THROTTLE_SIZE = 32 };

static int open_valid_event(struct perf_event_attr attr, int group_fd) {
    int fd = open_event(attr, group_fd);
    ASSERT_BETWEEN(fd, 0, INT_MAX);
    return fd;
}

/* How many copies of an event the kernel accepts in one group. */
static int count_group_members(uint64_t encoding) {
    int leader = open_valid_event(RAW_ATTR(encoding, .disabled = 1), -1), member_count = 1;
    while (open_event(RAW_ATTR(encoding), leader) >= 0) member_count++;
    return member_count;
}

TEST(groups_are_limited_by_counter_constraints) {
    ASSERT_EQ(count_group_members(UNCONSTRAINED), is_model("zen4") ? 6 : 8);
    ASSERT_EQ(count_group_members(INSTRUCTIONS), is_model("zen4") ? 6 : 9);
    ASSERT_EQ(count_group_members(0x1d1), is_model("zen4") ? 6 : 4);
    ASSERT_EQ(count_group_members(0xff03), is_model("zen4") ? 3 : 4);
    ASSERT_EQ(count_group_members(0x4a4), is_model("zen4") ? 6 : is_model("icx") ? 8 : 1);
}

TEST(a_group_has_two_offcore_registers) {
    if (is_model("zen4")) SKIP("AMD has no offcore events");
    uint64_t offcore = is_model("icx") ? 0x1b7 : 0x12a;
    int leader = open_valid_event(RAW_ATTR(offcore, .config1 = 1), -1);
    open_valid_event(RAW_ATTR(offcore, .config1 = 2), leader);
    open_valid_event(RAW_ATTR(offcore, .config1 = 1), leader);
    ASSERT_EQ(open_event(RAW_ATTR(offcore, .config1 = 3), leader), -EINVAL);
}

TEST(exclusive_group_prevents_scheduling_of_other_events) {
    long long count;
    open_valid_event(RAW_ATTR(UNCONSTRAINED, .pinned = 1, .exclusive = 1), -1);
    ASSERT_EQ(read(open_valid_event(RAW_ATTR(INSTRUCTIONS, .pinned = 1), -1), &count, sizeof count), 0);
}

TEST(reads_return_the_ids_of_the_id_ioctl) {
    uint64_t ids[2], words[8], format = PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
    int leader = open_valid_event(RAW_ATTR(INSTRUCTIONS, .read_format = format | PERF_FORMAT_GROUP), -1);
    int sibling = open_valid_event(RAW_ATTR(UNCONSTRAINED, .read_format = format), leader);
    uint64_t sibling_count = 100 * get_config_weight(PERF_TYPE_RAW, UNCONSTRAINED);
    ASSERT(!ioctl(leader, PERF_EVENT_IOC_ID, &ids[0]) && !ioctl(sibling, PERF_EVENT_IOC_ID, &ids[1]) && ids[0] != ids[1]);
    advance_counters(100);
    ASSERT_EQ(read(leader, words, sizeof words), 6 * 8);
    ASSERT(!memcmp(words, ((uint64_t[]){2, 100, 100, ids[0], sibling_count, ids[1]}), 6 * 8));
    ASSERT_EQ(read(sibling, words, sizeof words), 3 * 8);
    ASSERT(!memcmp(words, ((uint64_t[]){sibling_count, 100, ids[1]}), 3 * 8));
    ASSERT(read(sibling, words, 2 * 8) < 0 && errno == ENOSPC);
}

static int open_counted_instructions(void) {
    return open_valid_event(RAW_ATTR(INSTRUCTIONS), -1);
}

static void *disable_own_events(void *unused) {
    ASSERT_OK(prctl(PR_TASK_PERF_EVENTS_DISABLE));
    return unused;
}

TEST(prctl_toggles_only_the_calling_threads_events) {
    int fd = open_counted_instructions();
    pthread_join(spawn_thread(disable_own_events, NULL), NULL);
    advance_counters(1);
    disable_own_events(NULL);
    advance_counters(10);
    ASSERT_OK(prctl(PR_TASK_PERF_EVENTS_ENABLE));
    advance_counters(100);
    ASSERT_EQ(read_kernel_counter(fd), 101);
}

TEST(a_cpu_counts_its_tasks_and_the_background_load) {
    struct perf_event_attr attr = RAW_ATTR(INSTRUCTIONS, .size = sizeof attr);
    pin_to_cpu(0);
    pin_to_cpu(1);
    int fds[] = {syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0), syscall(SYS_perf_event_open, &attr, -1, 1, -1, 0)};
    advance_counters(7);
    usleep(1000);
    ASSERT_EQ(read_kernel_counter(fds[0]), 1000);
    ASSERT_EQ(read_kernel_counter(fds[1]), 2007);
}

TEST(a_metric_needs_a_slots_leader_and_counts_its_share) {
    if (is_model("zen4")) SKIP("AMD has no topdown metrics");
    int other = open_valid_event(RAW_ATTR(INSTRUCTIONS, .disabled = 1), -1);
    open_valid_event(RAW_ATTR(SLOTS), other);
    ASSERT_EQ(open_event(RAW_ATTR(RETIRING), other), -EINVAL);
    ASSERT_EQ(open_event(RAW_ATTR(RETIRING), -1), -EINVAL);
    ASSERT_EQ(open_event(RAW_ATTR(RETIRING), open_valid_event(RAW_ATTR(SLOTS, .disabled = 1, .sample_period = PERIOD), -1)), -EINVAL);
    int slots = open_valid_event(RAW_ATTR(SLOTS), -1), metrics[4];
    long long sum = 0;
    ASSERT_EQ(open_event(RAW_ATTR(RETIRING, .sample_period = PERIOD), slots), -EINVAL);
    for (int index = 0; index < ARRAY_LENGTH(metrics); index++) metrics[index] = open_valid_event(RAW_ATTR(RETIRING + (index << 8)), slots);
    ASSERT_EQ(open_event(RAW_ATTR(RETIRING), slots), -EINVAL);
    advance_counters(WORKLOAD);
    for (int index = 0; index < ARRAY_LENGTH(metrics); index++) sum += read_kernel_counter(metrics[index]);
    ASSERT_EQ(sum, WORKLOAD * get_config_weight(PERF_TYPE_RAW, SLOTS));
    ASSERT_EQ(read_kernel_counter(slots), sum);
    ASSERT_EQ(access("/sys/bus/event_source/devices/cpu/events/topdown-heavy-ops", R_OK) == 0, is_model("spr"));
    ASSERT_EQ(open_event(RAW_ATTR(HEAVY_OPERATIONS), -1) == -EINVAL, is_model("spr"));
}

TEST(precise_ip_needs_sampling_and_a_level_that_the_cpu_has) {
    struct perf_event_attr cycles = {.config = PERF_COUNT_HW_CPU_CYCLES, .precise_ip = 2}, opened;
    ASSERT_EQ(open_event(cycles, -1), -EINVAL);
    cycles.sample_period = PERIOD;
    ASSERT(get_event_attr(open_valid_event(cycles, -1), &opened) && opened.precise_ip == 2 && opened.sample_period == PERIOD);
    ASSERT(!get_event_attr(STDOUT_FILENO, &opened));
    cycles.precise_ip = 3;
    if (is_model("zen4")) ASSERT_EQ(open_event(cycles, -1), -EOPNOTSUPP);
    else open_valid_event(cycles, -1);
}

static volatile int signal_count, signalled_fd;

static void count_signal(int signal_number, siginfo_t *info, void *context) {
    (void)signal_number, (void)context;
    signal_count += info->si_code == POLL_IN;
    signalled_fd = info->si_fd;
}

TEST(an_overflow_signals_only_an_asynchronous_descriptor) {
    int fd = open_valid_event(RAW_ATTR(INSTRUCTIONS, .sample_period = TIMER_INTERVAL), -1);
    ASSERT_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO}, NULL));
    ASSERT(!fcntl(fd, F_SETSIG, SIGUSR1) && !fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}));
    ASSERT_EQ(fcntl(fd, F_GETSIG), SIGUSR1);
    advance_counters(TIMER_INTERVAL + SKID);
    ASSERT_OK(fcntl(fd, F_SETFL, O_ASYNC));
    advance_counters(5 * TIMER_INTERVAL);
    ASSERT_EQ(signal_count, 5);
    ASSERT_EQ(signalled_fd, fd);
    ASSERT_EQ(read_kernel_counter(fd), 6 * TIMER_INTERVAL + SKID);
}

TEST(throttling_stops_and_logs_as_the_kernel_release_does) {
    struct utsname system;
    ASSERT_OK(uname(&system));
    bool stops_group = strcmp(system.release, "6.15");
    int leader = open_counted_instructions();
    int sampler = open_valid_event(RAW_ATTR(INSTRUCTIONS, .sample_period = PERIOD, .sample_type = PERF_SAMPLE_IP), leader);
    volatile struct perf_event_mmap_page *leader_page = map_event(leader, 1), *sampler_page = map_event(sampler, 1);
    long throttled_count = SAMPLES_PER_TICK * PERIOD + SKID;
    advance_counters(TIMER_INTERVAL - 1);
    ASSERT_EQ(read_kernel_counter(sampler), throttled_count);
    ASSERT_EQ(read_kernel_counter(leader), stops_group ? throttled_count : TIMER_INTERVAL - 1);
    ASSERT_EQ(leader_page->data_head, stops_group * THROTTLE_SIZE);
    ASSERT_EQ(sampler_page->data_head, SAMPLES_PER_TICK * SAMPLE_SIZE + !stops_group * THROTTLE_SIZE);
    /* The tick ends the throttling, and so does enabling the group again. */
    advance_counters(1 + TIMER_INTERVAL / 2);
    ASSERT_EQ(read_kernel_counter(sampler), throttled_count + SAMPLES_PER_TICK * PERIOD);
    ASSERT(!ioctl(leader, PERF_EVENT_IOC_DISABLE, 0) && !ioctl(leader, PERF_EVENT_IOC_ENABLE, 0));
    advance_counters(10);
    ASSERT_EQ(read_kernel_counter(sampler), throttled_count + SAMPLES_PER_TICK * PERIOD + 10);
    ASSERT_EQ(leader_page->data_head + sampler_page->data_head, 2 * SAMPLES_PER_TICK * SAMPLE_SIZE + 4 * THROTTLE_SIZE);
}
