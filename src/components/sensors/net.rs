//! `net`: the traffic and the errors of each network interface.

use std::path::PathBuf;

use super::adapter::{self, Event, Input, Sensor, file, table};
use crate::error::Result;
use crate::machine::files;

pub static SENSOR: Sensor =
    Sensor::new("net", "Traffic and errors of network interfaces", discover_events, |name| {
        name.contains(":rx:") || name.contains(":tx:")
    });

const PATH: &str = "/proc/net/dev";

/// For each column of that file: PAPI's name, the description, and the sysfs attributes whose sum it is.
const COLUMNS: [(&str, &str, &[&str]); 16] = [
    ("rx:bytes", "Bytes received", &["rx_bytes"]),
    ("rx:packets", "Packets received", &["rx_packets"]),
    ("rx:errors", "Bad packets received", &["rx_errors"]),
    ("rx:dropped", "Incoming packets dropped or missed", &["rx_dropped", "rx_missed_errors"]),
    ("rx:fifo", "Overruns of the receive queue", &["rx_fifo_errors"]),
    (
        "rx:frame",
        "Malformed frames",
        &["rx_length_errors", "rx_over_errors", "rx_crc_errors", "rx_frame_errors"],
    ),
    ("rx:compressed", "Compressed packets received", &["rx_compressed"]),
    ("rx:multicast", "Multicast packets received", &["multicast"]),
    ("tx:bytes", "Bytes sent", &["tx_bytes"]),
    ("tx:packets", "Packets sent", &["tx_packets"]),
    ("tx:errors", "Failures to send", &["tx_errors"]),
    ("tx:dropped", "Outgoing packets dropped", &["tx_dropped"]),
    ("tx:fifo", "Underruns of the send queue", &["tx_fifo_errors"]),
    ("tx:colls", "Collisions", &["collisions"]),
    (
        "tx:carrier",
        "Sends that the link broke off",
        &["tx_carrier_errors", "tx_aborted_errors", "tx_window_errors", "tx_heartbeat_errors"],
    ),
    ("tx:compressed", "Compressed packets sent", &["tx_compressed"]),
];

fn get_statistic_path(interface: &str, name: &str) -> PathBuf {
    format!("/sys/class/net/{interface}/statistics/{name}").into()
}

fn discover_events() -> Result<Vec<Event>> {
    let mut rows = table::read_rows(PATH)?;
    rows.retain(|(_, numbers)| numbers.len() >= COLUMNS.len());
    let cells = rows.iter().flat_map(|row| (0..COLUMNS.len()).map(|column| (row.0.clone(), column)));
    let table_input = (!is_sysfs_in_own_namespace(&rows)).then(|| table::create_input(PATH, cells.collect()));
    let mut events = Vec::new();
    for (interface, _) in &rows {
        for (column, description, attributes) in COLUMNS {
            let (input, field) = match &table_input {
                Some(table) => (table.clone(), events.len()),
                None => {
                    let paths = attributes.iter().map(|attribute| get_statistic_path(interface, attribute));
                    (Input::from_sum(paths.map(file::create_input).collect()), 0)
                }
            };
            let units = if column.ends_with("bytes") { "bytes" } else { "" };
            let (name, text) = (format!("{interface}:{column}"), format!("{description} on {interface}"));
            events.push(Event::new_counter(name, text, units, input).with_field(field));
        }
    }
    adapter::require_events(events, "/proc/net/dev lists no interface", "run outside this sandbox")
}

/// A sysfs read costs the same for any number of interfaces, but shows the network namespace of the process
/// that mounted it. That is the caller's if the busiest interface has the same count in both.
fn is_sysfs_in_own_namespace(rows: &[(String, Vec<i64>)]) -> bool {
    let busiest = rows.iter().max_by_key(|row| row.1[0]).filter(|row| row.1[0] > 0);
    let has_same_count = |(interface, before): &(String, Vec<i64>)| {
        let sysfs_count: i64 = files::read_number(&get_statistic_path(interface, "rx_bytes"))?;
        let (_, after) = table::read_rows(PATH).ok()?.into_iter().find(|row| row.0 == *interface)?;
        Some((before[0]..=*after.first()?).contains(&sysfs_count))
    };
    busiest.and_then(has_same_count).unwrap_or(false)
}
