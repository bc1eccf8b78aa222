#!/bin/bash
# Builds programs against the output of `make install`, and checks what `make uninstall` removes.
source "$(dirname "$0")/common.sh"

static=(-O2 -I"$prefix/include" "$prefix/lib/libpapi.a" -lpthread -ldl -lm)

destdir_stages_files_for_the_final_prefix() {
    run_make install DESTDIR="$scratch/dest dir" PREFIX=/opt/papi
    cd "dest dir/opt/papi"
    ls lib/libpapi.a include/papi.h include/papiStdEventDefs.h
    readelf -d lib/libpapi.so | grep 'SONAME.*\[libpapi.so.7.2\]'
    [ "$(PKG_CONFIG_PATH=lib/pkgconfig pkg-config --cflags --libs papi | xargs)" = "-I/opt/papi/include -L/opt/papi/lib -lpapi" ]
    PKG_CONFIG_PATH=lib/pkgconfig pkg-config --atleast-version=7.2 papi
    run_make uninstall DESTDIR="$scratch/dest dir" PREFIX=/opt/papi
    [ -z "$(find . ! -type d -o -name '*papi*')" ]
}

example_builds_with_pkg_config_and_counts() {
    run_make install PREFIX="$scratch/R&D's prefix"
    assert_pkg_config_build "$scratch/R&D's prefix"
}

uninstall_preserves_foreign_files() {
    mkdir -p mixed/lib
    touch mixed/lib/libother.so
    run_make install PREFIX="$scratch/mixed"
    echo '/* another PAPI */' >mixed/include/papi.h
    ln -sf libother.so mixed/lib/libpapi.so
    assert_exit_status 0 run_make uninstall PREFIX="$scratch/mixed"
    grep 'keeping .*/include/papi.h' errors
    assert_exit_status 2 run_make uninstall PREFIX="$scratch/mixed"
    grep PREFIX errors
    diff <(cd mixed && find . ! -type d | sort) <(printf './%s\n' include/papi.h lib/libother.so lib/libpapi.so)
}

reinstall_removes_obsolete_files() {
    run_make install PREFIX="$scratch/twice"
    ln -s papi twice/bin/papi_dropped
    echo '->papi bin/papi_dropped' >>twice/share/papi-rs/manifest
    run_make install PREFIX="$scratch/twice"
    diff <(cd twice && find . | sort) <(cd "$prefix" && find . | sort)
}

static_library_counts_and_handles_forks() {
    cc -I"$root/ctests/support" "$root/ctests/api/threads.c" "${static[@]}" -o threads
    is_static threads
    timeout 60 ./threads forked_child_cannot_use_the_parents_sets | grep '^ok'
}

static_library_does_not_override_libm() {
    cc "$fixtures/libm.c" "${static[@]}" -o libm
    timeout 60 ./libm
    [ "$(nm -D --undefined-only libm | grep -cE ' (fmod|cbrt)@GLIBC')" = 2 ]
}

static_library_links_with_another_rust_archive() {
    rustc --edition 2024 --crate-type staticlib -O "$fixtures/rust_library.rs"
    cc "$fixtures/rust_library_user.c" "${static[@]}" librust_library.a -o ours_first
    cc "$fixtures/rust_library_user.c" librust_library.a "${static[@]}" -o ours_last
    timeout 60 ./ours_first
    timeout 60 ./ours_last
}

fully_static_program_counts_despite_linker_warning() {
    assert_exit_status 0 cc -static "$example" "${static[@]}" -o fully_static
    grep dlopen errors
    assert_example_counts ./fully_static
    cc -static "$root/ctests/docs/fixtures/program.c" "${static[@]}" -o regions
    PAPI_EVENTS=NO_SUCH_EVENT ./regions 2>&1 | grep -e 'linked with -static'
}

run_tests destdir_stages_files_for_the_final_prefix example_builds_with_pkg_config_and_counts \
    uninstall_preserves_foreign_files reinstall_removes_obsolete_files static_library_counts_and_handles_forks \
    static_library_does_not_override_libm static_library_links_with_another_rust_archive \
    fully_static_program_counts_despite_linker_warning
