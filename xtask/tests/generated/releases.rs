//! `Release` converts to the constants and layouts of each release's own header.

use papi::internal::abi::*;

use crate::abi_table::{ReleaseAbi, parse_int};

/// For each constant of `abi` whose name has one of `prefixes`: its value in `abi`, and in our header.
fn list_constant_pairs(abi: ReleaseAbi, prefixes: &[&str]) -> Vec<(i32, i32)> {
    let pairs: Vec<_> = (abi.iter_rows("constant"))
        .filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        .map(|(name, value)| (parse_int(value), ReleaseAbi::get_header_abi().get_constant(name)))
        .collect();
    assert!(!pairs.is_empty());
    pairs
}

#[test]
fn preset_codes_match_each_release() {
    for abi in ReleaseAbi::iter_all() {
        let preset_count = abi.get_release().get_preset_count();
        assert_eq!(preset_count as i32, abi.get_constant("PAPI_END_idx"));
        for (preset, index) in PRESETS[..preset_count].iter().zip(0..) {
            assert_eq!(abi.get_constant(preset.name), PAPI_PRESET_MASK | index);
        }
    }
}

#[test]
fn modifiers_convert_to_the_constant_of_the_same_name() {
    for abi in ReleaseAbi::iter_all() {
        let prefixes = ["PAPI_ENUM_", "PAPI_PRESET_ENUM_", "PAPI_NTV_ENUM_"];
        for (release_value, header_value) in list_constant_pairs(abi, &prefixes) {
            assert_eq!(abi.get_release().convert_modifier(release_value), header_value);
        }
    }
}

#[test]
fn class_bits_convert_to_the_constant_of_the_same_name() {
    for abi in ReleaseAbi::iter_all() {
        for (release_value, header_value) in list_constant_pairs(abi, &["PAPI_PRESET_BIT_"]) {
            assert_eq!(abi.get_release().convert_event_type(header_value), release_value as u32);
        }
    }
}

#[test]
fn error_codes_convert_to_codes_that_the_release_defines() {
    for abi in ReleaseAbi::iter_all() {
        let error_count = abi.get_constant("PAPI_NUM_ERRORS");
        assert_eq!(abi.get_release().get_error_count(), error_count);
        for code in 1 - PAPI_NUM_ERRORS..0 {
            let converted_code = abi.get_release().convert_error_code(code);
            assert!((1 - error_count..0).contains(&converted_code));
            assert_eq!(converted_code == code, code > -error_count);
        }
    }
}

#[test]
fn event_info_of_each_release_is_a_prefix_of_the_header_struct() {
    for abi in ReleaseAbi::iter_all() {
        assert_eq!(abi.get_release().get_event_info_size(), abi.get_size("PAPI_event_info_t"));
        for (name, layout) in abi.iter_rows("field").filter(|row| row.0.starts_with("PAPI_event_info_t.")) {
            assert_eq!(ReleaseAbi::get_header_abi().find_value("field", name), Some(layout));
        }
    }
}

/// Each field has a distinct value, and `disabled` is a code that every release defines.
fn create_component_info() -> PAPI_component_info_t {
    let mut info = PAPI_component_info_t::zeroed();
    macro_rules! fill_fields {
        ($($text:ident)*; $($int:ident)*) => {
            $(text::copy_truncated_text(&mut info.$text, stringify!($text));)*
            for (field, value) in [$(&mut info.$int),*].into_iter().zip(100..) {
                *field = value;
            }
        };
    }
    fill_fields! {
        name short_name description version support_version kernel_version disabled_reason
        partially_disabled_reason;
        partially_disabled initialized CmpIdx num_cntrs num_mpx_cntrs num_preset_events
        num_native_events default_domain available_domains default_granularity
        available_granularities hardware_intr_sig component_type
    }
    info.disabled = PAPI_EPERM;
    info.pmu_names = std::array::from_fn(|index| (0x1000 + index) as *mut _);
    info.reserved = [7; 8];
    info.set_flags(component_flag::KERNEL_MULTIPLEX | component_flag::INHERIT);
    info
}

#[test]
fn component_info_has_the_field_offsets_of_each_release() {
    let info = create_component_info();
    for abi in ReleaseAbi::iter_all() {
        let release = abi.get_release();
        let encoded: Vec<u8> =
            release.encode_component_info(&info).iter().flat_map(|word| word.to_ne_bytes()).collect();
        assert_eq!(encoded.len(), abi.get_size("PAPI_component_info_t"));

        for (name, layout) in abi.iter_rows("field") {
            let Some(field) = name.strip_prefix("PAPI_component_info_t.") else {
                continue;
            };
            if layout.contains(':') {
                let [offset, bit] = parse_layout(layout);
                let is_set = encoded[offset] >> bit & 1 == 1;
                assert_eq!(is_set, ["kernel_multiplex", "inherit"].contains(&field), "{release} {field}");
                continue;
            }
            let [offset, size] = parse_layout(layout);
            let [header_offset, header_size] =
                parse_layout(ReleaseAbi::get_header_abi().find_value("field", name).unwrap());
            // SAFETY: c_abi.rs checks that this range is one field of `info`, so it has no padding.
            let expected = unsafe {
                std::slice::from_raw_parts((&raw const info).cast::<u8>().add(header_offset), header_size)
            };
            assert_eq!(encoded[offset..offset + size], expected[..size], "{release} {field}");
        }
    }
}

/// The offset and size of a field, or the byte and bit offsets of a bit-field.
fn parse_layout(layout: &str) -> [usize; 2] {
    let mut numbers = layout.split(['/', '.', ':']).map(|number| number.parse().unwrap());
    [numbers.next().unwrap(), numbers.next().unwrap()]
}
