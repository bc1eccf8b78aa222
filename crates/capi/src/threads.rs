//! Thread registration, thread-specific storage and user locks.

use std::ffi::{c_int, c_ulong, c_void};
use std::sync::atomic::Ordering::Relaxed;

use papi::Result;
use papi::internal::abi::*;
use papi::internal::error::{SignalSafeResult, ensure, static_error};
use papi::internal::runtime::{threads, user_locks};

use crate::entry::{ffi_initialized, ffi_signal_safe, report_error};
use crate::pointers::{check_pointer, write_list, write_output};

/// Sets the function that supplies the ids for `PAPI_thread_id` and `PAPI_list_threads`. The
/// library is thread-safe without it.
///
/// @param id_function Returns the id of the calling thread, as `pthread_self` does.
/// @return `PAPI_OK`, `PAPI_ENOINIT` or `PAPI_EINVAL`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_thread_init(id_function: Option<unsafe extern "C" fn() -> c_ulong>) -> c_int {
    ffi_initialized(|| {
        ensure!(
            id_function.is_some(),
            InvalidArgument,
            "`id_function` is NULL",
            hint = "pass a function such as pthread_self"
        );
        // SAFETY: any thread may call `id_function`.
        unsafe { threads::install_id_function(id_function) };
        Ok(())
    })
}

/// Calls the function that was passed to `PAPI_thread_init`.
///
/// @return Its result, or `(unsigned long)PAPI_EMISC` if there is no such function.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_thread_id() -> c_ulong {
    threads::call_id_function().unwrap_or_else(|| {
        report_error(static_error!(
            Other,
            "no thread id function is set",
            hint = "call PAPI_thread_init first"
        )) as c_ulong
    })
}

/// Adds the calling thread to the list of `PAPI_list_threads`, as creating an event set also does.
///
/// @return `PAPI_OK` or `PAPI_ENOINIT`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_register_thread() -> c_int {
    ffi_initialized(|| {
        threads::register_thread();
        Ok(())
    })
}

/// Removes the calling thread from that list, and destroys the event sets that it created. A thread
/// need not call it before it exits.
///
/// @return `PAPI_OK` or `PAPI_ENOINIT`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_unregister_thread() -> c_int {
    ffi_initialized(|| {
        threads::unregister_thread();
        Ok(())
    })
}

/// Lists the ids of the registered threads. Without `PAPI_thread_init`, they are the kernel's ids.
///
/// @param ids NULL, or an array that receives the ids.
/// @param count The length of `ids`, which is replaced with the number stored. If `ids` is NULL or
///   `*count` is 0, it receives the number of threads.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, or:
/// @retval PAPI_EINVAL `count` is NULL, or the length is negative.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_list_threads(ids: *mut c_ulong, count: *mut c_int) -> c_int {
    // SAFETY: `count` is NULL or writable, and `ids` is NULL or has `*count` elements.
    ffi_initialized(|| Ok(unsafe { write_list(ids, count, threads::map_threads(|id, _| id).into_iter()) }?))
}

/// Converts `tag` to the index of a thread-specific slot.
fn check_tag(tag: c_int) -> SignalSafeResult<usize> {
    let index = (0..PAPI_NUM_TLS).contains(&tag).then_some(tag as usize);
    index.ok_or(static_error!(
        InvalidArgument,
        "`tag` is invalid",
        hint = "pass PAPI_USR1_TLS or PAPI_USR2_TLS"
    ))
}

/// Stores a thread-specific pointer for the calling thread.
///
/// @param tag `PAPI_USR1_TLS` or `PAPI_USR2_TLS`.
/// @param pointer The value to store.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, or:
/// @retval PAPI_EINVAL `tag` is out of range.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_thr_specific(tag: c_int, pointer: *mut c_void) -> c_int {
    if check_tag(tag).is_ok_and(|index| threads::try_set_thread_specific(index, pointer)) {
        return PAPI_OK;
    }
    ffi_initialized(|| {
        let index = check_tag(tag)?;
        threads::with_current_thread(|thread| thread.specific[index].store(pointer, Relaxed));
        Ok(())
    })
}

/// Loads a thread-specific pointer of the calling thread, or of all registered threads.
///
/// @param tag `PAPI_USR1_TLS` or `PAPI_USR2_TLS`, optionally with `PAPI_TLS_ALL_THREADS`.
/// @param pointer Receives the value. With `PAPI_TLS_ALL_THREADS`, pass a `PAPI_all_thr_spec_t *`.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, or:
/// @retval PAPI_EINVAL `tag` is out of range, `pointer` is NULL, or its `num` is negative.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_thr_specific(tag: c_int, pointer: *mut *mut c_void) -> c_int {
    if let Some(value) = check_tag(tag).ok().and_then(threads::get_thread_specific) {
        // SAFETY: `pointer` is NULL or writable.
        return ffi_signal_safe(|| unsafe { write_output(pointer, value) });
    }
    // SAFETY: as above. With `PAPI_TLS_ALL_THREADS`, it points to a `PAPI_all_thr_spec_t`.
    ffi_initialized(|| unsafe {
        let index = check_tag(tag & !PAPI_TLS_ALL_THREADS)?;
        if tag & PAPI_TLS_ALL_THREADS != 0 {
            return write_thread_specific_values(index, check_pointer(pointer)?.as_ptr().cast());
        }
        Ok(write_output(
            pointer,
            threads::with_current_thread(|thread| thread.specific[index].load(Relaxed)),
        )?)
    })
}

/// Stores the id of each registered thread, and its pointer in slot `index`.
///
/// # Safety
/// `output` is valid, and each of its arrays is NULL or has `num` elements.
unsafe fn write_thread_specific_values(index: usize, output: *mut PAPI_all_thr_spec_t) -> Result {
    let entries = threads::map_threads(|id, thread| (id, thread.specific[index].load(Relaxed)));
    // SAFETY: guaranteed by the caller.
    unsafe {
        let (mut id_count, mut pointer_count) = ((*output).num, (*output).num);
        write_list((*output).id, &mut id_count, entries.iter().map(|&(id, _)| id))?;
        write_list((*output).data, &mut pointer_count, entries.iter().map(|&(_, pointer)| pointer))?;
        (*output).num = id_count.min(pointer_count);
    }
    Ok(())
}

/// Acquires a user lock, and blocks until it is free. The lock is not recursive.
///
/// @param lock `PAPI_USR1_LOCK` or `PAPI_USR2_LOCK`.
/// @return `PAPI_OK`, or `PAPI_EINVAL` for any other `lock`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_lock(lock: c_int) -> c_int {
    ffi_signal_safe(|| user_locks::acquire_lock(lock))
}

/// Releases a user lock.
///
/// @param lock `PAPI_USR1_LOCK` or `PAPI_USR2_LOCK`.
/// @return `PAPI_OK`, or `PAPI_EINVAL` for any other `lock`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_unlock(lock: c_int) -> c_int {
    ffi_signal_safe(|| user_locks::release_lock(lock))
}
