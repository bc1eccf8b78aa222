/* Sampling when the program execs, and when its overflow handler does not return. */
#include "harness.h"

#include <setjmp.h>
#include <signal.h>

static volatile long overflowed_event_count;
static sigjmp_buf jump_target;

static void count_overflowed_events(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)context;
    overflowed_event_count += __builtin_popcountll(vector);
}

static void jump_from_handler(int set, void *address, long long vector, void *context) {
    count_overflowed_events(set, address, vector, context);
    siglongjmp(jump_target, 1);
}

static void *wait_for_signals(void *unused) {
    for (;;) pause();
    return unused;
}

static void set_signal_blocked(int signal_number, int how) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, signal_number);
    ASSERT_OK(sigprocmask(how, &signals, NULL));
}

static int create_sampled_set(const char *name, int threshold, int flags, PAPI_overflow_handler_t handler) {
    int set = CREATE_SET(name);
    ASSERT_OK(PAPI_overflow(set, get_event_code(name), threshold, flags, handler));
    return set;
}

TEST(exec_succeeds_while_any_software_event_is_sampled) {
    const struct { const char *name; int threshold, flags; } cases[] = {
        {CONTEXT_SWITCHES, 1, 0}, {"perf::CPU-MIGRATIONS", 1, 0}, {PAGE_FAULTS, 1, 0}, {TASK_CLOCK, 50000, 0}, {TASK_CLOCK, 1, PAPI_OVERFLOW_FORCE_SW}};
    if (!can_count_kernel()) SKIP("needs to count in kernel mode");
    for (int round = 0; round < 10 * ARRAY_LENGTH(cases); round++) {
        pid_t child = fork();
        if (child == 0) {
            int index = round % ARRAY_LENGTH(cases);
            int set = create_sampled_set(cases[index].name, cases[index].threshold, cases[index].flags, count_overflowed_events);
            /* The exec waits for this thread to exit, which is a context switch. */
            spawn_thread(wait_for_signals, NULL);
            ASSERT_OK(PAPI_start(set));
            execlp("true", "true", NULL);
            _exit(2);
        }
        wait_for_success(child);
    }
}

static volatile int sigurg_count;
static void count_sigurg(int signal_number) { sigurg_count += signal_number == SIGURG; }

TEST(context_switch_overflows_and_foreign_sigurg_reach_their_handlers) {
    long long values[2];
    if (!can_count_kernel()) SKIP("needs to count in kernel mode");
    signal(SIGURG, count_sigurg);
    int set = CREATE_SET(CONTEXT_SWITCHES, "perf::CPU-MIGRATIONS");
    ASSERT_OK(PAPI_overflow(set, get_event_code(CONTEXT_SWITCHES), 1, 0, count_overflowed_events));
    ASSERT_OK(PAPI_overflow(set, get_event_code("perf::CPU-MIGRATIONS"), 1, 0, count_overflowed_events));
    ASSERT_OK(PAPI_start(set));
    /* A migration is also a context switch, so both events overflow before the thread can receive a signal. */
    for (int round = 0; round < 100; round++) pin_to_cpu(round % 2);
    raise(SIGURG);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT(values[0] >= 99 && values[1] >= 99);
    ASSERT_BETWEEN(overflowed_event_count, values[0] + values[1] - 3, values[0] + values[1] + 3);
    ASSERT_EQ(sigurg_count, 1);
}

static void check_cancellation_is_enabled(void) {
    int state;
    ASSERT_OK(pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state));
    ASSERT_EQ(state, PTHREAD_CANCEL_ENABLE);
}

/* Causes `page_count` page faults, however often the handler jumps out. */
static void touch_pages_across_jumps(long page_count, int saves_mask) {
    static volatile long page_index;
    long page_size = sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, page_count * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, page_count * page_size, MADV_NOHUGEPAGE);
    page_index = 0;
    sigsetjmp(jump_target, saves_mask);
    for (; page_index < page_count; page_index++) memory[page_index * page_size] = 1;
}

TEST(sampling_and_counting_continue_after_siglongjmp) {
    long long fault_count;
    int set = create_sampled_set(PAGE_FAULTS, 100, 0, jump_from_handler);
    ASSERT_OK(PAPI_start(set));
    touch_pages_across_jumps(5050, 1);
    check_cancellation_is_enabled();
    ASSERT_OK(PAPI_stop(set, &fault_count));
    ASSERT_BETWEEN(fault_count, 5050, 5080);
    ASSERT_EQ(overflowed_event_count, 50);
    ASSERT_OK(PAPI_cleanup_eventset(set));
}

TEST(polling_continues_after_siglongjmp) {
    int set = create_sampled_set(TASK_CLOCK, NS_PER_MS, PAPI_OVERFLOW_FORCE_SW, jump_from_handler);
    long long deadline = get_time_ns(CLOCK_THREAD_CPUTIME_ID) + 2000 * NS_PER_MS;
    ASSERT_OK(PAPI_start(set));
    sigsetjmp(jump_target, 1);
    while (overflowed_event_count < 10 && get_time_ns(CLOCK_THREAD_CPUTIME_ID) < deadline) {}
    set_signal_blocked(SIGRTMIN + 2, SIG_BLOCK);
    ASSERT_EQ(overflowed_event_count, 10);
}

static void jump_from_handler_once(int set, void *address, long long vector, void *context) {
    count_overflowed_events(set, address, vector, context);
    if (overflowed_event_count == 40) siglongjmp(jump_target, 1);
}

TEST(stop_after_siglongjmp_restores_the_cancel_state) {
    static int set;
    set = create_sampled_set(PAGE_FAULTS, 500, 0, jump_from_handler_once);
    ASSERT_OK(PAPI_start(set));
    if (!sigsetjmp(jump_target, 1))
        for (;;) touch_pages(100);
    ASSERT_OK(PAPI_stop(set, NULL));
    check_cancellation_is_enabled();
}

TEST(read_fails_while_siglongjmp_leaves_the_signal_blocked) {
    long long fault_count;
    int set = create_sampled_set(PAGE_FAULTS, 1000, 0, jump_from_handler);
    ASSERT_OK(PAPI_start(set));
    touch_pages_across_jumps(1500, 0);
    ASSERT_ERROR(PAPI_read(set, &fault_count), PAPI_ECLOST, "sigsetjmp");
    set_signal_blocked(SIGRTMIN + 2, SIG_UNBLOCK);
    ASSERT_OK(PAPI_reset(set));
    touch_pages(300);
    ASSERT_OK(PAPI_stop(set, &fault_count));
    ASSERT_BETWEEN(fault_count, 300, 320);
}
