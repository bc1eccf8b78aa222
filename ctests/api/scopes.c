/* Which tasks, CPUs and privilege levels a set counts: domains, granularities, attachment and inheritance. */
#include "harness.h"

#include <signal.h>

static int attach_cpu(int set, int cpu) {
    return PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, cpu}});
}

/* Causes `pages` page faults in kernel mode, by making a system call write to untouched memory. */
static void touch_pages_in_kernel(int pages) {
    long size = pages * sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (int page = 0; page < pages; page++) syscall(SYS_getcwd, memory + page * (size / pages), 4096);
}

TEST(domains_separate_user_and_kernel) {
    if (!can_count_kernel()) SKIP("needs to count in kernel mode");
    int domains[] = {PAPI_DOM_USER, PAPI_DOM_KERNEL, PAPI_DOM_ALL}, expected[] = {1000, 300, 1300};
    int set = CREATE_SET(PAGE_FAULTS, PAGE_FAULTS ":k");
    long long values[2];
    for (int index = 0; index < ARRAY_LENGTH(domains); index++) {
        ASSERT_OK(set_domain(set, domains[index]));
        ASSERT_OK(PAPI_start(set));
        touch_pages(1000);
        touch_pages_in_kernel(300);
        ASSERT_OK(PAPI_stop(set, values));
        ASSERT_BETWEEN(values[0], expected[index], expected[index] + 15);
        ASSERT_BETWEEN(values[1], 300, 303);
    }
    ASSERT_ERROR(set_domain(set, PAPI_DOM_OTHER), PAPI_EINVAL_DOM, "PAPI_DOM_USER");
    ASSERT_EQ(set_domain(set, 0), PAPI_EINVAL_DOM);
}

TEST(defaults_apply_when_a_set_gets_its_first_event) {
    int earlier_set = CREATE_SET(PAGE_FAULTS), later_set = create_empty_set();
    PAPI_option_t option = {.domain.eventset = earlier_set};
    ASSERT_OK(PAPI_set_domain(PAPI_DOM_USER | PAPI_DOM_SUPERVISOR));
    ASSERT_OK(PAPI_set_granularity(PAPI_GRN_PROC));
    ASSERT_EQ(PAPI_get_opt(PAPI_DEFGRN, NULL), PAPI_GRN_PROC);
    ASSERT_EQ(PAPI_get_component_info(0)->default_domain, PAPI_get_opt(PAPI_DEFDOM, NULL));
    ASSERT_OK(PAPI_add_named_event(later_set, PAGE_FAULTS));
    ASSERT_OK(PAPI_get_opt(PAPI_DOMAIN, &option));
    ASSERT_EQ(option.domain.domain, PAPI_DOM_USER);
    option.domain.eventset = later_set;
    ASSERT_OK(PAPI_get_opt(PAPI_DOMAIN, &option));
    ASSERT_EQ(option.domain.domain, PAPI_DOM_USER | PAPI_DOM_SUPERVISOR);
    ASSERT_OK(PAPI_get_opt(PAPI_GRANUL, &option));
    ASSERT_EQ(option.granularity.granularity, PAPI_GRN_PROC);
    ASSERT_EQ(PAPI_set_granularity(PAPI_GRN_PROCG), PAPI_EINVAL);
}

TEST(context_switches_count_in_the_default_domain_or_are_rejected) {
    int set = create_empty_set();
    long long switches;
    ASSERT_ERROR(PAPI_add_named_event(set, CONTEXT_SWITCHES ":u"), PAPI_EINVAL_DOM, "CONTEXT-SWITCHES", "kernel");
    if (can_count_kernel()) {
        ASSERT_OK(PAPI_add_named_event(set, CONTEXT_SWITCHES));
        ASSERT_OK(PAPI_start(set));
        for (int round = 0; round < 20; round++) usleep(1000);
        ASSERT_OK(PAPI_stop(set, &switches));
        ASSERT_BETWEEN(switches, 15, 200);
    }
    switch_to_nobody();
    if (!can_count_kernel()) ASSERT_EQ(PAPI_add_named_event(create_empty_set(), CONTEXT_SWITCHES), PAPI_EPERM);
}

