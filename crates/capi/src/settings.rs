//! The functions that get or set a single option. `PAPI_get_opt` and `PAPI_set_opt` share their code.

use std::ffi::{c_int, c_ulong};

use papi::internal::abi::PAPI_OK;
use papi::internal::catalog::component_status;
use papi::internal::components::{self, ComponentId};
use papi::internal::eventset::options::{self, Options};
use papi::internal::runtime::component_info;
use papi::{ErrorKind, EventSet, Result};

use crate::entry::{ffi_call, ffi_initialized, ffi_self_guarded};

/// Changes the options of a stopped set. `update` also gets the component whose defaults apply.
pub(crate) fn update_options(
    event_set: c_int,
    update: impl FnOnce(&mut Options, ComponentId) -> Result,
) -> Result {
    EventSet::from_handle(event_set).modify_state(|state| state.update_options(update))
}

/// Returns the granted domain.
pub(crate) fn set_default_domain(domain: c_int, component: c_int) -> Result<c_int> {
    options::set_default_domain(component_status::check_index(component)?, domain)
        .inspect(|_| component_info::invalidate_cache())
}

pub(crate) fn set_default_granularity(granularity: c_int, component: c_int) -> Result {
    options::set_default_granularity(component_status::check_index(component)?, granularity)
        .inspect(|()| component_info::invalidate_cache())
}

/// PAPI's getters return `PAPI_ECMP` for an invalid component index, where other calls return `PAPI_ENOCMP`.
pub(crate) fn check_getter_component(component: c_int) -> Result<ComponentId> {
    component_status::check_index(component)
        .map_err(|error| error.with_kind(ErrorKind::UnsupportedByComponent))
}

pub(crate) fn get_counter_count(id: ComponentId) -> Result<c_int> {
    Ok(if component_status::is_enabled(id) { components::get_counter_count(id)? as c_int } else { 0 })
}

/// Sets the default domain of component 0. An event set takes the default with its first event.
///
/// @param domain A mask of `PAPI_DOM_*`. `PAPI_DOM_ALL` is narrowed to what the caller may count.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, or:
/// @retval PAPI_EINVAL_DOM `domain` is invalid, or is only `PAPI_DOM_OTHER`.
/// @retval PAPI_EPERM The caller may not count in kernel mode.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_domain(domain: c_int) -> c_int {
    PAPI_set_cmp_domain(domain, ComponentId::CPU.to_index() as c_int)
}

/// Like `PAPI_set_domain`, for any component.
///
/// @param domain A mask of `PAPI_DOM_*`.
/// @param component The index of the component.
/// @return `PAPI_OK`, `PAPI_ENOCMP`, or an error of `PAPI_set_domain`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_cmp_domain(domain: c_int, component: c_int) -> c_int {
    ffi_initialized(|| set_default_domain(domain, component).map(drop))
}

/// Sets the default granularity of component 0. An event set takes the default with its first event.
///
/// @param granularity `PAPI_GRN_THR`, `PAPI_GRN_PROC`, `PAPI_GRN_SYS` or `PAPI_GRN_SYS_CPU`.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, or:
/// @retval PAPI_EINVAL `granularity` has any other value.
/// @retval PAPI_EPERM The caller may not count at this granularity.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_granularity(granularity: c_int) -> c_int {
    PAPI_set_cmp_granularity(granularity, ComponentId::CPU.to_index() as c_int)
}

/// Like `PAPI_set_granularity`, for any component.
///
/// @param granularity As for `PAPI_set_granularity`.
/// @param component The index of the component.
/// @return `PAPI_OK`, `PAPI_ENOCMP`, an error of `PAPI_set_granularity`, or:
/// @retval PAPI_ECOMBO The component cannot count at this granularity.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_cmp_granularity(granularity: c_int, component: c_int) -> c_int {
    ffi_initialized(|| set_default_granularity(granularity, component))
}

/// Makes an event set count another thread or process.
///
/// @param event_set A stopped event set.
/// @param tid The kernel's id of the target, from gettid(2) or getpid(2).
/// @return `PAPI_OK`, `PAPI_ENOINIT`, `PAPI_ENOEVST`, `PAPI_EISRUN`, an open error, or:
/// @retval PAPI_EINVAL The set is already attached, or `tid` does not exist.
/// @retval PAPI_EPERM The caller may not trace `tid`.
/// @retval PAPI_ECOMBO The granularity is not `PAPI_GRN_THR`, or an event counts only this process.
/// @retval PAPI_ECMP The set has a software-defined event.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_attach(event_set: c_int, tid: c_ulong) -> c_int {
    ffi_self_guarded(|| update_options(event_set, |options, _| options.attach_task(tid)))
}

/// Reverses `PAPI_attach`.
///
/// @param event_set A stopped event set.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, `PAPI_ENOEVST`, `PAPI_EISRUN`, an open error, or:
/// @retval PAPI_EINVAL The set is not attached.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_detach(event_set: c_int) -> c_int {
    ffi_self_guarded(|| update_options(event_set, |options, _| options.detach_task()))
}

/// Does nothing: the kernel multiplexes, which needs no initialization.
///
/// @return `PAPI_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_multiplex_init() -> c_int {
    PAPI_OK
}

/// Lets the kernel multiplex the events of a set on the counters. Their values become estimates.
///
/// @param event_set A stopped event set.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, `PAPI_ENOEVST`, `PAPI_EISRUN`, an open error, or:
/// @retval PAPI_EINVAL The set is already multiplexed.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_set_multiplex(event_set: c_int) -> c_int {
    ffi_self_guarded(|| EventSet::from_handle(event_set).enable_multiplexing())
}

/// Tests whether an event set is multiplexed.
///
/// @param event_set The event set.
/// @return 1 if it is, 0 if not, or `PAPI_ENOEVST`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_multiplex(event_set: c_int) -> c_int {
    ffi_call(|| {
        EventSet::from_handle(event_set).with_state(|state| Ok(c_int::from(state.get_options().multiplex)))
    })
}

/// Gets `PAPI_MAX_HWCTRS`: the number of events that the CPU counts simultaneously.
///
/// @return That number, 16 if the CPU has no counters, or `PAPI_ENOINIT`.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_hwctrs() -> c_int {
    ffi_initialized(|| get_counter_count(ComponentId::CPU))
}

/// Like `PAPI_num_hwctrs`, for any component.
///
/// @param component The index of the component.
/// @return The number of counters, 0 if the component was disabled, `PAPI_ENOINIT`, or:
/// @retval PAPI_ECMP `component` is out of range.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_cmp_hwctrs(component: c_int) -> c_int {
    ffi_initialized(|| get_counter_count(check_getter_component(component)?))
}
