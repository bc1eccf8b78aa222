/* The kernel's settings on the emulated Arm PMU and on the simulated x86 PMU. */
#ifndef GUEST_H
#define GUEST_H

#include "event_sets.h"

#include <fcntl.h>

static inline int is_pmu_emulated(void) {
    return getenv("PMU_IS_EMULATED") != NULL;
}

/* On both, counts are exact, an instruction takes two cycles, and the kernel settings are private to the test. */
static inline int is_pmu_virtual(void) {
    return is_pmu_emulated() || is_pmu_simulated();
}

static inline void write_setting(const char *path, const char *value) {
    if (!is_pmu_virtual()) SKIP("changes a kernel setting, so it runs only on an emulated or simulated PMU");
    int fd = open(path, O_WRONLY | O_TRUNC);
    ASSERT(write(fd, value, strlen(value)) > 0 && close(fd) == 0);
}

static inline void set_kernel_sysctl(const char *name, const char *value) {
    char path[80];
    snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    write_setting(path, value);
}

static inline void set_user_space_reads(const char *value) {
    write_setting(is_pmu_simulated() ? "/sys/bus/event_source/devices/cpu/rdpmc" : "/proc/sys/kernel/perf_user_access", value);
}

/* Also undoes the settings of earlier tests. */
static inline void require_pmu(void) {
    if (!has_pmu()) SKIP("this machine has no PMU");
    if (!is_pmu_virtual()) return;
    set_user_space_reads("1");
    set_kernel_sysctl("perf_event_paranoid", "2");
    set_kernel_sysctl("perf_event_max_sample_rate", "100000");
}

static inline void require_virtual_pmu(void) {
    require_pmu();
    if (!is_pmu_virtual()) SKIP("relies on the counters and events of an emulated or simulated PMU");
}

#endif
