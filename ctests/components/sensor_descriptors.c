/* The program closes or replaces the descriptors that the sensor components keep open. */
#include "sensors.h"

#include <poll.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#define INFINIBAND_PORT "/sys/class/infiniband/mlx5_0/ports/1"
#define FOREIGN_TEXT "999999\n"

enum { FIRST_DESCRIPTOR = 3, END_DESCRIPTOR = 20 };

static const char *const event_names[] = {
    TEMPERATURE, ENERGY, POWER_LIMIT, "rapl:::PACKAGE_ENERGY:PACKAGE0", "net:::lo:rx:bytes", "io:::rchar", "stealtime:::TOTAL",
    "infiniband:::mlx5_0_1:symbol_error", "infiniband:::mlx5_0_1_ext:out_of_buffer",
};

static void close_descriptors(void) {
    for (int descriptor = FIRST_DESCRIPTOR; descriptor < END_DESCRIPTOR; descriptor++) close(descriptor);
}

static void create_all_sensors(void) {
    close_descriptors();
    create_fake_sensors();
    write_number(INFINIBAND_PORT "/counters", "symbol_error", 1);
    write_number(INFINIBAND_PORT "/hw_counters", "out_of_buffer", 1);
}

/* Duplicates `source` onto every descriptor number that the library can have open. */
static void replace_descriptors(int source) {
    ASSERT(source >= 0);
    for (int descriptor = FIRST_DESCRIPTOR; descriptor < END_DESCRIPTOR; descriptor++) ASSERT_EQ(dup2(source, descriptor), descriptor);
    if (source >= END_DESCRIPTOR) close(source);
}

static void check_descriptors_open(void) {
    for (int descriptor = FIRST_DESCRIPTOR; descriptor < END_DESCRIPTOR; descriptor++) ASSERT(fcntl(descriptor, F_GETFD) >= 0);
}

/* Asserts that each event fails once `open_replacement` has replaced its descriptors, and works when added again. */
static void check_each_event(int (*open_replacement)(void), void (*check_replacement)(void)) {
    create_all_sensors();
    for (int index = 0; index < ARRAY_LENGTH(event_names); index++) {
        long long value = 0;
        int event_set = start_set(CREATE_SET(event_names[index]));
        replace_descriptors(open_replacement());
        ASSERT_ERROR(PAPI_read(event_set, &value), PAPI_ESYS, "descriptor");
        ASSERT_ERROR(PAPI_accum(event_set, &value), PAPI_ESYS, "descriptor");
        ASSERT_ERROR(PAPI_stop(event_set, &value), PAPI_ESYS, "descriptor");
        ASSERT_ERROR(PAPI_start(event_set), PAPI_ESYS, "descriptor");
        ASSERT_OK(PAPI_cleanup_eventset(event_set));
        ASSERT_OK(PAPI_add_named_event(event_set, event_names[index]));
        ASSERT_OK(PAPI_stop(start_set(event_set), &value));
        ASSERT_OK(PAPI_cleanup_eventset(event_set));
        check_descriptors_open();
        if (check_replacement) check_replacement();
        close_descriptors();
    }
}

static int open_regular_file(void) {
    int descriptor = memfd_create("foreign", 0);
    ASSERT(pwrite(descriptor, FOREIGN_TEXT, strlen(FOREIGN_TEXT), 0) > 0);
    return descriptor;
}

static int open_socket_with_data(void) {
    int ends[2];
    ASSERT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], FOREIGN_TEXT, strlen(FOREIGN_TEXT)) > 0);
    return ends[0];
}

/* The write end stays open, so a read would block. */
static int open_empty_pipe(void) {
    int ends[2];
    ASSERT(pipe(ends) == 0 && fcntl(ends[1], F_DUPFD, 100) >= 0);
    return ends[0];
}

static void check_data_unread(void) {
    char text[32] = {0};
    ASSERT_EQ(read(FIRST_DESCRIPTOR, text, sizeof text - 1), strlen(FOREIGN_TEXT));
    ASSERT_STREQ(text, FOREIGN_TEXT);
}

TEST(foreign_file_is_not_read_or_closed) { check_each_event(open_regular_file, check_data_unread); }

TEST(foreign_socket_is_not_consumed) { check_each_event(open_socket_with_data, check_data_unread); }

TEST(foreign_pipe_does_not_block) { check_each_event(open_empty_pipe, NULL); }

