//! `pty`: the number of pseudoterminals, and its limits.

use std::path::Path;

use super::adapter::{self, Event, Sensor, file};
use crate::error::Result;
use crate::machine::files;

pub static SENSOR: Sensor =
    Sensor::new("pty", "Pseudoterminals", discover_events, |name| name.starts_with("pty_"));

fn discover_events() -> Result<Vec<Event>> {
    let directory = Path::new("/proc/sys/kernel/pty");
    let events = files::list_entries(directory).into_iter().map(|name| {
        let input = file::create_input(directory.join(&name));
        Event::new_gauge(format!("pty_{name}"), format!("The sysctl kernel.pty.{name}"), "", input)
    });
    adapter::require_events(events.collect(), "the kernel has no pseudoterminals", "set CONFIG_UNIX98_PTYS")
}
