//! The bit layout of an event code. These constants go into `papiStdEventDefs.h`.

use std::ffi::{c_int, c_uint};

/// The bit that marks a preset.
pub const PAPI_PRESET_MASK: c_int = -2147483647 - 1;
/// The bit that marks a native event.
pub const PAPI_NATIVE_MASK: c_int = 0x4000_0000;
/// Both bits together mark a user-defined event.
pub const PAPI_UE_MASK: c_int = PAPI_PRESET_MASK | PAPI_NATIVE_MASK;
/// Extracts the index of a preset.
pub const PAPI_PRESET_AND_MASK: c_int = 0x7fff_ffff;
/// Extracts the index of a native event.
pub const PAPI_NATIVE_AND_MASK: c_uint = 0xbfff_ffff_u32;
/// Extracts the index of a user-defined event.
pub const PAPI_UE_AND_MASK: c_int = 0x3fff_ffff;

/// The number of codes reserved for CPU presets.
pub const PAPI_MAX_PRESET_EVENTS: c_int = 128;
/// The number of codes reserved for user-defined events.
pub const PAPI_MAX_USER_EVENTS: c_int = 50;
/// The maximum length of the formula of a user-defined event.
pub const USER_EVENT_OPERATION_LEN: c_int = 512;
