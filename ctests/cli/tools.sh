#!/bin/bash
# Compares our papi_* tools with those of upstream PAPI.
source "$(dirname "$0")/../support/harness.sh"
peer='' debian=''
require_commands jq xmllint man script
require_dependency peer papi-conda
require_dependency debian papi-debian "$(dpkg --print-architecture)"

# Both sides get the same libpfm.
mkdir libpfm
ln -s "$peer/lib/libpfm.so.4" libpfm
export LD_LIBRARY_PATH=$scratch/libpfm PAPI_CSV_EVENT_FILE=$root/ctests/support/software_presets.csv

run_tool_under_test() { timeout 60 "$prefix/bin/papi_$1" "${@:2}"; }
run_upstream_tool() { timeout 60 "$peer/bin/papi_$1" "${@:2}"; }
# On our library the upstream tool lists the same events as our tool, so only its fixed text differs.
run_upstream_tool_preloaded() { LD_PRELOAD=$prefix/lib/libpapi.so run_upstream_tool "$@"; }
reference_runner=run_upstream_tool
get_exit_status() { "$@" >/dev/null 2>&1 && echo 0 || echo $?; }

# assert_fails_with PATTERN COMMAND...
assert_fails_with() {
    if "${@:2}" >/dev/null 2>errors; then false; fi
    grep -- "$1" errors
}

# assert_outputs_match FILTER TOOL ARGUMENT...: both tools print the same non-empty output after the sed script FILTER.
assert_outputs_match() {
    "$reference_runner" "${@:2}" | sed -E "$1" >expected.txt
    run_tool_under_test "${@:2}" | sed -E "$1" >actual.txt
    diff expected.txt actual.txt
    [ "$(wc -w <actual.txt)" -gt 2 ]
}
readonly no_banner='1,/^$/d' no_numbers='s/ *-?[0-9][0-9.]*/ N/g'

# shellcheck disable=SC2016 # sed's addresses
hardware_info_matches_upstream() {
    assert_outputs_match '' version
    assert_outputs_match '/-28:/d' error_codes
    assert_outputs_match '1d; /^$/,$d; s/^(Number Hardware|Fast counter).*:.*/\1/' avail
    assert_outputs_match '/<component/,$d' xml_event_info -p
    reference_runner=run_upstream_tool_preloaded assert_outputs_match '1d; /^  [TAi][^:]*$/d' mem_info
    # PAPI gets the L3 cache of some CPUs wrong.
    assert_outputs_match '/Status: [^D]/d; /^L3/d' hardware_avail
    reference_runner=run_upstream_tool_preloaded assert_outputs_match '' hardware_avail
}

preset_listing_matches_upstream() {
    local reference_runner=run_upstream_tool_preloaded line
    # PAPI's decode -a prints the first preset even if it is unavailable.
    while read -ra line; do
        assert_outputs_match '1d; /^$/d; /^PAPI_L1_DCM,.*,$/d; s/^(No events detected).*/\1/; s/0x4[0-9a-f]{7}//' "${line[@]}"
    done <<<"avail
avail -a
avail --check
avail -d
avail --tlb
avail --br --fp
avail -e PAPI_FP_OPS
event_chooser PRESET PAPI_TOT_CYC
decode
decode -a
xml_event_info -p"
}

user_event_listing_matches_upstream() {
    printf 'CPU,perf\nEVENT,MINE,DERIVED_ADD,perf::CS,perf::PAGE-FAULTS,LDESC,"long",NOTE,"remark"\n' >user_events.csv
    reference_runner=run_upstream_tool_preloaded PAPI_USER_EVENTS_FILE=user_events.csv assert_outputs_match '1,/User Defined/d' avail
}

forced_pmu_event_listing_matches_upstream() {
    [ "$HOSTTYPE" = x86_64 ] || skip_test "this libpfm has no x86 PMUs"
    export LIBPFM_FORCE_PMU=skx
    assert_outputs_match "$no_banner; /^PAPI_/!d; s/^(.{24}).*/\1/" avail
    # Names and masks, but not the qualifiers, of which we list those that we honour.
    assert_outputs_match '/^\|( BR_|     :[A-Z0-9_]+ )|^Total/!d' native_avail -i BR_ -x MISP
    assert_outputs_match '/^\| [A-Z]|^Total|^-+$/!d' native_avail --noqual -i L2_
    assert_outputs_match "$no_banner; /=/d" native_avail -e BACLEARS
    assert_outputs_match "$no_banner; /=/d; s/0x4.*//" avail -e BR_INST_RETIRED
    [ "$(run_tool_under_test native_avail | grep '^|' | awk 'length != 80')" = '' ]
}

