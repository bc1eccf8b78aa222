/* The components that read /proc and /sys, and the behavior common to all sensor components. */
#include "sensors.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/time.h>

#define PORT "/sys/class/infiniband/mlx5_0/ports/1"

TEST(absent_hardware_disables_only_its_component) {
    hide_host_sensors();
    setenv("PAPI_NVML_MAIN", "/absent/libnvidia-ml.so.1", 1);
    ASSERT_DISABLED("rapl", "PMU", "intel_rapl_msr");
    ASSERT_DISABLED("powercap", "/sys/class/powercap", "intel_rapl_msr");
    ASSERT_DISABLED("coretemp", "/sys/class/hwmon", "k10temp");
    ASSERT_DISABLED("infiniband", "/sys/class/infiniband");
    ASSERT_DISABLED("nvml", "libnvidia-ml.so.1", "NVIDIA", "PAPI_NVML_ROOT");
    ASSERT(get_component_info("lmsensors")->disabled < 0 && get_component_info("host_micpower")->disabled < 0);
    int set = CREATE_SET(PAGE_FAULTS, "io:::syscw");
    ASSERT_ERROR(PAPI_add_named_event(set, "rapl:::PACKAGE_ENERGY:PACKAGE0"), PAPI_ECMP_DISABLED, "PMU", "intel_rapl_msr");
    ASSERT_STREQ(list_event_names("rapl"), "");
    ASSERT_OK(PAPI_start(set));
}

TEST(cpu_events_and_misspelled_names_open_no_sensor_files) {
    create_fake_sensors();
    const char *directories[] = {"hwmon", "powercap", "infiniband", "libraries"};
    write_file("/sys/class/infiniband/x", "\n");
    write_file("/sys/class/libraries/libsensors.so.5", "\n");
    write_file("/sys/class/libraries/libnvidia-ml.so.1", "\n");
    setenv("PAPI_LMSENSORS_ROOT", "/sys/class/libraries", 1);
    setenv("PAPI_NVML_ROOT", "/sys/class/libraries", 1);
    int inotify_fd = inotify_init1(IN_NONBLOCK), code;
    char notifications[4096];
    ASSERT(chdir("/sys/class") == 0);
    for (int index = 0; index < ARRAY_LENGTH(directories); index++) ASSERT(inotify_add_watch(inotify_fd, directories[index], IN_OPEN) >= 0);

    ASSERT_OK(PAPI_stop(start_set(CREATE_SET(TASK_CLOCK, PAGE_FAULTS)), NULL));
    const char *misspelled_names[] = {"PAPI_TOT_CYX", "perf::TASK-CLOK", "INST_RETIRED.ANY_X", "L2_RQSTS:MISX", "cpu-clok", "a.b.c"};
    for (int index = 0; index < ARRAY_LENGTH(misspelled_names); index++) ASSERT_EQ(PAPI_event_name_to_code(misspelled_names[index], &code), PAPI_ENOEVNT);
    ASSERT(!get_component_info("perf_event")->disabled && read(inotify_fd, notifications, sizeof notifications) < 0);
    ASSERT_EQ(count_threads(), 1);

    ASSERT_DISABLED("nvml", "/sys/class/libraries");
    ASSERT(read(inotify_fd, notifications, sizeof notifications) > 0);
}

TEST(environment_variable_disables_a_sensor_component) {
    setenv("PAPI_DISABLE_COMPONENTS", "io", 1);
    ASSERT_DISABLED("io", "PAPI_DISABLE_COMPONENTS");
    ASSERT_EQ(PAPI_add_named_event(create_empty_set(), "io:::rchar"), PAPI_ECMP_DISABLED);
}

TEST(sensor_event_code_stays_valid_after_shutdown) {
    create_fake_sensors();
    init_library();
    int code = get_event_code(TEMPERATURE);
    PAPI_shutdown();
    write_number(HWMON, "temp0_input", 1);
    int set = create_empty_set();
    ASSERT_OK(PAPI_add_event(set, code));
    ASSERT_VALUES(start_set(set), 45000);
}

