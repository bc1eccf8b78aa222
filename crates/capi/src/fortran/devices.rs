//! Device queries. A Fortran handle is the `PAPI_DEV_TYPE_ID__` of its device type, plus one.

use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use papi::internal::abi::*;
use papi::internal::error::{SignalSafeResult, static_error};

use super::arguments::*;
use super::subroutine::define_subroutines;
use crate::devices::*;

/// The C handle for each Fortran handle. Index 0 is the device type that was enumerated last, because
/// that is PAPI's only handle, and programs may rely on it.
static C_HANDLES: [AtomicPtr<c_void>; PAPI_DEV_TYPE_ID__MAX_NUM as usize + 1] =
    [const { AtomicPtr::new(ptr::null_mut()) }; _];

define_subroutines! {
    enum_dev_type ENUM_DEV_TYPE (modifier: Int, handle: InOut<c_int>) -> status: c_int =
        enumerate_device_type(modifier, handle);

    /// Stores a CHAR attribute in string, and any other in number.
    get_dev_type_attr GET_DEV_TYPE_ATTR (handle: Int, attribute: Int, number: InOut<c_int>, string: OutText[string_len])
        -> status: c_int = {
        let c_handle = get_c_handle(handle)?;
        let is_text = matches!(attribute, PAPI_DEV_TYPE_ATTR__CHAR_NAME | PAPI_DEV_TYPE_ATTR__CHAR_STATUS);
        let query = |value| PAPI_get_dev_type_attr(c_handle, attribute, value);
        if is_text { query_text(query, string) } else { query(number.as_ptr().cast()) }
    };

    /// Stores a CHAR attribute in string, and any other in number: of a ULONG, the low 32 bits.
    get_dev_attr GET_DEV_ATTR (handle: Int, id: Int, attribute: Int, number: InOut<c_int>, string: OutText[string_len])
        -> status: c_int = {
        let c_handle = get_c_handle(handle)?;
        let query = |value| PAPI_get_dev_attr(c_handle, id, attribute, value);
        match attribute {
            PAPI_DEV_ATTR__CPU_CHAR_NAME
            | PAPI_DEV_ATTR__CUDA_CHAR_DEVICE_NAME
            | PAPI_DEV_ATTR__ROCM_CHAR_DEVICE_NAME => query_text(query, string),
            PAPI_DEV_ATTR__CUDA_ULONG_UID | PAPI_DEV_ATTR__ROCM_ULONG_UID => {
                query_value(query, 0, |uid: c_ulong| number.set_value(uid as c_int))
            }
            _ => query(number.as_ptr().cast()),
        }
    };
}

fn get_c_handle(handle: c_int) -> SignalSafeResult<*mut c_void> {
    let c_handle = C_HANDLES.get(handle as usize).map(|slot| slot.load(Relaxed));
    (c_handle.filter(|c_handle| !c_handle.is_null()))
        .ok_or(static_error!(InvalidArgument, "`handle` is not a result of PAPIF_enum_dev_type"))
}

fn enumerate_device_type(modifier: c_int, handle: Variable<c_int>) -> c_int {
    let mut c_handle = ptr::null_mut();
    // SAFETY: `c_handle` is writable.
    let status = unsafe { PAPI_enum_dev_type(modifier, &mut c_handle) };
    if status != PAPI_OK {
        return status;
    }
    // SAFETY: this attribute is an `int`, which is the type that `query_value` passes below.
    let query = |id| unsafe { PAPI_get_dev_type_attr(c_handle, PAPI_DEV_TYPE_ATTR__INT_PAPI_ID, id) };
    query_value(query, 0, |id: c_int| {
        for slot in [C_HANDLES.first(), C_HANDLES.get(id as usize + 1)].into_iter().flatten() {
            slot.store(c_handle, Relaxed);
        }
        handle.set_value(id + 1);
    })
}

/// Calls `query` with the address of `value` and, if it succeeds, passes `value` to `store`.
fn query_value<T>(query: impl FnOnce(*mut c_void) -> c_int, mut value: T, store: impl FnOnce(T)) -> c_int {
    let status = query(ptr::from_mut(&mut value).cast());
    if status == PAPI_OK {
        store(value);
    }
    status
}

/// # Safety
/// If `query` succeeds, it has stored the address of a C string.
unsafe fn query_text(query: impl FnOnce(*mut c_void) -> c_int, string: TextVariable) -> c_int {
    // SAFETY: guaranteed by the caller.
    let store = |text: *const c_char| string.set_value(unsafe { CStr::from_ptr(text) }.to_bytes());
    query_value(query, c"".as_ptr(), store)
}