component_listing_matches_upstream() {
    local first_of_each='/^(Compiled-in|Active) comp/,/^Name: +perf_event_uncore|^Name: +[^p]/!d'
    assert_outputs_match "$first_of_each; /^Name: +(perf_event_|[^p])|PMUs/d; s/^(Name.{28}).*/\1/; $no_numbers" component_avail -d
    PAPI_DISABLE_COMPONENTS=perf_event run_tool_under_test component_avail | grep -F '   \-> Disabled: the component perf_event was turned off'
}

measurement_format_matches_upstream() {
    local reference_runner=run_upstream_tool_preloaded
    assert_outputs_match "/^Success|^Failed| : |^-/!d; s/[0-9]+/N/" command_line perf::TASK-CLOCK unknown PAPI_FP_OPS
    assert_outputs_match "/ : |^-/!d; s/0X[0-9A-F]+/N/" command_line -x perf::TASK-CLOCK perf::PAGE-FAULTS
    assert_outputs_match "/^(Total|min|max|mean|std|[0-9]+%|Cost dist| *-|0-)/!d; $no_numbers" cost -t 100 -p -s -d -b 3
    assert_outputs_match "1d; s/<//; $no_numbers; s/ +/ /g" clockres
    run_tool_under_test command_line --format json perf::PAGE-FAULTS PAPI_FP_OPS unknown |
        jq -e '.[0].value > 10 and .[1].value == 2 * .[0].value and .[2].value == null and (.[2].error | contains("unknown"))'
    run_tool_under_test cost -t 100 -e perf::CS --format json | jq -e 'all(.min <= .p25 and .p25 <= .p99 and .p99 <= .max) and .[1].mean > .[0].min'
}

exit_statuses_match_upstream() {
    local line
    while read -ra line; do
        [ "$(get_exit_status run_tool_under_test "${line[@]}")" = "$(get_exit_status run_upstream_tool "${line[@]}")" ]
    done <<<"$(printf '%s -h\n' avail native_avail component_avail hardware_avail mem_info cost multiplex_cost \
        command_line decode error_codes event_chooser version xml_event_info)
avail -e unknown
avail -e
avail --bogus
version --bogus
native_avail -e unknown
native_avail --bogus
native_avail --darr --nogroups -i CS
command_line
command_line unknown
event_chooser PRESET
event_chooser PRESET unknown
event_chooser OTHER PAPI_TOT_CYC
xml_event_info unknown
xml_event_info -c 99
xml_event_info -z"
    PAPI_CSV_EVENT_FILE=/dev/null assert_fails_with '-e\b' run_tool_under_test cost -t 1
    [ "$(PAPI_CSV_EVENT_FILE=/dev/null get_exit_status run_tool_under_test cost -t 1)" = 249 ]
    [ "$(get_exit_status run_tool_under_test cost -t 0)" = 1 ]
}

forced_pmu_is_planned_from_its_description() {
    unset PAPI_CSV_EVENT_FILE
    export LIBPFM_FORCE_PMU=crayx2
    run_tool_under_test avail -a | grep '^PAPI_TOT_CYC '
    run_tool_under_test component_avail | grep 'PMUs supported: crayx2'
    run_tool_under_test native_avail --format json | jq -r '.[] | select(.component == "perf_event" and .mask == null).name' >all
    run_tool_under_test event_chooser NATIVE INST_DISPATCH --format json | jq -r '.[].name' >compatible_events
    # These share its counter.
    [ "$(grep -vxFf compatible_events all | xargs)" = 'INST_DISPATCH ITLB_MISS JB_CORRECT STALL_VU_FUG1' ]
    assert_fails_with '2 passes' run_tool_under_test event_chooser NATIVE INST_DISPATCH ITLB_MISS
    assert_fails_with 'LIBPFM_FORCE_PMU.*unset' run_tool_under_test command_line PAPI_TOT_CYC
    # Four terms take every general counter, which leaves the fixed ones.
    LIBPFM_FORCE_PMU=skx
    run_tool_under_test event_chooser PRESET PAPI_DP_OPS >compatible_events
    grep '^PAPI_TOT_CYC ' compatible_events
    if grep '^PAPI_L1_DCM ' compatible_events; then false; fi
}

