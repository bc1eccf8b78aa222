//! The PMUs that the kernel publishes in sysfs.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{cpus, files};
use crate::sys::transient;

/// One PMU's directory.
pub struct Pmu {
    pub name: String,
    directory: PathBuf,
}

fn get_devices_directory() -> PathBuf {
    files::get_root().join("sys/bus/event_source/devices")
}

/// Lists all PMUs, sorted by name.
pub fn list_pmus() -> Vec<Pmu> {
    let devices = get_devices_directory();
    let names = list_sorted_entries(&devices);
    names.into_iter().map(|name| Pmu { directory: devices.join(&name), name }).collect()
}

/// Finds the PMU with exactly this `name`.
pub fn find_pmu(name: &str) -> Option<Pmu> {
    let directory = get_devices_directory().join(name);
    (is_file_name(name) && directory.exists()).then(|| Pmu { name: name.to_owned(), directory })
}

/// How long the kernel runs multiplexed events before it rotates them. The default is one scheduler tick.
pub fn get_rotation_interval_ns() -> u64 {
    const MAX_TICK_MS: u64 = 10;
    static INTERVAL: OnceLock<u64> = OnceLock::new();
    let read_interval = || {
        let pmu = find_pmu("cpu").or_else(|| list_pmus().into_iter().find(Pmu::is_core))?;
        files::read_number(&pmu.directory.join("perf_event_mux_interval_ms"))
    };
    let interval_ms = transient::get_or_init(&INTERVAL, || read_interval().unwrap_or(MAX_TICK_MS));
    interval_ms.copied().unwrap_or(MAX_TICK_MS).max(1) * 1_000_000
}

/// Reads the implementer and the part number of the Arm `cpu` from its MIDR_EL1.
pub fn read_arm_core_id(cpu: u32) -> Option<(u32, u32)> {
    let path = files::get_cpu_directory(files::get_root(), cpu).join("regs/identification/midr_el1");
    let text = files::read_text(&path).ok()?;
    let register = u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()? as u32;
    Some((register >> 24, register >> 4 & 0xfff))
}

fn is_file_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains('/')
}

fn list_sorted_entries(directory: &Path) -> Vec<String> {
    let mut names = files::list_unsorted_entries(directory);
    names.sort_unstable();
    names
}

impl Pmu {
    /// `perf_event_attr.type`.
    pub fn read_type(&self) -> Option<u32> {
        files::read_number(&self.directory.join("type"))
    }

    /// The CPUs that this core PMU covers. x86 has this attribute only on hybrid processors.
    pub fn read_cpus(&self) -> Option<Vec<u32>> {
        cpus::read_list(&self.directory.join("cpus")).ok()
    }

    /// For an uncore PMU, one CPU for each of its instances, such as one per socket.
    pub fn read_cpumask(&self) -> Option<Vec<u32>> {
        let cpumask = cpus::read_list(&self.directory.join("cpumask")).ok().filter(|cpus| !cpus.is_empty());
        cpumask.filter(|_| !self.is_core())
    }

    pub fn is_core(&self) -> bool {
        self.name == "cpu" || self.directory.join("cpus").exists()
    }

    pub fn list_event_names(&self) -> Vec<String> {
        let mut names = list_sorted_entries(&self.directory.join("events"));
        names.retain(|name| {
            ![".scale", ".unit", ".per-pkg", ".snapshot"].iter().any(|property| name.ends_with(property))
        });
        names
    }

    pub fn list_format_names(&self) -> Vec<String> {
        list_sorted_entries(&self.directory.join("format"))
    }

    /// An event's name in the kernel's letter case, and its terms.
    pub fn read_event(&self, name: &str) -> Option<(String, String)> {
        self.read_entry("events", name)
    }

    /// The bit field of `term`, such as `config:0-7,32-35`.
    pub fn read_format(&self, term: &str) -> Option<String> {
        Some(self.read_entry("format", term)?.1)
    }

    /// An event's `scale`, `unit` or `snapshot`. `event` is in the kernel's letter case.
    pub fn read_event_property(&self, event: &str, property: &str) -> Option<String> {
        files::read_text(&self.directory.join(format!("events/{event}.{property}"))).ok()
    }

    fn read_entry(&self, subdirectory: &str, name: &str) -> Option<(String, String)> {
        let subdirectory = self.directory.join(subdirectory);
        let read_file =
            |name: String| files::read_text(&subdirectory.join(&name)).ok().map(|text| (name, text));
        let read_ignoring_case = || {
            let entries = list_sorted_entries(&subdirectory);
            read_file(entries.into_iter().find(|entry| entry.eq_ignore_ascii_case(name))?)
        };
        is_file_name(name).then(|| read_file(name.to_owned()).or_else(read_ignoring_case))?
    }
}
