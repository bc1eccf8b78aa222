//! Wrappers for the body of an entry point. Each catches panics, and converts the result for C.

use std::ffi::c_int;
use std::ptr;

use papi::Result;
use papi::internal::abi::PAPI_OK;
use papi::internal::components::ComponentId;
use papi::internal::error::{SignalSafeResult, StaticError};
use papi::internal::runtime::call::{catch_panic, run_guarded_call, run_initialized_call};
use papi::internal::runtime::last_error;
use papi::internal::sys::transient;

/// The success value of an entry point.
pub(crate) trait ReturnValue {
    type C;
    fn into_c(self) -> Self::C;
    fn from_error_code(code: c_int) -> Self::C;
}

macro_rules! impl_return_value {
    ($(<$($generic:ident)?> $rust:ty => $c:ty, $into_c:expr, $from_error_code:expr;)*) => {$(
        impl<$($generic)?> ReturnValue for $rust {
            type C = $c;
            #[inline(always)]
            fn into_c(self) -> $c {
                $into_c(self)
            }
            #[inline(always)]
            fn from_error_code(code: c_int) -> $c {
                $from_error_code(code)
            }
        }
    )*};
}

impl_return_value! {
    <> () => c_int, |()| PAPI_OK, |code| code;
    <> c_int => c_int, |number| number, |code| code;
    <> usize => c_int, |count| c_int::try_from(count).unwrap_or(c_int::MAX), |code| code;
    <> ComponentId => c_int, |id: ComponentId| id.to_index() as c_int, |code| code;
    <T> *const T => *const T, |pointer| pointer, |_| ptr::null();
}

/// Runs a `call` that takes no fork guard, and records its error or its panic. Signal-safe if `call` is.
#[inline(always)]
pub(crate) fn ffi_call<T: ReturnValue>(call: impl FnOnce() -> Result<T>) -> T::C {
    ffi_self_guarded(|| catch_panic(call))
}

/// Runs a `call` that takes the fork guard itself, as the public API does, and records its error.
/// Outside that guard `call` must neither panic nor allocate, so its own errors are static.
#[inline(always)]
pub(crate) fn ffi_self_guarded<T: ReturnValue>(call: impl FnOnce() -> Result<T>) -> T::C {
    match call() {
        Ok(value) => value.into_c(),
        Err(error) => T::from_error_code(last_error::record_error(error)),
    }
}

/// [`ffi_call`] for a `call` that returns only static errors.
#[inline(always)]
pub(crate) fn ffi_signal_safe<T: ReturnValue>(call: impl FnOnce() -> SignalSafeResult<T>) -> T::C {
    ffi_call(|| Ok(call()?))
}

/// Runs `call` under the fork guard, so that it may allocate and take locks.
#[inline]
pub(crate) fn ffi_guarded<T: ReturnValue>(call: impl FnOnce() -> Result<T>) -> T::C {
    ffi_self_guarded(|| run_guarded_call(call))
}

/// [`ffi_guarded`], but fails unless the library is initialized.
#[inline]
pub(crate) fn ffi_initialized<T: ReturnValue>(call: impl FnOnce() -> Result<T>) -> T::C {
    ffi_self_guarded(|| run_initialized_call(call))
}

/// [`ffi_initialized`] for a query, whose error is an expected result that no debug level reports.
pub(crate) fn ffi_query(call: impl FnOnce() -> Result) -> c_int {
    run_initialized_call(|| transient::run_with_failure_check(call)?)
        .map_or_else(last_error::record_error_silently, |()| PAPI_OK)
}

/// Unwraps `arguments` that were checked before the fork guard was taken. The errors of
/// [`run_initialized_call`] take precedence over an invalid argument.
#[inline]
pub(crate) fn check_arguments<T>(arguments: SignalSafeResult<T>) -> Result<T> {
    arguments.or_else(|error| run_initialized_call(|| Err(error.into())))
}

/// Records `error` and returns its code. Signal-safe.
#[cold]
pub(crate) fn report_error(error: &'static StaticError) -> c_int {
    last_error::record_error(error.into())
}
