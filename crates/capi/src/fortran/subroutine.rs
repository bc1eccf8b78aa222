//! Expands the definition of a subroutine into its exported symbols and its signature.

use std::ffi::c_int;

use papi::internal::error::SignalSafeResult;

use super::arguments::Declaration;
use crate::entry::report_error;

/// The information for a subroutine's Fortran interface.
pub struct Signature {
    /// The name without its `PAPIF_` prefix.
    pub name: &'static str,
    pub doc: &'static [&'static str],
    pub arguments: &'static [(&'static str, Declaration)],
}

/// Stores a subroutine's result, or the error code of an invalid argument, unless `output` is NULL.
///
/// # Safety
/// `output` is NULL or writable.
#[inline(always)]
pub(super) unsafe fn write_result<T: From<c_int>>(result: SignalSafeResult<T>, output: *mut T) {
    let value = result.unwrap_or_else(|error| report_error(error).into());
    if !output.is_null() {
        // SAFETY: guaranteed by the caller.
        unsafe { output.write(value) };
    }
}

/// Defines subroutines, and lists them in `SIGNATURES`.
///
/// ```text
/// lower_case UPPER_CASE (argument: Type, string: Type[hidden_length]) -> result: type = body;
/// ```
///
/// The types are in [`super::arguments`]. The result is the last argument that Fortran sees. The
/// name in an optional `@site` after the arguments is the subroutine's `CallSite`. The
/// body runs in an `unsafe` block, so that it can pass the caller's pointers to a C entry point.
macro_rules! define_subroutines {
    ($(
        $(#[doc = $doc:literal])*
        $name:ident $($upper:ident)|+ ($($argument:ident: $argument_type:ty $([$len:ident])?),* $(,)?) $(@$site:ident)?
        $(-> $result:ident: $type:ty)? = $body:expr;
    )*) => {
        pub(super) const SIGNATURES: &[super::subroutine::Signature] = &[$(super::subroutine::Signature {
            name: stringify!($name),
            doc: &[$($doc),*],
            arguments: &[
                $((stringify!($argument), <$argument_type as Argument>::DECLARATION),)*
                $((stringify!($result), <Out<$type> as Argument>::DECLARATION),)?
            ],
        }),*];

        $(define_subroutines! {
            @symbols [
                concat!("papif_", stringify!($name)),
                concat!("papif_", stringify!($name), "_"),
                concat!("papif_", stringify!($name), "__"),
                $(concat!("PAPIF_", stringify!($upper))),+
            ] [$($site)?]
            ($($argument: *mut <$argument_type as Argument>::Pointee,)* $($result: *mut $type,)? $($($len: std::ffi::c_int,)?)*)
            {
                #[allow(clippy::redundant_closure_call, unused_unsafe)]
                let call_result = (|| -> papi::internal::error::SignalSafeResult<_> {
                    // SAFETY: Fortran passes what the signature declares, and the C entry points require no more.
                    unsafe {
                        $(let $argument = <$argument_type>::from_raw($argument $(, $len)?)?;)*
                        Ok($body)
                    }
                })();
                define_subroutines!(@finish call_result $($result)?);
            }
        })*
    };
    (@symbols [$($symbol:expr),+] [$site:ident] ($($parameter:tt)*) $body:block) => {
        const _: () = {
            unsafe extern "C" fn run_subroutine($($parameter)* $site: papi::internal::sys::call_site::CallSite) $body
            $(const _: () = {
                // This trampoline leaves the argument registers unchanged, so it need not declare them.
                #[unsafe(export_name = $symbol)]
                #[unsafe(naked)]
                unsafe extern "C" fn forward_call() {
                    papi::internal::sys::call_site::forward_with_call_site!(run_subroutine)
                }
            };)+
        };
    };
    (@symbols [$($symbol:expr),+] [] $parameters:tt $body:block) => {$(
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn run_subroutine $parameters $body
        };
    )+};
    (@finish $call_result:ident $result:ident) => {
        // SAFETY: Fortran passes a variable of the declared type.
        unsafe { super::subroutine::write_result($call_result, $result) }
    };
    (@finish $call_result:ident) => {
        $call_result.unwrap_or_else(|error| _ = $crate::entry::report_error(error))
    };
}
pub(super) use define_subroutines;
