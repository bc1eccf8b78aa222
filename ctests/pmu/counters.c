/* Hardware counters, on the emulated PMU, the simulated one and any real one.
 * pmusim: -w -t 0 -m 1 spr,icx,zen4 */
#include "guest.h"
#include "loop.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>

#define CYCLES "PAPI_TOT_CYC"
#define INSTRUCTIONS "PAPI_TOT_INS"

enum { MAX_COUNTER_COUNT = 9 };

/* A real CPU also counts a few instructions for each interrupt. */
static long long get_noise_limit(long long count) {
    return is_pmu_virtual() ? 0 : count / 1000 + 100;
}

static long long count_loop_instructions(int set, long iteration_count) {
    long long values[2];
    ASSERT_OK(PAPI_start(set));
    run_loop(iteration_count);
    ASSERT_OK(PAPI_stop(set, values));
    return values[1];
}

static void check_exact_loop(void) {
    int set = CREATE_SET(CYCLES, INSTRUCTIONS);
    count_loop_instructions(set, 1);
    long long overhead = count_loop_instructions(set, 1) - 2;
    ASSERT_BETWEEN(overhead, 0, 1000);
    for (long iteration_count = 1000; iteration_count <= 10000000; iteration_count *= 100)
        ASSERT_BETWEEN(count_loop_instructions(set, iteration_count) - overhead, 2 * iteration_count - get_noise_limit(0),
                       2 * iteration_count + get_noise_limit(iteration_count));
}

TEST(known_loop_counts_exact_instructions) {
    require_pmu();
    check_exact_loop();
}

TEST(known_loop_counts_exactly_without_user_space_reads) {
    require_pmu();
    set_user_space_reads("0");
    check_exact_loop();
    ASSERT_EQ(PAPI_get_component_info(0)->fast_counter_read, 0);
}

TEST(cycles_and_instructions_are_not_swapped) {
    require_pmu();
    long long values[4];
    int set = CREATE_SET(PAGE_FAULTS, INSTRUCTIONS, TASK_CLOCK, CYCLES);
    ASSERT_OK(PAPI_start(set));
    run_loop(5000000);
    touch_pages(100);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[0], 100, 115);
    ASSERT_BETWEEN(values[1], 10000000, 10030000);
    ASSERT(values[2] > NS_PER_MS);
    /* A real core runs this loop in one cycle or less for each instruction. */
    if (is_pmu_virtual()) ASSERT_BETWEEN(values[3], 2 * values[1] - 2000, 2 * values[1] + 2000);
    else ASSERT_BETWEEN(values[3], values[1] / 8, values[1] * 3 / 2);
}

