//! `stealtime`: the time for which the hypervisor has descheduled this machine's CPUs.

use super::adapter::{self, Event, Sensor, table};
use crate::error::Result;

pub static SENSOR: Sensor =
    Sensor::new("stealtime", "Time that the hypervisor gave to others", discover_events, |name| {
        name == "total" || name.strip_prefix("cpu").is_some_and(|number| number.parse::<u32>().is_ok())
    });

const PATH: &str = "/proc/stat";
const STEAL_COLUMN: usize = 7;

fn discover_events() -> Result<Vec<Event>> {
    let rows = table::read_rows(PATH)?.into_iter();
    let rows = rows.filter(|(key, numbers)| key.starts_with("cpu") && numbers.len() > STEAL_COLUMN);
    let cells: Vec<_> = rows.map(|(key, _)| (key, STEAL_COLUMN)).collect();
    let micros_per_tick = 1e6 / rustix::param::clock_ticks_per_second() as f64;
    let input = table::create_input(PATH, cells.clone()).scale_values(micros_per_tick);
    // PAPI numbers the lines, so its CPU1 is the kernel's cpu0.
    let events = cells.iter().enumerate().map(|(line, (key, _))| {
        let (name, cpus) = match line {
            0 => ("TOTAL".to_owned(), "all CPUs".to_owned()),
            _ => (format!("CPU{line}"), format!("the kernel's {key}")),
        };
        Event::new_counter(name, format!("Time stolen from {cpus}"), "us", input.clone()).with_field(line)
    });
    adapter::require_events(
        events.collect(),
        "/proc/stat has no column for steal time",
        "run outside this sandbox",
    )
}
