//! `coretemp`: the temperatures, voltages and fans of every hwmon chip.

use std::path::Path;

use super::adapter::{self, Event, Sensor, file};
use crate::error::Result;
use crate::machine::files;

pub static SENSOR: Sensor =
    Sensor::new("coretemp", "Temperatures, voltages and fans, from hwmon", discover_events, |name| {
        name.starts_with("hwmon")
    });

const ROOT: &str = "/sys/class/hwmon";

/// The prefix of the file name, the units that PAPI reports, and the description, which has the true units.
const CHANNEL_TYPES: [(&str, &str, &str); 3] = [
    ("in", "V", "Voltage in millivolts"),
    ("temp", "degrees C", "Temperature in thousandths of a degree Celsius"),
    ("fan", "RPM", "Fan speed in revolutions per minute"),
];

fn discover_events() -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for chip in files::list_entries(ROOT) {
        // Old drivers have their attributes in `device/`.
        for directory in [Path::new(ROOT).join(&chip), Path::new(ROOT).join(&chip).join("device")] {
            let driver = files::read_text(&directory.join("name")).unwrap_or_else(|_| chip.clone());
            for attribute in files::list_entries(&directory) {
                let Some(channel) = attribute.strip_suffix("_input") else { continue };
                let prefix = channel.trim_end_matches(|character: char| character.is_ascii_digit());
                let channel_type = CHANNEL_TYPES.iter().find(|channel_type| channel_type.0 == prefix);
                let Some((_, units, quantity)) = channel_type else { continue };
                let label = files::read_text(&directory.join(format!("{channel}_label")));
                let description = format!("{quantity}: {} of {driver}", label.as_deref().unwrap_or(channel));
                let input = file::create_input(directory.join(&attribute));
                events.push(Event::new_gauge(format!("{chip}:{attribute}"), description, units, input));
            }
        }
    }
    adapter::require_events(
        events,
        "/sys/class/hwmon has no sensors",
        "load a driver such as coretemp or k10temp",
    )
}
