/* Threads and forks. */
#include "event_sets.h"

#include <malloc.h>

enum { THREAD_COUNT = 16 };

static pthread_barrier_t barrier;
static volatile int should_stop;

static void run_on_all_threads(void *(*start_routine)(void *)) {
    pthread_t threads[THREAD_COUNT];
    pthread_barrier_init(&barrier, NULL, THREAD_COUNT);
    for (long index = 0; index < THREAD_COUNT; index++) threads[index] = spawn_thread(start_routine, (void *)index);
    for (int index = 0; index < THREAD_COUNT; index++) pthread_join(threads[index], NULL);
}

static int event_codes[THREAD_COUNT];

static void *count_own_faults(void *index) {
    long pages = 100 * ((long)index + 1);
    long long faults;
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < 20; round++) {
        int set = CREATE_SET(PAGE_FAULTS);
        ASSERT_OK(PAPI_start(set));
        touch_pages(pages);
        ASSERT_OK(PAPI_stop(set, &faults));
        ASSERT_BETWEEN(faults, pages, pages + 20);
        destroy_set(set);
    }
    event_codes[(long)index] = get_event_code(PAGE_FAULTS);
    return NULL;
}

TEST(threads_initialize_concurrently_and_count_separately) {
    run_on_all_threads(count_own_faults);
    for (int index = 0; index < THREAD_COUNT; index++) ASSERT_EQ(event_codes[index], get_event_code(PAGE_FAULTS));
}

static long locked_counter;

static void *use_storage_and_locks(void *index) {
    void *thread_data = &thread_data;
    ASSERT_OK(PAPI_get_thr_specific(PAPI_USR2_TLS, &thread_data));
    ASSERT(thread_data == NULL);
    ASSERT_OK(PAPI_set_thr_specific(PAPI_USR2_TLS, (void *)pthread_self()));
    ASSERT_EQ(PAPI_thread_id(), pthread_self());
    for (int round = 0; round < 20000; round++) {
        ASSERT_OK(PAPI_lock(PAPI_USR1_LOCK));
        *(volatile long *)&locked_counter += 1;
        ASSERT_OK(PAPI_unlock(PAPI_USR1_LOCK));
    }
    pthread_barrier_wait(&barrier);
    unsigned long ids[THREAD_COUNT + 5];
    void *data[THREAD_COUNT + 5];
    PAPI_all_thr_spec_t all_threads = {ARRAY_LENGTH(ids), ids, data};
    ASSERT_OK(PAPI_get_thr_specific(PAPI_USR2_TLS | PAPI_TLS_ALL_THREADS, (void **)&all_threads));
    ASSERT_EQ(all_threads.num, THREAD_COUNT + 1);
    for (int thread = 0; thread < all_threads.num; thread++) ASSERT(!data[thread] || data[thread] == (void *)ids[thread]);
    pthread_barrier_wait(&barrier);
    if ((long)index % 2) ASSERT_OK(PAPI_unregister_thread());
    return NULL;
}

TEST(thread_ids_storage_and_locks_work_concurrently) {
    unsigned long ids[4];
    int count = ARRAY_LENGTH(ids);
    init_library();
    ASSERT_EQ(PAPI_thread_id(), PAPI_EMISC);
    ASSERT_OK(PAPI_thread_init((unsigned long (*)(void))pthread_self));
    ASSERT_EQ(PAPI_is_initialized(), PAPI_LOW_LEVEL_INITED | PAPI_THREAD_LEVEL_INITED);
    run_on_all_threads(use_storage_and_locks);
    ASSERT_EQ(locked_counter, THREAD_COUNT * 20000);
    ASSERT_OK(PAPI_list_threads(ids, &count));
    ASSERT(count == 1 && ids[0] == pthread_self());
    ASSERT_EQ(PAPI_set_thr_specific(PAPI_NUM_TLS, NULL), PAPI_EINVAL);
}

static void *start_set_and_return(void *handle) {
    ASSERT_OK(PAPI_start(*(int *)handle = CREATE_SET(TASK_CLOCK, PAGE_FAULTS)));
    touch_pages(50);
    ASSERT_EQ(PAPI_query_event(0), PAPI_ENOEVNT); /* Allocates an error message, which the thread's exit must free. */
    return NULL;
}

