/* Helpers for tests that run under tools/pmusim. A test file names its simulator options and models
 * in comment lines, each of which gives one run for each model. This line is the default:
 *
 *     pmusim: -w spr,icx,zen4
 *
 * Every instruction adds a fixed weight to each event, and 1 ns to the clocks. Single-stepping is
 * slow, so do the work with advance_counters, and add `-t 0` unless the library's own instructions matter. */
#ifndef SIMULATOR_H
#define SIMULATOR_H

#include "event_sets.h"

#include "../../tools/pmusim/pmusim.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define WORKLOAD 10000000L

enum { MAX_SET_SIZE = 32 };

/* Applies `action` after `delay` more instructions, or now if `delay` is 0. */
static inline void inject_action(enum pmusim_action action, long argument, long delay) {
    ASSERT_EQ(call_pmusim(PMUSIM_INJECT, action, argument, delay), 0);
}

static inline void advance_counters(long instruction_count) {
    inject_action(PMUSIM_ADVANCE, instruction_count, 0);
}

static inline struct pmusim_totals get_totals(void) {
    struct pmusim_totals totals;
    ASSERT_EQ(call_pmusim(PMUSIM_GET_TOTALS, (long)&totals, 0, 0), 0);
    return totals;
}

/* Returns false if `fd` is not an event's descriptor. */
static inline bool get_event_attr(int fd, struct perf_event_attr *attr) {
    return call_pmusim(PMUSIM_GET_ATTR, fd, (long)attr, 0) == 0;
}

/* Opens an event of the calling thread without the library. Returns a descriptor or a negated errno. */
static inline int open_event(struct perf_event_attr attr, int group_fd) {
    attr.size = sizeof attr;
    int fd = syscall(SYS_perf_event_open, &attr, 0, -1, group_fd, 0);
    return fd < 0 ? -errno : fd;
}

/* The attr of a raw event, with more initializers. */
#define RAW_ATTR(encoding, ...) ((struct perf_event_attr){.type = PERF_TYPE_RAW, .config = (encoding), __VA_ARGS__})

static inline volatile struct perf_event_mmap_page *map_event(int fd, int ring_page_count) {
    void *page = mmap(NULL, (1 + ring_page_count) * getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
    ASSERT(page != MAP_FAILED);
    return page;
}

/* The increment per instruction of the event with this perf_event_attr type and config. */
static inline long get_config_weight(uint32_t type, uint64_t config) {
    return type == PERF_TYPE_SOFTWARE ? config <= PERF_COUNT_SW_TASK_CLOCK : call_pmusim(PMUSIM_GET_WEIGHT, type, config, 0);
}

/* Encodes `name` with the libpfm in $REFERENCE_LIBPFM, independently of the library under test. */
static inline bool encode_with_libpfm(const char *name, struct perf_event_attr *attr) {
    enum { PFM_PLM3 = 8, PFM_OS_PERF_EVENT_EXT = 2 };
    static void *libpfm;
    if (!libpfm) {
        ASSERT(getenv("REFERENCE_LIBPFM") && (libpfm = dlopen(getenv("REFERENCE_LIBPFM"), RTLD_LAZY)));
        ASSERT_EQ(((int (*)(void))dlsym(libpfm, "pfm_initialize"))(), 0);
    }
    struct { struct perf_event_attr *attr; char **full_name; size_t size; int outputs[4]; } argument = {.attr = attr, .size = sizeof argument};
    int (*encode)(const char *, int, int, void *) = dlsym(libpfm, "pfm_get_os_event_encoding");
    *attr = (struct perf_event_attr){.size = sizeof *attr};
    return encode(name, PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &argument) == 0;
}

/* Returns -1 if libpfm rejects `name`. */
static inline long get_native_weight(const char *name) {
    struct perf_event_attr attr;
    return encode_with_libpfm(name, &attr) ? get_config_weight(attr.type, attr.config) : -1;
}

/* The increment per instruction of a native event, or of a preset by its published formula.
 * Returns -1 if libpfm rejects a term. */
static inline long get_expected_weight(const char *name) {
    static PAPI_event_info_t info;
    long terms[PAPI_MAX_INFO_TERMS], stack[64] = {0};
    int depth = 0;
    if (strncmp(name, "PAPI_", 5)) return get_native_weight(name);
    ASSERT_OK(PAPI_get_event_info(get_event_code(name), &info));
    for (unsigned index = 0; index < info.count; index++) {
        if ((terms[index] = get_native_weight(info.name[index])) < 0) return -1;
        stack[0] += index && !strcmp(info.derived, "DERIVED_SUB") ? -terms[index] : terms[index];
    }
    for (char *token = strtok(info.postfix, "|"); token; token = strtok(NULL, "|")) {
        if (!strchr("+-*/", *token)) {
            stack[depth++] = *token == 'N' ? terms[atoi(token + 1)] : atol(token);
            continue;
        }
        long right = stack[--depth], *left = &stack[depth - 1];
        *left = *token == '+' ? *left + right : *token == '-' ? *left - right : *token == '*' ? *left * right : *left / right;
    }
    return stack[0] < 0 ? 0 : stack[0]; /* The library clamps a preset at 0. */
}

static inline int create_set(const char *const *names, int name_count, bool is_multiplexed) {
    int set = create_empty_set();
    ASSERT_OK(PAPI_assign_eventset_component(set, 0));
    if (is_multiplexed) ASSERT_OK(PAPI_set_multiplex(set));
    for (int index = 0; index < name_count; index++) ASSERT_OK(PAPI_add_named_event(set, names[index]));
    return set;
}

/* Counts a loop of two instructions for each iteration, followed by `advance` simulated instructions. */
__attribute__((noipa, unused)) static void count_workload(int set, long iteration_count, long advance, long long *values) {
    ASSERT_OK(PAPI_start(set));
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(iteration_count) : : "cc");
    advance_counters(advance);
    ASSERT_OK(PAPI_stop(set, values));
}

/* Expects the stopped `set` to count a workload exactly, relative to a loop of one iteration.
 * Under -t, `iteration_count` must be 0. */
static inline void check_workload(int set, const char *const *names, int name_count, long iteration_count, long advance) {
    long long baselines[MAX_SET_SIZE], values[MAX_SET_SIZE];
    count_workload(set, 1, 0, baselines); /* The first start may open descriptors and bind symbols. */
    count_workload(set, 1, 0, baselines);
    count_workload(set, 1 + iteration_count, advance, values);
    for (int index = 0; index < name_count; index++) {
        long long count = values[index] - baselines[index];
        long expected = (2 * iteration_count + advance) * get_expected_weight(names[index]);
        if (count != expected) FAIL("%s: counted %lld, expected %ld", names[index], count, expected);
    }
}

#endif
