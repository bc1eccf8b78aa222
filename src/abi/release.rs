//! The ABI differences between the supported PAPI releases.
//!
//! The rest of the crate uses the ABI of 7.2. A [`Release`] converts to and from the release that a
//! caller was compiled against.

use std::ffi::{c_char, c_int, c_uint};
use std::fmt;
use std::mem::offset_of;

use super::*;

/// The version that our header declares, with all four parts.
pub const PAPI_VERSION: c_int = Release::HEADER.to_version();
/// The version that a program compiled against our header passes to `PAPI_library_init`.
pub const PAPI_VER_CURRENT: c_uint = PAPI_VERSION.cast_unsigned();

/// A PAPI release whose ABI is supported. Later releases compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release {
    major: u8,
    minor: u8,
}

const V5_7: Release = Release::new(5, 7);
const V7_0: Release = Release::new(7, 0);
const V7_2: Release = Release::new(7, 2);
const V7_3: Release = Release::new(7, 3);

impl Release {
    /// The release of our own header.
    pub const HEADER: Release = V7_2;
    /// The oldest supported release. Earlier ones have a different `PAPI_component_info_t`.
    pub const OLDEST: Release = Release::new(5, 4);
    /// The newest supported release.
    pub const NEWEST: Release = V7_3;

    const fn new(major: u8, minor: u8) -> Release {
        Release { major, minor }
    }

    /// The release whose `PAPI_VER_CURRENT` is `version`.
    pub const fn from_version(version: c_int) -> Option<Release> {
        let [major, minor, 0, 0] = version.to_be_bytes() else {
            return None;
        };
        match (major, minor) {
            (5, 4..=7) | (6, 0) | (7, 0..=3) => Some(Release::new(major, minor)),
            _ => None,
        }
    }

    /// An exclusive upper bound of [`Release::to_index`].
    pub const INDEX_COUNT: usize = Release::NEWEST.to_index() + 1;

    /// A small index that is unique to the release.
    #[inline]
    pub const fn to_index(self) -> usize {
        (self.major - Release::OLDEST.major) as usize * 8 + self.minor as usize
    }

    /// The inverse of [`Release::to_index`].
    pub const fn from_index(index: usize) -> Release {
        Release::new((index / 8) as u8 + Release::OLDEST.major, (index % 8) as u8)
    }

    /// The release's `PAPI_VER_CURRENT`.
    pub const fn to_version(self) -> c_int {
        c_int::from_be_bytes([self.major, self.minor, 0, 0])
    }

    /// The number of [`PRESETS`] that the release defines.
    pub fn get_preset_count(self) -> usize {
        if self >= V7_3 { 110 } else { 108 }
    }

    /// The size of the caller's `PAPI_event_info_t`, which is a prefix of ours.
    pub fn get_event_info_size(self) -> usize {
        if self >= V7_2 { size_of::<PAPI_event_info_t>() } else { offset_of!(PAPI_event_info_t, num_quals) }
    }

    /// The `event_type` field for a preset with these `PAPI_PRESET_BIT_*` classes.
    pub fn convert_event_type(self, classes: c_int) -> c_uint {
        classes.cast_unsigned() >> u32::from(self < V7_2)
    }

    /// Converts the release's enumeration modifier to 7.2's. An invalid modifier stays invalid.
    pub fn convert_modifier(self, modifier: c_int) -> c_int {
        // 7.2 inserted one modifier before the preset classes and two after them.
        match modifier {
            _ if self >= V7_2 => modifier,
            preset @ 2..=14 => preset + 1,
            native @ 15.. => native.saturating_add(3),
            _ => modifier,
        }
    }

    /// The error code that enumeration returns after the last preset.
    pub fn get_end_of_presets_code(self) -> c_int {
        if self >= V7_2 { PAPI_EINVAL } else { PAPI_ENOEVNT }
    }

    /// The release's `PAPI_NUM_ERRORS`: its codes are those above the negative of this.
    pub fn get_error_count(self) -> c_int {
        let last_code = match self {
            _ if self >= V7_2 => PAPI_PARTIAL,
            _ if self >= V7_0 => PAPI_EMULPASS,
            _ if self >= V5_7 => PAPI_ECMP_DISABLED,
            _ => PAPI_ECOMBO,
        };
        1 - last_code
    }

    /// `code` if the release has it, else its most similar code.
    pub fn convert_error_code(self, code: c_int) -> c_int {
        match code {
            _ if code > -self.get_error_count() => code,
            PAPI_ECMP_DISABLED => PAPI_ENOCMP,
            PAPI_EDELAY_INIT | PAPI_PARTIAL => PAPI_ECMP,
            PAPI_EMULPASS => PAPI_ECNFLCT,
            _ => PAPI_EMISC,
        }
    }

