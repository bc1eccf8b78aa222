/* What one overflow adds to the page fault that causes it. */
#include "bench.h"
#include "overflow.h"

#include <sys/mman.h>

static double time_page_fault(void) {
    static volatile char *page;
    if (!page) page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return TIME_CALLS(1000, *page = 1; madvise((void *)page, 1, MADV_DONTNEED));
}

int main(void) {
    int code;
    init_library();
    ASSERT_OK(PAPI_event_name_to_code(PAGE_FAULTS, &code));
    int set = ADD_EVENTS(create_empty_set(), PAGE_FAULTS);
    ASSERT_OK(PAPI_start(set));
    double baseline = time_page_fault();
    ASSERT_OK(PAPI_stop(set, NULL));

    int sampler_fd = open_sampling_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1);
    double floor = time_page_fault();
    close(sampler_fd);

    overflow_count = 0;
    ASSERT_OK(PAPI_overflow(set, code, 1, 0, count_overflow));
    ASSERT_OK(PAPI_start(set));
    double sampled = time_page_fault();
    ASSERT_OK(PAPI_stop(set, NULL));
    if (overflow_count < 1000 * BATCH_COUNT) ASSERT_OK(PAPI_ECLOST);
    report_figure("overflow delivery", sampled - baseline, floor - baseline);
    return 0;
}
