/* What a region costs on hardware counters. */
#include "platform.h"

#include "../counter_regions.h"

int main(void) {
    check_library();
    report_counter_regions();
    run_in_child(NULL, report_region_pair, "region begin and end, default events");
    return 0;
}
