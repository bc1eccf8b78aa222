#!/bin/bash
# Constructors, which run under the dynamic loader's lock, call PAPI while other threads do.
source "$(dirname "$0")/../support/harness.sh"
fixture_directory=$root/ctests/stress/fixtures/loader_lock

build_shared_library plugin.so "$fixture_directory/plugin.c" &&
    build_shared_library nvml.so "$root/ctests/components/fixtures/vendors/nvml_stub.c" "$fixture_directory/plugin.c" &&
    build_program program "${test_cflags[@]}" -rdynamic "$fixture_directory/program.c" -ldl &&
    PAPI_NVML_MAIN=$PWD/nvml.so ./program
