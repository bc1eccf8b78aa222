//! The kernel's RAPL zones.

use std::path::{Path, PathBuf};

use super::files;

const ROOT: &str = "/sys/class/powercap";

pub struct Zone {
    pub number: u32,
    pub subzone: Option<u32>,
    /// Such as `package-0` or `dram`.
    pub name: String,
    pub directory: PathBuf,
}

/// Lists all zones, each before its subzones. AMD's are named `intel-rapl` too.
pub fn list_zones() -> Vec<Zone> {
    let read_zone = |entry: String| {
        let mut numbers =
            entry.strip_prefix("intel-rapl:")?.split(':').map(|hex| u32::from_str_radix(hex, 16));
        let (number, subzone) = (numbers.next()?.ok()?, numbers.next().transpose().ok()?);
        let directory = Path::new(ROOT).join(&entry);
        Some(Zone { number, subzone, name: files::read_text(&directory.join("name")).ok()?, directory })
    };
    files::list_entries(ROOT).into_iter().filter_map(read_zone).collect()
}

impl Zone {
    /// The maximum value of its energy counter, in microjoules.
    pub fn read_energy_range(&self) -> Option<u64> {
        files::read_number(&self.directory.join("max_energy_range_uj")).filter(|&range| range > 0)
    }

    /// Whether it measures the whole platform. A zone exists only if its counter has advanced, whereas the
    /// power PMU lists this domain on recent Xeons even in a VM, where it stays 0.
    pub fn is_platform(&self) -> bool {
        self.name == "psys"
    }
}