TEST(set_keeps_its_values_after_its_thread_exits) {
    int set, descriptor_count = count_open_descriptors();
    long long values[2];
    pthread_join(spawn_thread(start_set_and_return, &set), NULL);
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[1], 50, 150);
    ASSERT_ERROR(PAPI_start(set), PAPI_ESYS, "thread");
    ASSERT_OK(PAPI_remove_named_event(set, TASK_CLOCK));
    ASSERT_OK(PAPI_start(set));
    touch_pages(700);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[0], 700, 720);
}

TEST(exited_threads_leak_no_memory_or_descriptors) {
    enum { WARM_UP_COUNT = 100, MEASURED_COUNT = 3000 };
    int set, descriptor_count = count_open_descriptors();
    size_t baseline_bytes = 0;
    mallopt(M_ARENA_MAX, 1);
    for (int thread = 0; thread < WARM_UP_COUNT + MEASURED_COUNT; thread++) {
        if (thread == WARM_UP_COUNT) baseline_bytes = mallinfo2().uordblks;
        pthread_join(spawn_thread(start_set_and_return, &set), NULL);
        ASSERT_EQ(set, 0);
        ASSERT_OK(PAPI_stop(set, NULL));
        destroy_set(set);
    }
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
    /* The smallest leak is 32 bytes for each thread. */
    ASSERT_BETWEEN((long long)(mallinfo2().uordblks - baseline_bytes), -10 * MEASURED_COUNT, 10 * MEASURED_COUNT);
}

enum { MAX_SET_COUNT = 65536, SETS_PER_THREAD = 16 };

/* Creates stopped sets. The value of each is its own handle. */
static void *create_numbered_sets(void *handles) {
    for (int index = 0; index < SETS_PER_THREAD; index++) {
        int set = ((int *)handles)[index] = CREATE_SET(TASK_CLOCK);
        ASSERT_OK(PAPI_write(set, &(long long){set}));
    }
    return NULL;
}

TEST(full_table_evicts_sets_of_exited_threads_without_reusing_handles) {
    enum { EXTRA_COUNT = 100 * SETS_PER_THREAD };
    static int handles[MAX_SET_COUNT + EXTRA_COUNT];
    int evicted_count = 0;
    for (int index = 0; index < ARRAY_LENGTH(handles); index += SETS_PER_THREAD) pthread_join(spawn_thread(create_numbered_sets, handles + index), NULL);
    for (int index = 0; index < ARRAY_LENGTH(handles); index++) {
        long long value;
        if (index > 0) ASSERT(handles[index] > handles[index - 1]);
        if (PAPI_read(handles[index], &value) == PAPI_OK) {
            ASSERT_EQ(value, handles[index]);
            continue;
        }
        ASSERT_ERROR(PAPI_cleanup_eventset(handles[index]), PAPI_ENOEVST, "evict");
        ASSERT_EQ(index, evicted_count++);
    }
    ASSERT_EQ(evicted_count, EXTRA_COUNT);
    PAPI_shutdown();
    ASSERT_EQ(create_empty_set(), 0);
}

static void *unregister_with_running_set(void *handle) {
    start_set_and_return(handle);
    ASSERT_OK(PAPI_unregister_thread());
    ASSERT_EQ(PAPI_num_events(*(int *)handle), PAPI_ENOEVST);
    return NULL;
}

TEST(unregistering_destroys_only_the_threads_own_sets) {
    int own_set = CREATE_SET(TASK_CLOCK), thread_set;
    pthread_join(spawn_thread(unregister_with_running_set, &thread_set), NULL);
    ASSERT_OK(PAPI_start(own_set));
}

static void *count_in_foreign_set(void *handle) {
    ASSERT_OK(PAPI_start(add_named_events(*(int *)handle, (const char *[]){PAGE_FAULTS, NULL})));
    touch_pages(500);
    ASSERT_OK(PAPI_unregister_thread());
    return NULL;
}

TEST(set_created_by_another_thread_survives_unregister) {
    int set = create_empty_set(), descriptor_count = count_open_descriptors();
    long long faults;
    pthread_join(spawn_thread(count_in_foreign_set, &set), NULL);
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
    ASSERT_OK(PAPI_stop(set, &faults));
    ASSERT_BETWEEN(faults, 500, 600);
}

static int shared_set;
static long long shared_totals[THREAD_COUNT];

static void *accumulate_shared_set(void *index) {
    while (!should_stop) ASSERT_OK(PAPI_accum(shared_set, &shared_totals[(long)index]));
    return NULL;
}