TEST(per_cpu_granularity_returns_one_row_per_cpu) {
    require_root();
    int set = create_empty_set();
    ASSERT_OK(set_granularity(set, PAPI_GRN_SYS_CPU));
    int cpu_count = PAPI_get_opt(PAPI_MAX_CPUS, NULL), row_length = PAPI_get_opt(PAPI_MAX_HWCTRS, NULL);
    long long *values = memset(malloc((cpu_count * row_length + 1) * sizeof *values), 0xff, (cpu_count * row_length + 1) * sizeof *values);
    add_named_events(set, (const char *[]){"perf::CPU-CLOCK", PAGE_FAULTS, NULL});
    for (int busy_cpu = 0; busy_cpu < 2; busy_cpu++) {
        pin_to_cpu(busy_cpu);
        long long start_ns = get_time_ns(CLOCK_MONOTONIC);
        ASSERT_OK(PAPI_start(set));
        touch_pages(100000);
        ASSERT_OK(PAPI_stop(set, values));
        ASSERT(values[1 + busy_cpu * row_length] >= 100000);
        ASSERT_BETWEEN(values[busy_cpu * row_length], 10 * NS_PER_MS, get_time_ns(CLOCK_MONOTONIC) - start_ns);
        ASSERT_BETWEEN(values[!busy_cpu * row_length], 10 * NS_PER_MS, get_time_ns(CLOCK_MONOTONIC) - start_ns);
    }
    for (int index = 0; index <= cpu_count * row_length; index++) ASSERT(index % row_length < 2 && index < cpu_count * row_length ? 1 : values[index] == -1);
    for (int count = 2, status = PAPI_OK; status == PAPI_OK; count++) {
        char name[80];
        snprintf(name, sizeof name, "%s:u=%0*d", PAGE_FAULTS, count, 1);
        status = PAPI_add_named_event(set, name);
        ASSERT_EQ(status, count < row_length ? PAPI_OK : PAPI_ECOUNT);
    }
}

TEST(system_granularity_counts_all_tasks_and_cpu_attach_one_thread) {
    require_root();
    long long cpu_faults, thread_faults;
    pin_to_cpu(1);
    int cpu_set = create_empty_set(), thread_set = CREATE_SET(PAGE_FAULTS);
    ASSERT_OK(set_granularity(cpu_set, PAPI_GRN_SYS));
    ASSERT_OK(PAPI_add_named_event(cpu_set, PAGE_FAULTS));
    ASSERT_OK(attach_cpu(thread_set, 1));
    ASSERT_ERROR(attach_cpu(thread_set, 99999), PAPI_EINVAL, "99999");
    ASSERT_OK(PAPI_start(cpu_set));
    ASSERT_OK(PAPI_start(thread_set));
    pid_t child = fork();
    if (child == 0) touch_pages(5000), _exit(0);
    wait_for_success(child);
    touch_pages(1000);
    pin_to_cpu(0);
    touch_pages(3000);
    ASSERT_OK(PAPI_stop(thread_set, &thread_faults));
    ASSERT_OK(PAPI_stop(cpu_set, &cpu_faults));
    ASSERT_BETWEEN(thread_faults, 1000, 1100);
    ASSERT(cpu_faults >= 6000);
}

