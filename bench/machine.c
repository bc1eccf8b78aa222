/* The cost of hardware and process queries. PAPI collects most of the data in
 * PAPI_library_init and we on first use, so a first call is timed with the init before it. */
#include "bench.h"
#include <fcntl.h>
#include <sys/wait.h>

static void *volatile sink;

static void query_hardware_info(void) { sink = (void *)PAPI_get_hardware_info(); }
static void query_executable_info(void) { sink = (void *)PAPI_get_executable_info(); }
static void query_shared_libraries(void) { sink = (void *)PAPI_get_shared_lib_info(); }

static void query_memory_info(void) {
    PAPI_dmem_info_t info;
    ASSERT_OK(PAPI_get_dmem_info(&info));
}

static void read_proc_status(void) {
    char text[4096];
    int fd = open("/proc/thread-self/status", O_RDONLY);
    if (read(fd, text, sizeof text) <= 0 || close(fd)) ASSERT_OK(PAPI_ESYS);
}

/* Every attribute of the CPU and the count of each kind of GPU, as papi_hardware_avail queries them. */
static void query_devices(void) {
    void *handle;
    union { int number; const char *text; } value;
    while (PAPI_enum_dev_type(PAPI_DEV_TYPE_ENUM__ALL, &handle) == PAPI_OK) {
        ASSERT_OK(PAPI_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__INT_COUNT, &value));
        ASSERT_OK(PAPI_get_dev_type_attr(handle, PAPI_DEV_TYPE_ATTR__INT_PAPI_ID, &value));
        if (value.number != PAPI_DEV_TYPE_ID__CPU) continue;
        for (int attribute = 0; attribute <= PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA; attribute++)
            ASSERT_OK(PAPI_get_dev_attr(handle, 0, attribute, &value));
    }
}

static const struct { const char *name; void (*query)(void); int call_count; } queries[] = {
    {"PAPI_get_hardware_info", query_hardware_info, 20000},
    {"PAPI_get_executable_info", query_executable_info, 20000},
    {"PAPI_get_shared_lib_info", query_shared_libraries, 50},
    {"PAPI_get_dmem_info", query_memory_info, 100},
    {"sysdetect, every device", query_devices, 200},
};

/* The minimum time of initialization and `query`, over BATCH_COUNT children. The caller must not have initialized PAPI. */
static double time_first_query(void (*query)(void)) {
    long long minimum = 0, cost;
    int pipe_fds[2], status;
    if (pipe(pipe_fds)) ASSERT_OK(PAPI_ESYS);
    for (int batch = 0; batch < BATCH_COUNT; batch++) {
        if (fork() == 0) {
            long long start_ns = get_time_ns(CLOCK_MONOTONIC);
            init_library();
            query();
            cost = get_time_ns(CLOCK_MONOTONIC) - start_ns;
            _exit(write(pipe_fds[1], &cost, sizeof cost) != sizeof cost);
        }
        if (wait(&status) < 0 || status || read(pipe_fds[0], &cost, sizeof cost) != sizeof cost) ASSERT_OK(PAPI_ESYS);
        if (!minimum || cost < minimum) minimum = cost;
    }
    close(pipe_fds[0]);
    close(pipe_fds[1]);
    return minimum;
}

int main(void) {
    const int query_count = sizeof queries / sizeof *queries;
    char label[80];
    for (int index = 0; index < query_count; index++) {
        snprintf(label, sizeof label, "init and first %s", queries[index].name);
        report_in_microseconds(label, time_first_query(queries[index].query), 0);
    }
    init_library();
    for (int index = 0; index < query_count; index++)
        report_figure(queries[index].name, TIME_CALLS(queries[index].call_count, queries[index].query()),
                      queries[index].query == query_memory_info ? TIME_CALLS(100, read_proc_status()) : 0);
    return 0;
}
