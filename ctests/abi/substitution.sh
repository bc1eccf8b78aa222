#!/bin/bash
# The tools of Debian's PAPI 7.0 and conda-forge's 7.2, unchanged, on our library.
source "$(dirname "$0")/../support/harness.sh"
export PAPI_CSV_EVENT_FILE=$root/ctests/support/software_presets.csv
loader=$(readelf -l /bin/sh | sed -n 's/.*interpreter: \(.*\)\]/\1/p')

# Methods that make a command load our library. $peer is the install prefix of the command.
run_with_preload() { LD_LIBRARY_PATH=$peer/lib LD_PRELOAD=$prefix/lib/libpapi.so "$@"; }
run_with_library_path() { LD_LIBRARY_PATH=$prefix/lib:$peer/lib "$@"; }
run_without_rpath() { run_with_library_path "$loader" --inhibit-rpath '' "$@"; }

# list_bound_libraries NAME: prints the libraries to which the loader bound the PAPI symbols of papi_NAME.
list_bound_libraries() {
    sed -n "s/.*binding file .*\/papi_$1 .* to \(.*\) \[0\]: normal symbol .PAPI_.*/\1/p" bindings.* | xargs realpath | sort -u
}

# run_tool NAME ARGUMENT...: runs papi_NAME through $run_method, with its output in `out`.
run_tool() {
    rm -f bindings.*
    (ulimit -t 30 && LD_DEBUG=bindings LD_DEBUG_OUTPUT=bindings "$run_method" "$peer/bin/papi_$1" "${@:2}") >out 2>errors
    [ "$(list_bound_libraries "$1")" = "$(realpath "$prefix/lib/libpapi.so")" ]
}

assert_output_matches() { grep -Eq -- "$1" out; }
count_matching_lines() { grep -Ec -- "$1" out; }

tools_print_version_and_error_codes() {
    run_tool error_codes
    assert_output_matches "PAPI Version: $version\.0\.0"
    [ "$(count_matching_lines '^Error code')" = "$error_count" ]
    assert_output_matches '^Error code +-7: Event does not exist'
}

tools_list_presets() {
    run_tool avail
    [ "$(count_matching_lines '^PAPI_\w+ +0x8')" = 108 ]
    assert_output_matches "^Total cores +: $(getconf _NPROCESSORS_CONF)$"
    run_tool avail -a
    [ "$(awk '/^PAPI_/ { printf "%s %s, ", $1, $3 }' out)" = 'PAPI_TOT_INS No, PAPI_FP_INS No, PAPI_TOT_CYC No, PAPI_FP_OPS Yes, ' ]
    run_tool avail --br
    assert_output_matches '^PAPI_BR_MSP'
    [ "$(count_matching_lines '^PAPI_(L[123]|FP|TLB)_')" = 0 ]
    run_tool avail -e PAPI_FP_OPS
    assert_output_matches 'Native Code\[1\].*perf::MINOR-FAULTS'
    run_tool decode -a
    assert_output_matches '^PAPI_FP_OPS,DERIVED_ADD,.*,perf::PAGE-FAULTS,perf::MINOR-FAULTS$'
    run_tool event_chooser PRESET PAPI_TOT_CYC
    assert_output_matches '^Total events reported: 3$'
    run_tool xml_event_info -p
    [ "$(count_matching_lines '<event .*name="PAPI_')" = 4 ]
}

tools_list_components_and_native_events() {
    run_tool component_avail
    sed -n '/^Active components/,$p' out | grep -A2 '^Name: *perf_event ' >active
    grep -E 'Native: [1-9][0-9]+, Preset: 4, Counters: [1-9]' active
    assert_output_matches 'PMUs supported: .*\bperf\b'
    run_tool native_avail -e perf::TASK-CLOCK
    assert_output_matches '^ +Info: +:u=0 -- \w'
    run_tool native_avail -i perf::PAGE-FAULTS
    assert_output_matches '^\| perf::PAGE-FAULTS '
    assert_output_matches '^\| +:k=0 '
    run_tool hardware_avail
    assert_output_matches '^Sockets +: [1-9]'
}

tools_count_events() {
    run_tool command_line perf::PAGE-FAULTS PAPI_FP_OPS perf::TASK-CLOCK
    awk '$1 == "perf::PAGE-FAULTS" { faults = $3 } $1 == "PAPI_FP_OPS" { doubled_faults = $3 } $1 == "perf::TASK-CLOCK" { clock = $3 }
        END { exit !(faults > 0 && doubled_faults == 2 * faults && clock > 1000000) }' out
    run_tool cost -t 100
    assert_output_matches 'Total cost for PAPI_read \(2 counters\)'
    assert_output_matches '^mean cycles +: [1-9]'
    rm -f papi_read.dat
    run_tool multiplex_cost -x 3 -t 100
    grep -E '^ +2\s+[1-9]' papi_read.dat
    run_tool mem_info
    assert_output_matches "Total size: +$(sed 's/K$//' /sys/devices/system/cpu/cpu0/cache/index0/size) KB"
}

# run_tool_tests NAME RUN_METHOD...
run_tool_tests() {
    for run_method in "${@:2}"; do
        for test_name in tools_print_version_and_error_codes tools_list_presets tools_list_components_and_native_events \
            tools_count_events; do
            run_test "$test_name" "$1" "$run_method"
        done
    done
}

rpath_overrides_library_path() {
    readelf -d "$peer/bin/papi_version" | grep -F '(RPATH)'
    run_with_library_path ldd "$peer/bin/papi_version" | grep "libpapi.so.7.2 => $peer/"
}

# build_program_for_release RELEASE VERSION: builds ./old, which needs libpapi.so.RELEASE and succeeds only on our library.
build_program_for_release() {
    echo 'int PAPI_library_init(int version) { return -1; }' | cc -shared -o old.so -Wl,-soname,"libpapi.so.$1" -x c -
    echo "int PAPI_library_init(int); int main(void) { return PAPI_library_init($2) != $2; }" | cc -o old -x c - -x none old.so
}

library_path_resolves_soname() {
    build_program_for_release "$@"
    LD_LIBRARY_PATH=$prefix/lib ldd old | grep -F "=> $prefix/lib/libpapi.so.$1 "
    LD_LIBRARY_PATH=$prefix/lib ./old
}

preload_does_not_satisfy_a_different_soname() {
    build_program_for_release 7.3 0x07030000
    ldd old | grep 'libpapi.*not found' || skip_test "PAPI 7.3 is installed on this machine"
    if LD_PRELOAD=$prefix/lib/libpapi.so.7.3 ./old 2>errors; then false; fi
    grep 'libpapi.so.7.3: cannot open' errors
}

run_test library_path_resolves_soname 5 0x05070000
run_test library_path_resolves_soname 6.0 0x06000000
for minor in 0 1 2 3; do run_test library_path_resolves_soname "7.$minor" "0x070${minor}0000"; done
run_test preload_does_not_satisfy_a_different_soname

peer=
require_dependency peer papi-debian "$(dpkg --print-architecture)"
version=7.0 error_count=28
run_tool_tests debian run_with_preload run_with_library_path

require_dependency peer papi-conda
version=7.2 error_count=29
run_tool_tests conda run_with_preload run_without_rpath
run_test rpath_overrides_library_path
