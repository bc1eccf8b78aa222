/* Hardware counters for an unprivileged user at each level of perf_event_paranoid, and with few descriptors.
 * pmusim: -w -t 0 spr,icx,zen4 */
#include "guest.h"
#include "loop.h"
#include "stress.h"

/* A set of all CPUs has a row of values for each. */
static void check_loop_count(int set) {
    long long total = 0, value_count = PAPI_get_opt(PAPI_MAX_CPUS, NULL) * PAPI_get_opt(PAPI_MAX_HWCTRS, NULL);
    long long *values = calloc(value_count, sizeof *values);
    ASSERT_OK(PAPI_start(set));
    run_loop(1000000);
    ASSERT_OK(PAPI_stop(set, values));
    for (int index = 0; index < value_count; index++) total += values[index];
    ASSERT_BETWEEN(total, 2000000, 2500000);
    free(values);
    destroy_set(set);
}

/* Asserts that `setup` and adding an event succeed up to `max_level`, and above it fail with the remedy. */
#define ASSERT_ALLOWED_UP_TO(max_level, setup) do { \
        int set = create_empty_set(), status = (setup) ?: PAPI_add_event(set, PAPI_TOT_INS); \
        if (level <= max_level) { ASSERT_OK(status); check_loop_count(set); break; } \
        ASSERT_ERROR(status, PAPI_EPERM, cause); \
        ASSERT(strstr(PAPIX_last_error(), "perf_event_paranoid=" #max_level)); \
    } while (0)

static void check_unprivileged_access(int level) {
    char cause[40], parent_text[40];
    pid_t parent = getppid();
    snprintf(cause, sizeof cause, "perf_event_paranoid is %d", level);
    snprintf(parent_text, sizeof parent_text, "process %d", parent);
    pin_to_cpu(sched_getcpu());
    switch_to_nobody();
    ASSERT_OK(prctl(PR_SET_DUMPABLE, 1));
    PAPI_option_t option = {.domain = {.eventset = create_empty_set(), .domain = PAPI_DOM_ALL}};
    ASSERT_EQ(PAPI_set_opt(PAPI_DOMAIN, &option), level <= 2 ? PAPI_OK : PAPI_EPERM);
    if (level <= 2) ASSERT_EQ(!!(option.domain.domain & PAPI_DOM_KERNEL), level <= 1);
    ASSERT_EQ(PAPI_get_component_info(0)->disabled, level <= 2 ? 0 : PAPI_EPERM);
    ASSERT_ALLOWED_UP_TO(2, PAPI_OK);
    ASSERT_ALLOWED_UP_TO(2, set_granularity(set, PAPI_GRN_PROC));
    ASSERT_ALLOWED_UP_TO(2, PAPI_set_multiplex(set));
    ASSERT_ALLOWED_UP_TO(2, PAPI_attach(set, getpid()));
    ASSERT_ALLOWED_UP_TO(1, set_domain(set, PAPI_DOM_USER | PAPI_DOM_KERNEL));
    ASSERT_ALLOWED_UP_TO(0, set_granularity(set, PAPI_GRN_SYS));
    ASSERT_ALLOWED_UP_TO(0, set_granularity(set, PAPI_GRN_SYS_CPU));
    ASSERT_EQ(PAPI_query_named_event(CONTEXT_SWITCHES), level <= 1 ? PAPI_OK : PAPI_EPERM);
    /* No level lets a user attach to root's processes. */
    ASSERT_ERROR(PAPI_attach(create_empty_set(), parent), PAPI_EPERM, level <= 2 ? parent_text : cause);
}

TEST(each_paranoid_level_grants_access_or_reports_the_remedy) {
    require_pmu();
    for (int level = 4; level >= -1; level--) {
        char text[12];
        snprintf(text, sizeof text, "%d", level);
        set_kernel_sysctl("perf_event_paranoid", text);
        RUN_IN_CHILD(check_unprivileged_access(level));
    }
    set_kernel_sysctl("perf_event_paranoid", "2");
}

static void check_counter_count(int spare_count, int expected) {
    init_library();
    limit_free_descriptors(spare_count);
    int counter_count = PAPI_num_hwctrs();
    ASSERT(counter_count == expected || (counter_count == PAPI_ECOUNT && mentions_descriptor_limit(PAPIX_last_error())));
    set_resource_limit(RLIMIT_NOFILE, RLIM_INFINITY);
    ASSERT_EQ(PAPI_num_hwctrs(), expected);
}

TEST(counter_count_does_not_depend_on_free_descriptors) {
    int status;
    require_pmu();
    if (fork() == 0) _exit((init_library(), PAPI_num_hwctrs()));
    ASSERT(wait(&status) > 0 && WIFEXITED(status));
    for (int spare_count = 0; spare_count <= WEXITSTATUS(status) + 1; spare_count++) RUN_IN_CHILD(check_counter_count(spare_count, WEXITSTATUS(status)));
}
