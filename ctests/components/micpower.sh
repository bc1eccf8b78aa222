#!/bin/bash
# The host_micpower component, built against two variants of a stub SDK.
source "$(dirname "$0")/../support/harness.sh"

fixture_directory=$root/ctests/components/fixtures/vendors

# run_micpower_tests VARIANT: rebuilds the library with the headers of that stub SDK, unoptimized to save time.
run_micpower_tests() {
    local sdk=$PWD/mic$1 header
    mkdir -p "$sdk/include"
    for header in AccessTypes BasicTypes AccessErrorTypes AccessApi PowerManagerAPI; do
        printf '#define VARIANT %s\n#include "%s"\n' "$1" "$fixture_directory/mic/sdk.h" >"$sdk/include/Mic$header.h"
    done
    build_shared_library "$sdk/lib/libscif.so" -xc - <<<'int scif;' &&
        build_shared_library "$sdk/lib/Linux/libMicAccessSDK.so" -DVARIANT="$1" "$fixture_directory/mic/sdk.c" &&
        build_program micpower "${test_cflags[@]}" -DVARIANT="$1" "$fixture_directory/micpower.c" "$sdk/lib/Linux/libMicAccessSDK.so" || return
    local -x PAPI_HOST_MICPOWER_ROOT=$sdk
    (cd "$root" && "${CARGO:-cargo}" build -q --locked --package papi-cdylib &&
        cp "${CARGO_TARGET_DIR:-target}/debug/libpapi.so" "$sdk/libpapi.so.7.2") &&
        LD_PRELOAD=$sdk/libpapi.so.7.2 ./micpower | sed -E "s/^(ok|FAIL) [a-z_0-9]+/&_$1/"
}

failed=0
run_micpower_tests 0 || failed=1
run_micpower_tests 1 || failed=1
[ $failed = 0 ]
