/* Many threads that race with each other and with shutdown, fork and exec. */
#include "stress.h"

#include <spawn.h>

static _Atomic int should_stop;
static _Atomic long success_count;
static pthread_barrier_t barrier;
static pthread_t threads[1000];
static int thread_count;

static void spawn_threads(int count, void *(*start_routine)(void *)) {
    for (; count--; thread_count++) threads[thread_count] = spawn_thread(start_routine, (void *)(long)thread_count);
}

static void stop_threads(void) {
    should_stop = 1;
    while (thread_count) pthread_join(threads[--thread_count], NULL);
}

static void check_page_faults(int set, long pages) {
    long long values[2];
    ASSERT_OK(PAPI_start(set));
    touch_pages(pages);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[0], pages, pages + 30);
}

static void *count_faults_concurrently(void *index) {
    int set = CREATE_SET(PAGE_FAULTS, TASK_CLOCK);
    check_page_faults(set, 1 + (long)index % 64);
    ASSERT_OK(PAPI_start(set));
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    if ((long)index % 2) ASSERT_OK(PAPI_unregister_thread());
    return NULL;
}

TEST(one_thousand_threads_count_concurrently) {
    int descriptor_count = count_open_descriptors(), registered_count = 0;
    struct rlimit limit;
    set_resource_limit(RLIMIT_NOFILE, 4096);
    if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur < 2100) SKIP("needs ulimit -n 2100");
    init_library();
    pthread_barrier_init(&barrier, NULL, ARRAY_LENGTH(threads) + 1);
    spawn_threads(ARRAY_LENGTH(threads), count_faults_concurrently);
    pthread_barrier_wait(&barrier);
    ASSERT_OK(PAPI_list_threads(NULL, &registered_count));
    ASSERT_EQ(registered_count, ARRAY_LENGTH(threads) + 1);
    ASSERT_EQ(count_open_descriptors(), descriptor_count + 2 * ARRAY_LENGTH(threads));
    pthread_barrier_wait(&barrier);
    stop_threads();
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
}

enum { CREATOR_COUNT = 64 };
static _Atomic int owner_counts[CREATOR_COUNT];

static void *create_and_destroy_sets(void *index) {
    for (long round = select_iteration_count(50, 5000); round; round--) {
        int set = CREATE_SET(PAGE_FAULTS, TASK_CLOCK);
        ASSERT_BETWEEN(set, 0, CREATOR_COUNT - 1);
        ASSERT_EQ(owner_counts[set]++, 0);
        check_page_faults(set, 1 + (long)index % 8);
        owner_counts[set]--;
        destroy_set(set);
    }
    return NULL;
}

/* Reads handles that other threads create and destroy. Each read succeeds or returns an error about the set's state. */
static void *read_foreign_handles(void *unused) {
    for (int round = 0; !should_stop; round++) {
        long long values[2];
        int status = PAPI_read(round % CREATOR_COUNT, values);
        ASSERT(status == PAPI_OK || status == PAPI_ENOEVST || status == PAPI_ENOCMP || status == PAPI_EISRUN);
    }
    return unused;
}

TEST(sixty_four_threads_create_and_destroy_sets) {
    int descriptor_count = count_open_descriptors();
    pthread_t reader_thread = spawn_thread(read_foreign_handles, NULL);
    spawn_threads(CREATOR_COUNT, create_and_destroy_sets);
    while (thread_count) pthread_join(threads[--thread_count], NULL);
    should_stop = 1;
    pthread_join(reader_thread, NULL);
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
    ASSERT_EQ(create_empty_set(), 0);
}

/* After a shutdown, another thread can get the same handle, so any error but PAPI_EBUG is valid. Returns whether the call succeeded. */
static int check_racing_status(int status) {
    ASSERT(status != PAPI_EBUG && (status >= 0 || *PAPIX_last_error()));
    return status >= 0;
}

static void *race_init_and_shutdown(void *index) {
    const char *names[] = {PAGE_FAULTS, TASK_CLOCK, "PAPI_FP_OPS", "perf::MAJOR-FAULTS"};
    for (long round = 0; !should_stop; round++) {
        int set = PAPI_NULL;
        long long values[ARRAY_LENGTH(names) + 4];
        float real_time;
        init_library();
        check_racing_status(PAPI_thread_init((unsigned long (*)(void))pthread_self));
        if ((long)index % 2) check_racing_status(PAPI_ipc(&real_time, &real_time, values, &real_time));
        if (!check_racing_status(PAPI_create_eventset(&set))) continue;
        for (int name = 0; name < ARRAY_LENGTH(names); name++) check_racing_status(PAPI_add_named_event(set, names[name]));
        success_count += check_racing_status(PAPI_start(set)) && check_racing_status(PAPI_read(set, values)) && check_racing_status(PAPI_stop(set, values));
        if (round % 2) check_racing_status(PAPI_unregister_thread());
        else PAPI_shutdown();
    }
    return NULL;
}

