#!/bin/bash
# The harness of a shell test. It sets $root (the checkout) and $prefix (our install), and changes to
# the temporary directory $scratch. Results have the format of harness.h.
set -uo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/prerequisites.sh"

prefix=$root/build/host
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
test_cflags=(-Wall -Wextra -Werror -pthread -I"$root/ctests/support")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit 1

# run_test FUNCTION [ARGUMENT...]: runs one case under `set -e`, and prints its trace if it fails.
run_test() {
    local start_seconds=$SECONDS
    (set -ex; "$@") >"$scratch/check.log" 2>&1
    case $? in
    0) echo "ok $* ($((SECONDS - start_seconds)) s)" ;;
    77) echo "skip $*: $(sed -n 's/^skipped: //p' "$scratch/check.log")" ;;
    *) tail -n 30 "$scratch/check.log" | sed 's/^/  /'; echo "FAIL $*" ;;
    esac
}

# run_tests FUNCTION...
run_tests() {
    local name
    for name; do run_test "$name"; done
}

# skip_test REASON: ends the current case as skipped, because the machine lacks something that cannot be installed.
skip_test() {
    echo "skipped: $*"
    exit 77
}

skip_without_namespaces() { unshare -rm true || skip_test "needs user and mount namespaces"; }

# assert_exit_status STATUS COMMAND...: saves the standard error of COMMAND in the file `errors`.
assert_exit_status() {
    local status=0
    "${@:2}" 2>errors || status=$?
    [ "$status" = "$1" ] || { cat errors; false; }
}

# run_on_simulator TICK [OPTION...] MODEL PROGRAM [ARGUMENT...]: runs with the NMI watchdog on. See tools/pmusim/run.
run_on_simulator() { "$root/tools/pmusim/run" -w -t "$@"; }

# build_shared_library OUTPUT ARGUMENT...: compiles a C library that does not link to PAPI.
build_shared_library() {
    mkdir -p "$(dirname "$1")"
    "${CC:-cc}" "${test_cflags[@]}" -shared -fPIC -o "$@"
}

# build_program OUTPUT ARGUMENT...: compiles and links against our install through pkg-config.
build_program() {
    local flags
    read -ra flags <<<"$(pkg-config --cflags --libs papi)"
    "${CC:-cc}" -O2 -o "$1" "${@:2}" "${flags[@]}" -Wl,-rpath,"$prefix/lib"
}
