#!/bin/bash
# PAPI's own papi_events.csv as PAPI_CSV_EVENT_FILE.
source "$(dirname "$0")/../support/harness.sh"
peer=
require_dependency peer papi-peer
table=$(find -L "$peer" -name papi_events.csv -print -quit)
[ -n "$table" ] || { echo "skip upstream_table: $peer has no papi_events.csv"; exit 0; }

cat >terms.c <<'C'
#include <papi.h>
#include <stdio.h>
int main(void) {
    static PAPI_event_info_t info;
    PAPI_library_init(PAPI_VER_CURRENT);
    return PAPI_get_event_info(PAPI_TOT_CYC, &info) || puts(info.name[0]) < 0;
}
C
build_program terms terms.c

table_without_matching_cpu_prints_one_warning() {
    LIBPFM_FORCE_PMU=crayx2 PAPI_CSV_EVENT_FILE=$table timeout 20 ./terms >output 2>&1
    [ "$(grep -c . output)" = 1 ]
    grep -q 'crayx2, perf' output
}

section_of_the_current_cpu_is_applied() {
    LIBPFM_FORCE_PMU=skx PAPI_CSV_EVENT_FILE=$table timeout 20 ./terms >output
    grep -q CPU_CLK output
}

# With page faults for every event and every CPU section active, only a syntax error can cause a warning.
every_definition_parses() {
    awk -F, -v OFS=, '
        $1 == "CPU" { $2 = "perf" }
        $1 == "PRESET" { for (i = $3 ~ /FIX/ ? 5 : 4; i <= NF && $i !~ /NOTE|DESC/; i++) if ($i ~ /[^ \t]/) $i = "faults" }
        { print }' "$table" >faults.csv
    PAPI_CSV_EVENT_FILE=faults.csv timeout 20 ./terms >output 2>&1
    diff - output <<<faults
}

run_test table_without_matching_cpu_prints_one_warning
run_test section_of_the_current_cpu_is_applied
run_test every_definition_parses