static long count_read_syscalls(void) {
    char text[512] = "";
    int fd = open("/proc/thread-self/io", O_RDONLY);
    ASSERT(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return atol(strstr(text, "syscr:") + 6);
}

static void *contend_for_counters(void *unused) {
    int set = CREATE_SET(CYCLES, INSTRUCTIONS);
    ASSERT_OK(PAPI_start(set));
    for (;;) run_loop(5000), sched_yield();
    return unused;
}

TEST(user_space_reads_match_the_kernel_across_resets_and_context_switches) {
    require_pmu();
    int set = CREATE_SET(CYCLES, INSTRUCTIONS), reference_fd = open_kernel_counter(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0);
    long long values[2], baseline_low = 0, baseline_high = 0;
    unsigned seed = 1;
    spawn_thread(contend_for_counters, NULL);
    ASSERT_OK(PAPI_start(set));
    int round_count = is_pmu_simulated() ? 300 : 3000; /* Each system call stops in the simulator. */
    for (int round = 0; round < round_count; round++) {
        if (round % 50 == 0) {
            if (round % 150 == 0) ASSERT_OK(PAPI_stop(set, NULL));
            baseline_low = read_kernel_counter(reference_fd);
            ASSERT_OK(round % 150 == 0 ? PAPI_start(set) : round % 150 == 50 ? PAPI_reset(set) : PAPI_accum(set, values));
            baseline_high = read_kernel_counter(reference_fd);
        }
        run_loop(1 + rand_r(&seed) % 3000);
        if (round % 7 == 0) sched_yield();
        if (round % 101 == 0) usleep(100);
        long long low = read_kernel_counter(reference_fd);
        ASSERT_OK(PAPI_read(set, values));
        ASSERT_BETWEEN(values[1], low - baseline_high - get_noise_limit(0), read_kernel_counter(reference_fd) - baseline_low + get_noise_limit(0));
    }
    /* The kernel does not see the simulator's reads, so x86/instruction_counts.c checks that there are none. */
    if (is_pmu_simulated() || (!is_pmu_emulated() && !PAPI_get_component_info(0)->fast_counter_read)) return;
    long before = count_read_syscalls();
    for (int round = 0; round < 100; round++) ASSERT_OK(PAPI_read(set, values));
    ASSERT_BETWEEN(count_read_syscalls() - before, 0, 1);
}

TEST(counts_exceed_the_register_width) {
    require_pmu();
    if (!is_pmu_emulated()) SKIP("its loop wraps only the emulated Arm PMU's 32-bit counters");
    int set = CREATE_SET(CYCLES);
    long long cycles, previous = 0, start_ns = get_time_ns(CLOCK_MONOTONIC);
    ASSERT_OK(PAPI_start(set));
    while (previous < (1LL << 32) + 100 * NS_PER_MS) {
        run_loop(10000000);
        ASSERT_OK(PAPI_read(set, &cycles));
        ASSERT_BETWEEN(cycles - previous, 40 * NS_PER_MS, 40 * NS_PER_MS + 10000);
        previous = cycles;
    }
    ASSERT(cycles < get_time_ns(CLOCK_MONOTONIC) - start_ns);
}

/* Returns an event that counts instructions, and does not share a counter with any other `variant`. */
static const char *format_instruction_event(int variant) {
    static char name[64];
    /* The emulated and the simulated PMU ignore these high bits. */
    snprintf(name, sizeof name, is_pmu_simulated() ? "r%x00000000c0" : "r%x0008", variant + 1);
    return name;
}

static int create_set_of_size(int count) {
    int set = create_empty_set();
    for (int variant = 0; variant < count; variant++) ASSERT_OK(PAPI_add_named_event(set, format_instruction_event(variant)));
    return set;
}

/* The counters that can count instructions. On the simulator, the watchdog has one of AMD's six, and
 * Intel has a fixed counter in addition to its eight. */
static int get_instruction_counter_count(void) {
    return is_pmu_emulated() ? 6 : is_model("zen4") ? 5 : 9;
}

TEST(excess_event_returns_ecnflct_and_the_others_count) {
    require_pmu();
    if (!is_pmu_emulated()) SKIP("relies on the emulated Arm PMU's separate cycle counter");
    long long values[7];
    int set = create_set_of_size(6);
    ASSERT_EQ(PAPI_get_opt(PAPI_MAX_HWCTRS, NULL), 7);
    ASSERT_ERROR(PAPI_add_named_event(set, format_instruction_event(6)), PAPI_ECNFLCT, "PAPI_set_multiplex");
    ASSERT_OK(PAPI_add_named_event(set, CYCLES));
    ASSERT_ERROR(PAPI_add_named_event(set, INSTRUCTIONS), PAPI_ECNFLCT, "PAPI_set_multiplex");
    ASSERT_OK(PAPI_start(set));
    run_loop(100000);
    ASSERT_OK(PAPI_stop(set, values));
    for (int index = 0; index < 6; index++) ASSERT_BETWEEN(values[index], 200000, 203000);
    ASSERT_BETWEEN(values[6], 400000, 406000);
}

TEST(conflicting_start_does_not_affect_running_sets) {
    require_virtual_pmu();
    long long values[MAX_COUNTER_COUNT];
    int tool_size = get_instruction_counter_count() - 2;
    int late_set = create_set_of_size(3), tool_set = create_set_of_size(tool_size), application_set = create_set_of_size(2);
    ASSERT_OK(PAPI_start(tool_set));
    ASSERT_OK(PAPI_start(application_set));
    ASSERT_ERROR(PAPI_start(late_set), PAPI_ECNFLCT, "running");
    ASSERT_OK(PAPI_reset(tool_set));
    ASSERT_OK(PAPI_reset(application_set));
    run_loop(1000000);
    ASSERT_OK(PAPI_stop(tool_set, values));
    ASSERT_BETWEEN(values[tool_size - 1], 2000000, 2005000);
    ASSERT_OK(PAPI_start(late_set));
    run_loop(500000);
    ASSERT_OK(PAPI_stop(application_set, values));
    ASSERT_BETWEEN(values[1], 3000000, 3020000);
    ASSERT_OK(PAPI_stop(late_set, values));
    ASSERT_BETWEEN(values[2], 1000000, 1005000);
}

TEST(counters_preempted_by_a_pinned_event_return_errors) {
    require_virtual_pmu();
    long long values[MAX_COUNTER_COUNT];
    int counter_count = get_instruction_counter_count(), set = create_set_of_size(counter_count);
    struct perf_event_attr attr = {.size = sizeof attr, .config = PERF_COUNT_HW_INSTRUCTIONS, .pinned = 1};
    pin_to_cpu(sched_getcpu());
    ASSERT_OK(PAPI_start(set));
    int pinned_fd = syscall(SYS_perf_event_open, &attr, -1, sched_getcpu(), -1, 0);
    ASSERT_ERROR(PAPI_read(set, values), PAPI_ECLOST, "pinned");
    ASSERT_EQ(PAPI_stop(set, values), PAPI_ECLOST);
    ASSERT_ERROR(PAPI_start(set), PAPI_ECNFLCT, "perf tools");
    ASSERT_EQ(PAPI_add_named_event(create_set_of_size(counter_count - 1), INSTRUCTIONS), PAPI_ECNFLCT);
    close(pinned_fd);
    ASSERT_OK(PAPI_start(set));
    run_loop(1000);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[counter_count - 1], 2000, 4000);
}

