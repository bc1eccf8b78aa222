#!/bin/bash
# Tests sysdetect against lscpu, on the host and on synthetic topologies; with a stub NVIDIA driver and
# a synthetic KFD topology; and under the papi_hardware_avail of two PAPI releases.
source "$(dirname "$0")/../support/harness.sh"
source "$root/ctests/components/fixtures/sysdetect/trees.sh"

export LC_ALL=C
cpu=1 cuda=2 rocm=4
build_program query -Wall -Wextra -Werror "$root/ctests/components/fixtures/sysdetect/query.c" &&
    build_shared_library 'cuda root/lib64/libcuda.so.1' "$root/ctests/components/fixtures/sysdetect/libcuda.c" || exit

assert_equal() { [[ $1 == "$2" ]]; }
reset_tree() {
    skip_without_namespaces
    rm -rf tree
}

# query_devices runs under the command prefix ${launcher[@]}. lscpu gets the options ${sysroot[@]}.
launcher=() sysroot=()
query_devices() { "${launcher[@]}" ./query "$@"; }
get_lscpu_field() { lscpu "${sysroot[@]}" | sed -n "s/^ *$1: *//p" | head -n 1; }
get_lscpu_column() { lscpu "${sysroot[@]}" --online --parse="$1" | grep -v '^#'; }
count_lscpu_values() { get_lscpu_column "$1" | sort -u | wc -l; }

# Prints the size, line size, line count and associativity of the cache named $1.
get_lscpu_cache() {
    lscpu "${sysroot[@]}" --bytes --caches=NAME,ONE-SIZE,COHERENCY-SIZE,WAYS |
        awk -v name="$1" '$1 == name && $3 { found = $2 " " $3 " " $2 / $3 " " $4 + 0 } END { print found ? found : "0 0 0 0" }'
}

topology_matches_lscpu() {
    local threads sockets name first_attribute=1
    threads=$(count_lscpu_values CPU) sockets=$(count_lscpu_values SOCKET)
    assert_equal "$(query_devices $cpu 0:17 0:19 0:20)" "$sockets $(($(count_lscpu_values CORE) / sockets)) $threads"
    if [[ -n $(get_lscpu_field 'CPU family') ]]; then
        assert_equal "$(query_devices $cpu 0:0)" "$(get_lscpu_field 'Model name')"
        assert_equal "$(query_devices $cpu 0:21 0:22 0:23)" "$(get_lscpu_field 'CPU family') $(get_lscpu_field Model) $(get_lscpu_field Stepping)"
    fi
    if [[ -n $(get_lscpu_field 'NUMA node(s)') ]]; then
        assert_equal "$(query_devices $cpu 0:18)" "$(get_lscpu_field 'NUMA node(s)')"
        # shellcheck disable=SC2046 # a list
        assert_equal "$(query_devices $cpu $(seq -f %g:25 0 $((threads - 1))))" "$(get_lscpu_column NODE | xargs)"
    fi
    for name in L1i L1d L2 L3; do
        assert_equal "$(query_devices $cpu 0:$first_attribute 0:$((first_attribute + 4)) 0:$((first_attribute + 8)) 0:$((first_attribute + 12)))" "$(get_lscpu_cache $name)"
        ((++first_attribute))
    done
}

# synthetic_topology_matches_lscpu CREATE_FUNCTION MEMORY_SIZES THREAD_COUNTS: the lists are for nodes 0, 1 and 2, with -1 for an absent node.
synthetic_topology_matches_lscpu() {
    reset_tree
    { set +x; "$1"; set -x; }
    launcher=(run_in_tree) sysroot=(--sysroot tree)
    topology_matches_lscpu
    assert_equal "$(query_devices $cpu {0,1,2}:24) / $(query_devices $cpu {0,1,2}:26)" "$2 / $3"
}

arm_core_reports_name_and_model() {
    reset_tree
    create_arm_tree_without_l3
    assert_equal "$(run_in_tree ./query $cpu 0:0 0:21 0:22 0:23)" "Neoverse-N1 8 $((0xd0c)) 3"
}

