//! The kinds of errors, and the C status code of each.

use std::ffi::{CStr, c_int};

use crate::abi::*;

macro_rules! define_kinds {
    ($($(#[$doc:meta])* $kind:ident = $code:ident,)*) => {
        /// The category of an [`Error`](crate::Error). Several kinds may share one C status code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorKind {
            $($(#[$doc])* #[doc = concat!("\n\n`", stringify!($code), "` in C.")] $kind,)*
        }

        impl ErrorKind {
            /// The negative status code that the C interface returns for this kind.
            pub const fn to_code(self) -> c_int {
                match self {
                    $(ErrorKind::$kind => $code,)*
                }
            }
        }
    };
}

define_kinds! {
    /// An argument or an input file is invalid.
    InvalidArgument = PAPI_EINVAL,
    /// Memory or the event set table is exhausted.
    OutOfMemory = PAPI_ENOMEM,
    /// A system call or a vendor library failed.
    System = PAPI_ESYS,
    /// The event's component does not support the operation.
    UnsupportedByComponent = PAPI_ECMP,
    /// The counters were descheduled or lost, so the value is unknown.
    CountersLost = PAPI_ECLOST,
    /// The program closed a file descriptor that the library owns.
    DescriptorClosed = PAPI_ESYS,
    /// The library panicked.
    Internal = PAPI_EBUG,
    /// The event does not exist on this machine.
    EventNotFound = PAPI_ENOEVNT,
    /// The events cannot be counted together.
    Conflict = PAPI_ECNFLCT,
    /// The event set is stopped.
    NotRunning = PAPI_ENOTRUN,
    /// The event set is running.
    AlreadyRunning = PAPI_EISRUN,
    /// Another call is in progress, on this thread or on this event set.
    Busy = PAPI_EISRUN,
    /// The event set was destroyed, or belongs to the parent process.
    EventSetNotFound = PAPI_ENOEVST,
    /// The event code is not valid.
    NotPreset = PAPI_ENOTPRESET,
    /// The machine has no performance counters.
    NoCounters = PAPI_ENOCNTR,
    /// No other kind applies.
    Other = PAPI_EMISC,
    /// The process lacks a privilege.
    PermissionDenied = PAPI_EPERM,
    /// The library is not initialized.
    NotInitialized = PAPI_ENOINIT,
    /// The component does not exist, or the event set has none yet.
    NoComponent = PAPI_ENOCMP,
    /// The kernel or the hardware does not support the operation.
    Unsupported = PAPI_ENOSUPP,
    /// The library does not implement the operation.
    NotImplemented = PAPI_ENOIMPL,
    /// A buffer is too small.
    BufferTooSmall = PAPI_EBUF,
    /// The counting domain is not supported for the operation.
    InvalidDomain = PAPI_EINVAL_DOM,
    /// A qualifier of the event is invalid or missing.
    InvalidAttribute = PAPI_EATTR,
    /// A limit on events or file descriptors is reached.
    LimitExceeded = PAPI_ECOUNT,
    /// The options cannot be combined.
    InvalidCombination = PAPI_ECOMBO,
    /// The component is disabled, or has no device on this machine.
    ComponentDisabled = PAPI_ECMP_DISABLED,
    /// The event needs several passes over the workload.
    MultiplePasses = PAPI_EMULPASS,
}

/// The string that `PAPI_strerror` returns for `code`. Programs match on these, so they are PAPI's.
pub fn get_code_summary(code: c_int) -> Option<&'static CStr> {
    Some(match code {
        PAPI_OK => c"No error",
        PAPI_EINVAL => c"Invalid argument",
        PAPI_ENOMEM => c"Insufficient memory",
        PAPI_ESYS => c"A System/C library call failed",
        PAPI_ECMP => c"Not supported by component",
        PAPI_ECLOST => c"Access to the counters was lost or interrupted",
        PAPI_EBUG => c"Internal error, please send mail to the developers",
        PAPI_ENOEVNT => c"Event does not exist",
        PAPI_ECNFLCT => c"Event exists, but cannot be counted due to hardware resource limits",
        PAPI_ENOTRUN => c"EventSet is currently not running",
        PAPI_EISRUN => c"EventSet is currently counting",
        PAPI_ENOEVST => c"No such EventSet available",
        PAPI_ENOTPRESET => c"Event in argument is not a valid preset",
        PAPI_ENOCNTR => c"Hardware does not support performance counters",
        PAPI_EMISC => c"Unknown error code",
        PAPI_EPERM => c"Permission level does not permit operation",
        PAPI_ENOINIT => c"PAPI hasn't been initialized yet",
        PAPI_ENOCMP => c"Component Index isn't set",
        PAPI_ENOSUPP => c"Not supported",
        PAPI_ENOIMPL => c"Not implemented",
        PAPI_EBUF => c"Buffer size exceeded",
        PAPI_EINVAL_DOM => c"EventSet domain is not supported for the operation",
        PAPI_EATTR => c"Invalid or missing event attributes",
        PAPI_ECOUNT => c"Too many events or attributes",
        PAPI_ECOMBO => c"Bad combination of features",
        PAPI_ECMP_DISABLED => c"Component containing event is disabled",
        PAPI_EDELAY_INIT => c"Delayed initialization component",
        PAPI_EMULPASS => c"Event exists, but cannot be counted due to multiple passes required by hardware",
        PAPI_PARTIAL => c"Component in use is partially disabled",
        _ => return None,
    })
}
