#!/bin/bash
# Compares papi_hl_output_writer with the script of upstream PAPI.
source "$(dirname "$0")/common.sh"
require_commands python3
require_dependency peer papi-conda

run_writer() { timeout 60 "$prefix/bin/papi_hl_output_writer" "$@"; }

# assert_matches_upstream ARGUMENT...: stdout and the output file equal those of the script, byte for byte, for each type and notation.
assert_matches_upstream() {
    local type notation
    for type in summary:papi_sum.json detail:papi.json; do
        for notation in raw derived; do
            python3 "$peer/bin/papi_hl_output_writer.py" "$@" --type "${type%:*}" --notation=$notation >expected_output
            mv "${type#*:}" expected_file
            run_writer "$@" --type "${type%:*}" --notation=$notation | diff - expected_output
            cmp "${type#*:}" expected_file
        done
    done
}

output_matches_upstream_for_many_ranks() {
    generate_run run 4 3
    assert_matches_upstream --source_dir run
}

output_matches_upstream_for_threads_reads_and_gauges() {
    assert_matches_upstream --source_file "$samples/format-1-detail/rank_000003.json"
}

# Whole hundredths of a second, since the script divides by the rounded time.
output_matches_upstream_for_rates() {
    write_rank_file plain.json '[["a",-1,2000000000,7000000], ["a",-1,500000000,1000000], ["é\n",-1,30000000,123456]]'
    mkdir run
    jq '{event_definitions: {E: {component: "perf_event", type: "delta"}}} + . | .threads[].regions[].cycles = "1"' plain.json |
        sed 's/"E"/"PAPI_FP_OPS"/' >run/rank_7.json
    assert_matches_upstream --source_dir run
}

writer_counts_calls_in_summary_and_papi_6_files() {
    run_writer --source "$samples/format-1-summary" --notation raw |
        jq -e '.["\"step\""] | .region_count == 2 and .cycles == {total: 107068, min: 49062, median: null, max: 58006}'
    run_writer --source "$samples/papi-6" | jq -e '.solve == {"Region count": 4, "Real time in s": 3, IPC: 1.5}'
}

truncated_file_is_reported_and_skipped() {
    local type status
    generate_run papi_hl_output 2 2
    for type in summary detail; do
        run_writer --type $type >expected
        head -c 2000 papi_hl_output/rank_000000.json | sed s/solve/other/ >papi_hl_output/rank_000000_1.json
        run_writer --type $type >actual 2>errors || status=$?
        [ "$status" = 1 ]
        diff actual expected
        grep 'rank_000000_1.json: the file is truncated' errors
        rm papi_hl_output/rank_000000_1.json
    done
}

exit_codes_match_upstream() {
    local arguments actual_status expected_status
    for arguments in '--source_dir absent' '--source_dir . --type other' '--source_dir . --source_file x' --unknown; do
        actual_status=0 expected_status=0
        # shellcheck disable=SC2086 # several words
        run_writer $arguments 2>errors || actual_status=$?
        # shellcheck disable=SC2086
        python3 "$peer/bin/papi_hl_output_writer.py" $arguments || expected_status=$?
        [ "$actual_status" = "$expected_status" ]
        [ -s errors ]
    done
}

run_isolated_tests output_matches_upstream_for_many_ranks output_matches_upstream_for_threads_reads_and_gauges \
    output_matches_upstream_for_rates writer_counts_calls_in_summary_and_papi_6_files truncated_file_is_reported_and_skipped \
    exit_codes_match_upstream
