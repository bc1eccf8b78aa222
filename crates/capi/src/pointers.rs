//! Checked access to the caller's memory.
//!
//! Outputs may be uninitialized, and several may alias one variable, so no `&mut T` is made to one.

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::slice;

use papi::internal::catalog::MAX_NAME_LEN;
use papi::internal::error::{SignalSafeResult, static_error};

#[inline(always)]
pub(crate) fn check_pointer<T>(pointer: *mut T) -> SignalSafeResult<NonNull<T>> {
    NonNull::new(pointer).ok_or(static_error!(
        InvalidArgument,
        "an argument is NULL",
        hint = "pass the address of a variable, array or string"
    ))
}

/// Converts the length of a caller's array, which must be positive.
pub(crate) fn check_count(count: c_int) -> SignalSafeResult<usize> {
    let count = usize::try_from(count).ok().filter(|&count| count > 0);
    count.ok_or(static_error!(InvalidArgument, "the array length must be at least 1"))
}

/// # Safety
/// `pointer` is NULL or points to an initialized `T`.
#[inline(always)]
pub(crate) unsafe fn read_input<T: Copy>(pointer: *mut T) -> SignalSafeResult<T> {
    // SAFETY: guaranteed by the caller.
    check_pointer(pointer).map(|pointer| unsafe { pointer.read() })
}

/// # Safety
/// `pointer` is NULL or valid for writes.
#[inline(always)]
pub(crate) unsafe fn write_output<T: Copy>(pointer: *mut T, value: T) -> SignalSafeResult {
    // SAFETY: guaranteed by the caller.
    check_pointer(pointer).map(|pointer| unsafe { pointer.write(value) })
}

/// # Safety
/// `pointer` is NULL or points to `len` initialized elements.
#[inline(always)]
pub(crate) unsafe fn borrow_array<'a, T>(pointer: *const T, len: usize) -> SignalSafeResult<&'a [T]> {
    // SAFETY: guaranteed by the caller.
    Ok(unsafe { slice::from_raw_parts(check_pointer(pointer.cast_mut())?.as_ptr(), len) })
}

/// # Safety
/// `pointer` is NULL or points to `len` initialized, writable elements that nothing else refers to.
#[inline(always)]
pub(crate) unsafe fn borrow_array_mut<'a, T>(pointer: *mut T, len: usize) -> SignalSafeResult<&'a mut [T]> {
    // SAFETY: guaranteed by the caller.
    Ok(unsafe { slice::from_raw_parts_mut(check_pointer(pointer)?.as_ptr(), len) })
}

/// # Safety
/// `pointer` is NULL or points to `len` writable elements that nothing else refers to.
#[inline(always)]
pub(crate) unsafe fn borrow_output_array<'a, T>(
    pointer: *mut T,
    len: usize,
) -> SignalSafeResult<&'a mut [MaybeUninit<T>]> {
    // SAFETY: guaranteed by the caller, and `MaybeUninit` needs no initialization.
    unsafe { borrow_array_mut(pointer.cast(), len) }
}

/// Borrows the bytes of a C string before its NUL, but no more than `limit`.
///
/// # Safety
/// `pointer` is NULL or a C string.
#[inline]
pub(crate) unsafe fn borrow_string<'a>(pointer: *const c_char, limit: usize) -> SignalSafeResult<&'a [u8]> {
    check_pointer(pointer.cast_mut())?;
    // SAFETY: guaranteed by the caller, and strnlen has read that many bytes.
    unsafe { borrow_array(pointer.cast(), libc::strnlen(pointer, limit)) }
}

/// Borrows the name of an event or a component. An unterminated one is rejected at the length limit.
///
/// # Safety
/// `pointer` is NULL or a C string.
#[inline]
pub(crate) unsafe fn borrow_name<'a>(pointer: *const c_char) -> SignalSafeResult<&'a [u8]> {
    // SAFETY: guaranteed by the caller.
    let name = unsafe { borrow_string(pointer, MAX_NAME_LEN + 1) }?;
    (name.len() <= MAX_NAME_LEN)
        .then_some(name)
        .ok_or(static_error!(InvalidArgument, "a name has at most 1023 bytes"))
}

/// Copies `text` and a NUL to `buffer`, and writes no further byte.
///
/// # Safety
/// `buffer` is NULL or has more than `text.len()` writable bytes.
#[inline]
pub(crate) unsafe fn write_string(buffer: *mut c_char, text: &str) -> SignalSafeResult {
    // SAFETY: guaranteed by the caller.
    let buffer = unsafe { borrow_output_array(buffer.cast::<u8>(), text.len() + 1) }?;
    buffer[..text.len()].write_copy_of_slice(text.as_bytes());
    buffer[text.len()].write(0);
    Ok(())
}

/// Copies up to `*count` of `items` to `array`, and sets `*count` to the number copied.
/// If `array` is NULL or `*count` is 0, it only sets `*count` to the number of `items`.
///
/// # Safety
/// `count` is NULL or writable. Unless `array` is NULL, `*count` is its length.
pub(crate) unsafe fn write_list<T>(
    array: *mut T,
    count: *mut c_int,
    items: impl ExactSizeIterator<Item = T>,
) -> SignalSafeResult {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let capacity = if array.is_null() { 0 } else { read_input(count)? };
        let mut len = items.len();
        if capacity != 0 {
            len = len.min(check_count(capacity)?);
            borrow_output_array(array, len)?
                .iter_mut()
                .zip(items)
                .for_each(|(slot, item)| _ = slot.write(item));
        }
        write_output(count, len as c_int)
    }
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::*;

    #[test]
    fn write_list_truncates_to_the_capacity() {
        for (capacity, expected_count, expected_array) in
            [(0, 3, [0; 4]), (2, 2, [1, 2, 0, 0]), (4, 3, [1, 2, 3, 0])]
        {
            let (mut array, mut count) = ([0; 4], capacity);
            // SAFETY: `count` is at most the length of `array`.
            unsafe { write_list(array.as_mut_ptr(), &mut count, 1..4) }.unwrap();
            assert_eq!((count, array), (expected_count, expected_array));
        }
    }

    #[test]
    fn write_list_rejects_a_negative_capacity_unless_the_array_is_null() {
        let (mut array, mut count) = ([0], -1);
        // SAFETY: `count` is writable, and no capacity exceeds the length of `array`.
        unsafe {
            assert!(write_list(array.as_mut_ptr(), &mut count, 1..4).is_err());
            write_list(ptr::null_mut(), &mut count, 1..4).unwrap();
        }
        assert_eq!((count, array), (3, [0]));
    }
}
