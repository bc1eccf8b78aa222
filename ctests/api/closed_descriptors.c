/* The program closes the descriptors of perf events, and reuses their numbers. */
#include "harness.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#define MINOR_FAULTS "perf::MINOR-FAULTS"

enum { FIRST_FD = 3, FD_COUNT = 8, SOURCE_FD = 100 };

static const char *const event_lists[][3] = {{PAGE_FAULTS}, {PAGE_FAULTS, MINOR_FAULTS}, {TASK_CLOCK, PAGE_FAULTS}, {PAGE_FAULTS, TASK_CLOCK}};

static int start_set_on_low_descriptors(int list_index) {
    closefrom(FIRST_FD);
    int set = add_named_events(create_empty_set(), (const char **)event_lists[list_index]);
    ASSERT_OK(PAPI_start(set));
    return set;
}

static void replace_descriptors(int source_fd) {
    for (int fd = FIRST_FD; fd < FIRST_FD + FD_COUNT; fd++) ASSERT_EQ(dup2(source_fd, fd), fd);
}

/* Asserts that every call that needs the descriptors fails, and that the cleanup leaves the program's descriptors open. */
static void check_calls_fail(int set) {
    long long values[2] = {0};
    ASSERT_ERROR(PAPI_read(set, values), PAPI_ESYS, "descriptor");
    ASSERT_ERROR(PAPI_accum(set, values), PAPI_ESYS, "descriptor");
    ASSERT_ERROR(PAPI_stop(set, values), PAPI_ESYS, "descriptor");
    ASSERT_ERROR(PAPI_start(set), PAPI_ESYS, "descriptor");
    ASSERT(values[0] == 0 && values[1] == 0);
    ASSERT_OK(PAPI_cleanup_eventset(set));
    for (int fd = FIRST_FD; fd < FIRST_FD + FD_COUNT; fd++) ASSERT(fcntl(fd, F_GETFD) >= 0);
}

static int move_descriptor(int fd, int minimum_fd) {
    int moved_fd = fcntl(fd, F_DUPFD, minimum_fd);
    ASSERT(moved_fd >= 0 && close(fd) == 0);
    return moved_fd;
}

TEST(reused_descriptor_does_not_drain_or_block_on_a_pipe) {
    static const char data[64];
    for (int list_index = 0; list_index < ARRAY_LENGTH(event_lists); list_index++)
        for (int byte_count = 0; byte_count <= 64; byte_count += 8) {
            int set = start_set_on_low_descriptors(list_index), pipe_fds[2], unread_count;
            ASSERT_OK(pipe(pipe_fds));
            int read_fd = move_descriptor(pipe_fds[0], SOURCE_FD), write_fd = move_descriptor(pipe_fds[1], SOURCE_FD);
            ASSERT_EQ(write(write_fd, data, byte_count), byte_count);
            replace_descriptors(read_fd);
            check_calls_fail(set);
            ASSERT_OK(ioctl(read_fd, FIONREAD, &unread_count));
            ASSERT_EQ(unread_count, byte_count);
        }
}

TEST(read_after_dup2_preserves_the_file_offset) {
    for (int round = 0; round < 200; round++) {
        long long value;
        int set = start_set_on_low_descriptors(0), file_fd = move_descriptor(open("/proc/self/exe", O_RDONLY), SOURCE_FD);
        ASSERT_OK(PAPI_read(set, &value));
        dup2(file_fd, FIRST_FD);
        ASSERT_EQ(PAPI_read(set, &value), PAPI_ESYS);
        ASSERT_EQ(lseek(file_fd, 0, SEEK_CUR), 0);
        PAPI_shutdown();
    }
}

TEST(foreign_perf_event_is_not_read_stopped_or_closed) {
    for (int list_index = 0; list_index < ARRAY_LENGTH(event_lists); list_index++) {
        int set = start_set_on_low_descriptors(list_index);
        int counter_fd = move_descriptor(open_kernel_counter(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 0), SOURCE_FD);
        replace_descriptors(counter_fd);
        check_calls_fail(set);
        touch_pages(500);
        ASSERT(read_kernel_counter(counter_fd) >= 500);
    }
}

TEST(stale_set_does_not_affect_a_new_set_on_the_same_descriptors) {
    for (int list_index = 0; list_index < ARRAY_LENGTH(event_lists); list_index++) {
        long long values[2];
        int old_set = start_set_on_low_descriptors(list_index), new_set = start_set_on_low_descriptors(list_index);
        ASSERT_ERROR(PAPI_stop(old_set, values), PAPI_ESYS, "descriptor");
        ASSERT_OK(PAPI_cleanup_eventset(old_set));
        ASSERT_OK(PAPI_reset(new_set));
        touch_pages(500);
        ASSERT_OK(PAPI_stop(new_set, values));
        ASSERT_BETWEEN(values[list_index == 2], 500, 520);
        ASSERT_OK(PAPI_cleanup_eventset(new_set));
    }
}

TEST(adding_an_event_reopens_closed_descriptors) {
    long long values[2];
    closefrom(FIRST_FD);
    int set = CREATE_SET(PAGE_FAULTS);
    replace_descriptors(move_descriptor(open_kernel_counter(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0), SOURCE_FD));
    ASSERT_OK(PAPI_add_named_event(set, MINOR_FAULTS));
    ASSERT_OK(PAPI_start(set));
    touch_pages(500);
    ASSERT_OK(PAPI_stop(set, values));
    for (int index = 0; index < 2; index++) ASSERT_BETWEEN(values[index], 500, 520);
}

TEST(events_do_not_reuse_standard_stream_descriptors) {
    long long value;
    ASSERT_OK(close(STDIN_FILENO));
    int set = CREATE_SET(PAGE_FAULTS);
    ASSERT_OK(PAPI_start(set));
    ASSERT_EQ(open("/dev/null", O_RDONLY), STDIN_FILENO);
    ASSERT_OK(PAPI_stop(set, &value));
}

TEST(start_fails_if_only_the_group_leader_was_closed) {
    long long values[2];
    int set = start_set_on_low_descriptors(2);
    ASSERT_OK(PAPI_stop(set, values));
    /* The leader's mapping keeps the event alive, so the counts are correct until its descriptor is needed. */
    ASSERT_OK(close(FIRST_FD));
    ASSERT_OK(prctl(PR_TASK_PERF_EVENTS_DISABLE));
    ASSERT_ERROR(PAPI_start(set), PAPI_ESYS, "descriptor");
}
