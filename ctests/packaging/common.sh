#!/bin/bash
# Shared functions of the install and package tests. `make distcheck` sets DISTCHECK.
source "$(dirname "${BASH_SOURCE[0]}")/../cli/common.sh"
# No search path may contain the checkout's own install.
PATH=${PATH#*:}
unset PKG_CONFIG_PATH LD_LIBRARY_PATH

fixtures=$root/ctests/packaging/fixtures
example=$root/examples/matmul.c
# shellcheck disable=SC2034 # for the tests
version=$("$prefix/bin/papi" --version | cut -d' ' -f2)

run_make() { make -s --no-print-directory -C "$root" "$@"; }

# build_package dist|deb: writes the package to $scratch. Only distcheck makes a second build, for glibc 2.28.
build_package() {
    local glibc=system
    [ -z "${DISTCHECK:-}" ] || glibc=2.28
    run_make "$1" DIST="$scratch" GLIBC=$glibc
}

# assert_example_counts COMMAND...: COMMAND runs the example, which must print two counts of at least 100,000.
assert_example_counts() { timeout 60 "$@" | grep -E '^(PAPI_TOT_CYC|perf::TASK-CLOCK) +[1-9][0-9]{5,} +[1-9][0-9]{5,}'; }

# assert_loads_library PROGRAM PREFIX: PROGRAM loads the libpapi.so of PREFIX.
assert_loads_library() { [ "$(ldd "$1" | sed -n 's/.*libpapi.* => \(.*\) (.*/\1/p')" -ef "$2/lib/libpapi.so" ]; }

is_static() { [[ $(readelf -d "$1") != *libpapi* ]]; }

# These three functions build the example, shared and static, against the install in PREFIX.
assert_pkg_config_build() {
    local flags libraries
    export PKG_CONFIG_PATH=$1/lib/pkgconfig
    # shellcheck disable=SC2162 # pkg-config escapes spaces with a backslash
    read -a flags < <(pkg-config --cflags --libs-only-L papi)
    read -ra libraries < <(pkg-config --libs-only-l papi)
    cc -O2 -Wall -Wextra -Werror "$example" -o shared "${flags[@]}" "${libraries[@]}"
    read -ra libraries < <(pkg-config --static --libs-only-l papi)
    cc -O2 "$example" -o static "${flags[@]}" "${libraries[@]/#-lpapi/-l:libpapi.a}"
    is_static static
    assert_example_counts ./static
    export LD_LIBRARY_PATH=$1/lib
    assert_loads_library shared "$1"
    assert_example_counts ./shared
}

assert_cmake_build() {
    local program
    cd "$(mktemp -dp .)"
    cmake -S "$fixtures" -B . -DEXAMPLE="$example" -DCMAKE_PREFIX_PATH="$1"
    cmake --build .
    assert_loads_library shared "$1"
    assert_loads_library searched "$1"
    is_static static
    for program in shared searched static; do assert_example_counts ./$program; done
}

assert_autoconf_build() {
    cd "$(mktemp -dp .)"
    cp "$fixtures"/{configure.ac,Makefile.in} "$example" .
    autoconf
    # configure splits CPPFLAGS and LDFLAGS at spaces.
    export CPATH=$1/include LIBRARY_PATH=$1/lib LD_LIBRARY_PATH=$1/lib
    ./configure
    make
    assert_loads_library matmul "$1"
    assert_example_counts ./matmul
    ./configure PAPI_LIBRARY=:libpapi.a LIBS='-lpthread -ldl -lm'
    make -B
    is_static matmul
    assert_example_counts ./matmul
}

# assert_stat_counts COMMAND...: COMMAND is a papi executable, and its stat subcommand counts page faults.
assert_stat_counts() {
    timeout 60 "$@" stat -e page-faults --format json -o counts.json -- sh -c :
    assert_rows counts.json 'any(.value > 10)'
}
