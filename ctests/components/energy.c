/* The rapl and powercap components, on fake powercap zones and a fake power PMU. */
#include "sensors.h"

#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>

#define POWER_PMU "/sys/bus/event_source/devices/power"
#define PACKAGE_ENERGY "rapl:::PACKAGE_ENERGY:PACKAGE0"

static void create_two_packages(void) {
    hide_host_sensors();
    create_zone(ZONE, "package-0", ENERGY_RANGE_UJ);
    create_zone(ZONE ":0", "core", ENERGY_RANGE_UJ);
    create_zone(ZONE ":1", "dram", 65712999613);
    /* A zone's index can differ from its package id. */
    create_zone("/sys/class/powercap/intel-rapl:1", "psys", ENERGY_RANGE_UJ);
    create_zone("/sys/class/powercap/intel-rapl:2", "package-1", ENERGY_RANGE_UJ);
    create_zone("/sys/class/powercap/intel-rapl-mmio:0", "package-0", ENERGY_RANGE_UJ);
    write_file(ZONE "/constraint_0_name", "long_term\n");
    write_number(ZONE, "constraint_0_max_power_uw", 125500000);
}

static void set_cpu_vendor(const char *vendor) {
    hide_directory("/proc");
    write_file("/proc/cpuinfo", "processor: 0\nvendor_id: %s\ncpu family: 6\nmodel: 85\nmodel name: Fake CPU\nstepping: 7\n\n", vendor);
}

TEST(amd_core_zone_is_not_listed_as_pp0) {
    create_two_packages();
    set_cpu_vendor("AuthenticAMD");
    ASSERT(strstr(list_event_names("rapl"), "PACKAGE_ENERGY:PACKAGE0") && !strstr(list_event_names("rapl"), "PP0"));
    ASSERT(strstr(get_event_info("powercap:::ENERGY_UJ:ZONE0_SUBZONE0")->long_descr, "first core only"));
    ASSERT_STREQ(get_event_info(ENERGY)->long_descr, "Energy used: package-0");
}

TEST(rapl_lists_the_domains_of_each_package) {
    create_two_packages();
    set_cpu_vendor("GenuineIntel");
    ASSERT_STREQ(list_event_names("rapl"),
         "THERMAL_SPEC:PACKAGE0 PACKAGE_ENERGY_CNT:PACKAGE0 PACKAGE_ENERGY:PACKAGE0 DRAM_ENERGY_CNT:PACKAGE0 "
         "DRAM_ENERGY:PACKAGE0 PSYS_ENERGY_CNT:PACKAGE0 PSYS_ENERGY:PACKAGE0 PP0_ENERGY_CNT:PACKAGE0 "
         "PP0_ENERGY:PACKAGE0 PACKAGE_ENERGY_CNT:PACKAGE1 PACKAGE_ENERGY:PACKAGE1 ");
    ASSERT_STREQ(get_event_info(PACKAGE_ENERGY)->units, "nJ");
    ASSERT_EQ(get_event_info(PACKAGE_ENERGY)->data_type, PAPI_DATATYPE_UINT64);
    ASSERT_EQ(get_event_info(PACKAGE_ENERGY)->value_type, PAPI_VALUETYPE_RUNNING_SUM);
}

TEST(rapl_returns_nanojoules_and_raw_counts) {
    create_two_packages();
    int set = start_set(CREATE_SET(PACKAGE_ENERGY, "DRAM_ENERGY:PACKAGE0", "rapl:::package_energy:package1", "rapl:::PACKAGE_ENERGY_CNT:PACKAGE0"));
    long long values[4];
    write_number(ZONE, "energy_uj", 1000 + 1000000);
    write_number(ZONE ":1", "energy_uj", 1020);
    write_number("/sys/class/powercap/intel-rapl:2", "energy_uj", 1003);
    ASSERT_VALUES(set, 1000000000, 20000, 3000);
    ASSERT_OK(PAPI_read(set, values));
    ASSERT_BETWEEN(values[3], 16384, 16385);
}

