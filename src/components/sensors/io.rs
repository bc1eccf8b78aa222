//! `io`: the reads and writes of the calling process.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use super::adapter::table::{self, Table};
use super::adapter::{self, Event, Input, InputReader, Sensor};
use crate::error::{Result, SignalSafeResult};

pub static SENSOR: Sensor = Sensor::new("io", "Reads and writes of this process", discover_events, |name| {
    COUNTERS.iter().any(|counter| counter.0 == name)
})
.with_process_scope();

const PATH: &str = "/proc/self/io";

/// The key, the units and the description.
const COUNTERS: [(&str, &str, &str); 7] = [
    ("rchar", "bytes", "Bytes that read-family system calls have returned, from any kind of file"),
    ("wchar", "bytes", "Bytes that write-family system calls have accepted, for any kind of file"),
    ("syscr", "", "Read-family system calls"),
    ("syscw", "", "Write-family system calls"),
    ("read_bytes", "bytes", "Bytes fetched from storage"),
    ("write_bytes", "bytes", "Bytes bound for storage, counted when their pages become dirty"),
    ("cancelled_write_bytes", "bytes", "Dirty bytes that were truncated or deleted before they were stored"),
];

fn discover_events() -> Result<Vec<Event>> {
    let rows = table::read_rows(PATH)?;
    let input = Input::new(|fields| {
        let cells: Vec<_> = fields.iter().map(|&field| (COUNTERS[field].0.to_owned(), 0)).collect();
        let corrections =
            fields.iter().map(|&field| Correction { key: COUNTERS[field].0, ..Correction::default() });
        Ok(IoReader { table: Table::open(PATH, cells.iter())?, corrections: corrections.collect() })
    });
    let present =
        COUNTERS.iter().enumerate().filter(|(_, counter)| rows.iter().any(|row| row.0 == counter.0));
    let events = present.map(|(field, &(key, units, description))| {
        Event::new_counter(key.to_owned(), description.to_owned(), units, input.clone()).with_field(field)
    });
    adapter::require_events(
        events.collect(),
        "/proc/self/io is empty",
        "use a kernel with CONFIG_TASK_IO_ACCOUNTING",
    )
}

/// Reads the file, and subtracts the I/O of those reads.
struct IoReader {
    table: Table,
    corrections: Vec<Correction>,
}

#[derive(Default)]
struct Correction {
    key: &'static str,
    overhead: AtomicI64,
    /// Concurrent reads may briefly subtract too much, so the result is clamped to this.
    max_value: AtomicI64,
}

impl InputReader for IoReader {
    fn read_values(&self, values: &mut [i64]) -> SignalSafeResult {
        let cost = self.table.read_cells(values)?;
        for (value, correction) in values.iter_mut().zip(&self.corrections) {
            let overhead = match correction.key {
                "rchar" => cost.byte_count,
                "syscr" => cost.call_count,
                _ => continue,
            };
            let corrected = *value - correction.overhead.fetch_add(overhead, Relaxed);
            *value = correction.max_value.fetch_max(corrected, Relaxed).max(corrected);
        }
        Ok(())
    }
}
