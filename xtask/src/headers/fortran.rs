//! Generates the Fortran include files, and `papi.f90` with an interface for each subroutine.

use papi_capi::fortran::{Signature, iter_signatures};

const LICENSE: &str = "SPDX-License-Identifier: BSD-3-Clause";
const C_KINDS: &str = "c_float, c_int, c_long_long";
const FREE_FORM_WIDTH: usize = 100;
const FIXED_FORM_WIDTH: usize = 72;

/// The file name and text of each file. `constants` are names and values.
pub fn generate_fortran_files(notice: &str, constants: &[(&str, i32)]) -> [(&'static str, String); 4] {
    let declare_constants = |declare: fn(&str, &str) -> String| -> String {
        constants.iter().map(|&(name, value)| declare(name, &format_integer(value))).collect()
    };
    // `!` comments, and statements in columns 7 to 72, are valid in both fixed and free form.
    let format_include = |declare| {
        let title = "The PAPI constants for Fortran, in fixed or free form.";
        format!("! {title}\n! {LICENSE}\n! {notice}\n\n{}", declare_constants(declare))
    };
    let parameters =
        declare_constants(|name, value| format!("  integer(c_int), parameter :: {name} = {value}\n"));
    let interfaces = iter_signatures().map(format_interface).collect::<Vec<_>>().join("\n");
    let module = format!(
        "! The papi module. Compile this file with the compiler of your program, and link with -lpapi.\n\
         ! A subroutine without a comment is documented in papi.h, at the C function of the same name.\n\
         ! {LICENSE}\n! {notice}\n\n\
         module papi\n  use, intrinsic :: iso_c_binding, only: {C_KINDS}\n  implicit none\n  \
         private :: {C_KINDS}\n\n{parameters}\n  interface\n{interfaces}  end interface\nend module papi\n"
    );
    [
        ("fpapi.h", format_include(|name, value| format!("#define {name} {value}\n"))),
        ("f77papi.h", format_include(format_f77_parameter)),
        ("f90papi.h", format_include(format_f90_parameter)),
        ("papi.f90", module),
    ]
}

fn format_integer(value: i32) -> String {
    // Fortran parses the sign and the digits separately, and 2147483648 is out of range.
    if value == i32::MIN { "(-2147483647 - 1)".into() } else { value.to_string() }
}

fn format_f77_parameter(name: &str, value: &str) -> String {
    format!("      INTEGER {name}\n      PARAMETER ({name} = {value})\n")
}

fn format_f90_parameter(name: &str, value: &str) -> String {
    let line = format!("      INTEGER, PARAMETER :: {name} = {value}");
    if line.len() <= FIXED_FORM_WIDTH { line + "\n" } else { format_f77_parameter(name, value) }
}

/// The interface is not `bind(C)`, which would omit the hidden string lengths.
fn format_interface(signature: &Signature) -> String {
    let mut text: String = signature.doc.iter().map(|line| format!("    !{line}\n")).collect();
    let mut line = format!("    subroutine PAPIF_{}(", signature.name);
    for (index, (name, _)) in signature.arguments.iter().enumerate() {
        if index > 0 {
            line += ", ";
        }
        if line.len() + name.len() + ", &".len() > FREE_FORM_WIDTH {
            text += &format!("{line}&\n");
            line = " ".repeat(8);
        }
        line += name;
    }
    text += &format!("{line})\n      import\n");
    for (name, declaration) in signature.arguments {
        text += &format!("      {}{} :: {name}\n", declaration.type_name, declaration.attributes);
    }
    text + "    end subroutine\n"
}
