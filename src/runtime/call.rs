//! The context of a call that may allocate or take locks.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::init_level::check_initialized;
use super::lifecycle::try_initialize_library;
use crate::abi::PAPI_LOW_LEVEL_INITED;
use crate::error::{Result, StaticError, static_error};
use crate::sys::fork_guard::ForkGuard;
use crate::sys::stack::with_sufficient_stack;
use crate::sys::transient;

const PANICKED: &StaticError =
    static_error!(Internal, "the library panicked, as shown on standard error", hint = "please report it");

/// Converts a panic of `call` into an error.
#[inline(always)]
pub fn catch_panic<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err(PANICKED.into()))
}

/// Runs `call` under a [`ForkGuard`], and catches its panics. These calls do not nest: an inner one
/// fails with `ErrorKind::Busy`.
///
/// No caller may catch panics around this function. Dropping the guard lets a pending asynchronous
/// cancellation unwind the thread, and catching that unwinding aborts the process.
#[inline]
pub fn run_guarded_call<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    let _guard = ForkGuard::try_new()?;
    catch_panic(|| transient::run_with_cause(call))
}

/// Like [`run_guarded_call`], but fails unless the library is initialized.
#[inline]
pub fn run_initialized_call<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    run_guarded_call(|| {
        check_initialized()?;
        call()
    })
}

/// Like [`run_guarded_call`], after initializing the library if necessary.
pub fn run_auto_initialized_call<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    run_guarded_call(|| {
        check_initialized().or_else(|_| try_initialize_library(PAPI_LOW_LEVEL_INITED))?;
        with_sufficient_stack(call)
    })
}
