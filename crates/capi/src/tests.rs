//! The precedence of errors when a call has several faults.

use std::ptr::null_mut;

use papi::internal::abi::*;
use papi::internal::sys::fork_guard::{ForkGuard, REENTERED};

use crate::library::PAPI_library_init;
use crate::options::PAPI_set_opt;
use crate::sampling::PAPI_profil;
use crate::sets::{PAPI_add_events, PAPI_create_eventset, PAPI_destroy_eventset};

#[test]
fn reports_reentry_before_null_arguments() {
    let _guard = ForkGuard::try_new().unwrap();
    // SAFETY: each pointer is NULL.
    let statuses = unsafe {
        [
            PAPI_create_eventset(null_mut()),
            PAPI_destroy_eventset(null_mut()),
            PAPI_add_events(0, null_mut(), 1),
            PAPI_set_opt(PAPI_DOMAIN, null_mut()),
        ]
    };
    assert_eq!(statuses, [REENTERED.get_code(); 4]);
}

#[test]
fn reports_an_invalid_profile_before_an_invalid_handle() {
    let version = PAPI_VER_CURRENT.cast_signed();
    assert_eq!(PAPI_library_init(version), version);
    let mut bucket = 0_u16;
    let buffer = (&raw mut bucket).cast();
    for (scale, flags, expected) in
        [(1, 0, PAPI_EINVAL), (2, PAPI_PROFIL_DATA_EAR, PAPI_ENOSUPP), (2, 0, PAPI_ENOEVST)]
    {
        // SAFETY: `buffer` has 2 bytes, and the call fails, so it is not retained.
        let status = unsafe { PAPI_profil(buffer, 2, null_mut(), scale, PAPI_NULL, PAPI_TOT_CYC, 1, flags) };
        assert_eq!(status, expected);
    }
}
