/* A multiplexed read. PAPI tests its permission on a hardware counter, so without one it has no
 * figure here; bench/arm/ has the comparison. */
#include "bench.h"

int main(void) {
    long long values[2];
    init_library();
    int set = create_empty_set();
    if (PAPI_set_multiplex(set) != PAPI_OK) return 0;
    ASSERT_OK(PAPI_start(ADD_EVENTS(set, TASK_CLOCK, PAGE_FAULTS)));
    int faults_fd = open_software_event(PERF_COUNT_SW_PAGE_FAULTS, 0, -1, 0);
    report_figure("read, multiplexed", TIME_CALLS(2000, ASSERT_OK(PAPI_read(set, values))),
                  TIME_CALLS(2000, read_event_fd(faults_fd)));
    return 0;
}
