//! Each thread's last error, and the reports that `PAPI_set_debug` requests.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU64};
use std::{mem, ptr};

use super::release;
use crate::abi::*;
use crate::error::{self, Error, SignalSafeResult, StaticError, static_error};
use crate::sys::fork_guard::{self, ForkGuard};
use crate::sys::signal::SignalMaskGuard;
use crate::sys::thread::CancelGuard;
use crate::sys::thread_key::ThreadKey;
use crate::sys::write_stderr;

/// The thread's last error if that is a `StaticError`, else null.
static STATIC_ERROR: ThreadKey = ThreadKey::new();
/// A `Box<OwnedError>` or null. It is the thread's last error if `STATIC_ERROR` is null.
// SAFETY: only `store_owned_error` sets it, to such a box.
static OWNED_ERROR: ThreadKey = unsafe { ThreadKey::with_destructor(free_owned_error) };

static DEBUG_LEVEL: AtomicI32 = AtomicI32::new(PAPI_QUIET);
/// Ten errors and one notice. Tools enable reports and then probe thousands of events, because PAPI's
/// release builds print nothing.
static REMAINING_LINE_COUNT: AtomicU64 = AtomicU64::new(11);
static DEBUG_HANDLER: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

struct OwnedError {
    code: c_int,
    message: CString,
}

unsafe extern "C" fn free_owned_error(error: *mut c_void) {
    let _guard = ForkGuard::try_new();
    // SAFETY: `error` was the value of `OWNED_ERROR`, which the C library has cleared.
    drop(unsafe { Box::from_raw(error.cast::<OwnedError>()) });
}

/// Creates the key early, while it is among those whose values need no allocation.
pub(super) fn create_key() {
    STATIC_ERROR.get_or_create();
}

/// Records and reports `error`, and returns its code in the caller's release.
///
/// It is signal-safe if `error` was made from a `StaticError`. The caller must not hold a `ForkGuard`.
#[cold]
pub fn record_error(error: Error) -> c_int {
    let code = record_error_silently(error);
    if let PAPI_debug_option_t { level: PAPI_VERB_ECONT | PAPI_VERB_ESTOP, handler } = get_debug_option() {
        match handler {
            None => print_rate_limited_error(),
            // This call has interrupted another, which may hold a lock.
            Some(_) if fork_guard::is_locked() => {}
            Some(handler) => {
                let _guard = CancelGuard::disable_cancellation();
                // SAFETY: the contract of `set_debug_option`.
                unsafe { handler(code) };
            }
        }
    }
    code
}

/// Like [`record_error`], for the negative result of a query, which no debug level reports.
#[cold]
pub fn record_error_silently(error: Error) -> c_int {
    let code = error.get_code();
    let static_error = error.as_static().or_else(|| store_owned_error(error).err());
    STATIC_ERROR.set_value(static_error.map_or(ptr::null(), ptr::from_ref).cast());
    release::get_oldest_release().convert_error_code(code)
}

/// A malloc interposer may record static errors during this call, so the caller sets `STATIC_ERROR` afterwards.
fn store_owned_error(error: Error) -> SignalSafeResult {
    let _guard = ForkGuard::try_new()?;
    let message = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
    let new = Box::into_raw(Box::new(OwnedError { code: error.get_code(), message }));
    drop(error);
    let old = OWNED_ERROR.get_value().cast::<OwnedError>();
    let is_stored = OWNED_ERROR.set_value(new.cast());
    let unused = if is_stored { old } else { new };
    if !unused.is_null() {
        // SAFETY: it is a box from this function, which the key does not hold.
        drop(unsafe { Box::from_raw(unused) });
    }
    is_stored.ok_or(static_error!(OutOfMemory, "there is no thread-specific storage for the error message"))
}

/// The code and the message of the calling thread's last error.
fn get_last_error() -> (c_int, *const CStr) {
    // SAFETY: each key holds null or a pointer of this type, which only this thread frees.
    let errors = unsafe {
        (
            STATIC_ERROR.get_value().cast::<StaticError>().as_ref(),
            OWNED_ERROR.get_value().cast::<OwnedError>().as_ref(),
        )
    };
    match errors {
        (Some(error), _) => (error.get_code(), error.get_message()),
        (None, Some(error)) => (error.code, error.message.as_c_str()),
        (None, None) => (PAPI_OK, c""),
    }
}

/// The message of the calling thread's last error, which is valid until its next error.
pub fn get_last_message() -> *const c_char {
    get_last_error().1.cast()
}

/// Prints `prefix: summary: message` for the calling thread's last error on standard error.
pub fn print_last_error(prefix: &[u8]) {
    // Otherwise an error in a signal handler would free the message during the write. A `ForkGuard`
    // would also delay forks while the write blocks.
    let _signal_mask = SignalMaskGuard::block_signal_if_installed();
    let _reentry_guard = fork_guard::block_reentry();
    let (code, message) = get_last_error();
    // SAFETY: `store_owned_error` cannot free the message while re-entry is refused.
    let message = unsafe { &*message }.to_bytes();
    let summary = error::get_code_summary(code).unwrap_or_default().to_bytes();
    let get_separator = |part: &[u8]| if part.is_empty() { &b""[..] } else { b": " };
    write_stderr([prefix, get_separator(prefix), summary, get_separator(message), message, b"\n"]);
}

fn print_rate_limited_error() {
    match REMAINING_LINE_COUNT.try_update(Relaxed, Relaxed, |count| count.checked_sub(1)) {
        Ok(1) => write_stderr([b"PAPI: further errors are not shown unless PAPI_VERBOSE is set\n"]),
        Ok(_) => print_last_error(b"PAPI Error"),
        Err(_) => {}
    }
}

/// Applies `PAPI_VERBOSE`.
pub(super) fn read_verbose_variable() {
    if std::env::var_os("PAPI_VERBOSE").is_some() {
        DEBUG_LEVEL.fetch_max(PAPI_VERB_ECONT, Relaxed);
        REMAINING_LINE_COUNT.store(u64::MAX, Relaxed);
    }
}

pub fn get_debug_option() -> PAPI_debug_option_t {
    // SAFETY: `set_debug_option` stored a function of this type, or null.
    let handler = unsafe { mem::transmute::<*mut c_void, PAPI_debug_handler_t>(DEBUG_HANDLER.load(Relaxed)) };
    PAPI_debug_option_t { level: DEBUG_LEVEL.load(Relaxed), handler }
}

pub fn set_debug_level(level: c_int) -> SignalSafeResult {
    if !matches!(level, PAPI_QUIET | PAPI_VERB_ECONT | PAPI_VERB_ESTOP) {
        return Err(static_error!(
            InvalidArgument,
            "the debug levels are PAPI_QUIET, PAPI_VERB_ECONT and PAPI_VERB_ESTOP"
        ));
    }
    DEBUG_LEVEL.store(level, Relaxed);
    Ok(())
}

/// # Safety
/// `handler` is `None`, or safe to call with an error code on any thread until it is replaced.
pub unsafe fn set_debug_option(
    PAPI_debug_option_t { level, handler }: PAPI_debug_option_t,
) -> SignalSafeResult {
    set_debug_level(level)?;
    DEBUG_HANDLER.store(handler.map_or(ptr::null_mut(), |handler| handler as *mut c_void), Relaxed);
    Ok(())
}
