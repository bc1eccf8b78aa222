#!/bin/bash
# The components that use a vendor's library, on the real libsensors and on stubs.
source "$(dirname "$0")/../support/harness.sh"

fixture_directory=$root/ctests/components/fixtures/vendors

run_nvml_tests() {
    build_shared_library "$PWD/cuda/lib64/libnvidia-ml.so.1" "$fixture_directory/nvml_stub.c" &&
        build_program nvml "${test_cflags[@]}" "$fixture_directory/nvml.c" "$PWD/cuda/lib64/libnvidia-ml.so.1" &&
        PAPI_NVML_MAIN='' PAPI_NVML_ROOT=$PWD/cuda ./nvml
}

micpower_reports_missing_sdk_headers() {
    [ ! -e /opt/intel/mic/sysmgmt/sdk/include ] || skip_test "the SDK is installed"
    build_program reason -xc - <<'SOURCE'
#include <papi.h>
#include <stdio.h>
int main(void) { puts(PAPI_get_component_info(PAPI_get_component_index("host_micpower"))->disabled_reason); }
SOURCE
    ./reason | grep 'rebuild.*PAPI_HOST_MICPOWER_ROOT'
}

failed=0
run_nvml_tests || failed=1
run_test micpower_reports_missing_sdk_headers
require_dependency PAPI_LMSENSORS_ROOT libsensors
export PAPI_LMSENSORS_ROOT
build_program lmsensors "${test_cflags[@]}" "$fixture_directory/lmsensors.c" -ldl && ./lmsensors || failed=1
[ $failed = 0 ]
