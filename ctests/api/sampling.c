/* Overflow handlers and profiles, on page faults at known addresses. */
#include "event_sets.h"

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <ucontext.h>

/* Defines touch_pages_in_NAME, in its own section. The linker defines the section's bounds. */
#define DEFINE_SECTION(name) \
    extern char __start_code_##name[], __stop_code_##name[]; \
    __attribute__((section("code_" #name), noinline, flatten)) static void touch_pages_in_##name(int pages) { touch_pages(pages); }
DEFINE_SECTION(section_a)
DEFINE_SECTION(section_b)

static volatile long overflow_counts_by_event[2], overflow_count_in_section_a;
static int signal_was_blocked;

static void record_overflow(int set, void *address, long long vector, void *context) {
    int indices[2], count = 2;
    sigset_t blocked;
    ASSERT_OK(PAPI_get_overflow_event_index(set, vector, indices, &count));
    while (count--) overflow_counts_by_event[indices[count]]++;
#ifdef __x86_64__
    ASSERT_EQ((uintptr_t)address, ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]);
#else
    ASSERT_EQ((uintptr_t)address, ((ucontext_t *)context)->uc_mcontext.pc);
#endif
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    signal_was_blocked = sigismember(&blocked, SIGRTMIN + 2);
    overflow_count_in_section_a += (char *)address >= __start_code_section_a && (char *)address < __stop_code_section_a;
    overflow_count++;
    errno = EDOM;
}

TEST(each_event_overflows_at_its_own_threshold) {
    int set = CREATE_SET(PAGE_FAULTS, "perf::MINOR-FAULTS"), state;
    long long values[2];
    ASSERT_OK(PAPI_overflow(set, get_event_code(PAGE_FAULTS), 100, 0, record_overflow));
    ASSERT_OK(PAPI_overflow(set, get_event_code("perf::MINOR-FAULTS"), 250, 0, record_overflow));
    ASSERT_OK(PAPI_state(set, &state));
    ASSERT_EQ(state, PAPI_STOPPED | PAPI_OVERFLOWING);
    ASSERT_OK(PAPI_start(set));
    errno = 0;
    touch_pages_in_section_a(10050);
    ASSERT_EQ(errno, 0);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[0], 10045, 10070);
    ASSERT(overflow_counts_by_event[0] == 100 && overflow_counts_by_event[1] == 40 && overflow_count_in_section_a == 140 && signal_was_blocked);

    ASSERT_OK(PAPI_overflow(set, get_event_code(PAGE_FAULTS), 0, 0, NULL));
    ASSERT_OK(PAPI_remove_named_event(set, "perf::MINOR-FAULTS"));
    ASSERT_OK(PAPI_state(set, &state));
    ASSERT_EQ(state, PAPI_STOPPED);
    ASSERT_OK(PAPI_start(set));
    touch_pages_in_section_a(1000);
    ASSERT_EQ(overflow_count, 140);
}

TEST(invalid_overflow_arguments_are_rejected) {
    setenv("PAPI_USER_EVENTS_FILE", create_temp_file("CPU,perf\nEVENT,BOTH,DERIVED_ADD," PAGE_FAULTS "," TASK_CLOCK "\n"), 1);
    int set = CREATE_SET(PAGE_FAULTS, "BOTH"), faults = get_event_code(PAGE_FAULTS), one = 1;
    ASSERT_EQ(PAPI_overflow(set, faults, 0, 0, record_overflow), PAPI_EINVAL);
    ASSERT_EQ(PAPI_overflow(set, faults, -1, 0, record_overflow), PAPI_EINVAL);
    ASSERT_EQ(PAPI_overflow(set, get_event_code(TASK_CLOCK), 5, 0, record_overflow), PAPI_ENOEVNT);
    ASSERT_ERROR(PAPI_overflow(set, get_event_code("BOTH"), 5, 0, record_overflow), PAPI_EINVAL, "FORCE_SW");
    ASSERT_OK(PAPI_overflow(set, get_event_code("BOTH"), 1 << 30, PAPI_OVERFLOW_FORCE_SW, record_overflow));
    ASSERT_EQ(PAPI_get_overflow_event_index(set, 0, &one, &one), PAPI_EINVAL);
    ASSERT_EQ(PAPI_profil(&one, 4, &one, 1, set, faults, 5, 0), PAPI_EINVAL);
    ASSERT_EQ(PAPI_profil(&one, 4, &one, 65536, set, faults, 5, PAPI_PROFIL_BUCKETS), PAPI_EINVAL);
    ASSERT_EQ(PAPI_profil(&one, 4, &one, 65536, set, faults, 5, PAPI_PROFIL_DATA_EAR), PAPI_ENOSUPP);
    ASSERT_OK(PAPI_start(set));
    ASSERT_EQ(PAPI_overflow(set, faults, 5, 0, record_overflow), PAPI_EISRUN);
}

TEST(forced_software_overflow_polls_the_count) {
    int set = CREATE_SET(PAGE_FAULTS, TASK_CLOCK);
    long long values[2];
    ASSERT_OK(PAPI_overflow(set, get_event_code(TASK_CLOCK), 50 * NS_PER_MS, PAPI_OVERFLOW_FORCE_SW, record_overflow));
    ASSERT_OK(PAPI_start(set));
    spin_for_ns(530 * NS_PER_MS);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(overflow_counts_by_event[1], 7, values[1] / (50 * NS_PER_MS));
    ASSERT(overflow_counts_by_event[0] == 0 && signal_was_blocked);
    long before = overflow_count;
    spin_for_ns(100 * NS_PER_MS);
    ASSERT_EQ(overflow_count, before);
}

static void restart_set_in_handler(int set, void *address, long long vector, void *context) {
    long long values[2];
    (void)address, (void)vector, (void)context;
    ASSERT_OK(PAPI_read(set, values));
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_OK(PAPI_start(set));
    overflow_count++;
}

TEST(overflow_handler_reads_stops_and_starts_during_any_call) {
    int set = CREATE_SET(TASK_CLOCK, PAGE_FAULTS);
    long long values[2], totals[2] = {0};
    ASSERT_OK(PAPI_overflow(set, get_event_code(TASK_CLOCK), 100000, 0, restart_set_in_handler));
    ASSERT_OK(PAPI_start(set));
    while (overflow_count < 1000) {
        for (int round = 0; round < 10; round++) {
            ASSERT_OK(PAPI_read(set, values));
            ASSERT_BETWEEN(values[0], 0, 1000 * NS_PER_MS);
        }
        ASSERT_OK(PAPI_accum(set, totals));
    }
    ASSERT_OK(PAPI_stop(set, values));
}

static void spin_in_handler(int set, void *address, long long vector, void *context) {
    spin_for_ns(NS_PER_MS);
    count_overflow(set, address, vector, context);
}

TEST(slow_handler_is_not_counted_and_does_not_starve_the_program) {
    int set = CREATE_SET(TASK_CLOCK);
    long long clock_ns;
    ASSERT_OK(PAPI_overflow(set, get_event_code(TASK_CLOCK), 200000, 0, spin_in_handler));
    ASSERT_OK(PAPI_start(set));
    while (overflow_count < 200) {}
    ASSERT_OK(PAPI_stop(set, &clock_ns));
    ASSERT_BETWEEN(clock_ns, 200 * 190000LL, 200 * 800000LL);
}

TEST(full_signal_queue_does_not_terminate_the_process) {
    int set = CREATE_SET(PAGE_FAULTS);
    long long faults;
    sigset_t overflow_signals;
    sigemptyset(&overflow_signals);
    sigaddset(&overflow_signals, SIGRTMIN + 2);
    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){200, 200});
    ASSERT_OK(PAPI_overflow(set, get_event_code(PAGE_FAULTS), 2, 0, record_overflow));
    ASSERT_OK(PAPI_start(set));
    sigprocmask(SIG_BLOCK, &overflow_signals, NULL);
    touch_pages_in_section_a(5000);
    sigprocmask(SIG_UNBLOCK, &overflow_signals, NULL);
    ASSERT_OK(PAPI_stop(set, &faults));
    ASSERT_BETWEEN(faults, 5000, 5030);
    ASSERT_BETWEEN(overflow_count, 1, 230);
}

