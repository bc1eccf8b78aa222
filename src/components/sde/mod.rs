//! The `sde` component: software-defined events, which libraries export through libsde.

#[expect(unsafe_code, reason = "it calls libsde")]
mod libsde;
mod source;
mod spec;

pub use libsde::run_without_callbacks;
pub use source::find_counting_set;

use super::{
    Capabilities, Component, DataType, Description, Lookup, MAX_EVENTS, Metadata, NativeEvent,
    OverflowMethod, Scope, Source, ValueKind,
};
use crate::abi::*;
use crate::error::Result;
use libsde::{Class, Libsde};
use spec::Spec;

pub struct Sde;

impl Component for Sde {
    fn get_metadata(&self) -> Metadata {
        Metadata {
            has_dynamic_events: true,
            overflow_method: OverflowMethod::PollOnIncrement,
            ..Metadata::new("sde", "Events that libraries export through libsde", Scope::Process)
        }
    }

    fn check_available(&self) -> Result {
        Libsde::get_loaded_library().map(drop)
    }

    fn get_capabilities(&self) -> Capabilities {
        Capabilities {
            counter_count: MAX_EVENTS,
            domains: PAPI_DOM_USER,
            granularities: PAPI_GRN_THR,
            flags: component_flag::HARDWARE_INTR,
            ..Capabilities::default()
        }
    }

    fn look_up_event(&self, name: &str, lookup: Lookup) -> Option<Result<Description>> {
        let (library, event) = name.split_once("::")?;
        let is_accepted = match lookup {
            // Otherwise this component would accept every misspelled event.
            Lookup::Unprefixed => iter_registered_names().any(|registered| registered == name),
            _ => !library.is_empty() && !event.is_empty(),
        };
        is_accepted.then(|| describe_event(name))
    }

    fn list_event_names(&self) -> Vec<String> {
        iter_registered_names().map(|name| format!("sde:::{name}")).collect()
    }

    fn get_long_description(&self, event: &NativeEvent) -> Option<String> {
        let (libsde, id) = (Libsde::get_loaded_library().ok()?, event.get_spec::<Spec>().get_last_id());
        libsde.get_name(id).and_then(|_| libsde.get_description(id))
    }

    fn create_source(&self) -> Box<dyn Source> {
        Box::<source::SdeSource>::default()
    }
}

fn iter_registered_names() -> impl Iterator<Item = String> {
    let list_names =
        |libsde: &'static Libsde| (0..libsde.get_id_count()).filter_map(|id| libsde.get_name(id));
    Libsde::get_loaded_library().into_iter().flat_map(list_names)
}

fn describe_event(name: &str) -> Result<Description> {
    let (libsde, spec) = (Libsde::get_loaded_library()?, Spec::new(name));
    // libsde reports neither the type nor the mode of a number.
    let data_type = match libsde.get_class(spec.resolve_id(libsde)?) {
        Ok(Class::Collection) => DataType::Address,
        _ => DataType::Int64,
    };
    let text = "Not registered when it was last looked up".to_owned();
    Ok(Description::new(text, String::new(), ValueKind::Counter(data_type), spec))
}