TEST(threads_can_share_one_set) {
    long long remainder;
    ASSERT_OK(PAPI_start(shared_set = CREATE_SET(PAGE_FAULTS)));
    pthread_t threads[] = {spawn_thread(accumulate_shared_set, (void *)0), spawn_thread(accumulate_shared_set, (void *)1)};
    touch_pages(50000);
    should_stop = 1;
    for (int index = 0; index < ARRAY_LENGTH(threads); index++) pthread_join(threads[index], NULL);
    ASSERT_OK(PAPI_stop(shared_set, &remainder));
    ASSERT_BETWEEN(shared_totals[0] + shared_totals[1] + remainder, 50000, 50050);
}

TEST(forked_child_cannot_use_the_parents_sets) {
    int set = CREATE_SET(TASK_CLOCK, PAGE_FAULTS), descriptor_count = count_open_descriptors();
    long long values[2];
    ASSERT_OK(PAPI_start(set));
    pid_t child = fork();
    if (child == 0) {
        ASSERT_EQ(count_open_descriptors(), descriptor_count - 2);
        int own_set = CREATE_SET(PAGE_FAULTS);
        ASSERT(own_set != set);
        ASSERT_ERROR(PAPI_read(set, values), PAPI_ENOEVST, "fork");
        ASSERT_EQ(PAPI_stop(set, values), PAPI_ENOEVST);
        ASSERT_EQ(PAPI_reset(set), PAPI_ENOEVST);
        ASSERT_EQ(PAPI_cleanup_eventset(set), PAPI_ENOEVST);
        ASSERT_OK(PAPI_start(own_set));
        touch_pages(3000);
        ASSERT_OK(PAPI_stop(own_set, values));
        ASSERT_BETWEEN(values[0], 3000, 3050);
        PAPI_shutdown();
        ASSERT_OK(PAPI_start(CREATE_SET(TASK_CLOCK)));
        exit(0);
    }
    wait_for_success(child);
    touch_pages(1000);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[1], 1000, 1100);
}

static void *create_and_destroy_sets(void *unused) {
    for (int round = 0; !should_stop; round++) {
        char name[40];
        int set = CREATE_SET(TASK_CLOCK, PAGE_FAULTS);
        snprintf(name, sizeof name, "r%x", round % 50000);
        get_event_code(name);
        ASSERT_OK(PAPI_lock(PAPI_USR2_LOCK));
        ASSERT_OK(PAPI_start(set));
        ASSERT_OK(PAPI_stop(set, NULL));
        ASSERT_OK(PAPI_unlock(PAPI_USR2_LOCK));
        destroy_set(set);
    }
    return unused;
}

TEST(forked_child_counts_while_parent_threads_are_in_the_library) {
    pthread_t threads[3];
    for (int index = 0; index < ARRAY_LENGTH(threads); index++) threads[index] = spawn_thread(create_and_destroy_sets, NULL);
    for (int round = 0; round < 100; round++) {
        pid_t child = fork();
        if (child == 0) {
            long long faults;
            alarm(20);
            if (round % 2) PAPI_shutdown();
            int set = CREATE_SET(PAGE_FAULTS);
            ASSERT_OK(PAPI_lock(PAPI_USR2_LOCK));
            ASSERT_OK(PAPI_start(set));
            touch_pages(100);
            ASSERT_OK(PAPI_stop(set, &faults));
            ASSERT_BETWEEN(faults, 100, 150);
            _exit(0);
        }
        wait_for_success(child);
    }
    should_stop = 1;
    for (int index = 0; index < ARRAY_LENGTH(threads); index++) pthread_join(threads[index], NULL);
}

static void *call_with_pending_cancel(void *has_returned) {
    long long values[2];
    pthread_cancel(pthread_self());
    int set = CREATE_SET(TASK_CLOCK, PAGE_FAULTS);
    ASSERT(PAPI_get_hardware_info() && PAPI_get_virt_cyc() > 0);
    ASSERT_OK(PAPI_start(set));
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_OK(PAPI_cleanup_eventset(set));
    *(int *)has_returned = 1;
    pthread_testcancel();
    return NULL;
}

TEST(cancellation_is_deferred_until_a_call_returns) {
    int has_returned = 0;
    void *result;
    pthread_join(spawn_thread(call_with_pending_cancel, &has_returned), &result);
    ASSERT(has_returned && result == PTHREAD_CANCELED);
}
