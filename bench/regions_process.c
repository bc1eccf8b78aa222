/* A whole process that makes a million region calls, with the writing of its output. */
#include "regions.h"

static void run_million_calls(const char *name) {
    for (int index = 0; index < 500000; index++) run_empty_region(name);
}

int main(void) {
    report_in_microseconds("process of a million region calls",
                           run_in_child(TASK_CLOCK "," PAGE_FAULTS, run_million_calls, "solve"), 0);
}
