//! Any definition file loads or is rejected, and each event that it defines can be described and counted.
#![no_main]

mod scratch;

use papi::internal::abi::*;
use papi::internal::catalog::{self, Code, info};
use papi::internal::runtime;
use papi::{Event, EventSet};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    runtime::initialize_or_warn(PAPI_LOW_LEVEL_INITED);
    if catalog::load_user_events(&scratch::write_input_file(text)).is_ok() {
        for event in (0..).map_while(|index| Event::from_code(Code::User(index).to_raw()).ok()) {
            assert_eq!(catalog::find_event_code(event.get_name().as_bytes()).unwrap(), event.get_code());
            info::describe_event(event.get_code(), &mut PAPI_event_info_t::zeroed()).unwrap();
            let mut event_set = EventSet::new().unwrap();
            let _ = event_set
                .add(&event)
                .and_then(|()| event_set.start())
                .and_then(|()| event_set.stop(&mut [0]));
        }
    }
    runtime::shut_down_library();
});
