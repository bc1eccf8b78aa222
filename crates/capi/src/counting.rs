//! Starting, reading and stopping. These functions allocate nothing, and a signal handler may call them.

use std::ffi::{c_int, c_longlong};
use std::mem::MaybeUninit;
use std::slice;

use papi::EventSet;
use papi::internal::abi::PAPI_OK;
use papi::internal::error::SignalSafeResult;
use papi::internal::eventset::EventSetState;
use papi::internal::eventset::table::SharedSet;
use papi::internal::sys::clock;

use crate::entry::{ffi_call, ffi_signal_safe, report_error};
use crate::pointers::{borrow_array, borrow_array_mut, borrow_output_array, check_pointer};

/// Starts an event set and zeroes its counts. It is async-signal-safe.
///
/// @param event_set A stopped event set with at least one event.
/// @return `PAPI_OK`, `PAPI_ENOEVST`, `PAPI_EISRUN`, `PAPI_ENOCMP`, `PAPI_ENOMEM`, or:
/// @retval PAPI_EINVAL The set has a component but no events.
/// @retval PAPI_ECNFLCT The events cannot be scheduled, because their counters are in use.
/// @retval PAPI_ENOEVNT A software-defined event is not registered.
/// @retval PAPI_ECMP libsde fails to read a software-defined event.
/// @retval PAPI_ENOSUPP The PMU is a description that cannot count.
/// @retval PAPI_ESYS The counted thread has exited, a descriptor was closed, or a device failed.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_start(event_set: c_int) -> c_int {
    ffi_call(|| EventSet::from_handle(event_set).start())
}

/// Stops an event set and stores its final values. The set stops even if they cannot be read.
/// It is async-signal-safe.
///
/// @param event_set A running event set.
/// @param values NULL, or an array that receives the values, as for `PAPI_read`.
/// @return `PAPI_OK`, `PAPI_ENOTRUN`, `PAPI_EISRUN`, an error of `PAPI_read`, or:
/// @retval PAPI_ECNFLCT A multiplexed event was never scheduled. The other values are stored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_stop(event_set: c_int, values: *mut c_longlong) -> c_int {
    ffi_call(|| {
        EventSet::from_handle(event_set).with_state(|state| {
            // SAFETY: `values` is NULL or has an element for each value.
            state.stop_counting(unsafe { borrow_output_array(values, state.get_value_count()) }.ok())
        })
    })
}

/// Stores the values of an event set without stopping or resetting it. A stopped set yields its
/// final values. It is async-signal-safe.
///
/// @param event_set The event set.
/// @param values Receives one value for each event, in the order of addition. With
///   `PAPI_GRN_SYS_CPU`, the index is `event + cpu * PAPI_num_hwctrs()`.
/// @return `PAPI_OK`, `PAPI_ENOEVST`, `PAPI_ENOCMP`, or:
/// @retval PAPI_EINVAL `values` is NULL, or the formula of an event divides by zero.
/// @retval PAPI_EBUF The result of a formula exceeds 64 bits.
/// @retval PAPI_ECLOST The counters were descheduled, or a sensor wrapped or was reset.
/// @retval PAPI_ECNFLCT A multiplexed event is starved of counters. The other values are stored.
/// @retval PAPI_ENOEVNT A software-defined event is not registered.
/// @retval PAPI_ECMP libsde fails to read a software-defined event.
/// @retval PAPI_ESYS The program closed a descriptor of the set, or a sensor cannot be read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_read(event_set: c_int, values: *mut c_longlong) -> c_int {
    // The user-space read has only tail calls and cannot panic, so it needs no stack frame.
    if !values.is_null()
        && let Some(shared) = SharedSet::try_lock(event_set)
    {
        let state = shared.get_set();
        // SAFETY: `values` has an element for each value.
        let output: &mut [MaybeUninit<_>] =
            unsafe { slice::from_raw_parts_mut(values.cast(), state.get_value_count()) };
        let is_done = state.read_registers(output);
        // SAFETY: as above.
        return if is_done { PAPI_OK } else { unsafe { read_locked_set(shared, values) } };
    }
    // SAFETY: `values` is NULL or has an element for each value.
    unsafe { lock_and_read_set(event_set, values) }
}

