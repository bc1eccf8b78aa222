//! Return codes, initialization levels and error reporting.

use std::ffi::c_int;

/// Success. Every error code is negative.
pub const PAPI_OK: c_int = 0;
/// An argument is NULL or otherwise invalid.
pub const PAPI_EINVAL: c_int = -1;
/// Out of memory.
pub const PAPI_ENOMEM: c_int = -2;
/// A system call or a vendor's library failed.
pub const PAPI_ESYS: c_int = -3;
/// The component does not support the operation.
pub const PAPI_ECMP: c_int = -4;
/// The former name of PAPI_ECMP.
pub const PAPI_ESBSTR: c_int = PAPI_ECMP;
/// The counters were lost while counting, so the values are unknown.
pub const PAPI_ECLOST: c_int = -5;
/// An internal error in the library.
pub const PAPI_EBUG: c_int = -6;
/// The event does not exist on this machine.
pub const PAPI_ENOEVNT: c_int = -7;
/// The events cannot be scheduled on the available counters.
pub const PAPI_ECNFLCT: c_int = -8;
/// The event set is not running.
pub const PAPI_ENOTRUN: c_int = -9;
/// The event set is running, or a concurrent or interrupted call is changing it.
pub const PAPI_EISRUN: c_int = -10;
/// No event set has this handle.
pub const PAPI_ENOEVST: c_int = -11;
/// No preset has this code.
pub const PAPI_ENOTPRESET: c_int = -12;
/// The machine has no counters.
pub const PAPI_ENOCNTR: c_int = -13;
/// An error that has no specific code.
pub const PAPI_EMISC: c_int = -14;
/// Permission denied.
pub const PAPI_EPERM: c_int = -15;
/// The library is not initialized: call PAPI_library_init.
pub const PAPI_ENOINIT: c_int = -16;
/// The component does not exist, or the event set has no component yet.
pub const PAPI_ENOCMP: c_int = -17;
/// The machine does not support the operation.
pub const PAPI_ENOSUPP: c_int = -18;
/// The operation is not implemented.
pub const PAPI_ENOIMPL: c_int = -19;
/// The result does not fit its buffer.
pub const PAPI_EBUF: c_int = -20;
/// The domain is invalid for the operation.
pub const PAPI_EINVAL_DOM: c_int = -21;
/// An event's qualifier is invalid or missing.
pub const PAPI_EATTR: c_int = -22;
/// A limit on events or file descriptors is exceeded.
pub const PAPI_ECOUNT: c_int = -23;
/// The combination of options or events is invalid.
pub const PAPI_ECOMBO: c_int = -24;
/// The event belongs to a disabled component.
pub const PAPI_ECMP_DISABLED: c_int = -25;
/// The component is initialized at its first use.
pub const PAPI_EDELAY_INIT: c_int = -26;
/// The event needs several passes.
pub const PAPI_EMULPASS: c_int = -27;
/// Only part of the component is available.
pub const PAPI_PARTIAL: c_int = -28;
/// The number of return codes, PAPI_OK included.
pub const PAPI_NUM_ERRORS: c_int = 29;

/// PAPI_is_initialized: not yet, or shut down.
pub const PAPI_NOT_INITED: c_int = 0;
/// PAPI_is_initialized: by PAPI_library_init.
pub const PAPI_LOW_LEVEL_INITED: c_int = 1;
/// PAPI_is_initialized: by a high-level call.
pub const PAPI_HIGH_LEVEL_INITED: c_int = 2;
/// PAPI_is_initialized: added by PAPI_thread_init.
pub const PAPI_THREAD_LEVEL_INITED: c_int = 4;

/// PAPI_set_debug: only return errors.
pub const PAPI_QUIET: c_int = 0;
/// PAPI_set_debug: also print them.
pub const PAPI_VERB_ECONT: c_int = 1;
/// PAPI_set_debug: the same as PAPI_VERB_ECONT. The library never exits the process.
pub const PAPI_VERB_ESTOP: c_int = 2;

/// Receives the code of each error. Its result is ignored.
pub type PAPI_debug_handler_t = Option<unsafe extern "C" fn(code: c_int) -> c_int>;

/// Defined if `PAPIX_last_error` exists, which PAPI itself lacks.
pub const PAPIX_HAS_LAST_ERROR: c_int = 1;