TEST(attached_process_keeps_its_counts_after_exit) {
    int start_pipe[2], set = CREATE_SET(PAGE_FAULTS, TASK_CLOCK), state;
    long long values[2];
    char byte, child_text[16];
    ASSERT_OK(pipe(start_pipe));
    pid_t child = fork();
    if (child == 0) {
        ASSERT_EQ(read(start_pipe[0], &byte, 1), 1);
        touch_pages(2000);
        _exit(0);
    }
    ASSERT_OK(PAPI_attach(set, child));
    ASSERT_EQ(PAPI_attach(set, child), PAPI_EINVAL);
    PAPI_option_t option = {.attach.eventset = set};
    ASSERT(PAPI_get_opt(PAPI_ATTACH, &option) == 1 && (pid_t)option.attach.tid == child);
    ASSERT_OK(PAPI_state(set, &state));
    ASSERT_EQ(state, PAPI_STOPPED | PAPI_ATTACHED);
    ASSERT_OK(PAPI_start(set));
    touch_pages(7000);
    ASSERT_EQ(write(start_pipe[1], "", 1), 1);
    wait_for_success(child);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[0], 2000, 2100);
    ASSERT_ERROR(PAPI_start(set), PAPI_ESYS, "PAPI_detach");
    ASSERT_OK(PAPI_detach(set));
    ASSERT_EQ(PAPI_detach(set), PAPI_EINVAL);
    sprintf(child_text, "%d", child);
    ASSERT_ERROR(PAPI_attach(set, child), PAPI_EINVAL, child_text);
    ASSERT_ERROR(PAPI_attach(create_empty_set(), child), PAPI_EINVAL, child_text);
    ASSERT_ERROR(PAPI_attach(set, pthread_self()), PAPI_EINVAL, "gettid");
    ASSERT_OK(PAPI_start(set));
    touch_pages(500);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[0], 500, 520);
}

static pthread_barrier_t barrier;

static void *touch_2000_pages(void *waits_for_barrier) {
    if (waits_for_barrier) pthread_barrier_wait(&barrier);
    touch_pages(2000);
    return NULL;
}

/* Returns the counted page faults, in thousands. A thread that exists before the start causes 2,000,
 * two later threads 4,000, a child process 8,000 and the caller 1,000. */
static long long count_faults_with_descendants(int granularity, int inherit) {
    long long values[2];
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t existing_thread = spawn_thread(touch_2000_pages, &barrier);
    int set = create_empty_set();
    ASSERT_OK(set_granularity(set, granularity));
    ASSERT_OK(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, inherit}}));
    ASSERT_OK(PAPI_start(add_named_events(set, (const char *[]){TASK_CLOCK, PAGE_FAULTS, NULL})));
    pthread_barrier_wait(&barrier);
    pthread_join(existing_thread, NULL);
    for (int index = 0; index < 2; index++) pthread_join(spawn_thread(touch_2000_pages, NULL), NULL);
    pid_t child = fork();
    if (child == 0) touch_pages(8000), _exit(0);
    wait_for_success(child);
    touch_pages(1000);
    ASSERT_OK(PAPI_stop(set, values));
    return values[1] / 1000;
}

TEST(inherit_and_process_granularity_select_the_counted_tasks) {
    ASSERT_EQ(count_faults_with_descendants(PAPI_GRN_THR, PAPI_INHERIT_NONE), 1);
    ASSERT_EQ(count_faults_with_descendants(PAPI_GRN_THR, PAPI_INHERIT_ALL), 1 + 4 + 8);
    ASSERT_EQ(count_faults_with_descendants(PAPI_GRN_PROC, PAPI_INHERIT_NONE), 1 + 2 + 4);
    ASSERT_EQ(count_faults_with_descendants(PAPI_GRN_PROC, PAPI_INHERIT_ALL), 1 + 2 + 4 + 8);
}

TEST(software_events_multiplex_exactly) {
    int set = create_empty_set();
    long long values[2];
    ASSERT_OK(PAPI_multiplex_init());
    ASSERT_OK(PAPI_set_multiplex(set));
    ASSERT_EQ(PAPI_get_multiplex(set), 1);
    ASSERT_OK(PAPI_start(add_named_events(set, (const char *[]){TASK_CLOCK, PAGE_FAULTS, NULL})));
    touch_pages(1000);
    ASSERT_OK(PAPI_stop(set, values));
    ASSERT_BETWEEN(values[1], 1000, 1012);
    ASSERT_OK(PAPI_cleanup_eventset(set));
    ASSERT_EQ(PAPI_get_multiplex(set), 0);
}
