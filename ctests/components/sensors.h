/* Helpers for the tests of the sensor components. */
#ifndef SENSORS_H
#define SENSORS_H

#include "event_sets.h"
#include "fake_files.h"

#include <linux/capability.h>

#define HWMON "/sys/class/hwmon/hwmon0"
#define ZONE "/sys/class/powercap/intel-rapl:0"
#define TEMPERATURE "coretemp:::hwmon0:temp1_input"
#define ENERGY "powercap:::ENERGY_UJ:ZONE0"
#define POWER_LIMIT "powercap:::POWER_LIMIT_A_UW:ZONE0"
#define ENERGY_RANGE_UJ 262143328850LL

/* Reads `set`, and asserts that its first values are the remaining arguments. */
#define ASSERT_VALUES(set, ...) do { \
        long long values_[64], expected_values_[] = {__VA_ARGS__}; \
        ASSERT_OK(PAPI_read(set, values_)); \
        for (int index_ = 0; index_ < ARRAY_LENGTH(expected_values_); index_++) ASSERT_EQ(values_[index_], expected_values_[index_]); \
    } while (0)

/* Polls `condition` for up to 10 s, and then asserts it. */
#define WAIT_UNTIL(condition) do { \
        for (int attempt_ = 0; attempt_ < 2000 && !(condition); attempt_++) usleep(5000); \
        ASSERT(condition); \
    } while (0)

static inline void hide_directory(const char *directory) {
    if (!mount_tmpfs(directory)) SKIP("needs a mount namespace");
}

/* Hides the host's sensors and devices. */
static inline void hide_host_sensors(void) {
    hide_directory("/sys/class");
    hide_directory("/sys/bus");
    hide_directory("/dev");
}

static inline void create_zone(const char *directory, const char *name, long long range) {
    char path[256];
    snprintf(path, sizeof path, "%s/name", directory);
    write_file(path, "%s\n", name);
    write_number(directory, "energy_uj", 1000);
    write_number(directory, "max_energy_range_uj", range);
    write_number(directory, "constraint_0_power_limit_uw", 95000000);
}

/* Replaces the host's sensors with one powercap zone and one temperature of 45 degrees. */
static inline void create_fake_sensors(void) {
    hide_host_sensors();
    create_zone(ZONE, "package-0", ENERGY_RANGE_UJ);
    write_file(HWMON "/name", "board\n");
    write_number(HWMON, "temp1_input", 45000);
}

/* Drops all capabilities, so that file permissions apply to root too. */
static inline void drop_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct no_capabilities[2] = {0};
    ASSERT_EQ(syscall(SYS_capset, &header, no_capabilities), 0);
}

static inline const PAPI_component_info_t *get_component_info(const char *name) {
    init_library();
    const PAPI_component_info_t *info = PAPI_get_component_info(PAPI_get_component_index(name));
    ASSERT(info);
    return info;
}

/* Asserts that the component is disabled, for a reason with each of these substrings. */
#define ASSERT_DISABLED(name, ...) do { \
        ASSERT(get_component_info(name)->disabled < 0); \
        ASSERT_CONTAINS(get_component_info(name)->disabled_reason, __VA_ARGS__); \
    } while (0)

/* Returns the event names of component `name` in enumeration order, without prefix, each followed by a space. */
static inline const char *list_event_names(const char *name) {
    static char names[1 << 16];
    char event_name[PAPI_MAX_STR_LEN];
    int code = PAPI_NATIVE_MASK, index = get_component_info(name)->CmpIdx, count = 0;
    names[0] = 0;
    for (int modifier = PAPI_ENUM_FIRST; PAPI_enum_cmp_event(&code, modifier, index) == PAPI_OK; modifier = PAPI_ENUM_EVENTS, count++) {
        ASSERT_OK(PAPI_event_code_to_name(code, event_name));
        ASSERT(!strncmp(event_name, name, strlen(name)) && PAPI_get_event_component(code) == index);
        strcat(strcat(names, event_name + strlen(name) + strlen(":::")), " ");
    }
    ASSERT_EQ(count, get_component_info(name)->num_native_events);
    return names;
}

static inline int count_threads(void) {
    struct stat tasks;
    ASSERT_EQ(stat("/proc/self/task", &tasks), 0);
    return tasks.st_nlink - 2;
}

static inline long long get_double_bits(double value) {
    long long bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