TEST(init_and_shutdown_race_safely_with_other_calls) {
    use_software_presets();
    capture_stderr();
    int descriptor_count = count_open_descriptors();
    spawn_threads(8, race_init_and_shutdown);
    for (long target_count = select_iteration_count(500, 100000); success_count < target_count;) usleep(1000);
    stop_threads();
    PAPI_shutdown();
    ASSERT_EQ(PAPI_is_initialized(), PAPI_NOT_INITED);
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
    ASSERT(!*get_captured_stderr());
    check_page_faults(CREATE_SET(PAGE_FAULTS), 100);
}

/* A stale handle can destroy the set of a rate call, and the program's next set then reuses that handle. */
TEST(rate_call_does_not_modify_a_set_that_reused_its_handle) {
    long long count;
    float unused;
    int set = 0;
    use_software_presets();
    ASSERT_OK(PAPI_ipc(&unused, &unused, &count, &unused));
    ASSERT_OK(PAPI_stop(set, NULL));
    destroy_set(set);
    ASSERT_EQ(CREATE_SET(PAGE_FAULTS, TASK_CLOCK, "perf::MINOR-FAULTS", "perf::MAJOR-FAULTS"), set);
    ASSERT_OK(PAPI_start(set));
    ASSERT_ERROR(PAPI_ipc(&unused, &unused, &count, &unused), PAPI_ENOEVST, "PAPI_shutdown", "stale");
    ASSERT_OK(PAPI_rate_stop());
    ASSERT_OK(PAPI_stop(set, NULL));
    ASSERT_EQ(PAPI_num_events(set), 4);
}

static void read_in_handler(int set, void *address, long long vector, void *context) {
    long long values[2];
    (void)address, (void)vector, (void)context;
    ASSERT_OK(PAPI_read(set, values));
}

static int create_sampled_set(int flags) {
    int set = CREATE_SET(PAGE_FAULTS, TASK_CLOCK);
    ASSERT_OK(PAPI_overflow(set, get_event_code(TASK_CLOCK), NS_PER_MS, flags, read_in_handler));
    return set;
}

static void *sample_with_new_sets(void *index) {
    while (!should_stop) {
        int set = create_sampled_set((long)index % 2 ? PAPI_OVERFLOW_FORCE_SW : 0);
        ASSERT_OK(PAPI_start(set));
        spin_for_ns(NS_PER_MS / 4);
        ASSERT_OK(PAPI_stop(set, NULL));
        destroy_set(set);
    }
    return NULL;
}

/* The new program fails if it inherits a perf event descriptor, and is killed if it receives the overflow signal. */
static char *check_command[] = {"/bin/sh", "-c", "for fd in /proc/$$/fd/*; do [ ! -L $fd ] || [ ! $fd -ef $0 ] || exit 1; done", NULL, NULL};

static void *fork_and_exec(void *index) {
    for (long round = select_iteration_count(12, 1000); round; round--) {
        pid_t child;
        if (round % 3 == 0) {
            ASSERT_OK(posix_spawn(&child, *check_command, NULL, NULL, check_command, environ));
        } else if ((child = fork()) == 0) {
            check_page_faults(CREATE_SET(PAGE_FAULTS), 20);
            ASSERT_OK(PAPI_start(create_sampled_set((long)index % 2 ? PAPI_OVERFLOW_FORCE_SW : 0)));
            if (round % 3 == 1) spawn_threads(1, sample_with_new_sets);
            spin_for_ns(2 * NS_PER_MS);
            execv(*check_command, check_command);
            FAIL("exec failed");
        }
        wait_for_success(child);
    }
    return NULL;
}

TEST(threads_fork_and_exec_while_others_sample) {
    /* All perf events share one inode, so comparing with one descriptor finds any of them. */
    ASSERT(asprintf(&check_command[3], "/proc/%d/fd/%d", getpid(), open_kernel_counter(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0)) > 0);
    int descriptor_count = count_open_descriptors();
    spawn_threads(4, sample_with_new_sets);
    pthread_t forking_threads[] = {spawn_thread(fork_and_exec, (void *)0), spawn_thread(fork_and_exec, (void *)1), spawn_thread(fork_and_exec, (void *)2)};
    for (int index = 0; index < ARRAY_LENGTH(forking_threads); index++) pthread_join(forking_threads[index], NULL);
    stop_threads();
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
}
