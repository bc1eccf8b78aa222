//! Creating event sets and changing their events.

use std::ffi::{c_char, c_int};

use papi::internal::abi::PAPI_NULL;
use papi::internal::catalog::{self, Code, Event, component_status};
use papi::internal::error::{StaticError, static_error};
use papi::internal::eventset::EventSetState;
use papi::internal::runtime::last_error;
use papi::{ErrorKind, EventSet, Result};

use crate::entry::{check_arguments, ffi_call, ffi_self_guarded};
use crate::pointers::{borrow_array, borrow_name, check_count, read_input, write_list, write_output};

#[inline]
fn modify_set(event_set: c_int, modify: impl FnOnce(&mut EventSetState) -> Result) -> c_int {
    ffi_self_guarded(|| EventSet::from_handle(event_set).modify_state(modify))
}

/// Creates an empty event set.
///
/// @param event_set Must hold `PAPI_NULL`, which is replaced with the handle of the set.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, or:
/// @retval PAPI_EINVAL `event_set` is NULL, or `*event_set` is not `PAPI_NULL`.
/// @retval PAPI_ENOMEM 65536 event sets exist.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_create_eventset(event_set: *mut c_int) -> c_int {
    const HANDLE_IN_USE: &StaticError = static_error!(
        InvalidArgument,
        "`*event_set` is not PAPI_NULL",
        hint = "set it to PAPI_NULL before creating an event set"
    );
    // SAFETY: `event_set` is NULL or points to a writable handle.
    ffi_self_guarded(|| unsafe {
        check_arguments(read_input(event_set).and_then(|handle| (handle == PAPI_NULL).ok_or(HANDLE_IN_USE)))?;
        Ok(write_output(event_set, EventSet::create_handle()?)?)
    })
}

/// Destroys an event set.
///
/// @param event_set The handle of an empty, stopped set, which is replaced with `PAPI_NULL`.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, `PAPI_ENOEVST`, `PAPI_EISRUN`, or:
/// @retval PAPI_EINVAL `event_set` is NULL, or the set has events.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_destroy_eventset(event_set: *mut c_int) -> c_int {
    // SAFETY: `event_set` is NULL or points to a writable handle.
    ffi_self_guarded(|| unsafe {
        EventSet::destroy_handle(check_arguments(read_input(event_set))?)?;
        Ok(write_output(event_set, PAPI_NULL)?)
    })
}

/// Removes all events, options and overflow thresholds from an event set.
///
/// @param event_set A stopped event set.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, `PAPI_ENOEVST` or `PAPI_EISRUN`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_cleanup_eventset(event_set: c_int) -> c_int {
    ffi_self_guarded(|| EventSet::from_handle(event_set).clear())
}

/// Restricts an event set to the events of one component.
///
/// @param event_set A stopped event set that has no component yet.
/// @param component The index of the component.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, `PAPI_ENOEVST`, `PAPI_EISRUN`, `PAPI_ENOCMP`,
///   `PAPI_ECMP_DISABLED`, or:
/// @retval PAPI_EINVAL The set already has a component.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_assign_eventset_component(event_set: c_int, component: c_int) -> c_int {
    modify_set(event_set, |state| state.assign_component(component_status::check_index(component)?))
}

/// Gets the component that was assigned to an event set, or else that of its first event.
///
/// @param event_set The event set.
/// @return The index of the component, `PAPI_ENOEVST` or `PAPI_ENOCMP`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_eventset_component(event_set: c_int) -> c_int {
    ffi_call(|| EventSet::from_handle(event_set).with_state(EventSetState::get_component))
}

/// The code is resolved under the set's lock, so that PAPI's order of errors holds and one guard serves both.
fn add_code(state: &mut EventSetState, code: c_int) -> Result {
    Code::from_raw(code).map_err(|error| error.with_kind(ErrorKind::InvalidArgument))?;
    state.add_event(Event::from_code(code)?)
}

/// Opens an event and appends it to an event set. By default, the set counts the thread that adds
/// its first event. A failure leaves the set unchanged.
///
/// @param event_set A stopped event set.
/// @param event The code of the event.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, `PAPI_ENOEVST`, `PAPI_EISRUN`, `PAPI_ECMP_DISABLED`, an open
///   error, or:
/// @retval PAPI_EINVAL `event` is not an event code, or the set is assigned to another component.
/// @retval PAPI_ENOEVNT The event is not defined on this machine.
/// @retval PAPI_ECNFLCT The event is already in the set, or cannot be scheduled with the others.
/// @retval PAPI_ECOUNT The set has the maximum number of events.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_add_event(event_set: c_int, event: c_int) -> c_int {
    modify_set(event_set, |state| add_code(state, event))
}

/// Like `PAPI_add_event`, by name.
///
/// @param event_set A stopped event set.
/// @param event_name The name, in any letter case.
/// @return `PAPI_OK`, or an error of `PAPI_event_name_to_code` or `PAPI_add_event`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_add_named_event(event_set: c_int, event_name: *const c_char) -> c_int {
    // SAFETY: `event_name` is NULL or a C string.
    let event_name = unsafe { borrow_name(event_name) };
    modify_set(event_set, |state| add_code(state, catalog::find_event_code(event_name?)?))
}

