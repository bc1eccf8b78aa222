#!/bin/bash
# A list of presets that fits the counters under PAPI 7.2 fits under our library.
# MODELS and LIST_COUNT widen the comparison.
source "$(dirname "$0")/../support/harness.sh"
conda=
require_dependency conda papi-conda
list_count=${LIST_COUNT:-300}
source=$root/ctests/x86/fixtures/preset_lists.c
build_program ours -Wall -Wextra -Werror "$source" -ldl
"${CC:-cc}" -O2 -o reference "$source" -I"$conda/include" -L"$conda/lib" -Wl,-rpath,"$conda/lib" -lpapi -ldl

# Prints the presets for which a CPU table, with what it inherits, has a `differs` line.
list_differences() {
    awk -v directory="$root/data/cpus" -v table="$1" '
        function read_table(name,    path, field_index) {
            path = directory "/" name ".txt"
            while ((getline < path) > 0) {
                if ($1 == "like") read_table($2)
                else if ($1 == "differs") differs[$2]
                else if ($1 == "preset") delete differs[$2]
                else if ($1 == "agrees" || $1 == "without") for (field_index = 2; field_index <= NF; field_index++) delete differs[$field_index]
            }
        }
        BEGIN { read_table(table); for (preset in differs) print preset }'
}

# Sets `presets` to those that PAPI and our library both offer on MODEL, except those on standard input.
select_presets() {
    mapfile -t presets < <(grep -vxFf - "$1.reference" | grep -xFf "$1.ours")
    [ ${#presets[@]} -ge 3 ]
}

each_program_loads_its_own_library() {
    run_on_simulator 0 spr ./ours library | grep "^$prefix/"
    run_on_simulator 0 spr ./reference library | grep "^$conda/"
}

# Also checks each triple in reverse order.
every_flop_triple_fits() {
    grep -vE '_(OPS|VEC_.*|FP_INS|F.._INS)$' "$1.reference" >other_presets
    select_presets "$1" <other_presets || skip_test "PAPI has fewer than three flop presets"
    run_on_simulator 0 "$1" ./reference triples "${presets[@]}" >lists
    if [ "$1" = spr ]; then [ "$(wc -l <lists)" = 35 ]; fi
    [ -s lists ] || skip_test "no flop triple fits under PAPI"
    awk '{ print; print $3, $2, $1 }' lists | run_on_simulator 0 "$1" ./ours check >rejected_lists
    diff /dev/null rejected_lists
}

at_least_99_percent_of_random_lists_fit() {
    select_presets "$1" </dev/null
    run_on_simulator 0 "$1" ./reference random "$list_count" "${presets[@]}" >lists
    run_on_simulator 0 "$1" ./ours check <lists | tee rejected_lists
    [ $((100 * $(wc -l <rejected_lists))) -le "$list_count" ]
    diff /dev/null <(grep -vwFf "$1.differences" rejected_lists)
}

full_lists_fit_unless_a_formula_differs() {
    select_presets "$1" <"$1.differences"
    run_on_simulator 0 "$1" ./reference full $((list_count / 3)) "${presets[@]}" >lists
    run_on_simulator 0 "$1" ./ours check <lists >rejected_lists
    diff /dev/null rejected_lists
}

run_test each_program_loads_its_own_library
for model in ${MODELS:-spr icx zen4}; do
    for library in ours reference; do run_on_simulator 0 "$model" "./$library" available >"$model.$library"; done
    list_differences "$(sed 's/icx/icl/; s/emr\|gnr/spr/' <<<"$model")" >"$model.differences"
    run_test every_flop_triple_fits "$model"
    run_test at_least_99_percent_of_random_lists_fit "$model"
    run_test full_lists_fit_unless_a_formula_differs "$model"
done
