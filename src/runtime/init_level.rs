//! Whether the library is initialized.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Acquire;

use crate::abi::PAPI_NOT_INITED;
use crate::error::{SignalSafeResult, static_error};

/// `PAPI_NOT_INITED`, `PAPI_LOW_LEVEL_INITED` or `PAPI_HIGH_LEVEL_INITED`. Only `lifecycle` writes it.
pub(super) static INIT_LEVEL: AtomicI32 = AtomicI32::new(PAPI_NOT_INITED);

#[inline]
pub fn check_initialized() -> SignalSafeResult {
    (INIT_LEVEL.load(Acquire) != PAPI_NOT_INITED).ok_or(static_error!(
        NotInitialized,
        "the library is not initialised",
        hint = "call PAPI_library_init first"
    ))
}
