//! `powercap`: the energy and the power limits of the kernel's RAPL zones.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::adapter::{self, Event, Input, Sensor, file};
use crate::components::DataType;
use crate::error::Result;
use crate::machine::powercap::{Zone, list_zones};
use crate::machine::{cpu, files};

pub static SENSOR: Sensor = Sensor::new(
    "powercap",
    "Energy and power limits, from the kernel's powercap zones",
    discover_events,
    |name| name.contains(":zone"),
);

/// No zone draws more than a kilowatt.
const MAX_MICROWATTS: f64 = 1e9;

/// PAPI's name, the attribute, the units and the description.
const GAUGES: [(&str, &str, &str, &str); 8] = [
    ("MAX_ENERGY_RANGE_UJ", "max_energy_range_uj", "uJ", "Where the kernel's energy counter wraps"),
    ("MAX_POWER_A_UW", "constraint_0_max_power_uw", "uW", "Highest long-term power limit"),
    ("POWER_LIMIT_A_UW", "constraint_0_power_limit_uw", "uW", "Long-term power limit, which PAPI_write sets"),
    ("TIME_WINDOW_A_US", "constraint_0_time_window_us", "us", "Span of the long-term power limit"),
    ("MAX_POWER_B_UW", "constraint_1_max_power_uw", "uW", "Highest short-term power limit"),
    (
        "POWER_LIMIT_B_UW",
        "constraint_1_power_limit_uw",
        "uW",
        "Short-term power limit, which PAPI_write sets",
    ),
    ("TIME_WINDOW_B", "constraint_1_time_window_us", "us", "Span of the short-term power limit"),
    ("ENABLED", "enabled", "", "1 if the power limits are in force"),
];

/// The energy of `zone` in microjoules, extended to 64 bits.
pub(super) fn create_energy_input(zone: &Zone) -> Option<Input> {
    let input = file::create_input(find_attribute_path(zone, "energy_uj")?);
    Some(input.with_wraparound(zone.read_energy_range()?, MAX_MICROWATTS))
}

/// Whether the `core` domain is a register of each core, of which the kernel reads only the first
/// core's. On Intel's processors it is the sum of a package's cores.
pub(super) fn is_core_domain_per_core() -> bool {
    let has_amd_registers = |vendor: &str| matches!(vendor, "AuthenticAMD" | "HygonGenuine");
    matches!(cpu::get_identity(), Ok(cpu::CpuIdentity::X86 { vendor, .. }) if has_amd_registers(vendor))
}

/// `None` if the hardware lacks `attribute`. One that only root may read is kept, so that adding its event
/// reports the permission error.
fn find_attribute_path(zone: &Zone, attribute: &str) -> Option<PathBuf> {
    let path = zone.directory.join(attribute);
    let error_kind = files::read_text(&path).err().map(|error| error.kind());
    matches!(error_kind, None | Some(ErrorKind::PermissionDenied)).then_some(path)
}

fn discover_events() -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for zone in list_zones() {
        let subzone = zone.subzone.map(|number| format!("_SUBZONE{number}")).unwrap_or_default();
        let format_name = |base_name: &str| format!("{base_name}:ZONE{}{subzone}", zone.number);
        let format_description = |description: &str| format!("{description}: {}", zone.name);
        let energy_description = match zone.name == "core" && is_core_domain_per_core() {
            true => format_description("Energy used by the package's first core only"),
            false => format_description("Energy used"),
        };
        if let Some(input) = create_energy_input(&zone) {
            events.push(Event::new_counter(format_name("ENERGY_UJ"), energy_description, "uJ", input));
        }
        for (base_name, attribute, units, description) in GAUGES {
            let Some(path) = find_attribute_path(&zone, attribute) else { continue };
            let is_writable = base_name.starts_with("POWER_LIMIT");
            let input =
                if is_writable { file::create_writable_input(path) } else { file::create_input(path) };
            let description = format_description(description);
            events.push(Event::new_gauge(format_name(base_name), description, units, input));
        }
        // Tools take the zone's name from this event's description. Its value is always 0.
        events.push(Event::new_gauge(format_name("NAME"), zone.name.clone(), "", Input::from_constant(0)));
    }
    adapter::require_events(
        events.into_iter().map(|event| event.with_data_type(DataType::Uint64)).collect(),
        "/sys/class/powercap has no RAPL zone",
        "load intel_rapl_msr, on a machine that is not virtual",
    )
}
