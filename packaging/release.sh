#!/bin/bash
# Common code of the archive and the .deb: a build for an old glibc, and the tree that both hold.
# Their scripts take the directory to write to, and TARGET and GLIBC from the environment.
# shellcheck disable=SC2034 # for those that source this
. packaging/common.sh
. packaging/manifest.sh

output=$1
triple=${TARGET:-$(uname -m)-unknown-linux-gnu}
arch=${triple%%-*}
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
mkdir -p "$output"

# The licenses of the crates that are linked in require their notices to accompany the binaries.
print_notices() {
    local name release license file
    echo "The binaries contain Rust's standard library (MIT OR Apache-2.0), GCC's unwinder"
    echo "(GPL-3.0-or-later WITH GCC-exception-3.1), and these crates."
    "${CARGO:-cargo}" tree --locked --package papi-rs --target "$triple" --edges normal,no-proc-macro --prefix none --no-dedupe --format '{p} {l}' |
        grep -v '^papi-' | sort -u | while read -r name release license; do
        printf '\n===== %s %s: %s\n' "$name" "$release" "$license"
        for file in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-${release#v}"/{LICEN[CS]E,COPYING,NOTICE}*; do
            [[ ! -f $file ]] || { echo; cat "$file"; }
        done
    done
}

# install_release DIRECTORY [PREFIX]: builds and installs, and sets $floor to the oldest glibc it runs on.
install_release() {
    local target_dir=${CARGO_TARGET_DIR:-target} linker=() sysroot documents=$1/share/doc/papi-rs
    case ${GLIBC:-} in
    system) ;;
    '' | 2.28)
        if sysroot=$(tools/provide sysroot "$arch"); then
            # A separate directory, or make would consider the usual build up to date.
            target_dir+=/glibc-2.28
            linker=(LINKER="$sysroot/tools/cc" TARGET="$triple")
            TARGET=$triple
            # Keeps the builder's home directory out of the paths in panic messages.
            export CARGO_ENCODED_RUSTFLAGS="--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo"
        else
            [[ -z ${GLIBC:-} ]] || exit_with_error "GLIBC=$GLIBC needs that sysroot"
            print_message "without that sysroot, this links against the system's glibc"
        fi
        ;;
    *) exit_with_error "GLIBC=$GLIBC is unknown; choose 2.28 or system" ;;
    esac
    "${MAKE:-make}" -s --no-print-directory all CARGO_TARGET_DIR="$target_dir" "${linker[@]}"
    packaging/install "$target_dir/${TARGET:-}/release" "$@"

    floor=$(packaging/glibc-floor "$1/bin/papi" "$1/lib/libpapi.so")
    install -D -m 644 -t "$documents" LICENSE README.md CHANGELOG.md
    install -D -m 644 -t "$documents/docs" docs/*.*
    install -D -m 644 -t "$documents/examples" examples/*.*
    print_notices >"$documents/THIRD-PARTY"
    echo "Linux on $arch, with glibc $floor or later" >"$documents/REQUIREMENTS"

    local destination=$1 path
    (cd "$1" && find share/doc -type f | sort) | while read -r path; do echo "$(get_fingerprint "$path") $path"; done >>"$1/$manifest"
}

report_output() { echo "$1 needs glibc $floor or later"; }
