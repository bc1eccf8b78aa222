#!/bin/bash
# papi run, on programs that were built against other PAPI releases.
source "$(dirname "$0")/common.sh"

# The old library rejects every version, so the program succeeds only on ours.
echo 'int PAPI_library_init(int version) { return -1; }' >old.c
echo 'int PAPI_library_init(int); int main(void) { return PAPI_library_init(0x06000000) != 0x06000000; }' >main.c

# build_program_for_release RELEASE LINKER_FLAG...: builds ./program, with its library in old/.
build_program_for_release() {
    mkdir -p old
    cc -shared -o "old/libpapi.so.$1" -Wl,-soname,"libpapi.so.$1" old.c
    cc -o program main.c "old/libpapi.so.$1" "${@:2}"
}

program_runs_without_its_original_library() {
    for release in 5 5.7 6.0 7.0 7.1 7.2 7.3; do
        build_program_for_release $release
        papi run -- ./program
    done
}

run_overrides_rpath_library_path_and_preload() {
    build_program_for_release 7.2 -Wl,--disable-new-dtags,-rpath,"$PWD/old"
    assert_exit_status 1 ./program
    LD_LIBRARY_PATH=$PWD/old LD_PRELOAD=$PWD/old/libpapi.so.7.2 papi run ./program
    papi run sh -c ./program
}

dlopen_loads_our_library() {
    cc -o opener -x c - -ldl <<<'#include <dlfcn.h>
        int main(void) { return !dlsym(dlopen("libpapi.so", RTLD_NOW), "PAPI_start"); }'
    build_program_for_release 7.0
    ln -sf libpapi.so.7.0 old/libpapi.so
    LD_LIBRARY_PATH=$PWD/old papi run ./opener
}

relocated_prefix_with_space_runs_through_symlink() {
    cp -a "$prefix" "moved here"
    ln -s "moved here/bin/papi" papi
    build_program_for_release 7.2 -Wl,--disable-new-dtags,-rpath,"$PWD/old"
    XDG_CACHE_HOME=$PWD/cache assert_exit_status 0 ./papi run ./program
    [ ! -s errors ]
    rm -r "moved here/lib"
    assert_exit_status 125 ./papi run true
    grep 'make install' errors
}

prefix_with_loader_separators_propagates_to_children() {
    local name
    export XDG_CACHE_HOME=$PWD/cache
    # shellcheck disable=SC2016 # a token of the loader
    for name in 'a b' 'a:b' 'a;b' 'a$LIB'; do
        cp -a "$prefix" "$name"
        build_program_for_release 7.2 -Wl,--disable-new-dtags,-rpath,"$PWD/old"
        assert_exit_status 0 "$name/bin/papi" run env LD_LIBRARY_PATH="$PWD/old" ./program
        [ ! -s errors ]
        rm -r old
        build_program_for_release 6.0
        # shellcheck disable=SC2016 # for the inner shell
        assert_exit_status 0 "$name/bin/papi" run sh -c 'cd / && "$OLDPWD/program"'
        rm -r "$name"
    done
}

alias_directory_must_be_private_and_parsable() {
    local directory_name
    directory_name=papi-rs-$(id -u)
    cp -a "$prefix" 'other prefix'
    mkdir -p "shared/$directory_name" linked private
    chmod 777 "shared/$directory_name"
    ln -s ../private "linked/$directory_name"
    # get_preload CACHE RUNTIME
    get_preload() { XDG_CACHE_HOME=$PWD/$1 XDG_RUNTIME_DIR=$PWD/$2 TMPDIR=$PWD/temporary 'other prefix/bin/papi' run printenv LD_PRELOAD; }
    [[ $(get_preload shared linked) == "$PWD/temporary/$directory_name/"* ]]
    [[ $(get_preload 'my cache' runtime) == "$PWD/runtime/$directory_name/"* ]]
    [ "$(get_preload cache runtime)" = "$(get_preload cache runtime)" ]
}

run_preserves_exit_status_and_other_preloads() {
    assert_exit_status 9 papi run sh -c 'exit 9'
    assert_exit_status 127 papi run ./missing
    LD_PRELOAD=libm.so.6 papi run printenv LD_PRELOAD | grep -x 'libm.so.6:.*/libpapi-rs.so'
}

run_rejects_statically_linked_papi() {
    cc -o embedded_papi main.c old.c
    assert_exit_status 125 papi run ./embedded_papi
    grep 'embedded_papi.*link' errors
}

# assert_tools_use_our_library PREFIX
assert_tools_use_our_library() {
    papi run "$1/bin/papi_command_line" perf::PAGE-FAULTS | grep 'Successfully added'
    LD_DEBUG=bindings assert_exit_status 0 papi run "$1/bin/papi_avail" >/dev/null
    grep "papi_avail .* to $prefix/lib/papi-rs/.*PAPI_library_init" errors
}
debian_tools_run_without_their_library() { assert_tools_use_our_library "$debian"; }
run_overrides_rpath_of_conda_tools() { assert_tools_use_our_library "$conda"; }

run_tests program_runs_without_its_original_library run_overrides_rpath_library_path_and_preload dlopen_loads_our_library \
    relocated_prefix_with_space_runs_through_symlink run_preserves_exit_status_and_other_preloads \
    run_rejects_statically_linked_papi prefix_with_loader_separators_propagates_to_children \
    alias_directory_must_be_private_and_parsable
debian='' conda=''
require_dependency debian papi-debian "$(dpkg --print-architecture)"
run_test debian_tools_run_without_their_library
require_dependency conda papi-conda
run_test run_overrides_rpath_of_conda_tools
