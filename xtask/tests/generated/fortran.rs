//! The Fortran include files define every constant of PAPI 7.2, in both source forms.

use crate::abi_table::{ReleaseAbi, parse_int};
use crate::include::run_program;

/// PAPI's own Fortran include files define only a subset of its C constants.
fn check_constants(include_line: &str, file_names: [&str; 2]) {
    let mut constants = ReleaseAbi::list_header_constants();
    constants.retain(|(name, _)| !name.ends_with("_idx"));
    let statements: String = constants.iter().map(|(name, _)| format!("      PRINT *, {name}\n")).collect();
    let source = format!("      PROGRAM P\n      IMPLICIT NONE\n{include_line}\n{statements}      END\n");
    for file_name in file_names {
        // -pedantic would reject PAPI_L1_DCM, the minimum integer.
        let output = run_program("gfortran", &[], file_name, &source);
        assert_eq!(output.lines().count(), constants.len());
        for ((name, expected), actual) in constants.iter().zip(output.lines()) {
            assert_eq!(actual.trim().parse(), Ok(parse_int(expected)), "{name} in {file_name}");
        }
    }
}

#[test]
fn fpapi_h_defines_every_constant() {
    check_constants("#include \"fpapi.h\"", ["fixed.F", "free.F90"]);
}

#[test]
fn f77papi_h_defines_every_constant() {
    check_constants("      INCLUDE 'f77papi.h'", ["fixed.f", "free.f90"]);
}

#[test]
fn f90papi_h_defines_every_constant() {
    check_constants("      INCLUDE 'f90papi.h'", ["fixed.f", "free.f90"]);
}
