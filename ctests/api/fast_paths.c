/* Reads that avoid a system call return the same counts as the kernel's read(2). */
#include "harness.h"

#include <signal.h>
#include <stdint.h>
#include <sys/ioctl.h>

/* The library's own bound, at any load: it extrapolates a clock only from a read(2) that took at most 10 us,
 * and for at most 1 ms, in which CLOCK_MONOTONIC can drift by 0.5 us. */
enum { MAX_CLOCK_LAG_NS = 11000 };

static volatile int should_stop;

static void *spin_until_stopped(void *unused) {
    while (!should_stop) {}
    return unused;
}

static void run_random_workload(unsigned *seed) {
    int choice = rand_r(seed) % 400;
    if (choice == 0) usleep(rand_r(seed) % 1500);
    else if (choice == 1) sched_yield();
    else if (choice < 10) touch_pages(1);
    else for (volatile int spin = rand_r(seed) % 3000; spin > 0; spin--) {}
}

struct reference { int fd; uint64_t id; };

/* Returns a kernel counter to compare an event with. `library_fd` is the library's descriptor for that event.
 * The kernel switches two CPU clocks at different instants, so under load they diverge without bound.
 * That event is therefore compared with a direct read(2) of `library_fd`. */
static struct reference open_reference(int config, int library_fd) {
    struct reference reference = {.fd = library_fd};
    if (config != PERF_COUNT_SW_CPU_CLOCK) reference.fd = open_kernel_counter(PERF_TYPE_SOFTWARE, config, config > PERF_COUNT_SW_PAGE_FAULTS);
    ASSERT_OK(ioctl(reference.fd, PERF_EVENT_IOC_ID, &reference.id));
    return reference;
}

/* The result of the read(2) is one value, or ends with pairs of a value and an id. */
static long long read_reference_counter(struct reference reference) {
    uint64_t fields[8];
    long field_count = read(reference.fd, fields, sizeof fields) / (long)sizeof *fields;
    if (field_count == 1) return fields[0];
    for (long index = field_count - 1; index > 0; index -= 2)
        if (fields[index] == reference.id) return fields[index - 1];
    FAIL("the read of descriptor %d lacks its event id", reference.fd);
}

/* Asserts that each value lies between the kernel's readings before and after the call. */
static void check_reads_against_kernel(const char **names, const int *configs, int event_count) {
    int first_fd = dup(STDOUT_FILENO);
    ASSERT_OK(close(first_fd));
    int set = add_named_events(create_empty_set(), names);
    struct reference references[4];
    long long baseline_low[4], baseline_high[4], low[4], values[4], previous[4] = {0};
    unsigned seed = 1;
    for (int index = 0; index < event_count; index++) references[index] = open_reference(configs[index], first_fd + index);
    ASSERT_OK(PAPI_start(set));
    for (int round = 0; round < 30000; round++) {
        if (round % 500 == 0) {
            if (round % 1000 == 0) ASSERT_OK(PAPI_stop(set, NULL));
            run_random_workload(&seed);
            for (int index = 0; index < event_count; index++) baseline_low[index] = read_reference_counter(references[index]), previous[index] = 0;
            ASSERT_OK(round % 1000 == 0 ? PAPI_start(set) : PAPI_reset(set));
            for (int index = 0; index < event_count; index++) baseline_high[index] = read_reference_counter(references[index]);
        }
        run_random_workload(&seed);
        for (int index = 0; index < event_count; index++) low[index] = read_reference_counter(references[index]);
        ASSERT_OK(PAPI_read(set, values));
        for (int index = 0; index < event_count; index++) {
            long long lag = configs[index] <= PERF_COUNT_SW_TASK_CLOCK ? MAX_CLOCK_LAG_NS : 0;
            ASSERT_BETWEEN(values[index], low[index] - baseline_high[index] - lag, read_reference_counter(references[index]) - baseline_low[index] + lag);
            ASSERT(values[index] >= previous[index]);
            previous[index] = values[index];
        }
    }
}

static void check_reads_with_and_without_contention(const char **names, const int *configs, int event_count) {
    check_reads_against_kernel(names, configs, event_count);
    pthread_t spinning_threads[] = {spawn_thread(spin_until_stopped, NULL), spawn_thread(spin_until_stopped, NULL)};
    check_reads_against_kernel(names, configs, event_count);
    should_stop = 1;
    for (int index = 0; index < ARRAY_LENGTH(spinning_threads); index++) pthread_join(spinning_threads[index], NULL);
}

TEST(clock_reads_match_the_kernel) {
    check_reads_with_and_without_contention((const char *[]){TASK_CLOCK, "perf::CPU-CLOCK", NULL},
                                            (int[]){PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_CPU_CLOCK}, 2);
}

TEST(page_fault_and_clock_reads_match_the_kernel) {
    check_reads_with_and_without_contention((const char *[]){PAGE_FAULTS, TASK_CLOCK, NULL}, (int[]){PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_TASK_CLOCK}, 2);
}