static volatile int received_signal;
static void record_signal(int signal_number) { received_signal = signal_number; }

TEST(foreign_signals_reach_the_programs_handler) {
    signal(SIGRTMIN + 2, record_signal);
    int set = CREATE_SET(PAGE_FAULTS);
    ASSERT_OK(PAPI_overflow(set, get_event_code(PAGE_FAULTS), 100, 0, record_overflow));
    raise(SIGRTMIN + 2);
    ASSERT(received_signal == SIGRTMIN + 2 && overflow_count == 0);
}

static __thread long thread_overflow_count;

static void count_thread_overflow(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)vector, (void)context;
    thread_overflow_count++;
}

static void *sample_own_thread(void *expected_count) {
    int set = CREATE_SET(PAGE_FAULTS);
    ASSERT_OK(PAPI_overflow(set, get_event_code(PAGE_FAULTS), 1000, 0, count_thread_overflow));
    ASSERT_OK(PAPI_start(set));
    touch_pages_in_section_a(1000 * (long)expected_count + 100);
    ASSERT_EQ(thread_overflow_count, (long)expected_count);
    return NULL;
}

TEST(each_thread_receives_its_own_overflows) {
    pthread_t threads[6];
    for (long index = 0; index < ARRAY_LENGTH(threads); index++) threads[index] = spawn_thread(sample_own_thread, (void *)(index + 1));
    for (int index = 0; index < ARRAY_LENGTH(threads); index++) pthread_join(threads[index], NULL);
}

