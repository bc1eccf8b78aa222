//! `infiniband`: the counters of each port of each RDMA device.

use std::path::Path;

use super::adapter::{self, Event, Input, Sensor, file};
use crate::error::{Result, static_error};
use crate::machine::files;

pub static SENSOR: Sensor =
    Sensor::new("infiniband", "Port counters of RDMA devices", discover_events, |name| {
        let port = name.split_once(':').and_then(|(port, _)| port.trim_end_matches("_ext").rsplit_once('_'));
        port.is_some_and(|(_, number)| number.parse::<u8>().is_ok()) && !name.contains("::")
    });

const ROOT: &str = "/sys/class/infiniband";

/// PAPI 7 lists these with the extended counters, and earlier releases with the plain ones.
const LISTED_AS_EXTENDED: [&str; 3] = ["port_rcv_data", "port_rcv_packets", "port_xmit_data"];

fn discover_events() -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for device in files::list_entries(ROOT) {
        let ports = Path::new(ROOT).join(&device).join("ports");
        let driver = get_driver_name(&device);
        for port in files::list_entries(&ports) {
            for group in ["counters", "counters_ext", "hw_counters"] {
                let directory = ports.join(&port).join(group);
                // The file of an unsupported counter contains a message, or is unreadable.
                let is_supported =
                    |counter: &String| files::read_number::<u64>(&directory.join(counter)).is_some();
                for counter in files::list_entries(&directory).into_iter().filter(is_supported) {
                    let [plain, extended] =
                        ["", "_ext"].map(|suffix| format!("{device}_{port}{suffix}:{counter}"));
                    let unit = if counter.contains("_data") { ", in words of 4 bytes" } else { "" };
                    let description = format!("The counter {counter} of port {port} of {device}{unit}");
                    let input = file::create_input(directory.join(&counter));
                    events.push(match (group, counter.as_str()) {
                        ("counters", name) if LISTED_AS_EXTENDED.contains(&name) => {
                            Event::new_counter(extended, description, "", detect_saturation(input, name))
                                .with_alias(plain)
                        }
                        ("counters", name) => {
                            Event::new_counter(plain, description, "", detect_saturation(input, name))
                        }
                        (_, "lifespan") => Event::new_gauge(extended, description, "ms", input),
                        // Broadcom's numbers of resources in use, and their maxima.
                        (_, name) if name.starts_with("active_") || name.starts_with("watermark_") => {
                            Event::new_gauge(extended, description, "", input)
                        }
                        ("hw_counters", name) if let Some(rate) = get_32_bit_max_rate(&driver, name) => {
                            // The kernel adds the counter sets of bound queue pairs, in 64 bits.
                            let low_bits = input.map_values(|value| Ok(value & i64::from(u32::MAX)));
                            let input = low_bits.with_wraparound(u32::MAX.into(), rate);
                            Event::new_counter(extended, description, "", input)
                        }
                        _ => Event::new_counter(extended, description, "", input),
                    });
                }
            }
        }
    }
    adapter::require_events(
        events,
        "/sys/class/infiniband has no port with counters",
        "load the adapter's driver",
    )
}

/// Such as `mlx5_core`. udev may have renamed the device, so its own name is only the fallback.
fn get_driver_name(device: &str) -> String {
    let driver = std::fs::read_link(Path::new(ROOT).join(device).join("device/driver")).ok();
    driver.as_deref().and_then(Path::file_name).map_or(device.into(), |name| name.to_string_lossy().into())
}

/// `None` unless the driver reads this file of `hw_counters` from a 32-bit register. Otherwise an
/// upper bound of its increments per second, which sets the poll interval.
fn get_32_bit_max_rate(driver: &str, counter: &str) -> Option<f64> {
    /// Above the message rate of an 800 Gb/s port.
    const PACKET_RATE: f64 = 1e9;
    /// For events that each cause a round trip, a timeout or the loss of the queue pair.
    const ERROR_RATE: f64 = 5e7;
    if driver.starts_with("mlx4") {
        return Some(ERROR_RATE);
    }
    if !driver.starts_with("mlx5") {
        return None;
    }
    // These are the queue counters. Those of congestion control and the optional ones have 64 bits.
    match counter.trim_start_matches("vport_") {
        "rx_write_requests" | "rx_read_requests" | "rx_atomic_requests" | "rx_dct_connect" => {
            Some(PACKET_RATE)
        }
        "out_of_buffer" | "out_of_sequence" | "duplicate_request" => Some(PACKET_RATE),
        "rnr_nak_retry_err" | "packet_seq_err" | "implied_nak_seq_err" | "local_ack_timeout_err" => {
            Some(ERROR_RATE)
        }
        name => {
            ["req_", "resp_", "roce_"].iter().any(|prefix| name.starts_with(prefix)).then_some(ERROR_RATE)
        }
    }
}

/// A `counter` of the InfiniBand standard saturates instead of wrapping. Reading `input` then fails.
fn detect_saturation(input: Input, counter: &str) -> Input {
    let bit_count = match counter {
        "local_link_integrity_errors" | "excessive_buffer_overrun_errors" => 4,
        "link_error_recovery"
        | "link_downed"
        | "port_xmit_constraint_errors"
        | "port_rcv_constraint_errors" => 8,
        "symbol_error"
        | "port_rcv_errors"
        | "port_rcv_remote_physical_errors"
        | "port_rcv_switch_relay_errors"
        | "port_xmit_discards"
        | "VL15_dropped" => 16,
        _ => 32,
    };
    input.map_values(move |value| match value == (1 << bit_count) - 1 {
        true => Err(static_error!(
            CountersLost,
            "an InfiniBand counter has saturated",
            hint = "clear it with perfquery -R"
        )),
        false => Ok(value),
    })
}
