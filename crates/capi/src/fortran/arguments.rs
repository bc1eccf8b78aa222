//! The types of arguments: how Fortran declares each, and its conversion for a subroutine's body.
//!
//! Fortran passes addresses, followed by the length of each string. Every `from_raw` requires an
//! address that is NULL or valid for the declaration.

use std::cell::Cell;
use std::ffi::{c_char, c_float, c_int, c_longlong, c_ulong, c_void};
use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};

use papi::internal::abi::{PAPI_UE_AND_MASK, PAPI_UE_MASK};
use papi::internal::catalog::MAX_NAME_LEN;
use papi::internal::error::SignalSafeResult;

use crate::pointers::{borrow_array, borrow_string, check_pointer, read_input};

/// The declaration of a dummy argument, without its name.
#[derive(Clone, Copy)]
pub struct Declaration {
    pub type_name: &'static str,
    pub attributes: &'static str,
}

pub(super) trait Argument {
    type Pointee;
    const DECLARATION: Declaration;
}

/// A C type that is interoperable with Fortran.
pub(super) trait Scalar {
    const NAME: &str;
}

impl Scalar for c_int {
    const NAME: &str = "integer(c_int)";
}

impl Scalar for c_longlong {
    const NAME: &str = "integer(c_long_long)";
}

impl Scalar for c_float {
    const NAME: &str = "real(c_float)";
}

macro_rules! define_arguments {
    ($($(#[$doc:meta])* $name:ident $(<$generic:ident>)?: $pointee:ty, $type_name:expr, $attributes:literal;)*) => {$(
        $(#[$doc])*
        pub(super) struct $name$(<$generic>(PhantomData<$generic>))?;

        impl$(<$generic: Scalar>)? Argument for $name$(<$generic>)? {
            type Pointee = $pointee;
            const DECLARATION: Declaration = Declaration { type_name: $type_name, attributes: $attributes };
        }
    )*};
}

define_arguments! {
    Int: c_int, c_int::NAME, ", intent(in)";
    /// The event code of a rate subroutine.
    RateEvent: c_int, c_int::NAME, ", intent(in)";
    /// An integer that is neither read nor written.
    Unused: c_int, c_int::NAME, "";
    Out<T>: T, T::NAME, ", intent(out)";
    InOut<T>: T, T::NAME, ", intent(inout)";
    InArray<T>: T, T::NAME, ", dimension(*), intent(in)";
    /// An output array. It is `inout` because the elements past the last value are preserved.
    Array<T>: T, T::NAME, ", dimension(*), intent(inout)";
    InText: u8, "character(len=*)", ", intent(in)";
    OutText: u8, "character(len=*)", ", intent(inout)";
    /// A function without arguments that returns a thread id.
    IdFunction: c_void, "external", "";
}

impl Int {
    #[inline(always)]
    pub(super) unsafe fn from_raw(address: *mut c_int) -> SignalSafeResult<c_int> {
        // SAFETY: guaranteed by the caller.
        unsafe { read_input(address) }
    }
}

impl RateEvent {
    /// PAPI took this argument by value up to 7.1, so programs for those releases pass `%VAL(event)`.
    /// `address` is then 0, or an event code whose index is below 65536.
    pub(super) unsafe fn from_raw(address: *mut c_int) -> SignalSafeResult<c_int> {
        let (bits, code) = (address.addr(), address.addr() as c_int);
        let is_32_bit = bits == code as usize || bits == code.cast_unsigned() as usize;
        // Not `Code::from_raw`, whose error would be allocated outside the fork guard.
        let is_code = code & PAPI_UE_MASK != 0 && code & PAPI_UE_AND_MASK < 0x1_0000;
        // SAFETY: guaranteed by the caller.
        if bits == 0 || is_32_bit && is_code { Ok(code) } else { unsafe { read_input(address) } }
    }
}

/// A scalar variable of the caller. It may be uninitialized, and may alias other arguments, because
/// callers pass one variable for all results that they ignore.
pub(super) struct Variable<'a, T>(&'a Cell<MaybeUninit<T>>);

impl<T> Variable<'_, T> {
    #[inline(always)]
    pub(super) fn set_value(&self, value: T) {
        self.0.set(MaybeUninit::new(value));
    }

    #[inline(always)]
    pub(super) fn as_ptr(&self) -> *mut T {
        self.0.as_ptr().cast()
    }
}