/// `extern "C"` cannot unwind, which makes the call from `PAPI_read` a tail call.
#[inline(never)]
unsafe extern "C" fn read_locked_set(shared: SharedSet, values: *mut c_longlong) -> c_int {
    // SAFETY: the contract of `PAPI_read`.
    ffi_signal_safe(move || unsafe { read_values(shared.get_set(), values) })
}

#[cold]
unsafe extern "C" fn lock_and_read_set(event_set: c_int, values: *mut c_longlong) -> c_int {
    // SAFETY: the contract of `PAPI_read`.
    ffi_call(|| EventSet::from_handle(event_set).with_state(|state| unsafe { read_values(state, values) }))
}

#[inline(always)]
unsafe fn read_values(state: &EventSetState, values: *mut c_longlong) -> SignalSafeResult {
    // SAFETY: the contract of `PAPI_read`.
    state.read_values(unsafe { borrow_output_array(values, state.get_value_count()) }?)
}

/// Like `PAPI_read`, and stores a timestamp. It is async-signal-safe.
///
/// @param event_set The event set.
/// @param values Receives the values, as for `PAPI_read`.
/// @param cycles Receives `PAPI_get_real_cyc()`.
/// @return `PAPI_OK`, `PAPI_EINVAL`, or an error of `PAPI_read`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_read_ts(
    event_set: c_int,
    values: *mut c_longlong,
    cycles: *mut c_longlong,
) -> c_int {
    // SAFETY: `values` is as for `PAPI_read`, and `cycles` is NULL or writable.
    check_pointer(cycles).map_or_else(report_error, |cycles| unsafe {
        let status = PAPI_read(event_set, values);
        if status == PAPI_OK {
            cycles.write(clock::read_ticks().cast_signed());
        }
        status
    })
}

/// Adds the values of an event set to an array and zeroes its counts. One sample serves both, so no
/// count is lost. It is async-signal-safe.
///
/// @param event_set The event set.
/// @param values The totals, in the layout of `PAPI_read`. A failure leaves them unchanged.
/// @return `PAPI_OK`, an error of `PAPI_read`, or:
/// @retval PAPI_EISRUN This call is in a signal handler that interrupted a start, stop or reset of the set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_accum(event_set: c_int, values: *mut c_longlong) -> c_int {
    ffi_call(|| {
        EventSet::from_handle(event_set).with_state(|state| {
            // SAFETY: `values` is NULL or has a total for each value.
            state.accumulate_values(unsafe { borrow_array_mut(values, state.get_value_count()) }?)
        })
    })
}

/// Zeroes the counts of an event set, whether it is running or stopped. It is async-signal-safe.
///
/// @param event_set The event set.
/// @return `PAPI_OK`, an error of `PAPI_read`, or:
/// @retval PAPI_EISRUN This call is in a signal handler that interrupted a start, stop or reset of the set.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_reset(event_set: c_int) -> c_int {
    ffi_call(|| EventSet::from_handle(event_set).reset())
}

/// Sets the values of an event set. A running set continues from them, and passes the value of a
/// writable event, such as a power limit, to its device. It is async-signal-safe.
///
/// @param event_set The event set.
/// @param values The new values, in the layout of `PAPI_read`.
/// @return `PAPI_OK`, an error of `PAPI_read`, or:
/// @retval PAPI_EISRUN This call is in a signal handler that interrupted a start, stop or reset of the set.
/// @retval PAPI_EINVAL `values` is NULL, a count is negative, or a device rejects its value.
/// @retval PAPI_EPERM The caller may not write to the device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_write(event_set: c_int, values: *mut c_longlong) -> c_int {
    ffi_call(|| {
        EventSet::from_handle(event_set).with_state(|state| {
            // SAFETY: `values` is NULL or has each value.
            state.write_values(unsafe { borrow_array(values, state.get_value_count()) }?)
        })
    })
}
