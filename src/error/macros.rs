//! The macros that construct errors. Their first argument is a variant of `ErrorKind`.

/// `static_error!(Kind, "cause", hint = "remedy")` is a `&'static StaticError`. The hint is optional.
#[doc(hidden)]
#[macro_export]
macro_rules! __static_error {
    ($kind:ident, $cause:literal $(, hint = $hint:literal)? $(,)?) => {
        &const {
            $crate::internal::error::StaticError::new(
                $crate::ErrorKind::$kind,
                concat!($cause, $("; ", $hint,)? "\0"),
                $cause.len(),
            )
        }
    };
}

/// `error!(Kind, "cause {}", value, hint = "remedy {}", value)` is an `Error`. The hint is optional,
/// and may also be any expression that converts into a `Hint`.
#[doc(hidden)]
#[macro_export]
macro_rules! __error {
    (@split $kind:ident [$($cause:tt)+]) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($cause)+))
    };
    (@split $kind:ident $cause:tt, hint = $hint:literal $(, $($argument:tt)*)?) => {
        $crate::__error!(@split $kind $cause).with_hint($crate::Hint::Text(
            $crate::internal::error::format_text(format_args!($hint $(, $($argument)*)?)),
        ))
    };
    (@split $kind:ident $cause:tt, hint = $hint:expr $(,)?) => {
        $crate::__error!(@split $kind $cause).with_hint($hint)
    };
    (@split $kind:ident [$($cause:tt)*] $next:tt $($rest:tt)*) => {
        $crate::__error!(@split $kind [$($cause)* $next] $($rest)*)
    };
    ($kind:ident, $cause:tt $($rest:tt)*) => {
        $crate::__error!(@split $kind [$cause] $($rest)*)
    };
}

/// `ensure!(condition, ...)` returns `Err(error!(...))` unless `condition` holds.
#[doc(hidden)]
#[macro_export]
macro_rules! __ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::__error!($($error)+));
        }
    };
}

pub use {__ensure as ensure, __error as error, __static_error as static_error};
