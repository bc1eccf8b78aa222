#!/bin/bash
# The manifest of an install: a line of FINGERPRINT PATH for each file and link under $destination.
# Only files with an unchanged fingerprint are removed, so a PAPI installed over ours is kept.
# shellcheck disable=SC2154 # the caller sets $destination

# shellcheck disable=SC2034 # for the caller
manifest=share/papi-rs/manifest

get_fingerprint() {
    local sum
    if [[ -L $destination/$1 ]]; then
        echo "->$(readlink "$destination/$1")"
    else
        sum=$(sha256sum <"$destination/$1")
        echo "${sum%% *}"
    fi
}

# Removes the files of the manifest lines that it reads, and prints those that have changed.
remove_unchanged_files() {
    local recorded path
    while read -r recorded path; do
        [[ -L $destination/$path || -f $destination/$path ]] || continue
        if [[ $(get_fingerprint "$path") == "$recorded" ]]; then rm -f "$destination/$path"; else echo "$path"; fi
    done
}
