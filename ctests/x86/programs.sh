#!/bin/bash
# The main example and upstream's pernode.c, both unchanged, on the simulated PMU.
source "$(dirname "$0")/../support/harness.sh"
examples=
require_dependency examples papi-examples
models=(spr icx zen4)

build_program matmul "$root/examples/matmul.c"
# Upstream's papi_test.h no longer includes papi.h.
build_program pernode -include papi.h -I"$examples/testlib" "$examples/ctests/pernode.c"
# It sleeps for five seconds, so the models run in parallel.
for model in "${models[@]}"; do
    { run_on_simulator 0 -p 0 "$model" ./pernode; echo "status $?"; } >"pernode.$model" 2>&1 &
done
wait

# The products are not single-stepped, so only the library's rdpmc and system calls count. example.c checks the values.
example_counts_four_hardware_presets() {
    run_on_simulator 1000 "$1" ./matmul | tee output
    [ "$(awk '/^PAPI_(TOT_CYC|TOT_INS|L1_DCM|BR_MSP) / && $2 > 0 && $3 > 0' output | wc -l)" = 4 ]
}

# During the sleep, CPU n runs 5,000,000 * (n + 1) instructions of two cycles.
pernode_counts_the_load_of_each_cpu() {
    local cpu
    cat "pernode.$1"
    grep -qx 'status 0' "pernode.$1"
    grep -q 'got: PAPI_DOM_USER PAPI_DOM_KERNEL' "pernode.$1"
    for ((cpu = 0; cpu < $(getconf _NPROCESSORS_ONLN); cpu++)); do
        printf 'CPU %d\nPAPI_TOT_CYC: \t%d\nPAPI_TOT_INS: \t%d\n' $cpu $((10000000 * (cpu + 1))) $((5000000 * (cpu + 1)))
    done >expected
    grep -E '^(CPU|PAPI_TOT_)' "pernode.$1" | diff expected -
}

pernode_fails_without_cpu_wide_permission() {
    assert_exit_status 1 run_on_simulator 0 -p 1 spr ./pernode
}

for model in "${models[@]}"; do
    run_test example_counts_four_hardware_presets "$model"
    run_test pernode_counts_the_load_of_each_cpu "$model"
done
run_test pernode_fails_without_cpu_wide_permission
