//! The C headers compile in every C and C++ dialect in which programs use PAPI's.

use crate::abi_table::ReleaseAbi;
use crate::include::{read_header, run_program};

const C_STANDARDS: [&str; 5] = ["c89", "gnu89", "c99", "c11", "gnu11"];
const CPP_STANDARDS: [&str; 2] = ["c++98", "c++17"];

/// Under each of `standards`, `source` must compile without a warning and exit with status 0.
fn check_program(standards: &[&str], extra_flags: &[&str], source: &str) {
    for standard in standards {
        let (compiler, file_name) =
            if standard.contains("++") { ("c++", "test.cpp") } else { ("cc", "test.c") };
        let standard_flag = format!("-std={standard}");
        run_program(
            compiler,
            &[&["-Wextra", "-pedantic", &standard_flag], extra_flags].concat(),
            file_name,
            source,
        );
    }
}

#[test]
fn macros_and_struct_tags_compile_in_every_dialect() {
    check_program(&[&C_STANDARDS[..], &CPP_STANDARDS].concat(), &[], include_str!("programs/macros.c"));
}

#[test]
fn preset_header_is_self_contained() {
    let source = "#include <papiStdEventDefs.h>\nint main(void) { return PAPI_END - PAPI_L1_DCM != 108; }\n";
    check_program(&["c89", "c++98"], &[], source);
}

#[test]
fn papi_5_sources_compile() {
    let source = include_str!("programs/papi5.c");
    check_program(&C_STANDARDS, &[], source);
    check_program(&CPP_STANDARDS, &["-DPAPI_CADDR_T_ADDRESSES"], source);
}

#[test]
fn constants_are_valid_in_case_labels_and_preprocessor_conditions() {
    let abi = ReleaseAbi::get_header_abi();
    let mut source = String::from("#include <papi.h>\nint main(void) {\n");
    for (name, value) in abi.iter_rows("constant") {
        source += &format!("switch ({name}) {{ case {name}: break; default: return 1; }}\n");
        // Presets expand to enumerators, which the preprocessor cannot evaluate, as in PAPI.
        let is_preset = abi.find_value("constant", &format!("{name}_idx")).is_some();
        if !is_preset && !name.ends_with("_idx") {
            source += &format!("#if {name} != {value}\n#error {name}\n#endif\n");
        }
    }
    check_program(&["c11", "c++17"], &["-Wundef"], &(source + "return 0;\n}\n"));
}

#[test]
fn version_macro_has_the_text_that_build_systems_match() {
    assert!(read_header("papi.h").contains("\n#define PAPI_VERSION PAPI_VERSION_NUMBER(7,2,0,0)\n"));
}
