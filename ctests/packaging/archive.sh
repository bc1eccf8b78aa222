#!/bin/bash
# The archive of `make dist`, unpacked outside the checkout, in a path with spaces.
source "$(dirname "$0")/common.sh"
require_commands cmake autoconf man

archive_name=papi-rs-$version-$HOSTTYPE-linux
unpacked="$scratch/some where/papi rs"

archive_has_one_directory_and_no_build_paths() {
    build_package dist
    mkdir "some where"
    tar -C "some where" -xzf "$archive_name.tar.gz"
    [ "$(ls -A "some where")" = "$archive_name" ]
    mv "some where/$archive_name" "$unpacked"
    [ -z "$(find "$unpacked" -lname '/*' -o -xtype l -o ! -perm -o=r)" ]
    assert_exit_status 1 grep -rIF -e "$root/build" -e "$(dirname "$scratch")/tmp." "$unpacked"
    grep -A99 '^===== libc ' "$unpacked/share/doc/papi-rs/THIRD-PARTY" | grep -i 'license'
}

pkg_config_finds_unpacked_archive() { assert_pkg_config_build "$unpacked"; }
cmake_finds_unpacked_archive() { assert_cmake_build "$unpacked"; }
autoconf_finds_unpacked_archive() { assert_autoconf_build "$unpacked"; }

cmake_compares_versions() {
    local requested_version
    configure_project() { cmake -S "$fixtures" -B versions -DEXAMPLE="$example" -DCMAKE_PREFIX_PATH="$unpacked" -DREQUESTED_VERSION="$1"; }
    for requested_version in 5.4 7.2 '7.2;EXACT' 6...7.2 '7...<8'; do configure_project "$requested_version"; done
    for requested_version in 7.3 '7.1;EXACT' 6...7.1 '6...<7.2'; do
        assert_exit_status 1 configure_project "$requested_version"
        grep 'papi-config.cmake, version: 7.2' errors
    done
}

# modulefile_sets_and_restores_environment COMMAND: loads the modulefile through a symlink in a site module tree.
modulefile_sets_and_restores_environment() {
    mkdir -p site/papi-rs
    ln -sf "$unpacked/share/modulefiles/papi-rs/$version" site/papi-rs
    export MODULEPATH=$scratch/site
    unset MANPATH
    eval "$("$modules/$1" bash load papi-rs)"
    [ "$PAPI_DIR" -ef "$unpacked" ]
    [ "$(pkg-config --variable=prefix papi | xargs)" -ef "$unpacked" ]
    [ "$(command -v papi)" -ef "$unpacked/bin/papi" ]
    man -w papi-stat
    [[ $(manpath 2>/dev/null) == */usr/share/man* ]]
    cc -O2 "$example" -lpapi -o by_module
    assert_loads_library by_module "$unpacked"
    assert_example_counts ./by_module
    eval "$("$modules/$1" bash unload papi-rs)"
    assert_exit_status 1 grep -F "$unpacked" <(env)
}

command_counts_and_finds_its_library() {
    assert_stat_counts "$unpacked/bin/papi"
    cc -O2 -I"$unpacked/include" "$example" -L"$unpacked/lib" -lpapi -o no_rpath
    assert_example_counts "$unpacked/bin/papi" run ./no_rpath
}

# get_glibc_requirement PREFIX: prints the line of REQUIREMENTS that names the newest glibc symbol version in use.
get_glibc_requirement() {
    local newest
    newest=$(objdump -T "$1/bin/papi" "$1/lib/libpapi.so" | grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -n1)
    grep -F "glibc $newest or later" "$1/share/doc/papi-rs/REQUIREMENTS"
}

archive_documents_minimum_glibc() { get_glibc_requirement "$unpacked"; }

archive_targets_system_glibc_without_sysroot() {
    local no_cache=$scratch/check.log/cache
    PAPI_RS_CACHE=$no_cache assert_exit_status 2 run_make dist DIST="$scratch/plain" GLIBC=2.28
    [ -z "$(ls plain)" ]
    PAPI_RS_CACHE=$no_cache assert_exit_status 0 run_make dist DIST="$scratch/plain" >output
    grep "the system's glibc" errors
    grep "$archive_name.tar.gz needs glibc $("$root/packaging/glibc-floor" "$prefix"/{bin/papi,lib/libpapi.so}) " output
}

# The whole library is one object, so this link resolves every symbol that it needs.
static_library_runs_on_glibc_2_28() {
    "$sysroot/tools/cc" -O2 -I"$unpacked/include" "$example" "$unpacked/lib/libpapi.a" -lpthread -ldl -lm -o old_static
    "$sysroot/tools/run" "$sysroot"/*/sysroot/lib64/libc.so.6 | grep 'version 2.28'
    assert_example_counts "$sysroot/tools/run" ./old_static
}

shared_library_and_the_command_run_on_glibc_2_28() {
    [ -n "${DISTCHECK:-}" ] || skip_test "needs a second release build; run make distcheck"
    get_glibc_requirement "$unpacked" | grep -F 2.28
    for suite in lifecycle threads sampling; do
        "$sysroot/tools/cc" -O2 -pthread -Dmallinfo2=mallinfo -I"$root/ctests/support" -I"$unpacked/include" "$root/ctests/api/$suite.c" \
            -o $suite -L"$unpacked/lib" -Wl,-rpath,"$unpacked/lib" -lpapi -ldl -lm
        LD_BIND_NOW=1 timeout 120 "$sysroot/tools/run" ./$suite
    done
    LD_BIND_NOW=1 assert_stat_counts "$sysroot/tools/run" "$unpacked/bin/papi"
}

run_tests archive_has_one_directory_and_no_build_paths pkg_config_finds_unpacked_archive cmake_finds_unpacked_archive \
    autoconf_finds_unpacked_archive cmake_compares_versions command_counts_and_finds_its_library \
    archive_documents_minimum_glibc archive_targets_system_glibc_without_sysroot
modules='' sysroot=''
require_dependency modules modules
run_test modulefile_sets_and_restores_environment modulecmd
run_test modulefile_sets_and_restores_environment lmod
require_dependency sysroot sysroot "$HOSTTYPE"
run_tests static_library_runs_on_glibc_2_28 shared_library_and_the_command_run_on_glibc_2_28
