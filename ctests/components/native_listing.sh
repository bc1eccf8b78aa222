#!/bin/bash
# PAPI's own papi_native_avail and papi_decode, on PAPI and on our library, with the same libpfm.
source "$(dirname "$0")/../support/harness.sh"
peer=
require_dependency peer papi-conda

run_upstream_tool() { "$peer/bin/$1" "${@:2}"; }
run_on_library_under_test() { PAPI_LIBPFM=$peer/lib/libpfm.so.4 LD_PRELOAD=$prefix/lib/libpapi.so "$peer/bin/$1" "${@:2}"; }

# Keeps the entries of the CPU's events. The generic and sysfs events have descriptions of our own.
filter_cpu_events() {
    awk '/Native Events in Component/ { is_cpu_component = $NF == "perf_event"; has_own_description = 1 }
        /^\| [^ ]/ { has_own_description = $2 ~ /^perf(_raw)?::|\// }
        is_cpu_component && !has_own_description && /^\|/'
}

native_listing_matches_upstream() {
    export LIBPFM_FORCE_PMU=$1
    [ "$HOSTTYPE" = x86_64 ] || skip_test "needs a libpfm with the x86 PMUs"
    run_upstream_tool papi_native_avail | filter_cpu_events >expected.txt
    run_on_library_under_test papi_native_avail | filter_cpu_events >actual.txt
    [ "$(wc -l <expected.txt)" -gt 1000 ]
    diff expected.txt actual.txt
}

mask_descriptions_match_upstream() {
    export LIBPFM_FORCE_PMU=skx
    [ "$HOSTTYPE" = x86_64 ] || skip_test "needs a libpfm with the x86 PMUs"
    run_upstream_tool papi_native_avail -e L1D:REPLACEMENT:c=1:u | grep -A1 '^Event name' >expected.txt
    run_on_library_under_test papi_native_avail -e L1D:REPLACEMENT:c=1:u | grep -A1 '^Event name' >actual.txt
    diff expected.txt actual.txt
}

tools_list_events_without_libpfm() {
    export LIBPFM_FORCE_PMU=arm_v2 PAPI_LIBPFM=none LD_PRELOAD=$prefix/lib/libpapi.so
    run_upstream_tool papi_native_avail >natives.txt
    grep -q '^| FP_SCALE_OPS_SPEC ' natives.txt
    run_upstream_tool papi_decode -a >presets.txt
    grep -q '^PAPI_FP_OPS,DERIVED_.*FP_SCALE_OPS_SPEC' presets.txt
    run_upstream_tool papi_component_avail >components.txt
    grep -q 'PMUs supported: perf, perf_raw, arm_v2$' components.txt
}

run_test native_listing_matches_upstream skx
run_test native_listing_matches_upstream spr
run_test native_listing_matches_upstream amd64_fam1ah_zen5
run_test mask_descriptions_match_upstream
run_test tools_list_events_without_libpfm

if [ "$HOSTTYPE" != x86_64 ]; then
    echo "skip libpfm_names: needs a libpfm with the x86 PMUs"
elif build_program libpfm_names "${test_cflags[@]}" "$root/ctests/components/fixtures/libpfm_names.c" -ldl; then
    RECENT_LIBPFM=$peer/lib/libpfm.so.4 ./libpfm_names
else
    echo "FAIL compiling libpfm_names.c"
fi
