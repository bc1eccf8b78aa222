//! The domains, granularities and states of an event set.

use std::ffi::{c_int, c_uint};

/// The null event set handle, which PAPI_create_eventset requires as input.
pub const PAPI_NULL: c_int = -1;

/// Domain: user mode.
pub const PAPI_DOM_USER: c_int = 0x1;
/// Domain: kernel mode.
pub const PAPI_DOM_KERNEL: c_int = 0x2;
/// Domain: all other processor modes.
pub const PAPI_DOM_OTHER: c_int = 0x4;
/// Domain: the hypervisor.
pub const PAPI_DOM_SUPERVISOR: c_int = 0x8;
/// Every domain.
pub const PAPI_DOM_ALL: c_int = 0xf;
/// The narrowest domain.
pub const PAPI_DOM_MIN: c_int = PAPI_DOM_USER;
/// The widest domain.
pub const PAPI_DOM_MAX: c_int = PAPI_DOM_ALL;
/// Marks the other bits of a domain as component-specific.
pub const PAPI_DOM_HWSPEC: c_uint = 0x8000_0000_u32;

/// Granularity: one thread.
pub const PAPI_GRN_THR: c_int = 0x1;
/// Granularity: every thread of the process.
pub const PAPI_GRN_PROC: c_int = 0x2;
/// Granularity: the process group.
pub const PAPI_GRN_PROCG: c_int = 0x4;
/// Granularity: all tasks on one CPU.
pub const PAPI_GRN_SYS: c_int = 0x8;
/// Granularity: all tasks, with separate values for each CPU.
pub const PAPI_GRN_SYS_CPU: c_int = 0x10;
/// The finest granularity.
pub const PAPI_GRN_MIN: c_int = PAPI_GRN_THR;
/// The coarsest granularity.
pub const PAPI_GRN_MAX: c_int = PAPI_GRN_SYS_CPU;

/// PAPI_state: not counting.
pub const PAPI_STOPPED: c_int = 0x1;
/// PAPI_state: counting.
pub const PAPI_RUNNING: c_int = 0x2;
/// PAPI_state: reserved for a suspended set.
pub const PAPI_PAUSED: c_int = 0x4;
/// PAPI_state: reserved for a set that is not ready.
pub const PAPI_NOT_INIT: c_int = 0x8;
/// PAPI_state: an overflow handler is armed.
pub const PAPI_OVERFLOWING: c_int = 0x10;
/// PAPI_state: a profile is armed.
pub const PAPI_PROFILING: c_int = 0x20;
/// PAPI_state: the events are multiplexed.
pub const PAPI_MULTIPLEXING: c_int = 0x40;
/// PAPI_state: counts another thread or process.
pub const PAPI_ATTACHED: c_int = 0x80;
/// PAPI_state: counts one CPU.
pub const PAPI_CPU_ATTACHED: c_int = 0x100;

/// Multiplex by the component's default method.
pub const PAPI_MULTIPLEX_DEFAULT: c_int = 0;
/// Request multiplexing in user space. The kernel multiplexes regardless.
pub const PAPI_MULTIPLEX_FORCE_SW: c_int = 1;

/// Do not count child threads and processes.
pub const PAPI_INHERIT_NONE: c_int = 0;
/// Also count child threads and processes that are created later.
pub const PAPI_INHERIT_ALL: c_int = 1;
