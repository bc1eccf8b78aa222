/* Reads of 1 to 64 hardware events. */
#include "platform.h"

#include "../counter_reads.h"

int main(void) {
    check_library();
    init_library();
    for (int *counter_count = (int[]){1, 2, 4, 6, 0}; *counter_count; counter_count++) report_plain_read(*counter_count);
    report_read_with_task_clock();
    report_multiplexed_read(8);
    report_multiplexed_read(64);
    report_fortran_read();
    return 0;
}
