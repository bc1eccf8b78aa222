/* 10,000 cycles of initialization and shutdown use no more resources than the first few. */
#include "stress.h"

#include "heap.h"

static int count_lines(const char *path) {
    int count = 0;
    FILE *file = fopen(path, "r");
    ASSERT(file);
    for (int character; (character = getc(file)) != EOF;) count += character == '\n';
    fclose(file);
    return count;
}

/* Returns how many POSIX timers exist. Linux numbers a process's timers consecutively, so it
 * probes each id below a new timer's. /proc/self/timers would need CONFIG_CHECKPOINT_RESTORE. */
static int count_timers(void) {
    int new_id, count = 0;
    ASSERT_OK(syscall(SYS_timer_create, CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &new_id));
    ASSERT_OK(syscall(SYS_timer_delete, new_id));
    for (int id = 0; id < new_id; id++) count += syscall(SYS_timer_getoverrun, id) >= 0;
    return count;
}

static int count_free_pthread_keys(void) {
    pthread_key_t key;
    if (pthread_key_create(&key, NULL)) return 0;
    int other_count = count_free_pthread_keys();
    pthread_key_delete(key);
    return other_count + 1;
}

static void *start_set_and_return(void *unused) {
    ASSERT_OK(PAPI_start(CREATE_SET(TASK_CLOCK)));
    return unused;
}

/* Runs one cycle, which leaves every resource that it uses for PAPI_shutdown to release. */
static void run_cycle(long round) {
    static unsigned short buckets[16];
    long long values[2];
    float real_time;
    int set = CREATE_SET(TASK_CLOCK, "PAPI_FP_OPS"), code = PAPI_NATIVE_MASK;
    switch (round % 10) {
    case 0: ASSERT_OK(PAPI_overflow(set, get_event_code(TASK_CLOCK), INT_MAX, 0, ignore_overflow)); break;
    case 1: ASSERT_OK(PAPI_profil(buckets, sizeof buckets, NULL, 2, set, PAPI_FP_OPS, 1000, PAPI_PROFIL_FORCE_SW)); break;
    case 2: ASSERT_OK(PAPI_set_multiplex(set)); break;
    case 3: ASSERT_OK(PAPI_start(CREATE_SET("io:::rchar"))); break;
    case 4: ASSERT_OK(PAPI_ipc(&real_time, &real_time, values, &real_time)); break;
    case 5: pthread_join(spawn_thread(start_set_and_return, NULL), NULL); break;
    case 6: ASSERT(PAPI_add_named_event(set, "lmsensors:::nothing") < 0); break;
    case 7: ASSERT(round % 100 != 7 || (PAPI_get_component_info(0) && PAPI_get_shared_lib_info() && PAPI_get_hardware_info())); break;
    case 8: ASSERT_OK(PAPI_enum_event(&code, PAPI_ENUM_FIRST)); break;
    default: ASSERT_OK(PAPI_thread_init((unsigned long (*)(void))pthread_self));
    }
    ASSERT_OK(PAPI_start(set));
    ASSERT_OK(PAPI_read(set, values));
    PAPI_shutdown();
}

TEST(init_shutdown_cycles_leak_no_memory_mapping_descriptor_timer_or_key) {
    enum { WARM_UP_COUNT = 300 };
    long cycle_count = select_iteration_count(10000, 100000), round = 0;
    /* While one event is open, the kernel need not patch its code at each cycle. */
    for (int config = PERF_COUNT_SW_PAGE_FAULTS; config <= PERF_COUNT_SW_PAGE_FAULTS_MIN; config++) open_kernel_counter(PERF_TYPE_SOFTWARE, config, 0);
    mallopt(M_ARENA_MAX, 1);
    use_software_presets();
    int descriptor_count = count_open_descriptors();
    while (round < WARM_UP_COUNT) run_cycle(round++);
    int mapping_count = count_lines("/proc/self/maps"), free_key_count = count_free_pthread_keys();
    long long baseline_bytes = get_allocated_bytes();
    while (round < WARM_UP_COUNT + cycle_count) run_cycle(round++);
    /* The smallest leak in any one of the ten kinds of cycle would total 32,000 bytes. */
    ASSERT_BETWEEN(get_allocated_bytes() - baseline_bytes, -16000, 16000);
    ASSERT_EQ(count_lines("/proc/self/maps"), mapping_count);
    ASSERT_EQ(count_open_descriptors(), descriptor_count);
    ASSERT_EQ(count_free_pthread_keys(), free_key_count);
    ASSERT_EQ(count_timers(), 0);
    /* The control: count_timers finds a timer that exists. */
    ASSERT_OK(timer_create(CLOCK_MONOTONIC, NULL, &(timer_t){0}));
    ASSERT_EQ(count_timers(), 1);
}
