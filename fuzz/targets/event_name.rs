//! Any name is rejected with a cause, or resolves to an event that can be described and looked up again.
#![no_main]

use papi::internal::abi::*;
use papi::internal::catalog::{self, Event, info};
use papi::internal::runtime;

libfuzzer_sys::fuzz_target!(init: runtime::initialize_or_warn(PAPI_LOW_LEVEL_INITED), |name: &[u8]| {
    let result = catalog::find_event_code(name).and_then(|code| {
        info::describe_event(code, &mut PAPI_event_info_t::zeroed()).unwrap();
        let stored_name = catalog::get_event_name(code).unwrap();
        assert!(str::from_utf8(name).is_err() || catalog::find_event_code(stored_name.as_bytes()).unwrap() == code);
        Event::from_code(code)?.check_available()
    });
    assert!(result.err().is_none_or(|error| !error.get_cause().is_empty()));
});