TEST(closed_descriptor_returns_esys_and_preserves_errno) {
    create_all_sensors();
    long long value;
    int event_set = start_set(CREATE_SET(TEMPERATURE));
    close_descriptors();
    errno = EDOM;
    ASSERT_ERROR(PAPI_read(event_set, &value), PAPI_ESYS, "descriptor");
    ASSERT_EQ(errno, EDOM);
}

TEST(same_path_reopened_by_the_program_is_detected) {
    create_all_sensors();
    long long value;
    int event_set = start_set(CREATE_SET(TEMPERATURE));
    close_descriptors();
    replace_descriptors(open(HWMON "/temp1_input", O_RDONLY | O_CLOEXEC));
    ASSERT_ERROR(PAPI_stop(event_set, &value), PAPI_ESYS, "descriptor");
    ASSERT_OK(PAPI_cleanup_eventset(event_set));
    check_descriptors_open();
}

static void check_reuse_by_another_event_set(void) {
    const char *const later_names[] = {TEMPERATURE, POWER_LIMIT};
    const long long expected_values[] = {45000, 95000000};
    for (int index = 0; index < ARRAY_LENGTH(later_names); index++) {
        long long value;
        int descriptor = dup(STDOUT_FILENO);
        close(descriptor);
        int stale_set = start_set(CREATE_SET(TEMPERATURE));
        ASSERT_EQ(close(descriptor), 0);
        int live_set = start_set(CREATE_SET(later_names[index]));
        ASSERT(fcntl(descriptor, F_GETFD) >= 0);
        ASSERT_ERROR(PAPI_stop(stale_set, &value), PAPI_ESYS, "descriptor");
        ASSERT_OK(PAPI_cleanup_eventset(stale_set));
        ASSERT_VALUES(live_set, expected_values[index]);
    }
}

TEST(descriptor_reused_by_another_event_set_is_detected) {
    create_all_sensors();
    check_reuse_by_another_event_set();
    while (dup(STDOUT_FILENO) < 600) {}
    check_reuse_by_another_event_set();
}

TEST(write_changes_neither_the_foreign_file_nor_the_limit) {
    create_all_sensors();
    int event_set = start_set(CREATE_SET(POWER_LIMIT));
    replace_descriptors(open_regular_file());
    ASSERT_ERROR(PAPI_write(event_set, (long long[]){50000000}), PAPI_ESYS, "descriptor");
    check_data_unread();
    ASSERT_VALUES(start_set(CREATE_SET(POWER_LIMIT)), 95000000);
}

TEST(helper_thread_does_not_poll_a_foreign_file) {
    create_all_sensors();
    /* This range makes the poll interval 50 ms. */
    create_zone("/sys/class/powercap/intel-rapl:1", "package-1", 1000000000);
    write_file("/sys/class/foreign", FOREIGN_TEXT);
    int stale_set = start_set(CREATE_SET(ENERGY));
    replace_descriptors(open("/sys/class/foreign", O_RDONLY));
    start_set(CREATE_SET("powercap:::ENERGY_UJ:ZONE1"));
    /* Each round of the thread polls both sets. The first may have begun before the replacement. */
    int round_notifier = inotify_init1(0), foreign_notifier = inotify_init1(0);
    ASSERT(inotify_add_watch(round_notifier, "/sys/class/powercap/intel-rapl:1/energy_uj", IN_ACCESS) >= 0);
    char notifications[256];
    ASSERT(read(round_notifier, notifications, sizeof notifications) > 0);
    ASSERT(inotify_add_watch(foreign_notifier, "/sys/class/foreign", IN_ACCESS) >= 0);
    for (int round = 0; round < 3; round++) ASSERT(read(round_notifier, notifications, sizeof notifications) > 0);
    ASSERT_EQ(poll(&(struct pollfd){.fd = foreign_notifier, .events = POLLIN}, 1, 0), 0);
    long long value;
    ASSERT_ERROR(PAPI_read(stale_set, &value), PAPI_ESYS, "descriptor");
}

TEST(sensors_do_not_reuse_the_stdin_descriptor) {
    create_all_sensors();
    close(STDIN_FILENO);
    int event_set = start_set(CREATE_SET(TEMPERATURE));
    ASSERT_EQ(open(HWMON "/name", O_RDONLY), STDIN_FILENO);
    ASSERT_VALUES(event_set, 45000);
}
