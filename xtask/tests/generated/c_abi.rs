//! The C headers and the Rust types match PAPI 7.2's ABI.

use papi::internal::abi::*;
use xtask::compiler::run_c_statements;
use xtask::headers::iter_constant_names;
use xtask::output::resolve_path;

use crate::abi_table::ReleaseAbi;
use crate::include::read_header;

/// `format_probe` maps a row's name and value to a C statement that prints the value in the table's notation.
fn check_rows(rows: Vec<(&str, &str)>, format_probe: impl Fn(&str, &str) -> String) {
    let statements: String = rows.iter().map(|(name, value)| format_probe(name, value) + "\n").collect();
    let output = run_c_statements(&resolve_path("include"), &statements).unwrap();
    assert!(!rows.is_empty());
    assert_eq!(output.lines().count(), rows.len());
    for ((name, expected), actual) in rows.into_iter().zip(output.lines()) {
        assert_eq!(actual, expected, "{name}");
    }
}

#[test]
fn constants_have_the_expected_value_and_type() {
    check_rows(ReleaseAbi::list_header_constants(), |name, _| {
        format!(r#"printf("%lld%s\n", (long long){name}, _Generic({name}, int: "", unsigned: "u"));"#)
    });
}

#[test]
fn structs_have_the_expected_size() {
    let rows = ReleaseAbi::get_header_abi().iter_rows("sizeof").collect();
    check_rows(rows, |name, _| format!(r#"printf("%zu\n", sizeof({name}));"#));
}

#[test]
fn fields_and_bit_fields_have_the_expected_offset_and_size() {
    check_rows(ReleaseAbi::get_header_abi().iter_rows("field").collect(), |name, layout| {
        let (type_name, field) = name.split_once('.').unwrap();
        if layout.contains('/') {
            return format!(
                r#"printf("%zu/%zu\n", offsetof({type_name}, {field}), sizeof((({type_name} *)0)->{field}));"#
            );
        }
        format!(
            r#"{{
                {type_name} object;
                size_t last_bit = 0, width = 0;
                memset(&object, 0, sizeof object);
                object.{field}--;
                for (size_t bit = 0; bit < 8 * sizeof object; bit++)
                    if (((unsigned char *)&object)[bit / 8] >> bit % 8 & 1)
                        last_bit = bit, width++;
                printf("%zu.%zu:%zu\n", (last_bit + 1 - width) / 8, (last_bit + 1 - width) % 8, width);
            }}"#
        )
    });
}

#[test]
fn headers_define_only_constants_that_some_release_has() {
    let headers = read_header("papi.h") + &read_header("papiStdEventDefs.h");
    for name in iter_constant_names(&headers).filter(|name| !name.starts_with("PAPIX_")) {
        assert!(ReleaseAbi::iter_all().any(|abi| abi.find_value("constant", name).is_some()), "{name}");
    }
}

#[test]
fn rust_structs_have_the_size_of_the_c_structs() {
    macro_rules! list_sizes {
        ($($name:ident)*) => { [$((stringify!($name), size_of::<$name>())),*] };
    }
    let sizes = list_sizes! {
        PAPI_addr_range_option_t PAPI_address_map_t PAPI_all_thr_spec_t PAPI_attach_option_t
        PAPI_component_info_t PAPI_cpu_option_t PAPI_debug_option_t PAPI_dmem_info_t
        PAPI_domain_option_t PAPI_event_info_t PAPI_exe_info_t PAPI_granularity_option_t
        PAPI_hw_info_t PAPI_inherit_option_t PAPI_itimer_option_t PAPI_mh_cache_info_t
        PAPI_mh_info_t PAPI_mh_level_t PAPI_mh_tlb_info_t PAPI_mpx_info_t PAPI_multiplex_option_t
        PAPI_option_t PAPI_preload_info_t PAPI_shlib_info_t PAPI_sprofil_t
    };
    let abi = ReleaseAbi::get_header_abi();
    assert_eq!(sizes.len(), abi.iter_rows("sizeof").count());
    for (name, size) in sizes {
        assert_eq!(size, abi.get_size(name), "{name}");
    }
}

#[test]
fn rust_flags_match_the_c_bit_fields() {
    macro_rules! list_flags {
        ($($name:ident)*) => { [$((stringify!($name), component_flag::$name)),*] };
    }
    let flags = list_flags! {
        HARDWARE_INTR PRECISE_INTR POSIX1B_TIMERS KERNEL_PROFILE KERNEL_MULTIPLEX FAST_COUNTER_READ
        FAST_REAL_TIMER FAST_VIRTUAL_TIMER ATTACH ATTACH_MUST_PTRACE CNTR_UMASKS CPU INHERIT
    };
    let flags_offset = std::mem::offset_of!(PAPI_component_info_t, hardware_intr);
    for (name, flag) in flags {
        let field = format!("PAPI_component_info_t.{}", name.to_lowercase());
        let bit = flag.ilog2() as usize;
        let layout = format!("{}.{}:1", flags_offset + bit / 8, bit % 8);
        assert_eq!(ReleaseAbi::get_header_abi().find_value("field", &field), Some(&*layout), "{name}");
    }
}