TEST(scheduler_event_reads_match_the_kernel) {
    if (!can_count_kernel()) SKIP("needs to count in kernel mode");
    check_reads_with_and_without_contention((const char *[]){CONTEXT_SWITCHES, "perf::CPU-MIGRATIONS", NULL},
                                            (int[]){PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS}, 2);
}

TEST(task_clock_excludes_sleep) {
    int set = CREATE_SET(TASK_CLOCK);
    long long before, after, total = 0;
    ASSERT_OK(PAPI_start(set));
    for (int round = 0; round < 300; round++) {
        ASSERT_OK(PAPI_read(set, &before));
        usleep(600);
        ASSERT_OK(PAPI_read(set, &after));
        total += after - before;
    }
    ASSERT_BETWEEN(total, 1, 300 * 200000LL);
}

TEST(accum_loses_no_counts) {
    int set = CREATE_SET(TASK_CLOCK, PAGE_FAULTS), clock_fd = open_kernel_counter(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, 0);
    long long totals[2] = {0}, outer_start_ns = read_kernel_counter(clock_fd);
    ASSERT_OK(PAPI_start(set));
    long long inner_elapsed_ns = read_kernel_counter(clock_fd);
    for (int round = 0; round < 20000; round++) {
        touch_pages(1);
        ASSERT_OK(PAPI_accum(set, totals));
    }
    inner_elapsed_ns = read_kernel_counter(clock_fd) - inner_elapsed_ns;
    ASSERT_OK(PAPI_accum(set, totals));
    ASSERT_BETWEEN(totals[0], inner_elapsed_ns - MAX_CLOCK_LAG_NS, read_kernel_counter(clock_fd) - outer_start_ns + MAX_CLOCK_LAG_NS);
    ASSERT_BETWEEN(totals[1], 20000, 20012);
}

static int shared_set;

static void *read_from_other_thread(void *unused) {
    long long before, after;
    usleep(20000);
    ASSERT_OK(PAPI_read(shared_set, &before));
    spin_for_ns(20 * NS_PER_MS);
    ASSERT_OK(PAPI_read(shared_set, &after));
    ASSERT_BETWEEN(after - before, 0, 10 * NS_PER_MS);
    return unused;
}

TEST(read_from_another_thread_does_not_extrapolate_the_clock) {
    ASSERT_OK(PAPI_start(shared_set = CREATE_SET(TASK_CLOCK)));
    pthread_join(spawn_thread(read_from_other_thread, NULL), NULL);
}

/* These interpose the allocator, for the library too. */
extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
static volatile int allocation_count;
void *malloc(size_t size) { return allocation_count++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocation_count++, __libc_calloc(count, size); }

static void *call_signal_safe_functions(void *unused) {
    long long values[3] = {0};
    int before = allocation_count;
    errno = 123;
    ASSERT_OK(PAPI_start(shared_set));
    ASSERT_OK(PAPI_read(shared_set, values));
    ASSERT_OK(PAPI_accum(shared_set, values));
    ASSERT_OK(PAPI_reset(shared_set));
    ASSERT_OK(PAPI_write(shared_set, values));
    ASSERT_EQ(PAPI_start(shared_set), PAPI_EISRUN);
    ASSERT_OK(PAPI_stop(shared_set, values));
    ASSERT_EQ(PAPI_read(99, values), PAPI_ENOEVST);
    ASSERT_EQ(errno, 123);
    ASSERT_EQ(allocation_count, before);
    return unused;
}

TEST(signal_safe_calls_do_not_allocate_or_change_errno) {
    shared_set = CREATE_SET(TASK_CLOCK, PAGE_FAULTS, "perf::MINOR-FAULTS");
    ASSERT(allocation_count > 0);
    call_signal_safe_functions(NULL);
    pthread_t thread = spawn_thread(call_signal_safe_functions, NULL);
    pthread_join(thread, NULL);
}

static volatile long signal_count;

static void read_in_handler(int signal_number) {
    long long values[2] = {-1, -1};
    (void)signal_number;
    ASSERT_OK(PAPI_read(shared_set, values));
    ASSERT_BETWEEN(values[0], 0, 1000 * NS_PER_MS);
    ASSERT_BETWEEN(values[1], 0, 1000);
    signal_count++;
}

TEST(signal_handler_reads_during_any_signal_safe_call) {
    long long totals[2] = {0};
    timer_t timer;
    shared_set = CREATE_SET(TASK_CLOCK, PAGE_FAULTS);
    signal(SIGUSR1, read_in_handler);
    ASSERT_OK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1}, &timer));
    ASSERT_OK(timer_settime(timer, 0, &(struct itimerspec){{0, 50000}, {0, 50000}}, NULL));
    while (signal_count < 5000) {
        ASSERT_OK(PAPI_start(shared_set));
        ASSERT_OK(PAPI_accum(shared_set, totals));
        ASSERT_OK(PAPI_reset(shared_set));
        ASSERT_OK(PAPI_stop(shared_set, totals));
    }
}