subcommands_support_format_and_output_options() {
    local line
    while read -ra line; do
        "$prefix/bin/papi" "${line[@]}" --format json -o out.json >out.txt
        [ ! -s out.txt ]
        "$prefix/bin/papi" "${line[@]}" --format csv >out.csv
        [ "$(head -n 1 out.csv)" = "$(jq -r '.[0] | keys_unsorted | join(",")' out.json)" ]
        [ "$(wc -l <out.csv)" = "$(jq 'length + 1' out.json)" ]
    done <<<"avail
avail -e PAPI_TOT_CYC
native-avail -c -i CLOCK
component-avail
hardware-avail
mem-info
event-chooser preset PAPI_TOT_CYC
decode
xml-event-info -p
command-line perf::CS
cost -t 10
multiplex-cost -t 10 -x 3
error-codes
version"
    assert_fails_with 'No space left' run_tool_under_test avail -o /dev/full
    [ "$("$prefix/bin/papi" native-avail 2>errors | head -n 1 | wc -l)" = 1 ]
    [ ! -s errors ]
}

special_characters_are_escaped() {
    cp -L "$debian/lib/libsde.so.1" "$debian/include/sde_lib.h" libpfm
    "${CC:-cc}" -Wall -Wextra -Werror -shared -fPIC -Ilibpfm -x c - -o solver.so <<'END'
#include "sde_lib.h"
papi_handle_t papi_sde_hook_list_events(papi_sde_fptr_struct_t *sde) {
    static long long steps;
    papi_handle_t library = sde->init("Solver");
    sde->register_counter(library, "a<b>&\"c", PAPI_SDE_RO | PAPI_SDE_DELTA, PAPI_SDE_long_long, &steps);
    sde->describe_counter(library, "a<b>&\"c", "=SUM(1,2)");
    return library;
}
END
    run_tool_under_test native_avail -sde solver.so -i Solver | grep -F '| sde:::Solver::a<b>&"c '
    run_tool_under_test native_avail -sde solver.so -i Solver --format csv | grep -xF "sde,\"sde:::Solver::a<b>&\"\"c\",,,,\"'=SUM(1,2)\""
    assert_fails_with missing.so run_tool_under_test native_avail -sde missing.so
    printf 'CPU,perf\nPRESET,PAPI_TOT_CYC,NOT_DERIVED,perf::CS,LDESC,"a <b> & c"\n' >odd.csv
    PAPI_CSV_EVENT_FILE=odd.csv run_tool_under_test xml_event_info >events.xml
    [ "$(xmllint --xpath 'string(//event[@name="PAPI_TOT_CYC"]/@desc)' events.xml)" = 'a <b> & c' ]
}

terminal_output_is_colored_and_wrapped() {
    run_on_terminal() { script -qec "stty rows 24 cols $1; TERM=xterm $prefix/bin/papi ${*:2}" /dev/null | tr -d '\r'; }
    NO_COLOR='' run_on_terminal 80 avail | grep $'^\e\[32mPAPI_TOT_CYC'
    NO_COLOR=1 run_on_terminal 80 avail >terminal_output
    grep '^PAPI_TOT_CYC' terminal_output
    [ "$(sed '1,/^$/d' terminal_output | awk 'length > 80')" = '' ]
    [ "$(run_tool_under_test avail | grep -c $'\e')" = 0 ]
}

manuals_and_completions_are_installed() {
    local link
    for link in "$prefix"/bin/papi_[!h]* "$prefix/bin/papi_hardware_avail"; do
        man -M "$prefix/share/man" "$(basename "$link")" | grep -e '--format'
    done
    man -M "$prefix/share/man" papi-native-avail | grep -e '--noqual'
    ls "$prefix"/share/{fish/vendor_completions.d/papi.fish,zsh/site-functions/_papi} "$prefix/bin/papi_hl_output_writer.py"
    # shellcheck source=/dev/null
    . "$prefix/share/bash-completion/completions/papi"
    local COMP_WORDS=(papi avail --tl) COMP_CWORD=2
    _papi papi --tl avail
    [ "${COMPREPLY[*]}" = --tlb ]
}

run_test hardware_info_matches_upstream
run_test preset_listing_matches_upstream
run_test user_event_listing_matches_upstream
run_test forced_pmu_event_listing_matches_upstream
run_test component_listing_matches_upstream
run_test measurement_format_matches_upstream
run_test exit_statuses_match_upstream
run_test forced_pmu_is_planned_from_its_description
run_test subcommands_support_format_and_output_options
run_test special_characters_are_escaped
run_test terminal_output_is_colored_and_wrapped
run_test manuals_and_completions_are_installed
