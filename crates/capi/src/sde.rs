//! The two functions that libsde resolves from libpapi. Programs do not call them.

use std::ffi::{c_int, c_longlong};

use papi::internal::abi::PAPI_OK;
use papi::internal::components::sde;
use papi::internal::eventset::table::SharedSet;

use crate::entry::ffi_signal_safe;

/// libsde calls this, with its lock held, after each increment of a counter that it created.
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub extern "C" fn papi_sde_check_overflow_status(id: u32, _total: c_longlong) {
    let Some(handle) = sde::find_counting_set(id) else { return };
    ffi_signal_safe(|| {
        // The set's lock is released before the signal is sent, so the handler may change the set.
        if let Some(signal) =
            SharedSet::try_lock(handle).and_then(|shared| shared.get_set().take_overflow_signal())
        {
            signal.send_to_thread();
        }
        Ok(())
    });
}

/// libsde may call this when a pending event is registered. The set's timer is already running.
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub extern "C" fn papi_sde_set_timer_for_overflow() -> c_int {
    PAPI_OK
}
