#!/bin/bash
# Shared functions of the tests of papi stat, doctor, plan and run.
source "$(dirname "${BASH_SOURCE[0]}")/../support/harness.sh"
require_commands jq
export PATH=$prefix/bin:$PATH

# build_workload COMPILER OUTPUT
build_workload() { "$1" -O2 -Wall -Wextra -Werror -pthread "$root/ctests/cli/fixtures/workload.c" -o "$2"; }

# assert_rows FILE FILTER: the jq expression FILTER is true for the JSON rows in FILE.
assert_rows() {
    jq -es 'def row($name): first(.[] | select((.name // .check) == $name and (.cpu // "all") == "all"));
        def value(name): row(name).value;
        def near(expected; margin): . >= expected - margin and . <= expected + margin;
        def limited: map(select(.status == "limited").check);
        flatten | '"$2" "$1" || { cat "$1"; false; }
}
