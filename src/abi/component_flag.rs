//! The bit-fields of `PAPI_component_info_t`, for its `set_flags`. Each has its field's name.

use std::ffi::c_uint;

const _: () = assert!(cfg!(target_endian = "little"), "big-endian C fills bit-fields from the top");

pub const HARDWARE_INTR: c_uint = 1 << 0;
pub const PRECISE_INTR: c_uint = 1 << 1;
pub const POSIX1B_TIMERS: c_uint = 1 << 2;
pub const KERNEL_PROFILE: c_uint = 1 << 3;
pub const KERNEL_MULTIPLEX: c_uint = 1 << 4;
pub const FAST_COUNTER_READ: c_uint = 1 << 5;
pub const FAST_REAL_TIMER: c_uint = 1 << 6;
pub const FAST_VIRTUAL_TIMER: c_uint = 1 << 7;
pub const ATTACH: c_uint = 1 << 8;
pub const ATTACH_MUST_PTRACE: c_uint = 1 << 9;
pub const CNTR_UMASKS: c_uint = 1 << 10;
pub const CPU: c_uint = 1 << 11;
pub const INHERIT: c_uint = 1 << 12;