    /// `info` in the release's layout. The PMU name pointers are copied unchanged.
    pub fn encode_component_info(self, info: &PAPI_component_info_t) -> Box<[u64]> {
        let (reason_len, pmu_count) =
            if self >= V7_0 { (info.disabled_reason.len(), info.pmu_names.len()) } else { (128, 40) };
        let mut encoder = StructEncoder::default();
        encoder.push_text(&info.name);
        encoder.push_text(&info.short_name);
        encoder.push_text(&info.description);
        encoder.push_text(&info.version);
        encoder.push_text(&info.support_version);
        encoder.push_text(&info.kernel_version);
        encoder.push_text(&info.disabled_reason[..reason_len]);
        encoder.push_ints(&[self.convert_error_code(info.disabled)]);
        if self >= V7_2 {
            encoder.push_text(&info.partially_disabled_reason);
            encoder.push_ints(&[info.partially_disabled]);
        }
        if self >= V7_0 {
            encoder.push_ints(&[info.initialized]);
        }
        encoder.push_ints(&[
            info.CmpIdx,
            info.num_cntrs,
            info.num_mpx_cntrs,
            info.num_preset_events,
            info.num_native_events,
            info.default_domain,
            info.available_domains,
            info.default_granularity,
            info.available_granularities,
            info.hardware_intr_sig,
            info.component_type,
        ]);
        encoder.push_pointers(&info.pmu_names[..pmu_count]);
        encoder.push_ints(&info.reserved);
        encoder.push_ints(&[info.get_flags().cast_signed()]);
        encoder.into_words()
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

/// Encodes a C struct, field by field.
#[derive(Default)]
struct StructEncoder(Vec<u8>);

impl StructEncoder {
    /// A `char` array as long as `text`, with a NUL at the end even if `text` was truncated.
    fn push_text(&mut self, text: &[c_char]) {
        self.0.extend(text[..text.len() - 1].iter().flat_map(|byte| byte.to_ne_bytes()));
        self.0.push(0);
    }

    fn push_ints(&mut self, ints: &[c_int]) {
        self.0.extend(ints.iter().flat_map(|int| int.to_ne_bytes()));
    }

    fn push_pointers(&mut self, pointers: &[*mut c_char]) {
        self.add_padding(align_of::<*mut c_char>());
        self.0.extend(pointers.iter().flat_map(|pointer| pointer.expose_provenance().to_ne_bytes()));
    }

    fn add_padding(&mut self, alignment: usize) {
        self.0.resize(self.0.len().next_multiple_of(alignment), 0);
    }

    fn into_words(mut self) -> Box<[u64]> {
        self.add_padding(size_of::<u64>());
        self.0.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_release(version: c_int) -> Release {
        Release::from_version(version).unwrap()
    }

    #[test]
    fn from_version_accepts_exactly_nine_releases() {
        let accepted: Vec<String> = (0..=0xffff)
            .filter_map(|high: c_int| Release::from_version(high << 16))
            .map(|release| release.to_string())
            .collect();
        assert_eq!(accepted.join(" "), "5.4 5.5 5.6 5.7 6.0 7.0 7.1 7.2 7.3");
        assert_eq!(Release::from_version(0x0700_0100), None);
        assert_eq!(Release::from_version(0x0702_0001), None);
    }

    #[test]
    fn release_round_trips_its_version_and_orders_by_it() {
        assert_eq!(get_release(0x0507_0000).to_version(), 0x0507_0000);
        assert!(get_release(0x0507_0000) < get_release(0x0600_0000));
    }

    #[test]
    fn convert_modifier_keeps_invalid_modifiers_invalid() {
        let release = get_release(0x0701_0000);
        assert!(release.convert_modifier(23) > PAPI_NTV_ENUM_GROUPS);
        assert_eq!(release.convert_modifier(c_int::MAX), c_int::MAX);
        assert_eq!(release.convert_modifier(-1), -1);
    }

    #[test]
    fn end_of_presets_code_changes_in_7_2() {
        assert_eq!(get_release(0x0701_0000).get_end_of_presets_code(), PAPI_ENOEVNT);
        assert_eq!(get_release(0x0702_0000).get_end_of_presets_code(), PAPI_EINVAL);
    }

    #[test]
    fn convert_error_code_maps_newer_codes_to_similar_ones() {
        let release = get_release(0x0506_0000);
        assert_eq!(release.get_error_count(), 25);
        assert_eq!(release.convert_error_code(PAPI_ECOMBO), PAPI_ECOMBO);
        assert_eq!(release.convert_error_code(PAPI_ECMP_DISABLED), PAPI_ENOCMP);
        assert_eq!(release.convert_error_code(PAPI_EMULPASS), PAPI_ECNFLCT);
        assert_eq!(release.convert_error_code(12), 12);
    }

    #[test]
    fn encode_component_info_truncates_the_reason_for_papi_6() {
        let mut info = PAPI_component_info_t::zeroed();
        text::copy_truncated_text(&mut info.disabled_reason, [b'x'; 500]);
        let words = get_release(0x0600_0000).encode_component_info(&info);
        assert_eq!(&words[632 / 8].to_ne_bytes(), b"xxxxxxx\0");
        assert_eq!(words[640 / 8], 0);
    }
}
