#!/bin/bash
# Fortran programs count known numbers of page faults, with each include file, symbol mangling and link mode.
source "$(dirname "$0")/../support/harness.sh"
require_commands gfortran
sources=$root/ctests/abi/fixtures/fortran
support=$sources/support.f90
CC=gfortran
warning_flags=(-Wall -Wextra -Werror -Wno-unused-parameter)
export OMP_WAIT_POLICY=passive

# program_counts_with_include_file HEADER FLAG...: the source is in fixed form, unless a FLAG overrides that.
program_counts_with_include_file() {
    build_program count "-DCONSTANTS=\"$1\"" "${warning_flags[@]}" "${@:2}" "$sources/count.F" "$support"
    timeout 20 ./count
}

# mangled_symbol_resolves SYMBOL FLAG...
mangled_symbol_resolves() {
    program_counts_with_include_file fpapi.h "${@:2}"
    nm -u count | grep -x " *U $1"
}

# gfortran cannot write upper-case symbols, so they are renamed in its output.
upper_case_symbol_resolves() {
    gfortran -c -I"$prefix/include" '-DCONSTANTS="fpapi.h"' "$sources/count.F"
    nm -u count.o | awk '/papif_/ { print $2, toupper(substr($2, 1, length($2) - 1)) }' >renames
    objcopy --redefine-syms renames count.o
    build_program count count.o "$support"
    nm -u count | grep -x ' *U PAPIF_READ'
    timeout 20 ./count
}

static_library_counts_page_faults() {
    local libraries
    read -ra libraries <<<"$(pkg-config --static --libs-only-l papi)"
    gfortran -o count -I"$prefix/include" '-DCONSTANTS="fpapi.h"' "$sources/count.F" "$support" \
        "${libraries[@]/#-lpapi/$prefix/lib/libpapi.a}"
    nm count | grep ' T papif_read_$'
    timeout 20 ./count
}

module_compiles_without_warnings() {
    gfortran -c "${warning_flags[@]}" "$prefix/include/papi.f90"
    build_program calls -O0 -fopenmp "${warning_flags[@]}" "$sources/calls.f90" "$support"
}

module_calls_succeed() {
    PAPI_CSV_EVENT_FILE=$root/ctests/support/software_presets.csv timeout 20 ./calls "$1"
}

region_is_reported_under_its_unpadded_name() {
    PAPI_EVENTS=perf::PAGE-FAULTS PAPI_OUTPUT_DIRECTORY=$PWD module_calls_succeed regions
    cat papi_hl_output/*.json | tr -d ' \n' >report
    grep -E '"name": *"solve"' papi_hl_output/*.json
    grep -E '"region_value":"7[01][0-9][0-9]","read_1":"3[01][0-9][0-9]"' report
}

module_rejects_32_bit_values() {
    printf 'use papi\ninteger :: values(1), status\ncall PAPIF_read(0, values, status)\nend\n' >wrong.f90
    if LC_ALL=C gfortran -fsyntax-only wrong.f90 2>errors; then false; fi
    grep "Type mismatch in argument 'values'" errors
}

openmp_threads_count_independently() {
    build_program threads -fopenmp "${warning_flags[@]}" "$sources/threads.f90" "$support"
    timeout 20 ./threads
}

build_against_debian_papi() {
    gfortran -o "$@" -I"$debian/include" -L"$debian/lib" -Wl,-rpath-link,"$debian/lib" -lpapi
    readelf -d "$1" | grep -F '[libpapi.so.7.0]'
}

papi_7_0_binary_counts_page_faults() {
    build_against_debian_papi old '-DCONSTANTS="fpapi.h"' "$sources/count.F" "$support"
    LD_LIBRARY_PATH=$prefix/lib ldd old | grep -F "$prefix/lib/libpapi.so.7.0"
    LD_LIBRARY_PATH=$prefix/lib timeout 20 ./old
    LD_LIBRARY_PATH=$debian/lib LD_PRELOAD=$prefix/lib/libpapi.so timeout 20 ./old
}

descriptions_match_those_of_papi_7_0() {
    build_against_debian_papi describe "$sources/describe.F"
    LD_LIBRARY_PATH=$debian/lib timeout 20 ./describe >expected
    LD_LIBRARY_PATH=$prefix/lib timeout 20 ./describe >actual
    grep LD_PRELOAD actual
    diff expected actual
}

run_test program_counts_with_include_file fpapi.h
run_test program_counts_with_include_file f77papi.h
run_test program_counts_with_include_file f90papi.h -ffree-form
run_test mangled_symbol_resolves papif_read_
run_test mangled_symbol_resolves papif_read -fno-underscoring
run_test mangled_symbol_resolves papif_read__ -fsecond-underscore
run_test upper_case_symbol_resolves
run_test static_library_counts_page_faults
run_test module_compiles_without_warnings
for call_group in counting sets options inherit events rates papi5 machine devices; do
    run_test module_calls_succeed "$call_group"
done
run_test region_is_reported_under_its_unpadded_name
run_test module_rejects_32_bit_values
run_test openmp_threads_count_independently
debian=
require_dependency debian papi-debian "$(dpkg --print-architecture)"
run_test papi_7_0_binary_counts_page_faults
run_test descriptions_match_those_of_papi_7_0
