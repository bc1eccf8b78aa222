#!/bin/bash
# Upstream's pernode.c, unchanged, on two emulated CPUs, and on this machine's own.
source "$(dirname "$0")/../support/harness.sh"
examples=
require_dependency examples papi-examples

# Upstream's papi_test.h no longer includes papi.h.
sources=(-include papi.h -I"$examples/testlib" "$examples/ctests/pernode.c")

pernode_counts_two_cpus_and_rejects_unprivileged_user() {
    mkdir guest
    CC=aarch64-linux-gnu-gcc PKG_CONFIG_PATH=$root/build/arm64/lib/pkgconfig build_program guest/pernode "${sources[@]}"
    cp "$root/build/arm64/lib/libpapi.so.7.2" guest
    PMU_VM_SMP=2 "$root/tools/pmu-vm" run guest sh -c \
        'export LD_LIBRARY_PATH=/w; ./pernode; su user -c "LD_LIBRARY_PATH=/w /w/pernode"; echo "user: $?"' | tee output
    grep -q 'has 2 cpus, each with 7 counters' output
    grep -q 'got: PAPI_DOM_USER PAPI_DOM_KERNEL' output
    # Each CPU has both counts, and the emulator spends at least two cycles on an instruction.
    awk '/TOT_CYC/ { cycles = $2 } /TOT_INS/ { valid_count += $2 > 1000 && cycles > 1.9 * $2 } END { exit valid_count != 2 }' output
    grep -qx 'user: 1' output
}

pernode_counts_software_presets_on_host() {
    [ "$(id -u)" = 0 ] || skip_test "counting whole CPUs needs root"
    build_program pernode "${sources[@]}"
    printf 'CPU,perf\nPRESET,PAPI_TOT_CYC,NOT_DERIVED,perf::CPU-CLOCK\nPRESET,PAPI_TOT_INS,NOT_DERIVED,perf::CS\n' >presets.csv
    PAPI_CSV_EVENT_FILE=presets.csv ./pernode | tee output
    # It sleeps for five seconds.
    [ "$(awk '/TOT_CYC/ && $2 > 4.9e9 && $2 < 7e9' output | wc -l)" = "$(getconf _NPROCESSORS_ONLN)" ]
}

run_test pernode_counts_two_cpus_and_rejects_unprivileged_user
run_test pernode_counts_software_presets_on_host