TEST(coretemp_lists_temperatures_voltages_and_fans) {
    create_fake_sensors();
    write_file(HWMON "/temp1_label", "Core 0\n");
    write_number(HWMON, "temp1_max", 90000);
    write_number(HWMON, "temp10_input", -1);
    write_number(HWMON, "temp2_input", 2);
    write_number(HWMON, "in0_input", 1200);
    write_number("/sys/class/hwmon/hwmon1/device", "fan1_input", 900);
    ASSERT_STREQ(list_event_names("coretemp"), "hwmon0:in0_input hwmon0:temp1_input hwmon0:temp2_input hwmon0:temp10_input hwmon1:fan1_input ");
    ASSERT_STREQ(get_event_info(TEMPERATURE)->units, "degrees C");
    ASSERT(strstr(get_event_info(TEMPERATURE)->long_descr, "Core 0 of board"));
    ASSERT_EQ(get_event_info(TEMPERATURE)->value_type, PAPI_VALUETYPE_ABSOLUTE);
    ASSERT_VALUES(start_set(CREATE_SET("hwmon1:fan1_input", "CORETEMP:::HWMON0:IN0_INPUT", "coretemp:::hwmon0:temp10_input")), 900, 1200, -1);
}

TEST(reading_one_of_1000_sensors_makes_one_system_call) {
    create_fake_sensors();
    for (int sensor = 2; sensor <= 1000; sensor++) {
        char name[32];
        sprintf(name, "temp%d_input", sensor);
        write_number(HWMON, name, sensor);
    }
    int descriptor_count = count_open_descriptors(), set = start_set(CREATE_SET("coretemp:::hwmon0:temp999_input"));
    ASSERT_EQ(count_open_descriptors(), descriptor_count + 1);
    int syscall_set = start_set(CREATE_SET("io:::syscr"));
    for (int round = 0; round < 10; round++) ASSERT_VALUES(set, 999);
    ASSERT_VALUES(syscall_set, 10);
}

TEST(io_counts_exclude_the_librarys_own_reads) {
    int file_fd = memfd_create("io", 0), set = start_set(CREATE_SET("io:::rchar", "wchar", "io:::syscr", "io:::syscw"));
    char block[1000] = {0};
    ASSERT_VALUES(set, 0, 0, 0, 0);
    for (int round = 0; round < 7; round++) ASSERT_EQ(write(file_fd, block, 1000), 1000);
    for (int round = 0; round < 3; round++) ASSERT_EQ(pread(file_fd, block, 500, 0), 500);
    ASSERT_VALUES(set, 1500, 7000, 3, 7);
    ASSERT_VALUES(set, 1500, 7000, 3, 7);
    ASSERT_STREQ(list_event_names("io"), "rchar wchar syscr syscw read_bytes write_bytes cancelled_write_bytes ");
}

/* Sends ten UDP datagrams, each with 100 bytes of payload and 28 of headers, over the loopback interface. */
static void send_on_loopback(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    char payload[100] = {0};
    int socket_fd = socket(AF_INET, SOCK_DGRAM, 0);
    ASSERT(bind(socket_fd, (void *)&address, length) == 0 && getsockname(socket_fd, (void *)&address, &length) == 0);
    for (int round = 0; round < 10; round++) {
        ASSERT_EQ(sendto(socket_fd, payload, sizeof payload, 0, (void *)&address, length), 100);
        ASSERT_EQ(recv(socket_fd, payload, sizeof payload, 0), 100);
    }
    close(socket_fd);
}

static void enter_network_namespace(void) {
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    hide_directory("/dev");
    if (unshare(CLONE_NEWNET) != 0) SKIP("needs a network namespace");
    ASSERT(ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &loopback) == 0);
    send_on_loopback();
}