TEST(rapl_power_ratings_are_doubles) {
    create_two_packages();
    capture_stderr();
    setenv("PAPI_USER_EVENTS_FILE", create_temp_file("CPU,perf\nEVENT,TWICE,DERIVED_POSTFIX,N0|2|*|,rapl:::THERMAL_SPEC:PACKAGE0\n"), 1);
    int set = start_set(CREATE_SET("rapl:::THERMAL_SPEC:PACKAGE0"));
    long long total = 0;
    ASSERT_EQ(get_event_info("rapl:::THERMAL_SPEC:PACKAGE0")->data_type, PAPI_DATATYPE_FP64);
    ASSERT_STREQ(get_event_info("rapl:::THERMAL_SPEC:PACKAGE0")->units, "W");
    ASSERT_VALUES(set, get_double_bits(125.5));
    ASSERT_OK(PAPI_accum(set, &total));
    ASSERT_OK(PAPI_accum(set, &total));
    ASSERT_EQ(total, get_double_bits(251));
    ASSERT_EQ(PAPI_add_named_event(create_empty_set(), "TWICE"), PAPI_ENOEVNT);
    ASSERT_CONTAINS(get_captured_stderr(), "TWICE", "floating-point");
}

/* Makes CPU 0 the only one of package 0. */
static void create_single_cpu_topology(void) {
    hide_directory("/sys/devices/system/cpu");
    write_file("/sys/devices/system/cpu/online", "0\n");
    write_file("/sys/devices/system/cpu/cpu0/topology/physical_package_id", "0\n");
}

TEST(rapl_reads_power_ratings_from_msrs) {
    create_fake_sensors();
    create_single_cpu_topology();
    write_file("/dev/cpu/0/msr", "%s", "");
    long long units = 0xa0e03, ratings = 47LL << 48 | 1520LL << 32 | 340 << 16 | 760;
    int msr_fd = open("/dev/cpu/0/msr", O_WRONLY);
    ASSERT(pwrite(msr_fd, &units, 8, 0x606) == 8 && pwrite(msr_fd, &ratings, 8, 0x614) == 8);
    int set = CREATE_SET("THERMAL_SPEC:PACKAGE0", "MINIMUM_POWER:PACKAGE0", "MAXIMUM_POWER:PACKAGE0",
                     "MAXIMUM_TIME_WINDOW:PACKAGE0", "MINIMUM_POWER_CNT:PACKAGE0");
    ASSERT_VALUES(start_set(set), get_double_bits(95), get_double_bits(42.5), get_double_bits(190), get_double_bits(47 / 1024.0), 340);
}

/* Creates a power PMU of 20 W, whose energy event is the kernel's CPU clock. */
static void create_power_pmu(void) {
    create_single_cpu_topology();
    write_file(POWER_PMU "/type", "%d\n", PERF_TYPE_SOFTWARE);
    write_file(POWER_PMU "/cpumask", "0\n");
    write_file(POWER_PMU "/events/energy-pkg", "event=0x%02x\n", PERF_COUNT_SW_CPU_CLOCK);
    write_file(POWER_PMU "/events/energy-pkg.scale", "2e-8\n");
}

TEST(rapl_prefers_the_power_pmu_and_starts_no_thread) {
    require_root();
    create_fake_sensors();
    create_power_pmu();
    int set = CREATE_SET(PACKAGE_ENERGY, "rapl:::PACKAGE_ENERGY_CNT:PACKAGE0");
    long long start_ns = get_time_ns(CLOCK_MONOTONIC), values[2];
    start_set(set);
    usleep(50000);
    ASSERT_OK(PAPI_read(set, values));
    long long max_nanojoules = (get_time_ns(CLOCK_MONOTONIC) - start_ns) * 21;
    ASSERT_BETWEEN(values[0], 49 * NS_PER_MS * 20, max_nanojoules);
    ASSERT_BETWEEN(values[1] * 61035, 49 * NS_PER_MS * 20, max_nanojoules);
    ASSERT_EQ(count_threads(), 1);
}

TEST(platform_energy_requires_its_powercap_zone) {
    require_root();
    hide_host_sensors();
    create_power_pmu();
    write_file(POWER_PMU "/events/energy-psys", "event=0x%02x\n", PERF_COUNT_SW_DUMMY);
    write_file(POWER_PMU "/events/energy-psys.scale", "2e-8\n");
    ASSERT_STREQ(list_event_names("rapl"), "PACKAGE_ENERGY:PACKAGE0 ");
}

