//! PAPI 5's counter functions, which manage one event set for each thread.

use std::ffi::{c_int, c_longlong};

use papi::internal::components::ComponentId;
use papi::internal::runtime::{self, rates};

use crate::entry::ffi_guarded;
use crate::pointers::{borrow_array, borrow_array_mut, borrow_output_array, check_count};
use crate::settings::get_counter_count;

/// From PAPI 5: initializes the library if needed, and counts the hardware counters.
///
/// @return The result of `PAPI_num_hwctrs`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_counters() -> c_int {
    ffi_guarded(|| {
        runtime::enter_high_level()?;
        get_counter_count(ComponentId::CPU)
    })
}

/// From PAPI 5: starts counting events on the calling thread, and initializes the library if needed.
///
/// @param events The codes of the events.
/// @param count The length of `events`.
/// @return `PAPI_OK`, an error of `PAPI_add_event` or `PAPI_start`, or:
/// @retval PAPI_EINVAL `events` is NULL, `count` is below 1, or the thread is already counting.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_start_counters(events: *mut c_int, count: c_int) -> c_int {
    ffi_guarded(|| {
        // SAFETY: `events` is NULL or has `count` codes.
        let events = unsafe { borrow_array(events, check_count(count)?) }?;
        runtime::enter_high_level()?;
        rates::start_counters(events)
    })
}

/// From PAPI 5: stores the counts of `PAPI_start_counters` and zeroes them.
///
/// @param values Receives one value for each event.
/// @param count The length of `values`.
/// @return `PAPI_OK`, an error of `PAPI_read`, or:
/// @retval PAPI_EINVAL `values` is NULL or too short, or the counters were not started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_read_counters(values: *mut c_longlong, count: c_int) -> c_int {
    // SAFETY: `values` is NULL or has `count` elements.
    let values = unsafe { borrow_output_array(values, count.max(0) as usize) };
    ffi_guarded(|| rates::read_counters(values.unwrap_or_default()))
}

/// From PAPI 5: adds the counts of `PAPI_start_counters` to an array and zeroes them.
///
/// @param values One total for each event.
/// @param count The length of `values`.
/// @return `PAPI_OK`, or an error of `PAPI_read_counters`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_accum_counters(values: *mut c_longlong, count: c_int) -> c_int {
    // SAFETY: `values` is NULL or has `count` totals.
    let totals = unsafe { borrow_array_mut(values, count.max(0) as usize) };
    ffi_guarded(|| rates::accumulate_counters(totals.unwrap_or_default()))
}

/// From PAPI 5: stores the counts of `PAPI_start_counters` and stops counting. It also stops a rate
/// measurement, for which it stores nothing.
///
/// @param values Receives one value for each event.
/// @param count The length of `values`.
/// @return `PAPI_OK`, an error of `PAPI_stop`, or:
/// @retval PAPI_EINVAL `values` is NULL or too short. Counting continues.
/// @retval PAPI_ENOTRUN The thread is not counting.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_stop_counters(values: *mut c_longlong, count: c_int) -> c_int {
    // SAFETY: `values` is NULL or has `count` elements.
    let values = unsafe { borrow_output_array(values, count.max(0) as usize) };
    ffi_guarded(|| rates::stop_counters(values.unwrap_or_default()))
}
