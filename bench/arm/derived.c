/* A read of a derived event. No preset of the emulated CPU is a formula over events that it can
 * count, so this defines one. It uses a preset table, because PAPI 7.2 crashes on a user event file. */
#include "platform.h"

#include "../counter_reads.h"

#define PRESET_TABLE "/tmp/presets.csv"

int main(void) {
    check_library();
    FILE *presets = fopen(PRESET_TABLE, "w");
    if (!presets) err(1, PRESET_TABLE);
    fputs("CPU,perf\nCPU,arm_ac53\nPRESET,PAPI_STL_CCY,DERIVED_SUB,perf::CYCLES,perf::INSTRUCTIONS\n", presets);
    fclose(presets);
    setenv("PAPI_CSV_EVENT_FILE", PRESET_TABLE, 1);
    init_library();
    report_derived_read("read of a difference of two counters", "PAPI_STL_CCY");
    return 0;
}
