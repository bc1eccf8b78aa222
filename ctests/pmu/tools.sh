#!/bin/bash
# Compares the cross-built tools with Debian's, on the emulated PMU.
source "$(dirname "$0")/../support/harness.sh"
debian=
require_dependency debian papi-debian arm64

mkdir -p guest/real
cp -a "$root/build/arm64/bin" guest/ours
cp -P "$debian"/lib/lib{papi,pfm,sde}.so.* "$debian"/bin/papi_{event_chooser,multiplex_cost} guest/real
cat >guest/script <<'END'
six="CPU_CYCLES INST_RETIRED SW_INCR INST_RETIRED:k=1 SW_INCR:k=1 CPU_CYCLES:k=1"
for side in real ours; do
    export LD_LIBRARY_PATH=/w/real
    $side/papi_event_chooser PRESET PAPI_TOT_CYC | sed "s/^/$side chooser /"
    $side/papi_multiplex_cost -t 5 -x 3 >/dev/null 2>&1
    cat papi_read.dat papi_read_ts.dat papi_accum.dat papi_reset.dat | sed "s/^/$side multiplex /"
    rm ./*.dat
done
ours/papi_event_chooser NATIVE $six --format csv | sed 's/^/six /'
ours/papi_event_chooser NATIVE $six SW_INCR:u=1:k=1 --format csv | sed 's/^/seven /'
ours/papi_command_line PAPI_TOT_INS PAPI_TOT_CYC | sed 's/^/count /'
ours/papi_cost -t 20 | sed 's/^/cost /'
END
PMU_VM_TIMEOUT=200 "$root/tools/pmu-vm" run guest sh script >output
get_output_section() { sed -n "s/^$1 //p" output; }

event_chooser_lists_compatible_events() {
    for side in real ours; do get_output_section "$side chooser" | grep '^PAPI_TOT_' | cut -c -29 >$side; done
    diff real ours
    grep PAPI_TOT_INS ours
    # There are seven counters. Then only events that need no further one are left.
    get_output_section six | grep '^perf_event,L1I_CACHE_REFILL,,true'
    get_output_section seven | grep '^perf_event,perf::TASK-CLOCK,,true'
    [ "$(get_output_section seven | grep -c ',L1I_CACHE_REFILL,')" = 0 ]
}

multiplex_cost_writes_the_same_files() {
    for side in real ours; do get_output_section "$side multiplex" | sed -E 's/\t *[0-9.]+/\tN/g' >$side; done
    diff real ours
    [ "$(grep -c N ours)" = 8 ]
}

command_line_and_cost_use_the_counters() {
    # Twenty million multiply-adds, and the emulator spends two cycles on an instruction.
    get_output_section count | awk '/^PAPI_TOT_INS :/ { ins = $3 } /^PAPI_TOT_CYC :/ { ratio = $3 / ins }
        END { exit !(ins > 4e7 && ins < 4e8 && ratio > 1.99 && ratio < 2.01) }'
    get_output_section cost | grep -A3 'PAPI_start/stop (2 counters) over 20' | grep '^mean cycles  : [1-9]'
}

run_test event_chooser_lists_compatible_events
run_test multiplex_cost_writes_the_same_files
run_test command_line_and_cost_use_the_counters
