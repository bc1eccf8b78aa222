# shellcheck shell=bash
# Compares the two libraries' results, retries differences, and reports. Sourced by conformance/run.
: "${script_directory:?}" "${work_directory:?}"

readonly max_retries=5
readonly max_retried_tests=12 # more differences than this on one target are not timing noise

declare -A counts # by TARGET/SUITE/COLUMN
passed=0 failed=0 skipped=0

# read_result TARGET DIR TEST: sets $verdict and $status. A pass that stopped no event set,
# where the real PAPI's run stopped one, measured nothing and is a skip.
verdict='' status=''
read_result() {
    local progress expected
    verdict=not-run
    [[ -e $2/$3.result ]] || return 0
    read -r verdict status _ progress <"$2/$3.result"
    read -r _ _ _ expected <"$work_directory/$1/papi/results/$3.result"
    [[ $verdict/$progress/$expected != pass/idle/counted ]] || verdict=skip
}

is_excluded() { [[ -v exclusion_reasons[$1/$2] ]]; }
has_passed() { read_result "$@"; [[ $verdict == pass ]]; }
has_papi_passed() { has_passed "$1" "$work_directory/$1/papi/results" "$2"; }

# Timing explains neither a failed build nor a crash.
is_retryable() { [[ $verdict == timeout ]] || { [[ $verdict != does-not-build ]] && ((status < 128)); }; }

# retry_test TARGET TEST: many tests compare timings within a tolerance, and sometimes exceed it on
# either library. A difference counts only if every retry on an idle machine repeats it.
# Sets $outcome to passed, failed, or unreliable when the real PAPI does not pass each time.
outcome=
retry_test() {
    local round
    outcome=failed
    for ((round = 1; round <= max_retries; round++)); do
        run_tests "$1" ours "$work_directory/$1/ours/retry-$round" "$2"
        if has_passed "$1" "$work_directory/$1/ours/retry-$round" "$2"; then
            outcome=passed
            return
        fi
        is_retryable || { outcome=failed; return; }
        run_tests "$1" papi "$work_directory/$1/papi/retry-$round" "$2"
        has_passed "$1" "$work_directory/$1/papi/retry-$round" "$2" || outcome=unreliable
    done
}

increment_count() { counts[$1/${2%/*}/$3]=$((${counts[$1/${2%/*}/$3]:-0} + 1)); }
get_log_path() { realpath --relative-base=. "$work_directory/$1/ours/results/$2.log"; }

# resolve_differences TARGET TEST...
resolve_differences() {
    local target=$1 test first_verdict
    shift
    for test; do
        read_result "$target" "$work_directory/$target/ours/results" "$test"
        first_verdict=$verdict outcome=failed
        if (($# <= max_retried_tests)) && is_retryable; then retry_test "$target" "$test"; fi
        case $outcome in
        passed)
            echo "ok $test: passed on a retry; first run: $first_verdict, $(get_log_path "$target" "$test")"
            increment_count "$target" "$test" ours
            ((++passed))
            ;;
        unreliable)
            echo "skip $test: the real PAPI passes it only sometimes; ours: $first_verdict, $(get_log_path "$target" "$test")"
            ((++skipped))
            ;;
        failed)
            echo "FAIL $test: the real PAPI passes; ours: $first_verdict, $(get_log_path "$target" "$test")"
            ((++failed))
            ;;
        esac
    done
}

# compare_results TARGET TEST...: also lists both verdicts for each test in TARGET/summary.txt.
compare_results() {
    local target=$1 test papi_verdict differences=()
    shift
    : >"$work_directory/$target/summary.txt"
    for test; do
        increment_count "$target" "$test" tests
        if is_excluded "$target" "$test"; then
            echo "skip $test: excluded: ${exclusion_reasons[$target/$test]}"
            printf '%-44s excluded\n' "$test" >>"$work_directory/$target/summary.txt"
            ((++skipped))
            continue
        fi
        read_result "$target" "$work_directory/$target/papi/results" "$test"
        papi_verdict=$verdict
        read_result "$target" "$work_directory/$target/ours/results" "$test"
        printf '%-44s papi: %-15s ours: %s\n' "$test" "$papi_verdict" "$verdict" >>"$work_directory/$target/summary.txt"
        if [[ $papi_verdict != pass ]]; then
            [[ $verdict != pass ]] || increment_count "$target" "$test" only-ours
            continue
        fi
        increment_count "$target" "$test" papi
        if [[ $verdict == pass ]]; then
            echo "ok $test"
            increment_count "$target" "$test" ours
            ((++passed))
        else
            differences+=("$test")
        fi
    done
    resolve_differences "$target" "${differences[@]}"
}

# print_table TARGET...: "only ours" is known only when every test ran on ours.
print_table() {
    local format="%-6s %-18s %6s %12s %12s${all:+ %10s}\n" target suite column row
    # shellcheck disable=SC2059
    printf "\n$format" target suite tests 'PAPI passes' 'ours passes' ${all:+'only ours'}
    for target; do
        for suite in ctests ftests validation_tests perf_event sde sysdetect; do
            [[ -n ${counts[$target/$suite/tests]:-} ]] || continue
            row=()
            for column in tests papi ours ${all:+only-ours}; do row+=("${counts[$target/$suite/$column]:-0}"); done
            # shellcheck disable=SC2059
            printf "$format" "$target" "$suite" "${row[@]}"
        done
    done
    echo
}