TEST(rapl_falls_back_to_powercap_if_the_pmu_is_denied) {
    create_fake_sensors();
    create_power_pmu();
    drop_capabilities();
    struct perf_event_attr attr = {.size = sizeof attr, .type = PERF_TYPE_SOFTWARE};
    if (syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0) >= 0) SKIP("needs kernel.perf_event_paranoid above 0");
    int set = start_set(CREATE_SET(PACKAGE_ENERGY));
    write_number(ZONE, "energy_uj", 1007);
    ASSERT_VALUES(set, 7000);
}

static void check_two_die_energy(const char *vendor, long long expected_nanojoules) {
    hide_host_sensors();
    set_cpu_vendor(vendor);
    create_zone(ZONE, "package-0-die-0", ENERGY_RANGE_UJ);
    create_zone("/sys/class/powercap/intel-rapl:1", "package-0-die-1", ENERGY_RANGE_UJ);
    int set = start_set(CREATE_SET(PACKAGE_ENERGY));
    write_number(ZONE, "energy_uj", 1005);
    write_number("/sys/class/powercap/intel-rapl:1", "energy_uj", 1005);
    ASSERT_VALUES(set, expected_nanojoules);
}

TEST(intel_package_energy_sums_its_dies) { check_two_die_energy("GenuineIntel", 10000); }

TEST(amd_dies_share_one_energy_counter) { check_two_die_energy("AuthenticAMD", 5000); }

TEST(rapl_permission_error_gives_the_remedy) {
    create_fake_sensors();
    ASSERT(chmod(ZONE "/energy_uj", 0) == 0);
    drop_capabilities();
    ASSERT_DISABLED("rapl", "chmod a+r");
    ASSERT_EQ(get_component_info("rapl")->disabled, PAPI_EPERM);
    ASSERT_ERROR(PAPI_add_named_event(create_empty_set(), ENERGY), PAPI_EPERM, ZONE "/energy_uj");
    ASSERT_VALUES(start_set(CREATE_SET(POWER_LIMIT)), 95000000);
}

TEST(powercap_lists_the_attributes_of_each_zone) {
    create_fake_sensors();
    write_number(ZONE, "constraint_1_time_window_us", 2440);
    write_number(ZONE, "enabled", 1);
    create_zone(ZONE ":0", "dram", ENERGY_RANGE_UJ);
    ASSERT_STREQ(list_event_names("powercap"),
         "ENERGY_UJ:ZONE0 MAX_ENERGY_RANGE_UJ:ZONE0 POWER_LIMIT_A_UW:ZONE0 TIME_WINDOW_B:ZONE0 ENABLED:ZONE0 NAME:ZONE0 "
         "ENERGY_UJ:ZONE0_SUBZONE0 MAX_ENERGY_RANGE_UJ:ZONE0_SUBZONE0 POWER_LIMIT_A_UW:ZONE0_SUBZONE0 NAME:ZONE0_SUBZONE0 ");
    ASSERT_STREQ(get_event_info("powercap:::NAME:ZONE0_SUBZONE0")->long_descr, "dram");
    ASSERT_VALUES(start_set(CREATE_SET("MAX_ENERGY_RANGE_UJ:ZONE0", "TIME_WINDOW_B:ZONE0", "ENABLED:ZONE0")), ENERGY_RANGE_UJ, 2440, 1);
}

TEST(write_sets_a_power_limit_of_a_running_set) {
    create_fake_sensors();
    int set = CREATE_SET(PAGE_FAULTS, TEMPERATURE, "powercap:::MAX_ENERGY_RANGE_UJ:ZONE0", POWER_LIMIT), observer_set = start_set(CREATE_SET(POWER_LIMIT));
    ASSERT_OK(PAPI_write(set, (long long[]){0, 1, 2, 50000000}));
    ASSERT_OK(PAPI_add_named_event(set, ENERGY));
    ASSERT_VALUES(observer_set, 95000000);
    ASSERT_OK(PAPI_write(start_set(set), (long long[]){0, 1, 2, 60000000, 0}));
    ASSERT_VALUES(observer_set, 60000000);
    ASSERT_VALUES(start_set(CREATE_SET(TEMPERATURE, "MAX_ENERGY_RANGE_UJ:ZONE0")), 45000, ENERGY_RANGE_UJ);
    ASSERT_ERROR(PAPI_write(set, (long long[]){0, 1, 2, -1, 0}), PAPI_EINVAL);

    ASSERT(chmod(ZONE "/constraint_0_power_limit_uw", 0444) == 0);
    drop_capabilities();
    ASSERT_OK(PAPI_write(set, (long long[]){0, 1, 2, 60000000, 0}));
    ASSERT_ERROR(PAPI_write(set, (long long[]){0, 1, 2, 70000000, 0}), PAPI_EPERM, "root");
    ASSERT_VALUES(observer_set, 60000000);
}