macro_rules! convert_to_variable {
    ($($name:ident),*) => {$(
        impl<T> $name<T> {
            #[inline(always)]
            pub(super) unsafe fn from_raw<'a>(address: *mut T) -> SignalSafeResult<Variable<'a, T>> {
                // SAFETY: guaranteed by the caller, and both wrappers have the layout of `T`.
                Ok(Variable(unsafe { check_pointer(address)?.cast().as_ref() }))
            }
        }
    )*};
}
convert_to_variable!(Out, InOut);

/// The C entry point gets the address unchanged, since it knows the length and whether NULL is valid.
macro_rules! forward_address {
    ($($name:ident $(<$generic:ident>)?),*) => {$(
        impl$(<$generic>)? $name$(<$generic>)? {
            #[inline(always)]
            pub(super) unsafe fn from_raw<Pointee>(address: *mut Pointee) -> SignalSafeResult<*mut Pointee> {
                Ok(address)
            }
        }
    )*};
}
forward_address!(InArray<T>, Array<T>, Unused);

impl IdFunction {
    pub(super) unsafe fn from_raw(
        address: *mut c_void,
    ) -> SignalSafeResult<Option<unsafe extern "C" fn() -> c_ulong>> {
        // SAFETY: Fortran passes a procedure as the address of its code.
        Ok(unsafe { mem::transmute::<*mut c_void, Option<unsafe extern "C" fn() -> c_ulong>>(address) })
    }
}

/// A string up to its first NUL, without trailing blanks.
pub(super) struct Text<'a>(&'a [u8]);

impl InText {
    /// Compilers pass a 32-bit or a 64-bit length. `len` is the low half of the latter.
    #[inline]
    pub(super) unsafe fn from_raw<'a>(address: *mut u8, len: c_int) -> SignalSafeResult<Text<'a>> {
        // SAFETY: guaranteed by the caller, and no more than `len` bytes are read.
        let text = if len > 0 { unsafe { borrow_string(address.cast(), len as usize) }? } else { &[] };
        Ok(Text(&text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |index| index + 1)]))
    }
}

impl Text<'_> {
    #[inline]
    pub(super) fn as_bytes(&self) -> &[u8] {
        self.0
    }

    /// Calls `call` with a NUL-terminated copy. An overlong name stays overlong, so the C entry point rejects it.
    #[inline]
    pub(super) fn with_c_string(&self, call: impl FnOnce(*const c_char) -> c_int) -> c_int {
        let (mut buffer, len) =
            ([MaybeUninit::uninit(); MAX_NAME_LEN + 2], self.0.len().min(MAX_NAME_LEN + 1));
        buffer[..len].write_copy_of_slice(&self.0[..len]);
        buffer[len].write(0);
        call(buffer.as_ptr().cast())
    }
}

/// A `character` variable of the caller. Like a [`Variable`], it may be uninitialized or aliased.
pub(super) struct TextVariable<'a>(&'a [Cell<MaybeUninit<u8>>]);

impl OutText {
    pub(super) unsafe fn from_raw<'a>(address: *mut u8, len: c_int) -> SignalSafeResult<TextVariable<'a>> {
        // SAFETY: guaranteed by the caller, and both wrappers have the layout of `u8`.
        Ok(TextVariable(if len > 0 { unsafe { borrow_array(address.cast(), len as usize) }? } else { &[] }))
    }
}

impl TextVariable<'_> {
    /// Assigns as Fortran does: `text` is truncated, or padded with blanks.
    pub(super) fn set_value(&self, text: impl AsRef<[u8]>) {
        let padded_text = text.as_ref().iter().copied().chain(std::iter::repeat(b' '));
        self.0.iter().zip(padded_text).for_each(|(slot, byte)| slot.set(MaybeUninit::new(byte)));
    }
}
