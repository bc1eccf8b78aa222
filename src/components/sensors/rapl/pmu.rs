//! The kernel's `power` PMU, whose counts have 64 bits.

use rustix::io::Errno;

use super::counter::EnergyCounter;
use crate::components::sensors::adapter::Input;
use crate::error::{Result, error, static_error};
use crate::machine::pmus::{self, Pmu};
use crate::machine::topology::read_cpu_package;
use crate::sys::owned_file::CLOSED_BY_PROGRAM;
use crate::sys::perf::{Attr, Counter, Target};

pub struct PowerPmu {
    pmu: Pmu,
    pmu_type: u32,
    /// One for each package or die.
    pub cpus: Vec<u32>,
}

impl PowerPmu {
    pub fn from_sysfs() -> Option<PowerPmu> {
        let pmu = pmus::find_pmu("power")?;
        Some(PowerPmu { pmu_type: pmu.read_type()?, cpus: pmu.read_cpumask()?, pmu })
    }

    /// One counter for each die of `package`, `None` where counting is not permitted. Empty if the PMU lacks
    /// `event`.
    pub fn create_counters(
        &self,
        event: &str,
        package: u32,
        tick_size: Option<f64>,
    ) -> Vec<Option<EnergyCounter>> {
        let Some((config, joules)) = read_event_encoding(&self.pmu, event) else { return Vec::new() };
        let attr = Attr { pmu: self.pmu_type, config: [config, 0, 0], ..Attr::default() };
        let create_counter = |&cpu: &u32| {
            open_counter(&attr, cpu).ok()?;
            let input = Input::new(move |_| {
                let counter = open_counter(&attr, cpu)?;
                Ok(move |values: &mut [i64]| match counter.read_values() {
                    Ok(Some([count])) => {
                        values[0] = count.cast_signed();
                        Ok(())
                    }
                    Err(Errno::BADF | Errno::NOTTY) => Err(CLOSED_BY_PROGRAM),
                    _ => Err(static_error!(
                        System,
                        "the kernel's energy counter cannot be read",
                        hint = "add its event again"
                    )),
                })
            });
            Some(EnergyCounter {
                input,
                nanojoules_per_unit: joules * 1e9,
                nanojoules_per_tick: tick_size.map(round_tick_size),
            })
        };
        self.cpus.iter().filter(|&&cpu| read_cpu_package(cpu) == Some(package)).map(create_counter).collect()
    }
}

/// The config of `event`, and the joules per count.
fn read_event_encoding(pmu: &Pmu, event: &str) -> Option<(u64, f64)> {
    let (name, encoding) = pmu.read_event(event)?;
    let config = u64::from_str_radix(encoding.strip_prefix("event=0x")?, 16).ok()?;
    Some((config, pmu.read_event_property(&name, "scale")?.parse().ok()?))
}

fn open_counter(attr: &Attr, cpu: u32) -> Result<Counter> {
    Counter::open(attr, Target { pid: -1, cpu: cpu.cast_signed() }, None).map_err(|errno| {
        error!(
            System,
            "cannot open the power PMU on CPU {cpu}: {errno}",
            hint = "check ulimit -n and kernel.perf_event_paranoid"
        )
    })
}

/// Powercap truncates the counter's resolution, which is one joule divided by a power of two.
fn round_tick_size(nanojoules: f64) -> f64 {
    let ticks_per_joule = (1e9 / nanojoules * std::f64::consts::SQRT_2) as u64;
    1e9 / (1u64 << ticks_per_joule.max(1).ilog2()) as f64
}
