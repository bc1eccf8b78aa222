//! Enumerating events and describing one.

use std::ffi::{c_char, c_int, c_uint};

use super::{
    PAPI_2MAX_STR_LEN, PAPI_HUGE_STR_LEN, PAPI_MAX_COMP_QUALS, PAPI_MAX_INFO_TERMS, PAPI_MIN_STR_LEN,
};

/// PAPI_enum_event: the next event.
pub const PAPI_ENUM_EVENTS: c_int = 0;
/// Another name for PAPI_ENUM_EVENTS.
pub const PAPI_ENUM_ALL: c_int = PAPI_ENUM_EVENTS;
/// PAPI_enum_event: the first event of the same class: preset, native or user-defined.
pub const PAPI_ENUM_FIRST: c_int = 1;
/// PAPI_enum_event: the first preset that a component defines.
pub const PAPI_PRESET_ENUM_FIRST_COMP: c_int = 2;
/// PAPI_enum_event: the next preset that this machine can count.
pub const PAPI_PRESET_ENUM_AVAIL: c_int = 3;
/// Preset class: miscellaneous.
pub const PAPI_PRESET_ENUM_MSC: c_int = 4;
/// Preset class: instructions.
pub const PAPI_PRESET_ENUM_INS: c_int = 5;
/// Preset class: idle and stalled cycles.
pub const PAPI_PRESET_ENUM_IDL: c_int = 6;
/// Preset class: branches.
pub const PAPI_PRESET_ENUM_BR: c_int = 7;
/// Preset class: conditionals.
pub const PAPI_PRESET_ENUM_CND: c_int = 8;
/// Preset class: memory.
pub const PAPI_PRESET_ENUM_MEM: c_int = 9;
/// Preset class: any cache.
pub const PAPI_PRESET_ENUM_CACH: c_int = 10;
/// Preset class: the L1 caches.
pub const PAPI_PRESET_ENUM_L1: c_int = 11;
/// Preset class: the L2 cache.
pub const PAPI_PRESET_ENUM_L2: c_int = 12;
/// Preset class: the L3 cache.
pub const PAPI_PRESET_ENUM_L3: c_int = 13;
/// Preset class: TLBs.
pub const PAPI_PRESET_ENUM_TLB: c_int = 14;
/// Preset class: floating point.
pub const PAPI_PRESET_ENUM_FP: c_int = 15;
/// PAPI_enum_event: the next CPU preset.
pub const PAPI_PRESET_ENUM_CPU: c_int = 16;
/// PAPI_enum_event: the next CPU preset that this machine can count.
pub const PAPI_PRESET_ENUM_CPU_AVAIL: c_int = 17;
/// PAPI_enum_event: the next qualifier of a native event.
pub const PAPI_NTV_ENUM_UMASKS: c_int = 18;
/// PAPI_enum_event: the next combination of qualifiers.
pub const PAPI_NTV_ENUM_UMASK_COMBOS: c_int = 19;
/// Itanium only: events that take a code range.
pub const PAPI_NTV_ENUM_IARR: c_int = 20;
/// Itanium only: events that take a data range.
pub const PAPI_NTV_ENUM_DARR: c_int = 21;
/// Itanium only: events that match opcodes.
pub const PAPI_NTV_ENUM_OPCM: c_int = 22;
/// Itanium only: events that record instruction addresses.
pub const PAPI_NTV_ENUM_IEAR: c_int = 23;
/// Itanium only: events that record data addresses.
pub const PAPI_NTV_ENUM_DEAR: c_int = 24;
/// POWER only: the groups that hold an event.
pub const PAPI_NTV_ENUM_GROUPS: c_int = 25;
/// POWER only: the group's bits in an event code.
pub const PAPI_NTV_GROUP_AND_MASK: c_int = 0x00ff_0000;
/// POWER only: the position of those bits.
pub const PAPI_NTV_GROUP_SHIFT: c_int = 16;

/// `event_type` has one PAPI_PRESET_BIT_ for each class that the preset is in.
pub const PAPI_PRESET_BIT_MSC: c_int = 1 << PAPI_PRESET_ENUM_MSC;
pub const PAPI_PRESET_BIT_INS: c_int = 1 << PAPI_PRESET_ENUM_INS;
pub const PAPI_PRESET_BIT_IDL: c_int = 1 << PAPI_PRESET_ENUM_IDL;
pub const PAPI_PRESET_BIT_BR: c_int = 1 << PAPI_PRESET_ENUM_BR;
pub const PAPI_PRESET_BIT_CND: c_int = 1 << PAPI_PRESET_ENUM_CND;
pub const PAPI_PRESET_BIT_MEM: c_int = 1 << PAPI_PRESET_ENUM_MEM;
pub const PAPI_PRESET_BIT_CACH: c_int = 1 << PAPI_PRESET_ENUM_CACH;
pub const PAPI_PRESET_BIT_L1: c_int = 1 << PAPI_PRESET_ENUM_L1;
pub const PAPI_PRESET_BIT_L2: c_int = 1 << PAPI_PRESET_ENUM_L2;
pub const PAPI_PRESET_BIT_L3: c_int = 1 << PAPI_PRESET_ENUM_L3;
pub const PAPI_PRESET_BIT_TLB: c_int = 1 << PAPI_PRESET_ENUM_TLB;
pub const PAPI_PRESET_BIT_FP: c_int = 1 << PAPI_PRESET_ENUM_FP;

