//! Initialization and shutdown.

use std::ffi::c_int;

use papi::internal::abi::PAPI_LOW_LEVEL_INITED;
use papi::internal::runtime::{self, release};
use papi::internal::sys::call_site::{CallSite, forward_with_call_site};

use crate::entry::ffi_guarded;

/// Initializes the library. A repeated call, also in a forked child, changes no event set, unless
/// the environment variable `PAPI_ALLOW_STOLEN` makes it call `PAPI_shutdown` first.
///
/// @param version `PAPI_VER_CURRENT`, which selects the ABI of the caller's release.
/// @return `version`, or:
/// @retval PAPI_EINVAL `version` is not that of a release from 5.4 to 7.3.
/// @retval PAPI_ENOINIT Concurrent calls of `PAPI_shutdown` undid every attempt.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub extern "C" fn PAPI_library_init(version: c_int) -> c_int {
    forward_with_call_site!(initialize_library)
}

pub(crate) extern "C" fn initialize_library(version: c_int, site: CallSite) -> c_int {
    ffi_guarded(|| {
        release::register_version(version, site)?;
        if std::env::var_os("PAPI_ALLOW_STOLEN").is_some() {
            runtime::shut_down_library();
        }
        runtime::try_initialize_library(PAPI_LOW_LEVEL_INITED)?;
        Ok(version)
    })
}

/// Gets the initialization state of the library.
///
/// @return `PAPI_NOT_INITED`, or `PAPI_LOW_LEVEL_INITED` or `PAPI_HIGH_LEVEL_INITED`, plus
///   `PAPI_THREAD_LEVEL_INITED` after `PAPI_thread_init`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_is_initialized() -> c_int {
    runtime::get_init_level()
}

/// Stops and destroys the event sets of all threads, and restores the default options.
/// `PAPI_library_init` may be called again afterwards.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_shutdown() {
    ffi_guarded(|| {
        runtime::shut_down_library();
        Ok(())
    });
}
