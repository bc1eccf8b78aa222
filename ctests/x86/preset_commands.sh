#!/bin/bash
# papi stat, papi plan and regions count the flop presets together, and the clock rate is correct or absent.
source "$(dirname "$0")/../cli/common.sh"

build_program region -x c - <<'C'
#include <papi.h>
#include <unistd.h>
int main(void) { return PAPI_hl_region_begin("work") || getppid() < 0 || PAPI_hl_region_end("work") || PAPI_hl_stop(); }
C

stat_does_not_multiplex_flop_presets() {
    run_on_simulator 10 "$1" papi stat --format json -o counts -g flops -e PAPI_TOT_CYC,PAPI_TOT_INS true
    assert_rows counts 'map(select(.kind == "event")) | length == 5 and all(.coverage_percent == 100 and .value > 0)'
}

flop_presets_fit_in_one_pass() {
    papi plan --pmu "$1" -g flops | grep "^1 pass on $1"
    run_on_simulator 10 "$1" papi plan -g flops PAPI_TOT_CYC | grep '^1 pass on this machine'
    run_on_simulator 10 "$1" papi_event_chooser PRESET PAPI_DP_OPS PAPI_SP_OPS | grep -w PAPI_FP_OPS
}

region_counts_flop_presets() {
    PAPI_EVENTS=PAPI_FP_OPS,PAPI_DP_OPS,PAPI_SP_OPS PAPI_OUTPUT_DIRECTORY=$1 run_on_simulator 10 "$1" ./region
    jq -e '[.. | objects | select(.name == "work") | .PAPI_FP_OPS, .PAPI_DP_OPS, .PAPI_SP_OPS | tonumber > 0]
        == [true, true, true]' "$1"/*/rank_*.json
}

clock_rate_requires_cycles_of_all_modes() {
    run_on_simulator 10 spr papi stat --format json -o counts --domain user -e PAPI_TOT_CYC,task-clock true
    assert_rows counts 'value("PAPI_TOT_CYC") > 0 and all(.name != "Clock rate")'
    run_on_simulator 10 spr papi stat --format json -o counts --domain user -g ipc true 2>errors
    # The simulated CPU runs two cycles in each nanosecond.
    grep 'omitted Clock rate' errors || assert_rows counts 'value("Clock rate") == 2 and value("perf::CYCLES:u:k:h") > 0'
}

for model in spr icx; do
    run_test stat_does_not_multiplex_flop_presets $model
    run_test flop_presets_fit_in_one_pass $model
    run_test region_counts_flop_presets $model
done
run_test clock_rate_requires_cycles_of_all_modes
