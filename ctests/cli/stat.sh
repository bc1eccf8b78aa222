#!/bin/bash
# papi stat on software events and fake sensors, compared with perf stat.
source "$(dirname "$0")/common.sh"
build_workload "${CC:-cc}" workload

run_stat() { timeout 60 papi stat --format json -o out "$@"; }

thread_and_child_counts_match_perf_stat() {
    local command=(setarch -R sh -c './workload touch=1000 thread=2000 child=4000; ./workload touch=8000') perf_count
    run_stat -e faults,task-clock -- "${command[@]}"
    perf stat -x, -o perf.csv -e faults -- "${command[@]}" || skip_test "perf does not work here"
    perf_count=$(awk -F, '/faults/ { print $1 }' perf.csv)
    assert_rows out "value(\"faults\") | . > 15000 and near($perf_count; 20)"
    assert_rows out 'row("task-clock") | .value > 1e6 and .unit == "ns"'
}

counting_starts_at_exec() {
    printf 'void _start(void) { __builtin_trap(); }' | "${CC:-cc}" -nostdlib -static -o bare -x c -
    ulimit -c 0
    run_stat --domain user -e faults -- ./bare || true
    assert_rows out 'value("faults") | . >= 1 and . <= 3'
}

stat_preserves_streams_and_exit_status() {
    [ "$(echo text | assert_exit_status 7 papi stat -e faults sh -c 'cat; exit 7')" = text ]
    grep -E '^faults +[0-9]+$' errors
    [ "$(papi stat -o out ls /proc/self/fd)" = "$(ls /proc/self/fd)" ]
    # shellcheck disable=SC2016 # for the inner shell
    assert_exit_status 137 run_stat -e faults -- sh -c 'kill -KILL $$'
    assert_rows out 'value("faults") > 0'
    assert_exit_status 127 run_stat ./missing
    assert_exit_status 126 run_stat "$PWD"
}

stat_forwards_signal_and_writes_counts() {
    # shellcheck disable=SC2016 # for the inner shell
    assert_exit_status 143 run_stat -e faults -r 3 -- sh -c 'kill -TERM $PPID; exec sleep 50'
    assert_rows out 'value("faults") > 0 and value("Elapsed time") < 40'
    grep 'run 1 of 3' errors
}

invalid_options_are_rejected_before_exec() {
    assert_arguments_rejected() { assert_exit_status 125 papi stat "${@:2}" touch ran && grep -- "$1" errors && [ ! -e ran ]; }
    assert_arguments_rejected NOTHING -e faults,NOTHING
    assert_arguments_rejected 'no event is named' -e ' ,'
    assert_arguments_rejected 'nothing.* cpu, ipc' -g nothing
    assert_arguments_rejected 1-x -C 1-x
    assert_arguments_rejected missing/out -e faults -o missing/out
    assert_arguments_rejected --interval -e io:::wchar -I 10
    assert_exit_status 125 papi stat -e faults -o /dev/full true
}

repeats_report_mean_and_standard_deviation() {
    echo 0 >page_count
    # shellcheck disable=SC2016 # for the inner shell
    assert_exit_status 4 run_stat -e faults -r 3 -- sh -c 'read -r n <page_count; echo $((n += 10000)) >page_count; ./workload touch=$n; exit 4'
    assert_rows out 'row("faults") | (.value | near(20200; 200)) and (.min | near(10200; 200))
        and (.max | near(30200; 200)) and (.stddev_percent | near(49.5; 1))'
    assert_exit_status 1 run_stat -e faults -r 3 -- mkdir once
    grep 'run 2 of 3.*counted: 1' errors
}

each_repeat_reads_the_same_input_file() {
    printf 'header\nfirst\nsecond\n' >input
    [ "$({ read -r _; run_stat -e faults -r 2 -- cat; } <input | paste -sd ' ')" = 'first second first second' ]
    [ "$(echo piped | run_stat -e faults -r 2 -- cat)" = piped ]
}

interval_counts_sum_to_the_total() {
    run_stat -e faults -I 20 -- ./workload touch=3000 sleep_ms=400 child=5000
    assert_rows out 'map(select(.name == "faults")) | length > 3 and (map(.value) | min == 0 and (add | near(8100; 100)))
        and (map(.time) | . == sort)'
    papi stat -e faults -I 20 --format csv -o out ./workload sleep_ms=100
    [ "$(grep -n time, out | head -n1)" = 1:time,kind,name,value,unit,coverage_percent ]
    [ "$(grep -c ^time, out)" = 1 ]
}

