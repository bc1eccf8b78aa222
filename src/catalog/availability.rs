//! Checks whether an event can be counted, by opening it.

use super::alternatives::open_with_fallback;
use super::event::Event;
use crate::components::{ComponentId, Request, Settings, get_component};
use crate::error::Result;
use crate::events::cpu_models;

impl Event {
    /// Opens the event for the calling thread, and closes it again.
    pub fn check_available(&self) -> Result {
        let open_event = |events: &[&Event]| {
            let request = Request { terms: events[0].get_terms(), period: 0 };
            let mut source = get_component(self.get_component()).create_source();
            source.configure_events(&[request], &Settings::for_current_thread()).map(drop)
        };
        open_with_fallback(&[self], false, open_event).map_err(|error| self.add_context(error))
    }

    /// Whether listings show the event as available. Under a forced preset table, every defined CPU event is.
    pub fn is_listed(&self) -> bool {
        self.get_component() == ComponentId::CPU && cpu_models::is_table_forced()
            || self.check_available().is_ok()
    }
}
