//! Error messages and the debug level.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use papi::internal::error::get_code_summary;
use papi::internal::runtime::{last_error, release};

use crate::entry::ffi_signal_safe;

/// Describes a return code.
///
/// @param code `PAPI_OK` or an error code.
/// @return A static string, which must not be modified or freed, or NULL if `code` is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_strerror(code: c_int) -> *mut c_char {
    let summary = get_code_summary(code).filter(|_| code > -release::get_newest_release().get_error_count());
    summary.map_or(ptr::null_mut(), |text| text.as_ptr().cast_mut())
}

/// Prints the calling thread's last error, with its cause and remedy, as one line on standard error.
///
/// @param prefix NULL, or the text that starts the line.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_perror(prefix: *const c_char) {
    // SAFETY: `prefix` is NULL or a C string.
    let prefix = if prefix.is_null() { c"" } else { unsafe { CStr::from_ptr(prefix) } };
    last_error::print_last_error(prefix.to_bytes());
}

/// Gets the cause and remedy of the calling thread's last error. This is an extension to PAPI:
/// test for `PAPIX_HAS_LAST_ERROR`.
///
/// @return A string that is valid until the thread's next error, or "" if it has had none.
#[unsafe(no_mangle)]
pub extern "C" fn PAPIX_last_error() -> *const c_char {
    last_error::get_last_message()
}

/// Sets whether errors are reported. At any level but `PAPI_QUIET`, each error calls the
/// `PAPI_DEBUG` handler. Without a handler, the first ten print a line on standard error.
///
/// @param level `PAPI_QUIET`, `PAPI_VERB_ECONT` or `PAPI_VERB_ESTOP`.
/// @return `PAPI_OK`, or `PAPI_EINVAL` for any other `level`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_debug(level: c_int) -> c_int {
    ffi_signal_safe(|| last_error::set_debug_level(level))
}
