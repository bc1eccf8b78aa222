//! A component for unit tests, with a GPU's properties: a thread-bound device, calls that fail with a
//! vendor status, doubles, presets, and a source that is not signal-safe.

use std::cell::RefCell;

use super::{
    Capabilities, Component, DataType, Description, Layout, Lookup, Metadata, Request, Scope, Selection,
    Settings, Source, ValueKind,
};
use crate::abi::Preset;
use crate::error::{Result, SignalSafeResult, static_error};
use crate::events::definitions::Definition;
use crate::events::presets;
use crate::sys::signal;

#[derive(Default)]
pub struct Device {
    pub kernel_count: u64,
    pub energy: f64,
    pub temperature: f64,
    /// The statuses of the vendor's calls, where 0 is success.
    pub start_status: i64,
    pub stop_status: i64,
    pub read_status: i64,
    pub start_count: usize,
    /// For each vendor call, whether the overflow signal was blocked.
    pub was_signal_blocked: Vec<bool>,
}

thread_local! {
    /// Like a CUDA context, it is visible only to calls on the same thread.
    pub static DEVICE: RefCell<Device> = RefCell::default();
}

/// The name, the kind and the reader of each event. The first is counted on the host, and is signal-safe.
type EventRow = (&'static str, ValueKind, fn(&Device) -> u64);
const EVENTS: [EventRow; 4] = [
    ("launch_count", ValueKind::INTEGER_COUNTER, |device| device.kernel_count),
    ("kernel_count", ValueKind::Counter(DataType::Uint64), |device| device.kernel_count),
    ("energy", ValueKind::Counter(DataType::Double), |device| device.energy.to_bits()),
    ("temperature", ValueKind::Gauge(DataType::Double), |device| device.temperature.to_bits()),
];

/// The last has no definition.
static PRESETS: [Preset; 3] = [
    Preset { name: "PAPI_FAKE_KERNELS", classes: 0, short: "Kernels", long: "Kernels completed" },
    Preset { name: "PAPI_FAKE_CALLS", classes: 0, short: "Calls", long: "Launches and completions" },
    Preset { name: "PAPI_FAKE_UNDEFINED", classes: 0, short: "Undefined", long: "Not defined on any device" },
];

pub struct FakeGpu;

impl Component for FakeGpu {
    fn get_metadata(&self) -> Metadata {
        Metadata { presets: &PRESETS, ..Metadata::new("fake_gpu", "A GPU for unit tests", Scope::Device) }
    }

    fn get_capabilities(&self) -> Capabilities {
        Capabilities {
            counter_count: EVENTS.len(),
            pmu_names: vec!["FG100".to_owned()],
            ..Capabilities::default()
        }
    }

    fn look_up_event(&self, name: &str, _lookup: Lookup) -> Option<Result<Description>> {
        let index = EVENTS.iter().position(|event| event.0 == name)?;
        Some(Ok(Description::new(String::new(), String::new(), EVENTS[index].1, index)))
    }

    fn list_event_names(&self) -> Vec<String> {
        EVENTS.iter().map(|event| format!("fake_gpu:::{}", event.0)).collect()
    }

    fn find_preset(&self, name: &str) -> Option<Definition> {
        let formula = match name {
            "PAPI_FAKE_KERNELS" => "fake_gpu:::kernel_count",
            "PAPI_FAKE_CALLS" => "fake_gpu:::launch_count + fake_gpu:::kernel_count",
            _ => return None,
        };
        Some(presets::parse_table_formula(name, formula, None))
    }

    fn create_source(&self) -> Box<dyn Source> {
        Box::new(FakeSource { event_indices: Vec::new() })
    }
}

struct FakeSource {
    event_indices: Vec<usize>,
}

impl Source for FakeSource {
    fn configure_events(&mut self, requests: &[Request], _settings: &Settings) -> Result<Layout> {
        let (layout, event_indices) = Layout::from_distinct_terms(requests, |term| Ok(*term.get_spec()))?;
        self.event_indices = event_indices;
        Ok(Layout { is_signal_safe: self.event_indices == [0], restarts_on_reset: true, ..layout })
    }

    fn start_counting(&self) -> SignalSafeResult {
        call_vendor(|device| {
            device.start_count += 1;
            device.start_status
        })
    }

    fn stop_counting(&self) -> SignalSafeResult {
        call_vendor(|device| device.stop_status)
    }

    fn read_raw_values(&self, _: usize, _: Selection, raw_values: &mut [u64]) -> SignalSafeResult {
        call_vendor(|device| {
            raw_values
                .iter_mut()
                .zip(&self.event_indices)
                .for_each(|(raw, &index)| *raw = EVENTS[index].2(device));
            device.read_status
        })
    }
}

fn call_vendor(call: impl FnOnce(&mut Device) -> i64) -> SignalSafeResult {
    DEVICE.with_borrow_mut(|device| {
        device.was_signal_blocked.push(is_overflow_signal_blocked());
        match call(device) {
            0 => Ok(()),
            status => Err(static_error!(System, "the device failed").with_vendor_status("FAKE", status)),
        }
    })
}

fn is_overflow_signal_blocked() -> bool {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:")).unwrap();
    u64::from_str_radix(mask.trim(), 16).unwrap() >> (signal::get_overflow_signal() - 1) & 1 != 0
}