/// Removes an event from an event set. The indices of the later events decrease by one.
///
/// @param event_set A stopped event set.
/// @param event The code of the event.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, `PAPI_ENOEVST`, `PAPI_EISRUN`, an open error, or:
/// @retval PAPI_EINVAL `event` is not in the set.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_remove_event(event_set: c_int, event: c_int) -> c_int {
    modify_set(event_set, |state| state.remove_event(event))
}

/// Like `PAPI_remove_event`, by name.
///
/// @param event_set A stopped event set.
/// @param event_name The name with which the event was added.
/// @return `PAPI_OK`, or an error of `PAPI_event_name_to_code` or `PAPI_remove_event`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_remove_named_event(event_set: c_int, event_name: *const c_char) -> c_int {
    // SAFETY: `event_name` is NULL or a C string.
    let event_name = unsafe { borrow_name(event_name) };
    modify_set(event_set, |state| state.remove_event(catalog::find_event_code(event_name?)?))
}

/// Calls `apply` for each code until one fails. A failure after the first returns the number of successes.
///
/// # Safety
/// `events` is NULL or has `count` codes.
unsafe fn apply_to_codes(
    event_set: c_int,
    events: *const c_int,
    count: c_int,
    apply: fn(&mut EventSetState, c_int) -> Result,
) -> c_int {
    ffi_self_guarded(|| {
        // SAFETY: guaranteed by the caller.
        let codes = check_arguments(check_count(count).and_then(|len| unsafe { borrow_array(events, len) }))?;
        let mut success_count = 0_usize;
        let result = EventSet::from_handle(event_set).modify_state(|state| {
            codes.iter().try_for_each(|&code| apply(state, code).map(|()| success_count += 1))
        });
        match result {
            Err(error) if success_count > 0 => {
                last_error::record_error_silently(error);
                Ok(success_count)
            }
            result => result.map(|()| 0),
        }
    })
}

/// Calls `PAPI_add_event` for each code, until one fails.
///
/// @param event_set A stopped event set.
/// @param events The codes of the events.
/// @param count The length of `events`.
/// @return `PAPI_OK` if all were added, the positive number added if only some were, the error of
///   the first event if it failed, or:
/// @retval PAPI_EINVAL `events` is NULL, or `count` is below 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_add_events(event_set: c_int, events: *mut c_int, count: c_int) -> c_int {
    // SAFETY: `events` is NULL or has `count` codes.
    unsafe { apply_to_codes(event_set, events, count, add_code) }
}

/// Calls `PAPI_remove_event` for each code, until one fails.
///
/// @param event_set A stopped event set.
/// @param events The codes of the events.
/// @param count The length of `events`.
/// @return `PAPI_OK` if all were removed, the positive number removed if only some were, the error of
///   the first event if it failed, or:
/// @retval PAPI_EINVAL `events` is NULL, or `count` is below 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_remove_events(event_set: c_int, events: *mut c_int, count: c_int) -> c_int {
    // SAFETY: `events` is NULL or has `count` codes.
    unsafe { apply_to_codes(event_set, events, count, EventSetState::remove_event) }
}

/// Lists the codes of the events in an event set.
///
/// @param event_set The event set.
/// @param events NULL, or an array that receives the codes.
/// @param count The length of `events`, which is replaced with the number stored. If `events` is NULL
///   or `*count` is 0, it receives the number of events in the set.
/// @return `PAPI_OK`, `PAPI_ENOEVST`, or:
/// @retval PAPI_EINVAL `count` is NULL, or the length is negative.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_list_events(event_set: c_int, events: *mut c_int, count: *mut c_int) -> c_int {
    // SAFETY: `count` is NULL or writable, and `events` is NULL or has `*count` elements.
    let write_codes = |state: &EventSetState| unsafe { write_list(events, count, state.iter_event_codes()) };
    ffi_call(|| EventSet::from_handle(event_set).with_state(write_codes))
}

/// Counts the events in an event set.
///
/// @param event_set The event set.
/// @return The number of events, or `PAPI_ENOEVST`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_events(event_set: c_int) -> c_int {
    ffi_call(|| EventSet::from_handle(event_set).get_event_count())
}

/// Gets the state of an event set.
///
/// @param event_set The event set.
/// @param state Receives `PAPI_STOPPED` or `PAPI_RUNNING`, plus whichever of `PAPI_OVERFLOWING`,
///   `PAPI_PROFILING`, `PAPI_MULTIPLEXING`, `PAPI_ATTACHED` and `PAPI_CPU_ATTACHED` apply.
/// @return `PAPI_OK`, `PAPI_ENOEVST` or `PAPI_EINVAL`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_state(event_set: c_int, state: *mut c_int) -> c_int {
    // SAFETY: `state` is NULL or writable.
    let write_flags = |set: &EventSetState| unsafe { write_output(state, set.get_state_flags()) };
    ffi_call(|| EventSet::from_handle(event_set).with_state(write_flags))
}
