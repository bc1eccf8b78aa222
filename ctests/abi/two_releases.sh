#!/bin/bash
# A program built against 7.2 and a tool built against 5.7 share a process.
source "$(dirname "$0")/../support/harness.sh"
fixture_directory=$root/ctests/abi/fixtures/two_releases
export PAPI_CSV_EVENT_FILE=$root/ctests/support/software_presets.csv

# each_object_uses_the_abi_of_its_release FLAG...: FLAG selects how calls are bound (PLT, GOT, lazy or immediate).
each_object_uses_the_abi_of_its_release() {
    local flags=("${test_cflags[@]}" "$@")
    build_program libtool.so "${flags[@]}" -shared -fPIC "$fixture_directory/tool.c"
    cp libtool.so plugin.so
    build_program program "${flags[@]}" "$fixture_directory/program.c" "$PWD/libtool.so" -ldl
    ./program
}

static_link_writes_the_shorter_event_info() {
    "${CC:-cc}" -O2 -pthread -I"$root/ctests/support" -I"$prefix/include" -o static "$fixture_directory/program.c" "$fixture_directory/tool.c" \
        "$prefix/lib/libpapi.a" -ldl -lm
    ./static a_tail_call_never_overruns_the_tools_struct
}

run_test each_object_uses_the_abi_of_its_release
run_test each_object_uses_the_abi_of_its_release -Wl,-z,now
if [ "$(uname -m)" = x86_64 ]; then
    run_test each_object_uses_the_abi_of_its_release -fno-plt
    run_test each_object_uses_the_abi_of_its_release -fcf-protection -Wl,-z,ibtplt
fi
run_test static_link_writes_the_shorter_event_info
