//! A package's power ratings, which are constant.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::components::DataType;
use crate::components::sensors::adapter::{Event, Input};
use crate::machine::files;
use crate::machine::powercap::Zone;

const MSR_RAPL_POWER_UNIT: u64 = 0x606;
const MSR_PKG_POWER_INFO: u64 = 0x614;

struct Rating {
    name: &'static str,
    description: &'static str,
    units: &'static str,
    /// The offset of its 15 bits in `MSR_PKG_POWER_INFO`, and of its unit's 4 bits in `MSR_RAPL_POWER_UNIT`.
    shift: u32,
    unit_shift: u32,
    /// The powercap constraint whose `max_power_uw` is this rating.
    constraint: Option<&'static str>,
}

const fn define_power_rating(
    name: &'static str,
    description: &'static str,
    shift: u32,
    constraint: Option<&'static str>,
) -> Rating {
    Rating { name, description, units: "W", shift, unit_shift: 0, constraint }
}

const RATINGS: [Rating; 4] = [
    define_power_rating("THERMAL_SPEC", "Thermal design power", 0, Some("long_term")),
    define_power_rating("MINIMUM_POWER", "Lowest power limit", 16, None),
    define_power_rating("MAXIMUM_POWER", "Highest power limit", 32, Some("short_term")),
    Rating {
        units: "s",
        unit_shift: 16,
        ..define_power_rating("MAXIMUM_TIME_WINDOW", "Longest span of a power limit", 48, None)
    },
];

/// Creates all ratings if the MSRs of `cpu` are readable, and otherwise those that `zone` has.
pub fn create_events(package: u32, cpu: Option<u32>, zone: Option<&Zone>) -> Vec<Event> {
    let registers = cpu.and_then(read_registers);
    let mut events = Vec::new();
    for Rating { name, description, units, shift, unit_shift, constraint } in RATINGS {
        let create_event = |suffix: &str, description_suffix: &str, units, bits: u64| {
            let name = format!("{name}{suffix}:PACKAGE{package}");
            let text = format!("{description} of package {package}{description_suffix}");
            Event::new_gauge(name, text, units, Input::from_constant(bits.cast_signed()))
        };
        let value = match registers {
            Some([unit, info]) => {
                let ticks = info >> shift & 0x7fff;
                events.push(
                    create_event("_CNT", ", in the hardware's steps", "", ticks)
                        .with_data_type(DataType::Uint64),
                );
                Some(ticks as f64 / f64::from(1 << (unit >> unit_shift & 0xf)))
            }
            None => zone.zip(constraint).and_then(|(zone, constraint)| read_max_watts(zone, constraint)),
        };
        events.extend(
            value.map(|value| create_event("", "", units, value.to_bits()).with_data_type(DataType::Double)),
        );
    }
    events
}

fn read_registers(cpu: u32) -> Option<[u64; 2]> {
    ["msr_safe", "msr"].iter().find_map(|driver| {
        let device = File::open(format!("/dev/cpu/{cpu}/{driver}"))
            .inspect_err(crate::sys::transient::record_io_error)
            .ok()?;
        let read_register = |register| {
            let mut bytes = [0; 8];
            device.read_exact_at(&mut bytes, register).ok().map(|()| u64::from_ne_bytes(bytes))
        };
        Some([read_register(MSR_RAPL_POWER_UNIT)?, read_register(MSR_PKG_POWER_INFO)?])
    })
}

fn read_max_watts(zone: &Zone, constraint: &str) -> Option<f64> {
    let get_path =
        |index: u32, attribute: &str| zone.directory.join(format!("constraint_{index}_{attribute}"));
    let index = (0..3)
        .find(|&index| files::read_text(&get_path(index, "name")).is_ok_and(|name| name == constraint))?;
    files::read_number::<f64>(&get_path(index, "max_power_uw")).map(|microwatts| microwatts / 1e6)
}
