/* What a region costs on hardware counters. The libraries' default events differ on this CPU, so they have no row. */
#include "platform.h"

#include "../counter_regions.h"

int main(void) {
    check_library();
    report_counter_regions();
    return 0;
}
