#!/bin/bash
# papi stat, plan and doctor on the emulated PMU. One boot runs fixtures/guest.sh for all checks.
source "$(dirname "$0")/../cli/common.sh"

mkdir guest
build_workload aarch64-linux-gnu-gcc guest/workload
cp "$root/build/arm64/bin/papi" "$root/ctests/pmu/fixtures/guest.sh" guest
PMU_VM_TIMEOUT=200 "$root/tools/pmu-vm" run guest sh guest.sh | awk '{ name = $1; sub(/^[^ ]* /, ""); print >name }'

stat_reports_exact_counts_and_ipc() {
    assert_rows ipc '(value("PAPI_TOT_INS") | near(10100000; 100000)) and (value("IPC") | near(0.5; 0.01))
        and row("PAPI_TOT_CYC").coverage_percent == 100'
    assert_rows children 'value("PAPI_TOT_INS") | near(20300000; 300000)'
    assert_rows whole_cpu '.[0] | .cpu == 0 and (.value | near(10150000; 150000))'
    assert_rows timeline 'map(select(.name == "PAPI_TOT_INS").value) | length > 6 and min == 0 and (add | near(10100000; 100000))'
}

multiplexing_scales_and_shows_coverage() {
    assert_rows multiplexed '(value("r8") | near(1e8; 2e6)) and (value("r11") | near(2e8; 4e6))
        and (map(.coverage_percent // empty) | length == 13 and all(. > 25 and . < 90))'
}

unscheduled_event_has_no_value() {
    assert_rows too_short 'row("r15") | .value == null and .coverage_percent == 0'
    grep 'no value for .*r15: .* never scheduled' too_short.log
}

counter_contention_reduces_coverage() { assert_rows contended 'row("PAPI_TOT_INS").coverage_percent < 50'; }

exact_mode_minimizes_pass_count() {
    assert_rows exact '(value("r8") | near(10200000; 200000)) and (map(.coverage_percent // empty) | length == 13 and all(. == 100))'
    grep -x '2 runs' runs
    assert_rows shared 'map(.coverage_percent // empty) | length == 5 and all(. == 100)'
    assert_rows plan 'length == 13 and (map(.pass) | unique == [1, 2])'
    assert_rows plan_presets 'map(.counter) | unique | length == 3 and all(. != null)'
}

planner_probes_the_kernel() {
    local case
    for case in 26:1 27:2 38:3 39:4 overlapping:2; do grep "^${case#*:} pass.*the fewest possible" "plan_${case%:*}"; done
    assert_rows overlapping 'map(.coverage_percent // empty) | length == 4 and all(. == 100)'
    grep '^papi: WIDE' plan_wide.log
}

groups_omit_unsupported_metrics() {
    assert_rows groups '[value("L1 data misses", "Mispredictions", "Data TLB misses")] == [0, 0, 0]'
    grep 'omitted.*Double-precision rate' groups.log
}

unprivileged_user_counts_user_mode() {
    grep '(user mode)' user.log
    grep -E '^PAPI_TOT_INS +[0-9,]{5}' user.log
    grep 'omitted Context switch rate.*perf_event_paranoid' user.log
    grep 'set-user-ID' privileged.log
    grep -x 'status 125' privileged.log
}

doctor_reports_no_limits_on_configured_system() {
    assert_rows healthy 'limited == [] and row("hardware counters").finding == "7 counters" and row("PAPI_TOT_INS").status == "ok"'
    grep -x 'status 0' healthy.log
}

# doctor_reports_limit RESULT CHECK PATTERN: CHECK is limited in RESULT, and PATTERN matches "FINDING; REMEDY".
doctor_reports_limit() {
    assert_rows "$1" "row(\"$2\") | .status == \"limited\" and (.finding + \"; \" + .remedy | test(\"$3\"))"
    grep -x 'status 1' "$1.log"
}

run_tests stat_reports_exact_counts_and_ipc multiplexing_scales_and_shows_coverage unscheduled_event_has_no_value \
    counter_contention_reduces_coverage exact_mode_minimizes_pass_count planner_probes_the_kernel \
    groups_omit_unsupported_metrics unprivileged_user_counts_user_mode doctor_reports_no_limits_on_configured_system
run_test doctor_reports_limit no_branches PAPI_BR_INS 'counted 0,'
run_test doctor_reports_limit no_user_reads 'user-space reads' perf_user_access=1
run_test doctor_reports_limit paranoid_2 'kernel mode' perf_event_paranoid=1
run_test doctor_reports_limit paranoid_2 'whole CPUs' perf_event_paranoid=0
run_test doctor_reports_limit paranoid_3 perf_event 'is 3.*perf_event_paranoid=2'
run_test doctor_reports_limit watchdog 'NMI watchdog' nmi_watchdog=0
run_test doctor_reports_limit unknown_cpu presets 'no preset table'
run_test doctor_reports_limit unknown_cpu libpfm 'newer libpfm'
run_test doctor_reports_limit no_libpfm libpfm 'install libpfm4'
