//! Overflow handlers and profiles.

use std::ffi::{c_int, c_longlong, c_uint, c_void};
use std::ptr::NonNull;

use papi::internal::abi::*;
use papi::internal::error::{ensure, error};
use papi::internal::eventset::overflow::{OverflowAction, OverflowHandler};
use papi::internal::eventset::profile::{self, FULL_SCALE, Profile, ProfileRegion};
use papi::internal::runtime::call::run_initialized_call;
use papi::internal::sys::histogram::Histogram;
use papi::{EventSet, Result};

use crate::entry::{ffi_call, ffi_self_guarded};
use crate::pointers::{borrow_array, borrow_output_array, check_count, read_input, write_output};

/// Calls a handler each time an event has advanced by a threshold. The handler runs in the signal
/// handler of SIGRTMIN+2, and may read, stop and start the set.
///
/// @param event_set A stopped event set.
/// @param event The code of an event in the set.
/// @param threshold The number of events between calls, or 0 to remove the event's threshold.
/// @param flags 0, or `PAPI_OVERFLOW_FORCE_SW` to poll the event with a timer.
/// @param handler The handler. It replaces that of the set's other events.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, `PAPI_ENOEVST`, `PAPI_EISRUN`, `PAPI_ENOCMP`, an open error, or:
/// @retval PAPI_EINVAL `threshold` is negative, or is 0 for an event without one; `handler` is NULL;
///   or `event` is a gauge, or is derived and not polled.
/// @retval PAPI_ENOEVNT `event` is not in the set.
/// @retval PAPI_ECOUNT `event` is not among the first 64 of the set.
/// @retval PAPI_ENOSUPP The granularity of the set does not support overflows.
/// @retval PAPI_ESYS The counted thread has exited, or the signal or the timer cannot be set up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_overflow(
    event_set: c_int,
    event: c_int,
    threshold: c_int,
    flags: c_int,
    handler: PAPI_overflow_handler_t,
) -> c_int {
    let is_polled = flags & PAPI_OVERFLOW_FORCE_SW != 0;
    // SAFETY: `handler` is NULL, or may be called from a signal handler.
    let action = OverflowAction::CallHandler(unsafe { OverflowHandler::from_raw(handler) });
    ffi_self_guarded(|| {
        EventSet::from_handle(event_set)
            .modify_state(|state| state.set_threshold(event, threshold, is_polled, action))
    })
}

/// Converts an overflow vector to the indices of its events in the set. It is async-signal-safe.
///
/// @param event_set The event set that overflowed.
/// @param vector The vector that the overflow handler received.
/// @param indices Receives the indices, in ascending order.
/// @param count The length of `indices`, which is replaced with the number stored.
/// @return `PAPI_OK`, `PAPI_ENOEVST`, or:
/// @retval PAPI_EINVAL A pointer is NULL, `*count` is below 1, `vector` is 0, or the set is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_overflow_event_index(
    event_set: c_int,
    vector: c_longlong,
    indices: *mut c_int,
    count: *mut c_int,
) -> c_int {
    // SAFETY: `count` is NULL or writable, and `indices` is NULL or has `*count` elements.
    ffi_call(|| unsafe {
        let slots = borrow_output_array(indices, check_count(read_input(count)?)?)?;
        EventSet::from_handle(event_set).with_state(|state| {
            let mut stored_count = 0;
            for (slot, index) in slots.iter_mut().zip(state.iter_overflowed_indices(vector)?) {
                slot.write(index as c_int);
                stored_count += 1;
            }
            write_output(count, stored_count)
        })
    })
}

