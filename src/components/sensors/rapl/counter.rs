//! An energy counter, and its construction from a powercap zone.

use crate::components::sensors::adapter::Input;
use crate::components::sensors::powercap;
use crate::machine::files;
use crate::machine::powercap::Zone;

/// One domain's energy counter on one die.
pub struct EnergyCounter {
    pub input: Input,
    pub nanojoules_per_unit: f64,
    /// The resolution of the hardware counter, if it is known.
    pub nanojoules_per_tick: Option<f64>,
}

/// The hardware counters have 32 bits, so a zone's range determines their resolution.
pub fn read_nanojoules_per_tick(zone: &Zone) -> Option<f64> {
    Some(zone.read_energy_range()? as f64 * 1e3 / f64::from(u32::MAX))
}

/// `None` if `zone` has no energy counter, and `Some(None)` if reading it is not permitted.
pub fn create_zone_counter(zone: &Zone) -> Option<Option<EnergyCounter>> {
    let counter = EnergyCounter {
        input: powercap::create_energy_input(zone)?,
        nanojoules_per_unit: 1e3,
        nanojoules_per_tick: read_nanojoules_per_tick(zone),
    };
    Some(files::read_text(&zone.directory.join("energy_uj")).is_ok().then_some(counter))
}
