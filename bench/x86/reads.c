/* Reads of plain, derived, mixed and multiplexed sets. */
#include "platform.h"

#include "../counter_reads.h"

int main(void) {
    check_library();
    init_library();
    for (int counter_count = 1; counter_count <= 4; counter_count *= 2) report_plain_read(counter_count);
    report_derived_read("read of a two-term preset, PAPI_BR_PRC", "PAPI_BR_PRC");
    report_derived_read("read of PAPI_DP_OPS", "PAPI_DP_OPS");
#ifndef MEASURE_TIME
    /* These make system calls, whose time under ptrace means nothing. */
    report_read_with_task_clock();
    report_multiplexed_read(16);
#endif
    report_fortran_read();
    return 0;
}
