/* What stopped event sets add to the program's own page faults. */
#include "bench.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum { SET_COUNT = 1000, PAGE_COUNT = 1000 };

static void touch_pages(void) {
    long page_size = sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, PAGE_COUNT * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, PAGE_COUNT * page_size, MADV_NOHUGEPAGE);
    for (long index = 0; index < PAGE_COUNT; index++) memory[index * page_size] = 1;
    munmap((void *)memory, PAGE_COUNT * page_size);
}

int main(void) {
    long long value;
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    init_library();
    double floor = TIME_CALLS(2, touch_pages()) / PAGE_COUNT;
    for (int index = 0; index < SET_COUNT; index++) {
        int set = ADD_EVENTS(create_empty_set(), PAGE_FAULTS);
        ASSERT_OK(PAPI_start(set));
        ASSERT_OK(PAPI_stop(set, &value));
    }
    report_figure("a page fault beside 1,000 stopped sets", TIME_CALLS(2, touch_pages()) / PAGE_COUNT, floor);
    return 0;
}
