//! Compiles and runs the example in `docs/components.md`.

use super::example::SENSOR;
use crate::components::{
    Component, ComponentId, Lookup, NativeEvent, Request, Selection, Settings, ValueKind,
};
use crate::error::ErrorKind;

static COMPONENT: &dyn Component = &&SENSOR;

#[test]
fn manual_contains_example_verbatim() {
    let code_block = format!("```rust\n{}```", include_str!("example.rs"));
    assert!(include_str!("../../../docs/components.md").contains(&code_block));
}

#[test]
fn example_lists_events_and_filters_unprefixed_names() {
    assert!(COMPONENT.list_event_names().contains(&"pty:::pty_max".to_owned()));
    assert!(COMPONENT.look_up_event("cycles", Lookup::Unprefixed).is_none());
    let error = COMPONENT.look_up_event("pty_absent", Lookup::Unprefixed).unwrap().err().unwrap();
    assert_eq!(error.get_kind(), ErrorKind::EventNotFound);
}

#[test]
fn example_reads_value_of_sysctl() {
    let description = COMPONENT.look_up_event("PTY_MAX", Lookup::Unprefixed).unwrap().unwrap();
    // The example is not registered, and its source does not use the event's code or component.
    let event = NativeEvent { code: 0, name: "pty_max".into(), component: ComponentId::CPU, description };
    assert_eq!(event.get_value_kind(), ValueKind::INTEGER_GAUGE);

    let mut source = COMPONENT.create_source();
    let request = Request { terms: &[Box::leak(Box::new(event))], period: 0 };
    source.configure_events(&[request], &Settings::for_current_thread()).unwrap();
    source.start_counting().unwrap();
    let mut values = [0];
    source.read_raw_values(0, Selection::All, &mut values).unwrap();
    let expected = std::fs::read_to_string("/proc/sys/kernel/pty/max").unwrap();
    assert_eq!(values[0].to_string(), expected.trim());
}