static void check_loopback_counts(int expected_descriptor_count) {
    int descriptor_count = count_open_descriptors();
    int set = start_set(CREATE_SET("net:::lo:tx:packets", "lo:rx:packets", "net:::lo:tx:bytes", "net:::lo:rx:bytes", "net:::lo:rx:dropped"));
    ASSERT_EQ(count_open_descriptors(), descriptor_count + expected_descriptor_count);
    send_on_loopback();
    ASSERT_VALUES(set, 10, 10, 1280, 1280, 0);
}

TEST(net_counts_known_traffic_through_sysfs) {
    enter_network_namespace();
    if (mount("none", "/sys", "sysfs", 0, NULL) != 0) SKIP("needs to mount sysfs");
    check_loopback_counts(6);
    ASSERT(strstr(list_event_names("net"), "lo:rx:bytes lo:rx:packets lo:rx:errors lo:rx:dropped lo:rx:fifo lo:rx:frame lo:rx:compressed "
                                 "lo:rx:multicast lo:tx:bytes lo:tx:packets lo:tx:errors lo:tx:dropped lo:tx:fifo lo:tx:colls "
                                 "lo:tx:carrier lo:tx:compressed "));
}

TEST(net_ignores_the_sysfs_of_another_namespace) {
    enter_network_namespace();
    check_loopback_counts(1);
}

static void write_proc_stat(int steal_ticks) {
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    fprintf(stream, "cpu  1 2 3 4 5 6 7 %d 9 10\n", steal_ticks * 1000);
    for (int cpu = 0; cpu < 300; cpu++) fprintf(stream, "cpu%d 1 2 3 4 5 6 7 %d 9 10\n", cpu, steal_ticks * cpu);
    fclose(stream);
    write_file("/proc/stat", "%sintr 0 0 0\n", text);
}

TEST(stealtime_reports_microseconds_and_numbers_cpus_from_one) {
    hide_directory("/proc");
    write_proc_stat(1);
    long long tick_us = 1000000 / sysconf(_SC_CLK_TCK), values[3];
    int set = start_set(CREATE_SET("stealtime:::CPU300", "stealtime:::TOTAL", "CPU2"));
    write_proc_stat(3);
    ASSERT_VALUES(set, 2 * 299 * tick_us, 2000 * tick_us, 2 * tick_us);
    ASSERT_EQ(get_component_info("stealtime")->num_native_events, 301);
    ASSERT_STREQ(get_event_info("stealtime:::TOTAL")->units, "us");
    ASSERT(truncate("/proc/stat", 2000) == 0);
    ASSERT_ERROR(PAPI_read(set, values), PAPI_ESYS, "CPU");
}

static int shared_set;
static volatile int signal_count, failed_in_handler;

static void read_in_handler(int signal_number) {
    long long values[4];
    (void)signal_number;
    failed_in_handler |= PAPI_read(shared_set, values) != PAPI_OK;
    signal_count++;
}

static void *read_until_signal_count(void *unused) {
    long long last[4] = {0}, values[4];
    while (signal_count < 300) {
        ASSERT_OK(PAPI_read(shared_set, values));
        for (int index = 0; index < 4; index++) ASSERT_BETWEEN(values[index], last[index], 1LL << 50);
        memcpy(last, values, sizeof last);
    }
    return unused;
}

TEST(threads_and_signal_handlers_read_one_set_concurrently) {
    create_fake_sensors();
    shared_set = start_set(CREATE_SET("io:::rchar", "io:::syscr", "stealtime:::CPU1", ENERGY));
    signal(SIGPROF, read_in_handler);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    pthread_t reader_thread = spawn_thread(read_until_signal_count, NULL);
    read_until_signal_count(NULL);
    pthread_join(reader_thread, NULL);
    ASSERT(!failed_in_handler);
}

static void create_infiniband_port(void) {
    hide_host_sensors();
    write_number(PORT "/counters", "port_xmit_data", 1LL << 40);
    write_number(PORT "/counters", "symbol_error", 65000);
    write_file(PORT "/counters/port_xmit_wait", "N/A (no PMA)\n");
    write_number(PORT "/hw_counters", "out_of_buffer", 100);
    write_number(PORT "/hw_counters", "lifespan", 10);
}