/// Marks an event that is computed from others.
pub const PAPI_DERIVED: c_int = 1;

/// `location`: measured in one core.
pub const PAPI_LOCATION_CORE: c_int = 0;
/// `location`: measured in one CPU.
pub const PAPI_LOCATION_CPU: c_int = 1;
/// `location`: measured for a whole socket.
pub const PAPI_LOCATION_PACKAGE: c_int = 2;
/// `location`: measured outside the cores.
pub const PAPI_LOCATION_UNCORE: c_int = 3;

/// `data_type`: the 64 bits are a signed integer.
pub const PAPI_DATATYPE_INT64: c_int = 0;
/// `data_type`: the 64 bits are an unsigned integer.
pub const PAPI_DATATYPE_UINT64: c_int = 1;
/// `data_type`: the 64 bits are a double.
pub const PAPI_DATATYPE_FP64: c_int = 2;
/// `data_type`: the 64 bits are flags.
pub const PAPI_DATATYPE_BIT64: c_int = 3;

/// `value_type`: a cumulative counter.
pub const PAPI_VALUETYPE_RUNNING_SUM: c_int = 0;
/// `value_type`: a gauge, such as a temperature.
pub const PAPI_VALUETYPE_ABSOLUTE: c_int = 1;

/// `timescope`: covers the time since PAPI_start.
pub const PAPI_TIMESCOPE_SINCE_START: c_int = 0;
/// `timescope`: covers the time since the previous read.
pub const PAPI_TIMESCOPE_SINCE_LAST: c_int = 1;
/// `timescope`: is valid until the next read.
pub const PAPI_TIMESCOPE_UNTIL_NEXT: c_int = 2;
/// `timescope`: is an instantaneous value.
pub const PAPI_TIMESCOPE_POINT: c_int = 3;

/// `update_type`: may change at any time.
pub const PAPI_UPDATETYPE_ARBITRARY: c_int = 0;
/// `update_type`: changes when its source reports.
pub const PAPI_UPDATETYPE_PUSH: c_int = 1;
/// `update_type`: fetched at each read.
pub const PAPI_UPDATETYPE_PULL: c_int = 2;
/// `update_type`: changes at the rate `update_freq`.
pub const PAPI_UPDATETYPE_FIXEDFREQ: c_int = 3;

/// The result of PAPI_get_event_info.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct event_info {
    pub event_code: c_uint,
    /// The event's name.
    pub symbol: [c_char; PAPI_HUGE_STR_LEN as usize],
    pub short_descr: [c_char; PAPI_MIN_STR_LEN as usize],
    pub long_descr: [c_char; PAPI_HUGE_STR_LEN as usize],
    pub component_index: c_int,
    /// Empty for a plain count.
    pub units: [c_char; PAPI_MIN_STR_LEN as usize],
    pub location: c_int,
    pub data_type: c_int,
    pub value_type: c_int,
    pub timescope: c_int,
    pub update_type: c_int,
    pub update_freq: c_int,
    /// The entries of `code` and `name` in use; 0 for a preset that is unavailable.
    pub count: c_uint,
    /// A preset's classes.
    pub event_type: c_uint,
    /// How the terms combine: "NOT_DERIVED", "DERIVED_ADD" and so on.
    pub derived: [c_char; PAPI_MIN_STR_LEN as usize],
    /// The formula, for "DERIVED_POSTFIX".
    pub postfix: [c_char; PAPI_2MAX_STR_LEN as usize],
    /// The codes of the terms.
    pub code: [c_uint; PAPI_MAX_INFO_TERMS as usize],
    /// The names of the terms.
    pub name: [[c_char; PAPI_2MAX_STR_LEN as usize]; PAPI_MAX_INFO_TERMS as usize],
    /// Caveats, if any.
    pub note: [c_char; PAPI_HUGE_STR_LEN as usize],
    /// The entries of `quals` and `quals_descrs` in use.
    pub num_quals: c_int,
    pub quals: [[c_char; PAPI_HUGE_STR_LEN as usize]; PAPI_MAX_COMP_QUALS as usize],
    pub quals_descrs: [[c_char; PAPI_HUGE_STR_LEN as usize]; PAPI_MAX_COMP_QUALS as usize],
}
pub type PAPI_event_info_t = event_info;
