#!/bin/bash
# papi plan. tests/planner.rs checks the plans themselves.
source "$(dirname "$0")/common.sh"

plan_assigns_passes_and_counters_for_named_pmu() {
    papi plan --pmu skx --format json PAPI_DP_OPS,PAPI_SP_OPS PAPI_TOT_CYC faults >out
    assert_rows out 'group_by(.pass) | length == 2 and all(map(.counter // empty) | length >= 4 and length == (unique | length))'
    assert_rows out 'map(select(.counter == null)["native event"]) == ["faults"]'
    LIBPFM_FORCE_PMU=skx papi plan --format json PAPI_DP_OPS,PAPI_SP_OPS PAPI_TOT_CYC faults | cmp - out
    papi plan --pmu skx -g flops,ipc | grep -x '[0-9] passes on skx, the fewest possible.'
}

plan_assigns_cray_x2_registers() {
    papi plan --pmu crayx2 --format csv AMOS@0 MM0_ANY_BANK_BUSY@1 >out
    grep -x '1,AMOS@0,AMOS@0,memory chip 0 counter 16 (register 64)' out
    grep '^2,MM0_ANY_BANK_BUSY@1,' out
}

software_events_fit_in_one_pass() { papi plan faults task-clock | grep '^1 pass on this machine'; }

plan_rejects_unknown_pmu_and_event() {
    assert_exit_status 1 papi plan --pmu z80 PAPI_TOT_CYC
    grep '"z80".* skx' errors
    assert_exit_status 1 papi plan --pmu skx NOTHING
    grep NOTHING errors
}

run_tests plan_assigns_passes_and_counters_for_named_pmu plan_assigns_cray_x2_registers software_events_fit_in_one_pass \
    plan_rejects_unknown_pmu_and_event