enum { BUCKET_COUNT = 4096 };
static unsigned char buckets_a[BUCKET_COUNT * 8], buckets_b[BUCKET_COUNT * 8], other_buckets[16];

static long long sum_buckets(const unsigned char *buckets, int size, int width) {
    long long sum = 0;
    for (int offset = 0; offset < size; offset += width) {
        unsigned long long bucket = 0;
        memcpy(&bucket, buckets + offset, width);
        sum += bucket;
    }
    return sum;
}

static void run_profile(int flags, int width, int threshold, int pages) {
    int set = CREATE_SET(PAGE_FAULTS), state;
    PAPI_sprofil_t regions[] = {
        {memset(other_buckets, 0, sizeof other_buckets), 1, NULL, 2},
        {memset(buckets_a, 0, sizeof buckets_a), (__stop_code_section_a - __start_code_section_a) * width, __start_code_section_a, 131072},
        {memset(buckets_b, 0, sizeof buckets_b), (__stop_code_section_b - __start_code_section_b) / 8 * width, __start_code_section_b, 16384}};
    ASSERT_OK(PAPI_sprofil(regions, ARRAY_LENGTH(regions), set, get_event_code(PAGE_FAULTS), threshold, flags));
    ASSERT_OK(PAPI_state(set, &state));
    ASSERT(state & PAPI_PROFILING);
    ASSERT_OK(PAPI_start(set));
    touch_pages_in_section_a(3 * pages);
    touch_pages_in_section_b(2 * pages);
    touch_pages(pages);
    ASSERT_OK(PAPI_stop(set, NULL));
    ASSERT_OK(PAPI_sprofil(NULL, 0, set, get_event_code(PAGE_FAULTS), 0, flags));
}

TEST(sprofil_assigns_samples_to_regions_for_every_bucket_size) {
    int flags[] = {PAPI_PROFIL_POSIX, PAPI_PROFIL_BUCKET_16, PAPI_PROFIL_BUCKET_32, PAPI_PROFIL_BUCKET_64 | PAPI_PROFIL_WEIGHTED};
    int widths[] = {2, 2, 4, 8};
    for (int index = 0; index < ARRAY_LENGTH(flags); index++) {
        run_profile(flags[index], widths[index], 10, 1000);
        ASSERT_BETWEEN(sum_buckets(buckets_a, sizeof buckets_a, widths[index]), 299, 301);
        ASSERT_BETWEEN(sum_buckets(buckets_b, sizeof buckets_b, widths[index]), 199, 201);
        ASSERT_BETWEEN(sum_buckets(other_buckets, sizeof other_buckets, widths[index]), 99, 103);
    }
}

TEST(random_and_compress_flags_drop_the_expected_share_of_samples) {
    run_profile(PAPI_PROFIL_RANDOM, 2, 2, 4000);
    ASSERT_BETWEEN(sum_buckets(buckets_a, sizeof buckets_a, 2), 4300, 4700);
    /* The expected sum after 45,000 samples is 65536 * (1 - exp(-45000 / 65536)). */
    run_profile(PAPI_PROFIL_COMPRESS | PAPI_PROFIL_BUCKET_32, 4, 1, 15000);
    ASSERT_BETWEEN(sum_buckets(buckets_a, sizeof buckets_a, 4), 31800, 33300);
}

TEST(profile_buckets_saturate) {
    unsigned short buckets[BUCKET_COUNT];
    int set = CREATE_SET(PAGE_FAULTS);
    for (int index = 0; index < BUCKET_COUNT; index++) buckets[index] = 65530;
    ASSERT_OK(PAPI_profil(buckets, __stop_code_section_a - __start_code_section_a, __start_code_section_a, 65536, set, get_event_code(PAGE_FAULTS), 10, 0));
    ASSERT_OK(PAPI_start(set));
    touch_pages_in_section_a(1000);
    ASSERT_OK(PAPI_stop(set, NULL));
    ASSERT_EQ(sum_buckets((unsigned char *)buckets, sizeof buckets, 2), 65530LL * BUCKET_COUNT + 5);
}

TEST(polled_profile_weights_samples_by_elapsed_thresholds) {
    unsigned long long bucket = 0;
    int set = CREATE_SET(TASK_CLOCK);
    long long clock_ns;
    ASSERT_OK(PAPI_profil(&bucket, sizeof bucket, NULL, 2, set, get_event_code(TASK_CLOCK), 100000,
                          PAPI_PROFIL_BUCKET_64 | PAPI_PROFIL_FORCE_SW | PAPI_PROFIL_WEIGHTED));
    ASSERT_OK(PAPI_start(set));
    spin_for_ns(300 * NS_PER_MS);
    ASSERT_OK(PAPI_stop(set, &clock_ns));
    ASSERT_BETWEEN(bucket, 1500, clock_ns / 100000);
}
