/* Helpers for the stress tests, which run in their short form unless STRESS=long is in the environment. */
#ifndef STRESS_H
#define STRESS_H

#include "event_sets.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum { MEMORY_LIMIT_MIB = 1024, LONG_TIMEOUT_SECONDS = 1200 };

static inline void set_resource_limit(int resource, rlim_t value) {
    struct rlimit limit;
    ASSERT_OK(getrlimit(resource, &limit));
    limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
    ASSERT_OK(setrlimit(resource, &limit));
}

/* Thread stacks count against RLIMIT_DATA, so 1,000 threads need a small default stack size. */
__attribute__((constructor)) static void limit_memory(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_setattr_default_np(&attributes);
    set_resource_limit(RLIMIT_DATA, (rlim_t)MEMORY_LIMIT_MIB << 20);
}

/* Returns `long_count` under STRESS=long, and then also extends the timeout. Otherwise returns `short_count`. */
static inline long select_iteration_count(long short_count, long long_count) {
    const char *stress_mode = getenv("STRESS");
    if (!stress_mode || strcmp(stress_mode, "long")) return short_count;
    alarm(LONG_TIMEOUT_SECONDS);
    return long_count;
}

/* Runs the statements in a child process, and asserts that it succeeds. */
#define RUN_IN_CHILD(...) do { \
        pid_t child_ = fork(); \
        if (child_ == 0) { alarm(DEFAULT_TIMEOUT_SECONDS); __VA_ARGS__; _exit(0); } \
        wait_for_success(child_); \
    } while (0)

/* Lowers RLIMIT_NOFILE so that exactly `spare_count` more descriptors can be opened. */
static inline void limit_free_descriptors(int spare_count) {
    int limit = 0;
    while (fcntl(limit, F_GETFD) >= 0 || spare_count--) limit++;
    set_resource_limit(RLIMIT_NOFILE, limit);
}

static inline void deny_system_call(int number, int error) {
    struct sock_filter instructions[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    ASSERT_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    ASSERT_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ARRAY_LENGTH(instructions), instructions}));
}

/* Whether `message` gives the remedy for EMFILE. */
static inline int mentions_descriptor_limit(const char *message) {
    return strstr(message, "ulimit -n") != NULL;
}

#endif
