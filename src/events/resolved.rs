//! The result of parsing the name of a native perf event.

use super::perf_event::PerfEvent;
use crate::error::Result;

/// The source of an event's definition. It determines which masks may follow the name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Generic {
        takes_cache_masks: bool,
    },
    Sysfs {
        is_core: bool,
    },
    /// libpfm or a preset table.
    Model,
}

pub struct ResolvedEvent {
    pub origin: Origin,
    pub description: String,
    pub units: String,
    pub is_gauge: bool,
    pub is_uncore: bool,
    /// An error if the event can be listed but not counted, for example without a required unit mask.
    pub event: Result<PerfEvent>,
}

impl ResolvedEvent {
    pub fn new(origin: Origin, description: String, event: Result<PerfEvent>) -> ResolvedEvent {
        ResolvedEvent { origin, description, units: String::new(), is_gauge: false, is_uncore: false, event }
    }
}