static void check_multiplexing(void) {
    long long totals[16] = {0};
    char definition[128];
    int length = sprintf(definition, "CPU,perf\nEVENT,NOTHING,DERIVED_SUB,%s,", format_instruction_event(0x6f));
    sprintf(definition + length, "%s\n", format_instruction_event(0x70));
    setenv("PAPI_USER_EVENTS_FILE", create_temp_file(definition), 1);
    int set = create_set_of_size(5);
    ASSERT_OK(PAPI_set_multiplex(set));
    for (int variant = 5; variant < 14; variant++) ASSERT_OK(PAPI_add_named_event(set, format_instruction_event(variant)));
    ASSERT_OK(PAPI_start(add_named_events(set, (const char *[]){"NOTHING", PAGE_FAULTS, NULL})));
    touch_pages(100);
    for (int round = 1; round <= 2; round++) {
        run_loop(25000000);
        usleep(300000);
        run_loop(25000000);
        ASSERT_OK(PAPI_accum(set, totals));
        for (int index = 0; index < 14; index++) ASSERT_BETWEEN(totals[index], round * 98000000LL, round * 102000000LL);
        ASSERT_BETWEEN(totals[14], -2000, 2000);
    }
    ASSERT_BETWEEN(totals[15], 100, 120);
}

TEST(multiplexed_counts_are_scaled_and_terms_are_scheduled_together) {
    require_virtual_pmu();
    check_multiplexing();
}

TEST(multiplexed_counts_are_scaled_without_user_space_reads) {
    require_virtual_pmu();
    set_user_space_reads("0");
    check_multiplexing();
}

static void count_overflow_in_loop(int set, void *address, long long vector, void *context) {
    long long values[2];
    (void)context;
    ASSERT_OK(PAPI_read(set, values));
    overflow_count += vector == 1 && (char *)address >= (char *)execute_loop_instructions && (char *)address < (char *)execute_loop_instructions + 16;
}

TEST(cycles_overflow_inside_the_loop) {
    require_pmu();
    long long values[2];
    int set = CREATE_SET(CYCLES, INSTRUCTIONS);
    ASSERT_OK(PAPI_overflow(set, PAPI_TOT_CYC, 1000000, 0, count_overflow_in_loop));
    ASSERT_OK(PAPI_start(set));
    run_loop(25000000);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(overflow_count, values[0] / 1000000 - 1, values[0] / 1000000);
    ASSERT_BETWEEN(values[1], 50000000, 50500000);
}

