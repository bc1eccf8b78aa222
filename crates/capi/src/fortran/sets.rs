//! Event sets, their events and their options.

use std::ffi::c_int;
use std::ptr;

use papi::internal::abi::*;
use papi::internal::components::ComponentId;
use papi::internal::error::static_error;
use papi::internal::eventset::options;

use super::arguments::*;
use super::subroutine::define_subroutines;
use crate::entry::{ffi_initialized, report_error};
use crate::options::*;
use crate::sets::*;
use crate::settings::*;

define_subroutines! {
    create_eventset CREATE_EVENTSET (event_set: InOut<c_int>) -> status: c_int =
        PAPI_create_eventset(event_set.as_ptr());
    destroy_eventset DESTROY_EVENTSET (event_set: InOut<c_int>) -> status: c_int =
        PAPI_destroy_eventset(event_set.as_ptr());
    cleanup_eventset CLEANUP_EVENTSET (event_set: Int) -> status: c_int = PAPI_cleanup_eventset(event_set);
    assign_eventset_component ASSIGN_EVENTSET_COMPONENT (event_set: Int, component: Int) -> status: c_int =
        PAPI_assign_eventset_component(event_set, component);
    state STATE (event_set: Int, state: Out<c_int>) -> status: c_int = PAPI_state(event_set, state.as_ptr());

    add_event ADD_EVENT (event_set: Int, code: Int) -> status: c_int = PAPI_add_event(event_set, code);
    add_events ADD_EVENTS (event_set: Int, codes: InArray<c_int>, number: Int) -> status: c_int =
        PAPI_add_events(event_set, codes, number);
    add_named_event ADD_NAMED_EVENT (event_set: Int, name: InText[name_len]) -> status: c_int =
        name.with_c_string(|name| PAPI_add_named_event(event_set, name));
    remove_event REMOVE_EVENT (event_set: Int, code: Int) -> status: c_int = PAPI_remove_event(event_set, code);
    remove_events REMOVE_EVENTS (event_set: Int, codes: InArray<c_int>, number: Int) -> status: c_int =
        PAPI_remove_events(event_set, codes, number);
    remove_named_event REMOVE_NAMED_EVENT (event_set: Int, name: InText[name_len]) -> status: c_int =
        name.with_c_string(|name| PAPI_remove_named_event(event_set, name));
    list_events LIST_EVENTS (event_set: Int, codes: Array<c_int>, number: InOut<c_int>) -> status: c_int =
        PAPI_list_events(event_set, codes, number.as_ptr());
    num_events NUM_EVENTS (event_set: Int) -> number: c_int = PAPI_num_events(event_set);

    multiplex_init MULTIPLEX_INIT () -> status: c_int = PAPI_multiplex_init();
    set_multiplex SET_MULTIPLEX (event_set: Int) -> status: c_int = PAPI_set_multiplex(event_set);
    get_multiplex GET_MULTIPLEX (event_set: Int) -> is_on: c_int = PAPI_get_multiplex(event_set);

    set_domain SET_DOMAIN (domain: Int) -> status: c_int = PAPI_set_domain(domain);
    set_cmp_domain SET_CMP_DOMAIN (domain: Int, component: Int) -> status: c_int =
        PAPI_set_cmp_domain(domain, component);
    /// Sets the domain of one event set.
    set_event_domain SET_EVENT_DOMAIN (event_set: Int, domain: Int) -> status: c_int = {
        let mut option = PAPI_option_t::zeroed();
        option.domain = PAPI_domain_option_t { def_cidx: 0, eventset: event_set, domain };
        PAPI_set_opt(PAPI_DOMAIN, &mut option)
    };
    /// Stores the set's domain if mode is PAPI_DOMAIN, and the default one if it is PAPI_DEFDOM.
    get_domain GET_DOMAIN (event_set: Int, domain: Out<c_int>, mode: Int) -> status: c_int =
        get_scoped_option(event_set, mode, [PAPI_DOMAIN, PAPI_DEFDOM], domain);

    set_granularity SET_GRANULARITY (granularity: Int) -> status: c_int = PAPI_set_granularity(granularity);
    set_cmp_granularity SET_CMP_GRANULARITY (granularity: Int, component: Int) -> status: c_int =
        PAPI_set_cmp_granularity(granularity, component);
    /// Stores the set's granularity if mode is PAPI_GRANUL, and the default one if it is PAPI_DEFGRN.
    get_granularity GET_GRANULARITY (event_set: Int, granularity: Out<c_int>, mode: Int) -> status: c_int =
        get_scoped_option(event_set, mode, [PAPI_GRANUL, PAPI_DEFGRN], granularity);

    /// With PAPI_INHERIT_ALL, the CPU's event sets that get their first event from now on also
    /// count new threads and child processes. PAPI_INHERIT_NONE reverses it.
    set_inherit SET_INHERIT (inherit: Int) -> status: c_int = ffi_initialized(|| {
        options::set_default_inherit(ComponentId::CPU, inherit != PAPI_INHERIT_NONE);
        Ok(())
    });
}

/// Gets a domain or a granularity: that of `event_set` if `mode` is `set_mode`, or else the default.
///
/// # Safety
/// The options `set_mode` and `default_mode` use at most the layout of `PAPI_domain_option_t`.
unsafe fn get_scoped_option(
    event_set: c_int,
    mode: c_int,
    [set_mode, default_mode]: [c_int; 2],
    output: Variable<c_int>,
) -> c_int {
    if mode != set_mode && mode != default_mode {
        return report_error(static_error!(
            InvalidArgument,
            "`mode` is invalid",
            hint = "pass PAPI_DOMAIN or PAPI_DEFDOM for a domain, and PAPI_GRANUL or PAPI_DEFGRN for a granularity"
        ));
    }
    let mut option = PAPI_domain_option_t { def_cidx: 0, eventset: event_set, domain: 0 };
    // SAFETY: guaranteed by the caller.
    let result = unsafe { PAPI_get_opt(mode, ptr::from_mut(&mut option).cast()) };
    if result >= PAPI_OK {
        output.set_value(if mode == default_mode { result } else { option.domain });
    }
    result.min(PAPI_OK)
}
