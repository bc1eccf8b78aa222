#!/bin/bash
# libpfm misidentifies the CPU as an older model. It uses cpuid, which reports Zen 3, while /proc says Zen 4.
source "$(dirname "$0")/../support/harness.sh"

run_on_zen4() {
    sed -E 's/^(vendor_id\s*:).*/\1 AuthenticAMD/; s/^(cpu family\s*:).*/\1 25/; s/^(model\s*:).*/\1 17/' /proc/cpuinfo >cpuinfo
    # shellcheck disable=SC2016 # for the inner shell
    PAPI_LIBPFM=$REFERENCE_LIBPFM "$root/tools/pmusim/run" -t 0 zen3 \
        sh -c 'mount --bind cpuinfo /proc/cpuinfo && exec "$@"' sh "$prefix/bin/papi" "$@" >output 2>&1
}

unknown_event_error_recommends_newer_libpfm() {
    if run_on_zen4 stat -e RETIRED_FAR_CONTROL_TRANSFERS true; then return 1; fi
    grep 'mistakes the CPU for amd64_fam19h_zen3.*newer libpfm' output
    test "$(grep -c LIBPFM_FORCE_PMU output)" = 0
}

doctor_recommends_newer_libpfm() {
    if run_on_zen4 doctor --format csv; then return 1; fi
    grep 'mistakes the CPU.*newer libpfm' output
}

run_test unknown_event_error_recommends_newer_libpfm
run_test doctor_recommends_newer_libpfm
