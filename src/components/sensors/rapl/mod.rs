//! `rapl`: the energy of each package's domains, and the package's power ratings.

mod counter;
mod pmu;
mod ratings;

use super::adapter::{self, Event, Input, Sensor};
use super::powercap;
use crate::components::DataType;
use crate::error::{Result, ensure};
use crate::machine::powercap::{Zone, list_zones};
use crate::machine::topology::read_cpu_package;
use crate::machine::{cpu, cpus};
use counter::{EnergyCounter, create_zone_counter, read_nanojoules_per_tick};

pub static SENSOR: Sensor =
    Sensor::new("rapl", "Energy of processors and memory", discover_events, |name| name.contains(":package"));

struct Domain {
    name: &'static str,
    pmu_event: &'static str,
    /// The prefix of its powercap zone's name.
    zone_prefix: &'static str,
    consumer: &'static str,
}

const DOMAINS: [Domain; 5] = [
    Domain { name: "PACKAGE", pmu_event: "energy-pkg", zone_prefix: "package", consumer: "the whole" },
    Domain { name: "PP1", pmu_event: "energy-gpu", zone_prefix: "uncore", consumer: "the graphics" },
    Domain { name: "DRAM", pmu_event: "energy-ram", zone_prefix: "dram", consumer: "the memory" },
    Domain { name: "PSYS", pmu_event: "energy-psys", zone_prefix: "psys", consumer: "the platform" },
    Domain { name: "PP0", pmu_event: "energy-cores", zone_prefix: "core", consumer: "the cores" },
];

/// Parses a name such as `package-1` or `package-1-die-0`. The platform zone belongs to package 0.
fn get_zone_package(zone: &Zone, zones: &[Zone]) -> Option<u32> {
    let parent = zones.iter().find(|parent| parent.number == zone.number && parent.subzone.is_none())?;
    if parent.is_platform() {
        Some(0)
    } else {
        parent.name.strip_prefix("package-")?.split('-').next()?.parse().ok()
    }
}

fn discover_events() -> Result<Vec<Event>> {
    let zones = list_zones();
    let (power, online) = (pmu::PowerPmu::from_sysfs(), cpus::get_online_cpus().unwrap_or_default());
    let pmu_packages = power.iter().flat_map(|power| &power.cpus).filter_map(|&cpu| read_cpu_package(cpu));
    let mut packages: Vec<u32> =
        zones.iter().filter_map(|zone| get_zone_package(zone, &zones)).chain(pmu_packages).collect();
    packages.sort_unstable();
    packages.dedup();
    // Some kernels list AMD's dies, but each of them reads the whole package's counter.
    let is_intel =
        matches!(cpu::get_identity(), Ok(cpu::CpuIdentity::X86 { vendor, .. }) if vendor == "GenuineIntel");
    let has_sum_of_cores = !powercap::is_core_domain_per_core();

    let (mut energy_events, mut ratings, mut has_counters) = (Vec::new(), Vec::new(), false);
    for package in packages {
        let package_zones: Vec<&Zone> =
            zones.iter().filter(|zone| get_zone_package(zone, &zones) == Some(package)).collect();
        for domain in DOMAINS.iter().filter(|domain| domain.name != "PP0" || has_sum_of_cores) {
            let mut zones = package_zones.clone();
            zones.retain(|zone| zone.name.starts_with(domain.zone_prefix));
            if domain.name == "PSYS" && !zones.iter().any(|zone| zone.is_platform()) {
                continue;
            }
            let tick_size = zones.first().and_then(|zone| read_nanojoules_per_tick(zone));
            // Prefer the PMU: the kernel extends its counters to 64 bits, so it needs no worker thread.
            let pmu_counters = power
                .as_ref()
                .map_or_default(|power| power.create_counters(domain.pmu_event, package, tick_size));
            let zone_counters = zones.iter().filter_map(|zone| create_zone_counter(zone)).collect::<Vec<_>>();
            let candidates =
                [pmu_counters, zone_counters].into_iter().filter(|counters| !counters.is_empty());
            let usable = candidates
                .inspect(|_| has_counters = true)
                .find_map(|counters| counters.into_iter().collect());
            let Some(mut counters): Option<Vec<EnergyCounter>> = usable else { continue };
            counters.truncate(if is_intel && domain.name != "PSYS" { usize::MAX } else { 1 });
            energy_events.extend(create_energy_events(domain, package, &counters));
        }
        let cpu = online.iter().copied().find(|&cpu| read_cpu_package(cpu) == Some(package));
        let zone = package_zones.into_iter().find(|zone| zone.name.starts_with("package"));
        ratings.extend(ratings::create_events(package, cpu, zone));
    }
    ensure!(
        !energy_events.is_empty() || !has_counters,
        PermissionDenied,
        "no permission to read energy",
        hint = "set kernel.perf_event_paranoid to 0, or have root chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj"
    );
    ratings.extend(adapter::require_events(
        energy_events,
        "the kernel has no working power PMU and no RAPL zone",
        "load rapl or intel_rapl_msr, on a machine that is not virtual",
    )?);
    Ok(ratings)
}

fn create_energy_events(
    domain: &Domain,
    package: u32,
    counters: &[EnergyCounter],
) -> impl Iterator<Item = Event> {
    let create_event =
        |suffix: &str, units, description_suffix: &str, get_unit: fn(&EnergyCounter) -> Option<f64>| {
            let scale_input = |counter: &EnergyCounter| {
                Some(counter.input.clone().scale_values(counter.nanojoules_per_unit / get_unit(counter)?))
            };
            let input = Input::from_sum(counters.iter().map(scale_input).collect::<Option<_>>()?);
            let name = format!("{}_ENERGY{suffix}:PACKAGE{package}", domain.name);
            let description =
                format!("Energy used by {} of package {package}{description_suffix}", domain.consumer);
            Some(Event::new_counter(name, description, units, input).with_data_type(DataType::Uint64))
        };
    let ticks = create_event("_CNT", "", ", in the hardware's steps", |counter| counter.nanojoules_per_tick);
    ticks.into_iter().chain(create_event("", "nJ", "", |_| Some(1.0)))
}