stat_reports_per_cpu_counts() {
    local cpu
    [ "$(id -u)" = 0 ] || skip_test "counting whole CPUs needs root"
    cpu=$(sed -n 's/^Cpus_allowed_list:.*\b\([0-9]\+\)$/\1/p' /proc/self/status)
    run_stat -A -e faults,cpu-clock -- taskset -c "$cpu" ./workload touch=20000
    assert_rows out "map(select(.name == \"faults\" and .cpu != \"all\")) as \$each | (\$each | length) == $(getconf _NPROCESSORS_ONLN)
        and (\$each[] | select(.cpu == $cpu).value) > 20000 and (\$each | map(.value) | add) == value(\"faults\")"
    run_stat -C "$cpu" -e cpu-clock -- ./workload sleep_ms=200
    assert_rows out 'value("cpu-clock") / 1e9 / value("Elapsed time") | . > 0.99 and . < 1.9'
}

stat_loads_groups_from_files() {
    printf '\xef\xbb\xbfabout Mine\r\nTouched [MiB] = (Faults) * 4 / 1024\r\nUnavailable [x] = NOTHING\r\n' >custom_group
    assert_exit_status 0 run_stat -e perf::PAGE-FAULTS -g CPU,./custom_group -- ./workload touch=2560
    assert_rows out '(row("Touched") | .unit == "MiB" and (.value | near(10.5; 0.5))) and (map(.name) | index("Faults") == null)
        and (value("Page fault rate") * value("Elapsed time") / value("perf::PAGE-FAULTS") | near(1; 1e-6))'
    grep 'omitted Unavailable: NOTHING' errors
}

# shellcheck disable=SC2016 # for the inner shells
stat_mixes_components_and_derives_power() {
    skip_without_namespaces
    unshare -rm bash -ex <<'SCRIPT'
        mount -t tmpfs none /sys/class
        mount -t tmpfs none /sys/bus
        for package in 0 1; do
            zone=/sys/class/powercap/intel-rapl:$package
            mkdir -p $zone
            echo package-$package >$zone/name
            echo 262143328850 >$zone/max_energy_range_uj
            echo 262142328850 >$zone/energy_uj
        done
        mkdir -p /sys/class/hwmon/hwmon0
        echo 40000 >/sys/class/hwmon/hwmon0/temp1_input
        timeout 60 papi stat --format json -o out -g energy -e faults,coretemp:::hwmon0:temp1_input,io:::wchar 2>errors -- sh -c '
            write_sensor() { echo $1 1<>/sys/class/$2; }
            write_sensor 262142828850 powercap/intel-rapl:0/energy_uj
            write_sensor 000002000000 powercap/intel-rapl:1/energy_uj
            write_sensor 45000 hwmon/hwmon0/temp1_input
            head -c 100000 /dev/zero >/dev/null'
SCRIPT
    assert_rows out 'value("faults") > 50 and (value("io:::wchar") | near(100032; 50))
        and (row("coretemp:::hwmon0:temp1_input") | .value == 45000 and .unit == "millidegrees C")
        and (value("Package energy") | near(3.5; 0.001))
        and (value("Package power") * value("Elapsed time") | near(3.5; 0.001))'
    grep 'omitted Memory energy' errors
}

# shellcheck disable=SC2016 # for the inner shell
each_rank_writes_a_file() {
    timeout 60 mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --host 127.0.0.1:3 \
        --mca oob_tcp_if_include lo --mca plm isolated -n 3 \
        papi stat -e faults --format json -o ranks.json -- sh -c './workload touch=$((5000 * OMPI_COMM_WORLD_RANK + 1))'
    for rank in 0 1 2; do
        assert_rows ranks.$rank.json "row(\"faults\") | .rank == $rank and (.value | near(5000 * $rank + 300; 300))"
    done
    PMI_RANK=12 papi stat -e faults -o 'of-%r-on-%h' true
    grep 'rank 12' "of-12-on-$(uname -n)"
    PMI_RANK=12 papi stat -e faults -o /dev/stdout true | grep 'rank 12'
}

stat_preserves_existing_output() {
    echo existing | tee kept >log
    assert_exit_status 127 papi stat -e faults -o kept -- ./missing
    [ "$(<kept)" = existing ]
    printf 'echo ran\n' >bare && chmod +x bare
    papi stat -e faults --format csv -o /dev/stdout -- ./bare >>log
    [[ $(paste -sd ' ' log) == 'existing ran kind,name,'* ]]
}

sigint_terminates_the_parent_shell() {
    setsid -w env --default-signal=INT bash -c 'papi stat -e faults -o counts.json -- sh -c "kill -INT 0"; touch continued' || true
    [ ! -e continued ]
    assert_rows counts.json 'value("faults") > 0'
}

run_tests stat_preserves_existing_output sigint_terminates_the_parent_shell counting_starts_at_exec \
    stat_preserves_streams_and_exit_status stat_forwards_signal_and_writes_counts invalid_options_are_rejected_before_exec \
    repeats_report_mean_and_standard_deviation interval_counts_sum_to_the_total stat_reports_per_cpu_counts \
    each_repeat_reads_the_same_input_file stat_loads_groups_from_files stat_mixes_components_and_derives_power
require_commands perf mpirun.openmpi
run_tests thread_and_child_counts_match_perf_stat each_rank_writes_a_file
