#!/bin/bash
# Common code of the packaging scripts, which run in the root of the source tree.
# shellcheck disable=SC2034 # for those that source this
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C
umask 022

version=$(sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q}' Cargo.toml)

print_message() { echo "$0: $*" >&2; }
exit_with_error() { print_message "$*"; exit 1; }