TEST(energy_count_handles_one_wraparound) {
    create_fake_sensors();
    write_number(ZONE, "energy_uj", ENERGY_RANGE_UJ - 99);
    int set = start_set(CREATE_SET(ENERGY, PACKAGE_ENERGY));
    write_number(ZONE, "energy_uj", 50);
    ASSERT_VALUES(set, 150, 150000);
}

TEST(cleared_counter_returns_eclost) {
    create_fake_sensors();
    write_number(ZONE, "energy_uj", ENERGY_RANGE_UJ / 2);
    int set = start_set(CREATE_SET(ENERGY));
    long long value;
    write_number(ZONE, "energy_uj", 5000);
    ASSERT_ERROR(PAPI_stop(set, &value), PAPI_ECLOST, "wrap");
    write_number(ZONE, "energy_uj", 50);
    ASSERT_VALUES(start_set(set), 0);
}

/* Whether the energy counter is read within `timeout_ms`. */
static int is_read_within(int timeout_ms) {
    static int inotify_fd;
    char notifications[4096];
    if (!inotify_fd) ASSERT(inotify_add_watch(inotify_fd = inotify_init1(IN_NONBLOCK), ZONE "/energy_uj", IN_ACCESS) >= 0);
    while (read(inotify_fd, notifications, sizeof notifications) > 0) {}
    return poll(&(struct pollfd){.fd = inotify_fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

TEST(energy_count_handles_several_wraparounds_between_reads) {
    /* The step is under half the range, since the polling thread may not have stored its last sample when the test reads. */
    const long long range_uj = 3000000000, step_uj = range_uj / 10 * 4;
    hide_host_sensors();
    create_zone(ZONE, "package-0", range_uj - 1);
    int set = CREATE_SET(ENERGY);
    ASSERT(!is_read_within(400));
    start_set(set);
    for (int step_count = 1; step_count <= 8; step_count++) {
        ASSERT(is_read_within(10000));
        write_number(ZONE, "energy_uj", (1000 + step_count * step_uj) % range_uj);
    }
    ASSERT_VALUES(set, 8 * step_uj);
}

TEST(suspension_longer_than_a_wraparound_returns_eclost) {
    hide_host_sensors();
    create_zone(ZONE, "package-0", 1000000000);
    pid_t child = fork();
    if (child == 0) {
        int set = start_set(CREATE_SET(ENERGY));
        long long value;
        raise(SIGSTOP);
        ASSERT_ERROR(PAPI_read(set, &value), PAPI_ECLOST, "wrap");
        ASSERT_EQ(PAPI_stop(set, &value), PAPI_ECLOST);
        ASSERT_VALUES(start_set(set), 0);
        exit(0);
    }
    ASSERT_EQ(waitpid(child, NULL, WUNTRACED), child);
    usleep(1100000);
    kill(child, SIGCONT);
    wait_for_success(child);
}

TEST(helper_thread_blocks_all_signals) {
    create_fake_sensors();
    start_set(CREATE_SET(ENERGY));
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    /* The signal would terminate the process if any thread had it unblocked. */
    kill(getpid(), SIGUSR1);
    usleep(50000);
    ASSERT_EQ(sigwaitinfo(&signals, NULL), SIGUSR1);
    ASSERT_EQ(setgid(getgid()), 0);
}

TEST(helper_thread_does_not_prevent_process_exit) {
    create_fake_sensors();
    pid_t child = fork();
    if (child == 0) {
        start_set(CREATE_SET(ENERGY));
        pthread_exit(NULL);
    }
    wait_for_success(child);
}
