//! Sizes of the strings and arrays inside the structs.

use std::ffi::c_int;

/// Bytes in a short string, its NUL included.
pub const PAPI_MIN_STR_LEN: c_int = 64;
/// Bytes in a name; PAPI_event_code_to_name writes at most this many.
pub const PAPI_MAX_STR_LEN: c_int = 128;
/// Bytes in a formula or in the name of one of its terms.
pub const PAPI_2MAX_STR_LEN: c_int = 256;
/// Bytes in a path or a description.
pub const PAPI_HUGE_STR_LEN: c_int = 1024;
/// The maximum number of PMUs that a component lists.
pub const PAPI_PMU_MAX: c_int = 80;
/// The maximum number of terms in a derived event.
pub const PAPI_MAX_INFO_TERMS: c_int = 12;
/// The maximum number of qualifiers that an event lists.
pub const PAPI_MAX_COMP_QUALS: c_int = 8;
/// The maximum number of caches, and of TLBs, in one level of the memory hierarchy.
pub const PAPI_MH_MAX_LEVELS: c_int = 6;
/// The maximum number of levels in the memory hierarchy.
pub const PAPI_MAX_MEM_HIERARCHY_LEVELS: c_int = 4;
/// For source compatibility; it does not limit the number of event sets.
pub const PAPI_INIT_SLOTS: c_int = 64;