TEST(overflow_throttling_loses_no_counts) {
    require_pmu();
    long long values[2];
    unsigned long long sample_count = 0;
    long period_count = is_pmu_simulated() ? 100 : 1000; /* The simulator single-steps each handler. */
    int set = CREATE_SET(CYCLES, INSTRUCTIONS);
    set_kernel_sysctl("perf_event_max_sample_rate", "1000");
    ASSERT_OK(PAPI_profil(&sample_count, sizeof sample_count, NULL, 2, set, PAPI_TOT_CYC, 100000, PAPI_PROFIL_BUCKET_64));
    ASSERT_OK(PAPI_start(set));
    run_loop(period_count * 25000);
    ASSERT_OK(PAPI_stop(set, values));
    set_kernel_sysctl("perf_event_max_sample_rate", "100000");
    ASSERT_BETWEEN(values[0], period_count * 100000, period_count * 102000);
    ASSERT_BETWEEN(values[1], period_count * 50000, period_count * 51000);
    ASSERT_BETWEEN(sample_count, period_count * 995 / 1000, period_count * 1025 / 1000);
}

static void *run_million_iterations(void *unused) {
    run_loop(1000000);
    return unused;
}

TEST(inherited_and_attached_counters_count_other_tasks) {
    require_pmu();
    long long count;
    int process_set = create_empty_set(), attached_set = CREATE_SET(INSTRUCTIONS), start_pipe[2];
    ASSERT_OK(set_granularity(process_set, PAPI_GRN_PROC));
    ASSERT_OK(PAPI_start(add_named_events(process_set, (const char *[]){INSTRUCTIONS, NULL})));
    for (int thread = 0; thread < 3; thread++) pthread_join(spawn_thread(run_million_iterations, NULL), NULL);
    ASSERT_OK(PAPI_stop(process_set, &count));
    ASSERT_BETWEEN(count, 6000000, 6100000);
    ASSERT_OK(pipe(start_pipe));
    pid_t child = fork();
    if (child == 0) {
        ASSERT_EQ(read(start_pipe[0], &(char){0}, 1), 1);
        run_loop(2000000);
        _exit(0);
    }
    ASSERT_OK(PAPI_attach(attached_set, child));
    ASSERT_OK(PAPI_start(attached_set));
    ASSERT_EQ(write(start_pipe[1], "", 1), 1);
    run_loop(700000);
    wait_for_success(child);
    ASSERT_OK(PAPI_stop(attached_set, &count));
    ASSERT_BETWEEN(count, 4000000, 4020000);
}

TEST(forked_child_does_not_stop_the_parents_counters) {
    require_pmu();
    long long values[2];
    int set = CREATE_SET(CYCLES, INSTRUCTIONS);
    ASSERT_OK(PAPI_start(set));
    pid_t child = fork();
    if (child == 0) {
        ASSERT_EQ(PAPI_read(set, values), PAPI_ENOEVST);
        ASSERT_EQ(PAPI_stop(set, values), PAPI_ENOEVST);
        PAPI_shutdown();
        check_exact_loop();
        exit(0);
    }
    wait_for_success(child);
    run_loop(1000000);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[1], 2000000, 2100000);
}

TEST(unprivileged_user_gets_the_user_domain_or_eperm) {
    require_virtual_pmu();
    switch_to_nobody();
    int set = create_empty_set();
    PAPI_option_t option = {.domain = {.eventset = set, .domain = PAPI_DOM_ALL}};
    ASSERT_OK(PAPI_set_opt(PAPI_DOMAIN, &option));
    ASSERT_EQ(option.domain.domain, PAPI_DOM_USER);
    ASSERT_ERROR(set_domain(set, PAPI_DOM_KERNEL), PAPI_EPERM, "perf_event_paranoid=1");
    ASSERT_ERROR(PAPI_add_named_event(set, CONTEXT_SWITCHES), PAPI_EPERM, "perf_event_paranoid is 2", "perf_event_paranoid=1");
    ASSERT_ERROR(set_granularity(set, PAPI_GRN_SYS_CPU), PAPI_EPERM, "perf_event_paranoid=0");
    ASSERT_ERROR(PAPI_attach(set, 1), PAPI_EPERM, "process 1");
    check_exact_loop();
}

TEST(paranoid_level_3_allows_root_and_denies_other_users) {
    require_virtual_pmu();
    set_kernel_sysctl("perf_event_paranoid", "3");
    check_exact_loop();
    PAPI_shutdown();
    switch_to_nobody();
    ASSERT_ERROR(PAPI_add_named_event(create_empty_set(), CYCLES), PAPI_EPERM, "perf_event_paranoid is 3");
    ASSERT(strstr(PAPI_get_component_info(0)->disabled_reason, "perf_event_paranoid=2"));
}
