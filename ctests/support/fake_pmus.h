/* Fake PMUs: a private sysfs, and an interposer of perf_event_open instead of the kernel's drivers.
 * 
 * The interposer opens each event of a fake PMU as the page fault event. A core type is one real CPU,
 * so its events count, and their time_running advances, only while the thread is on that CPU. */
#ifndef FAKE_PMUS_H
#define FAKE_PMUS_H

#include "event_sets.h"
#include "fake_files.h"

#include <dlfcn.h>

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

enum { FIRST_FAKE_TYPE = 40, ANY_CPU = -1 };

/* Indexed by `perf_event_attr.type`. `cpu` is ANY_CPU unless the PMU is a core type. The PMU rejects the CPUs
 * in `rejected_cpu_mask`, and a group of more than `max_group_size` events unless that is 0. */
static struct { int exists, cpu, is_uncore, rejected_cpu_mask, max_group_size; } fake_pmus[64];
/* The successful perf_event_open calls on fake PMUs, oldest first. */
static struct open_call { struct perf_event_attr attr; int type, pid, cpu; } open_calls[4096];
static int open_call_count;
/* The type of the PMU that rejects PERF_TYPE_HW_CACHE events. */
static int type_without_cache_events = -1;

static inline void write_pmu_file(const char *pmu, const char *file, const char *text) {
    char path[256];
    snprintf(path, sizeof path, PMU_DIRECTORY "/%s/%s", pmu, file);
    write_file(path, "%s", text);
}

/* Hides the real PMUs from this process. */
static inline void hide_real_pmus(void) {
    if (!mount_tmpfs(PMU_DIRECTORY)) SKIP("needs a mount namespace");
    setenv("PAPI_LIBPFM", "none", 1);
}

static inline void mount_intel_cpuinfo(int model) {
    write_file(PMU_DIRECTORY "/.cpuinfo", "processor : 0\nvendor_id : GenuineIntel\ncpu family : 6\nmodel : %d\nmodel name : Fake CPU\nstepping : 2\n", model);
    ASSERT(mount(PMU_DIRECTORY "/.cpuinfo", "/proc/cpuinfo", NULL, MS_BIND, NULL) == 0);
}

static inline void add_pmu(const char *name, int type) {
    char number[16];
    snprintf(number, sizeof number, "%d\n", type);
    write_pmu_file(name, "type", number);
    /* libpfm takes this file as the sign of a PMU. */
    write_pmu_file(name, "perf_event_mux_interval_ms", "4\n");
    write_pmu_file(name, "format/event", "config:0-7,32-35\n");
    write_pmu_file(name, "format/umask", "config:8-15\n");
    fake_pmus[type].exists = 1;
    fake_pmus[type].cpu = ANY_CPU;
}

static inline void add_core_pmu(const char *name, int type, int cpu) {
    add_pmu(name, type);
    write_pmu_file(name, "cpus", cpu ? "1\n" : "0\n");
    fake_pmus[type].cpu = cpu;
}

static inline void add_uncore_pmu(const char *name, int type, const char *cpumask) {
    add_pmu(name, type);
    write_pmu_file(name, "cpumask", cpumask);
    fake_pmus[type].is_uncore = 1;
}

static inline struct open_call get_last_open_call(void) {
    ASSERT(open_call_count > 0);
    return open_calls[open_call_count - 1];
}

static inline long fail_with_errno(int error_number) {
    errno = error_number;
    return -1;
}

/* Interposes libc's syscall, for the library too. */
long syscall(long number, ...) {
    static long (*libc_syscall)(long, ...);
    static int pmu_types[1024], group_sizes[1024];
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (int index = 0; index < 6; index++) arguments[index] = va_arg(list, long);
    va_end(list);
    if (!libc_syscall) libc_syscall = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    if (number != SYS_perf_event_open) return libc_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);

    struct perf_event_attr attr = *(struct perf_event_attr *)arguments[0];
    int pid = arguments[1], cpu = arguments[2], group_fd = arguments[3], type = attr.type;
    if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE) type = attr.config >> 32 ? (int)(attr.config >> 32) : PERF_TYPE_RAW;
    attr.size = sizeof attr;
    if (fake_pmus[type].exists) {
        int pmu_cpu = fake_pmus[type].cpu;
        if (attr.type == PERF_TYPE_HW_CACHE && type == type_without_cache_events) return fail_with_errno(ENOENT);
        if (pmu_cpu != ANY_CPU && cpu != ANY_CPU && cpu != pmu_cpu) return fail_with_errno(ENOENT);
        if (cpu != ANY_CPU && cpu < 31 && fake_pmus[type].rejected_cpu_mask >> cpu & 1) return fail_with_errno(ENODEV);
        if (group_fd >= 0 && pmu_types[group_fd] != type) return fail_with_errno(EINVAL);
        if (group_fd >= 0 && group_sizes[group_fd] == fake_pmus[type].max_group_size) return fail_with_errno(EINVAL);
        if (fake_pmus[type].is_uncore && (pid != -1 || attr.exclude_kernel || attr.exclude_hv || attr.exclude_guest)) return fail_with_errno(EINVAL);
        open_calls[open_call_count++ % ARRAY_LENGTH(open_calls)] = (struct open_call){attr, type, pid, cpu};
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_PAGE_FAULTS;
        if (pmu_cpu != ANY_CPU) cpu = pmu_cpu;
    } else if (group_fd >= 0 && fake_pmus[pmu_types[group_fd]].exists && cpu == ANY_CPU) {
        /* A member counts only while its leader does. */
        cpu = fake_pmus[pmu_types[group_fd]].cpu;
    }
    long fd = libc_syscall(number, &attr, pid, cpu, group_fd, arguments[4]);
    if (fd < 0) return fd;
    pmu_types[fd] = type;
    group_sizes[fd] = 1;
    if (group_fd >= 0) group_sizes[group_fd]++;
    return fd;
}

#endif
