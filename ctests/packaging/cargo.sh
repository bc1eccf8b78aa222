#!/bin/bash
# `cargo install --git`, on a snapshot of the working tree.
source "$(dirname "$0")/common.sh"
require_commands git
sysroot=''
require_dependency sysroot sysroot "$HOSTTYPE"

target_directory=$(cd "$root" && realpath -m "${CARGO_TARGET_DIR:-target}")
run_cargo() (cd "$root" && CARGO_TARGET_DIR=$scratch/target cargo "$@")
repository=$scratch/papi-rs-snapshot
papi="$scratch/cargo root/bin/papi"
install_options=(--config=profile.release.package.papi-{rs,capi,core}.opt-level=0)
[ -z "${DISTCHECK:-}" ] || install_options=()

run_snapshot_git() {
    GIT_CONFIG_GLOBAL=/dev/null git -C "$root" --git-dir="$repository" --work-tree=. -c user.name=test -c user.email= "$@"
}

cargo_installs_command_from_git_url() {
    git init -q --bare "$repository"
    run_snapshot_git add -A
    run_snapshot_git commit -qm snapshot
    # Reuse the dependencies, but from a copy: cargo would treat the workspace's artifacts as the snapshot's.
    mkdir target
    cp -a "$target_directory/release" target
    run_cargo clean --release --workspace
    # cargo links with the first cc on the path, so the same build is used to test glibc 2.28.
    PATH=$sysroot/tools:$PATH run_cargo install --locked "${install_options[@]}" --root "$scratch/cargo root" \
        --git "file://$repository" papi-rs
    rm -rf "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/papi-rs-snapshot-*
    assert_stat_counts "$papi"
    timeout 60 "$papi" avail | grep PAPI_TOT_CYC
}

command_runs_on_glibc_2_28() {
    LD_BIND_NOW=1 assert_stat_counts "$sysroot/tools/run" "$papi"
}

papi_run_suggests_valid_install_command() {
    assert_exit_status 125 "$papi" run true
    grep -F "make install PREFIX=$(realpath "cargo root")" errors
    run_make install PREFIX="$scratch/cargo root"
    library_path=$(XDG_CACHE_HOME=$scratch/cache timeout 60 "$papi" run printenv LD_LIBRARY_PATH)
    [ "${library_path%%:*}" -ef "cargo root/lib/papi-rs" ]
}

run_tests cargo_installs_command_from_git_url command_runs_on_glibc_2_28 papi_run_suggests_valid_install_command