TEST(infiniband_counts_each_port) {
    create_infiniband_port();
    ASSERT_STREQ(list_event_names("infiniband"), "mlx5_0_1_ext:port_xmit_data mlx5_0_1:symbol_error mlx5_0_1_ext:lifespan mlx5_0_1_ext:out_of_buffer ");
    int set = start_set(CREATE_SET("infiniband:::mlx5_0_1_ext:port_xmit_data", "mlx5_0_1:port_xmit_data",
                                   "mlx5_0_1_ext:out_of_buffer", "mlx5_0_1_ext:lifespan"));
    write_number(PORT "/counters", "port_xmit_data", 1LL << 41);
    write_number(PORT "/hw_counters", "out_of_buffer", 103);
    ASSERT_VALUES(set, 1LL << 40, 1LL << 40, 3, 10);
}

/* Returns the count when a file in hw_counters changes from `first` to `last`, or the error code. `driver` may be NULL. */
static long long count_hw_counter(const char *device, const char *driver, const char *counter, long long first, long long last) {
    char directory[128], path[128], name[128];
    long long value;
    sprintf(directory, "/sys/class/infiniband/%s/ports/1/hw_counters", device);
    write_number(directory, counter, first);
    sprintf(path, "/sys/class/infiniband/%s/device", device);
    if (driver && mkdir(path, 0755) == 0) ASSERT(symlink(driver, strcat(path, "/driver")) == 0);
    sprintf(name, "infiniband:::%s_1_ext:%s", device, counter);
    int event_set = start_set(CREATE_SET(name));
    write_number(directory, counter, last);
    int status = PAPI_stop(event_set, &value);
    PAPI_shutdown();
    return status == PAPI_OK ? value : status;
}

TEST(infiniband_hw_counters_wrap_at_their_drivers_width) {
    const long long period = 1LL << 32;
    hide_host_sensors();
    ASSERT_EQ(count_hw_counter("mlx5_0", NULL, "resp_cqe_error", period - 10, 5), 15);
    ASSERT_EQ(count_hw_counter("ibp1s0", "../../drivers/mlx5_core", "vport_packet_seq_err", period - 10, 5), 15);
    ASSERT_EQ(count_hw_counter("ibp2s0", "../../drivers/mlx4_core", "sq_num_rnr", period - 10, 5), 15);
    /* With queue pairs bound to counter sets, the file has a sum of 32-bit values. */
    ASSERT_EQ(count_hw_counter("mlx5_0", NULL, "req_cqe_error", 3 * period - 10, 2 * period + 5), 15);
    ASSERT_EQ(count_hw_counter("mlx5_0", NULL, "np_cnp_sent", 5, 2 * period + 5), 2 * period);
    ASSERT_EQ(count_hw_counter("rxe0", NULL, "duplicate_request", 5, 2 * period + 5), 2 * period);
    ASSERT_EQ(count_hw_counter("bnxt_re0", NULL, "active_qps", 9, 4), 4);
    ASSERT_EQ(count_hw_counter("mlx5_0", NULL, "rx_write_requests", (1LL << 32) - 10, 5), 15);
}

TEST(saturated_or_cleared_counter_returns_eclost) {
    create_infiniband_port();
    int set = start_set(CREATE_SET("infiniband:::mlx5_0_1:symbol_error"));
    long long value;
    write_number(PORT "/counters", "symbol_error", 65535);
    ASSERT_ERROR(PAPI_read(set, &value), PAPI_ECLOST, "perfquery -R");
    write_number(PORT "/counters", "symbol_error", 0);
    ASSERT_ERROR(PAPI_read(set, &value), PAPI_ECLOST);
    ASSERT(!strstr(PAPIX_last_error(), "perfquery"));
    write_number(PORT "/counters", "symbol_error", 65100);
    ASSERT_EQ(PAPI_stop(set, &value), PAPI_ECLOST);
    ASSERT_VALUES(start_set(set), 0);
}