/// Builds a histogram of the program counter, sampled each time an event has advanced by a
/// threshold. An address increments bucket `(address - start) * scale / 131072`.
///
/// @param buffer The buckets. They must stay valid until the threshold is removed.
/// @param size The size of `buffer` in bytes.
/// @param start The lowest address to profile.
/// @param scale From 2 to 131072, which gives each address its own bucket.
/// @param event_set A stopped event set.
/// @param event The code of an event in the set.
/// @param threshold The number of events between samples, or 0 to end the profile.
/// @param flags A mask of `PAPI_PROFIL_*`.
/// @return `PAPI_OK`, an error of `PAPI_overflow`, or:
/// @retval PAPI_EINVAL `buffer` is NULL, or `scale` or `flags` is invalid.
/// @retval PAPI_ENOSUPP `flags` has `PAPI_PROFIL_DATA_EAR` or `PAPI_PROFIL_INST_EAR`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_profil(
    buffer: *mut c_void,
    size: c_uint,
    start: vptr_t,
    scale: c_uint,
    event_set: c_int,
    event: c_int,
    threshold: c_int,
    flags: c_int,
) -> c_int {
    let mut region = PAPI_sprofil_t { pr_base: buffer, pr_size: size, pr_off: start, pr_scale: scale };
    // SAFETY: the contracts for the buckets are the same.
    unsafe { PAPI_sprofil(&mut region, 1, event_set, event, threshold, flags) }
}

/// Like `PAPI_profil`, for several address ranges. A region with `pr_off` 0 and `pr_scale` 2 counts
/// all other addresses in its first bucket.
///
/// @param regions The histograms. The array is copied, but not the buckets.
/// @param count The length of `regions`.
/// @param event_set A stopped event set.
/// @param event The code of an event in the set.
/// @param threshold The number of events between samples, or 0 to end the profile.
/// @param flags A mask of `PAPI_PROFIL_*`.
/// @return `PAPI_OK`, an error of `PAPI_profil`, or:
/// @retval PAPI_EINVAL `regions` is NULL, or `count` is below 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_sprofil(
    regions: *mut PAPI_sprofil_t,
    count: c_int,
    event_set: c_int,
    event: c_int,
    threshold: c_int,
    flags: c_int,
) -> c_int {
    let is_polled = flags & PAPI_PROFIL_FORCE_SW != 0;
    ffi_self_guarded(|| {
        // An invalid profile takes precedence over the errors of the set.
        let action = run_initialized_call(|| {
            let regions = match threshold {
                0 => Vec::new(),
                // SAFETY: `regions` is NULL or has `count` elements, whose buckets outlive the profile.
                _ => unsafe { convert_regions(borrow_array(regions, check_count(count)?)?, flags) }?,
            };
            Profile::new(regions, flags).map(OverflowAction::Profile)
        })?;
        EventSet::from_handle(event_set)
            .modify_state(|state| state.set_threshold(event, threshold, is_polled, action))
    })
}

/// # Safety
/// Each `pr_base` is NULL, or has `pr_size` bytes that stay valid as long as the result.
unsafe fn convert_regions(regions: &[PAPI_sprofil_t], flags: c_int) -> Result<Vec<ProfileRegion>> {
    let bucket_size = profile::get_bucket_size(flags)?;
    let convert_region = |region: &PAPI_sprofil_t| {
        let (start, scale) = (region.pr_off.addr(), region.pr_scale);
        let buckets = NonNull::new(region.pr_base)
            .ok_or_else(|| error!(InvalidArgument, "the profile's buffer is NULL"))?;
        ensure!(
            (2..=FULL_SCALE).contains(&scale),
            InvalidArgument,
            "the profile's scale is {scale}, expected 2 to {FULL_SCALE}"
        );
        // By convention, a `pr_size` of 1 in the catch-all region means one bucket.
        let is_single_bucket = profile::is_catch_all(start, scale) && region.pr_size == 1;
        let bucket_count = if is_single_bucket { 1 } else { region.pr_size as usize / bucket_size as usize };
        // SAFETY: guaranteed by the caller.
        let histogram = unsafe { Histogram::new(buckets, bucket_count, bucket_size) };
        Ok(ProfileRegion { histogram, start, scale })
    };
    regions.iter().map(convert_region).collect()
}