nvidia_attributes_match_the_driver() {
    local text=GPU-01112131-4151-6171-8191-a1b1c1d1e1f1 hash=5381 index
    export PAPI_CUDA_ROOT="$PWD/cuda root"
    assert_equal "$(query_devices $cuda)" "2 Device Initialized"
    assert_equal "$(query_devices $cuda 0:{28..47})" "Stub GPU 0 10 8 81 2 3 4 5 6 7 1 16 31 19 15 41 83 75 76 106"
    for ((index = 0; index < ${#text}; index++)); do hash=$((hash * 33 + $(printf %d "'${text:index:1}"))); done
    assert_equal "$(query_devices $cuda 1:27 1:28 1:29 2:29 0:0)" "$(printf %x "$hash") Stub GPU 1 1010 -1 -18"
    assert_equal "$(CUDA_LACKS=106 query_devices $cuda 0:46 0:47)" "76 -18"
    assert_equal "$(PAPI_CUDA_ROOT='' LD_LIBRARY_PATH="$PWD/cuda root/lib64" query_devices $cuda 0:28)" "Stub GPU 0"
}

status_reports_nvidia_driver_failure() {
    export PAPI_CUDA_ROOT="$PWD/cuda root"
    [[ $(CUDA_INIT_STATUS=100 query_devices $cuda) == "0 cuInit"*"no CUDA-capable device"*"100"* ]]
    [[ $(CUDA_INIT_STATUS=999 query_devices $cuda) == "0 cuInit"*"999"* ]]
    assert_equal "$(CUDA_INIT_STATUS=100 query_devices $cuda 0:29)" -1
    mkdir -p broken/lib64
    echo 'not a library' >broken/lib64/libcuda.so.1
    [[ $(PAPI_CUDA_ROOT=$PWD/broken query_devices $cuda) == "0 "*libcuda.so.1*PAPI_CUDA_ROOT* ]]
}

nvidia_driver_loads_lazily() {
    export PAPI_CUDA_ROOT="$PWD/cuda root"
    assert_equal "$({ LD_DEBUG=files query_devices $cpu; LD_DEBUG=files query_devices $rocm; } 2>&1 | grep -c libcuda)" 0
    [[ $(LD_DEBUG=files query_devices $cuda 2>&1) == *libcuda* ]]
}

create_amd_gpu_tree() {
    local common=(lds_size_in_kb=64 wave_front_size=64 simd_per_cu=4)
    reset_tree
    write_kfd_node 0 '' cpu_cores_count=8 simd_count=0
    write_kfd_node 1 aldebaran "${common[@]}" simd_count=440 max_waves_per_simd=8 gfx_target_version=90010 location_id=49408 domain=1
    write_kfd_node 2 vega20 "${common[@]}" simd_count=240 max_waves_per_simd=10 location_id=768
    launcher=(run_in_tree)
}

amd_attributes_match_kfd_properties() {
    create_amd_gpu_tree
    assert_equal "$(query_devices $rocm)" "2 Device Initialized"
    assert_equal "$(query_devices $rocm 0:{48..63})" \
        "10000c100 gfx90a 64 1024 32 65536 1024 1024 1024 4294967295 4294967295 4294967295 110 4 9 0"
    assert_equal "$(query_devices $rocm 1:{48,49,52,60,62} 2:49)" "300 vega20 40 60 -18 -1"
}

unreadable_amd_gpu_is_omitted() {
    create_amd_gpu_tree
    chmod 0 tree/sys/devices/virtual/kfd/kfd/topology/nodes/1/properties
    launcher+=(setpriv --bounding-set=-all --inh-caps=-all)
    assert_equal "$(query_devices $rocm 0:49 1:49)" "vega20 -1"
}

status_reports_invalid_or_missing_amd_topology() {
    create_amd_gpu_tree
    write_kfd_node 2 vega20 simd_count=240
    [[ $(query_devices $rocm) == "0 "*nodes/2/properties*simd_per_cu ]]
    rm -r tree/sys/devices/virtual/kfd/kfd/topology/nodes/[12]
    [[ $(query_devices $rocm) == "0 amdgpu shows this process no GPU"* ]]
    rm -r tree/sys/devices/virtual/kfd
    [[ $(query_devices $rocm) == "0 the kernel lists no AMD GPU"* ]]
}

# Runs a copy of the tool, because the RPATH of the original resolves to its own libpapi.
upstream_hardware_avail_lists_devices() {
    local papi line
    papi=$("$root/tools/provide" "$@") || skip_test "needs $*"
    mkdir -p tool/bin
    cp "$papi/bin/papi_hardware_avail" tool/bin
    create_amd_gpu_tree
    rm -r tree/sys/devices/virtual/kfd/kfd/topology/nodes/2
    create_sparse_numa_tree
    LD_LIBRARY_PATH=$prefix/lib PAPI_CUDA_ROOT="$PWD/cuda root" run_in_tree tool/bin/papi_hardware_avail 2>&1 |
        sed 's/  */ /g; s/ $//' >listing
    assert_equal "$(grep 'PAPI Error' listing)" ''
    for line in 'GenuineIntel (1)' 'NVIDIA (2)' 'AMD/ATI (1)' 'Name : Synthetic CPU' 'Sockets : 2' 'Numa regions : 3' \
        'Cores per socket : 2' 'SMT threads per core : 2' 'L3 Cache : Size/LineSize/Lines/Assoc 30720KB/64B/491520/15' \
        'Numa Node 0 Memory : 8192MB' 'Numa Node 1 Threads : 2 3 6 7' \
        'Name : Stub GPU 1' 'Warp size : 1010' 'Name : gfx90a' 'Compute unit count : 110'; do
        grep -qxF "$line" listing
    done
    # PAPI 7.0's tool asks for node 0's memory whatever the node.
    [[ $1 == papi-debian ]] || grep -qxF 'Numa Node 2 Memory : 16384MB' listing
}

run_test topology_matches_lscpu
run_test synthetic_topology_matches_lscpu create_two_socket_smt_tree '8192 4096 -1' '4 4 -1'
run_test synthetic_topology_matches_lscpu create_offline_cpu_tree '8192 4096 -1' '2 2 -1'
run_test synthetic_topology_matches_lscpu create_sparse_numa_tree '8192 0 16384' '4 4 0'
run_test synthetic_topology_matches_lscpu create_hybrid_tree '2048 -1 -1' '8 -1 -1'
run_test synthetic_topology_matches_lscpu create_arm_tree_without_l3 '1024 -1 -1' '4 -1 -1'
run_test arm_core_reports_name_and_model
run_test nvidia_attributes_match_the_driver
run_test status_reports_nvidia_driver_failure
run_test nvidia_driver_loads_lazily
run_test amd_attributes_match_kfd_properties
run_test unreadable_amd_gpu_is_omitted
run_test status_reports_invalid_or_missing_amd_topology
run_test upstream_hardware_avail_lists_devices papi-debian "$(dpkg --print-architecture)"
run_test upstream_hardware_avail_lists_devices papi-conda
