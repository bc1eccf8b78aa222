//! The description of a component.

use std::ffi::{c_char, c_int, c_uint};

use super::{PAPI_HUGE_STR_LEN, PAPI_MAX_STR_LEN, PAPI_MIN_STR_LEN, PAPI_PMU_MAX};

/// A zero-sized placeholder for a C bit-field, which Rust lacks. The bit is stored in `reserved_bits`.
///
/// cbindgen:ignore
#[repr(C)]
#[derive(Clone, Copy)]
pub struct BitField([u8; 0]);

/// The result of PAPI_get_component_info.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_component_option {
    pub name: [c_char; PAPI_MAX_STR_LEN as usize],
    /// The prefix before ":::" in the names of its events.
    pub short_name: [c_char; PAPI_MIN_STR_LEN as usize],
    pub description: [c_char; PAPI_MAX_STR_LEN as usize],
    pub version: [c_char; PAPI_MIN_STR_LEN as usize],
    /// The version of the underlying library, if any.
    pub support_version: [c_char; PAPI_MIN_STR_LEN as usize],
    /// The version of the underlying driver, if any.
    pub kernel_version: [c_char; PAPI_MIN_STR_LEN as usize],
    pub disabled_reason: [c_char; PAPI_HUGE_STR_LEN as usize],
    /// 0 if the component is available, else an error code.
    pub disabled: c_int,
    pub partially_disabled_reason: [c_char; PAPI_HUGE_STR_LEN as usize],
    /// Nonzero if only part of the component is available.
    pub partially_disabled: c_int,
    pub initialized: c_int,
    /// The component's index.
    pub CmpIdx: c_int,
    /// The maximum number of events in one event set.
    pub num_cntrs: c_int,
    /// The maximum number of events in one multiplexed event set.
    pub num_mpx_cntrs: c_int,
    pub num_preset_events: c_int,
    pub num_native_events: c_int,
    pub default_domain: c_int,
    pub available_domains: c_int,
    pub default_granularity: c_int,
    pub available_granularities: c_int,
    /// The signal that delivers overflows.
    pub hardware_intr_sig: c_int,
    pub component_type: c_int,
    /// Unused entries are NULL.
    pub pmu_names: [*mut c_char; PAPI_PMU_MAX as usize],
    pub reserved: [c_int; 8],
    /// Overflows are detected by interrupt, not by polling.
    /// cbindgen:bitfield=1
    pub hardware_intr: BitField,
    /// That interrupt reports the exact instruction.
    /// cbindgen:bitfield=1
    pub precise_intr: BitField,
    /// Sampling uses POSIX timers.
    /// cbindgen:bitfield=1
    pub posix1b_timers: BitField,
    /// The kernel builds the profiles.
    /// cbindgen:bitfield=1
    pub kernel_profile: BitField,
    /// The kernel multiplexes.
    /// cbindgen:bitfield=1
    pub kernel_multiplex: BitField,
    /// A read needs no system call.
    /// cbindgen:bitfield=1
    pub fast_counter_read: BitField,
    /// The real timers need no system call.
    /// cbindgen:bitfield=1
    pub fast_real_timer: BitField,
    /// The virtual timers need no system call.
    /// cbindgen:bitfield=1
    pub fast_virtual_timer: BitField,
    /// Event sets can count other threads.
    /// cbindgen:bitfield=1
    pub attach: BitField,
    /// Those threads must be traced first.
    /// cbindgen:bitfield=1
    pub attach_must_ptrace: BitField,
    /// Events take qualifiers.
    /// cbindgen:bitfield=1
    pub cntr_umasks: BitField,
    /// Event sets can count one CPU.
    /// cbindgen:bitfield=1
    pub cpu: BitField,
    /// Event sets can count child threads and processes.
    /// cbindgen:bitfield=1
    pub inherit: BitField,
    /// cbindgen:bitfield=19
    reserved_bits: c_uint,
}
pub type PAPI_component_info_t = _papi_component_option;

impl _papi_component_option {
    /// The bit-fields, as a mask of [`component_flag`](super::component_flag) constants.
    pub fn get_flags(&self) -> c_uint {
        self.reserved_bits
    }

    /// Replaces all the bit-fields.
    pub fn set_flags(&mut self, flags: c_uint) {
        self.reserved_bits = flags;
    }
}
