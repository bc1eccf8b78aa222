//! The core types of a hybrid CPU. Each has its own PMU.

use std::sync::OnceLock;

use perf_event_open_sys::bindings::*;

use super::perf_event::{Encoding, Unit};
use crate::machine::pmus;
use crate::sys::{arch, transient};

pub struct CoreType {
    /// The name of the PMU in sysfs.
    pub name: String,
    /// `perf_event_attr.type`.
    pub pmu: u32,
    pub cpus: Vec<u32>,
}

/// The core types that were online at the first call. Empty if the CPU is homogeneous.
pub fn get_core_types() -> &'static [CoreType] {
    static CORE_TYPES: OnceLock<Vec<CoreType>> = OnceLock::new();
    transient::get_or_init_list(&CORE_TYPES, || {
        if pmus::find_pmu("cpu").is_some() {
            return Vec::new();
        }
        let candidates =
            pmus::list_pmus().into_iter().filter(|pmu| pmu.name.starts_with("cpu_") || arch::IS_ARM);
        let to_core_type = |pmu: pmus::Pmu| {
            let cpus = pmu.read_cpus().filter(|cpus| !cpus.is_empty())?;
            Some(CoreType { pmu: pmu.read_type()?, name: pmu.name, cpus })
        };
        let mut core_types: Vec<CoreType> = candidates.filter_map(to_core_type).collect();
        core_types.sort_by_key(|core_type| core_type.cpus[0]);
        if core_types.len() > 1 { core_types } else { Vec::new() }
    })
}

pub fn is_hybrid() -> bool {
    !get_core_types().is_empty()
}

/// The unit of the core PMU whose `perf_event_attr.type` is `pmu`.
pub fn get_pmu_unit(pmu: u32) -> Unit {
    get_core_types().iter().position(|core_type| core_type.pmu == pmu).map_or(Unit::Core, Unit::CoreType)
}

/// Converts the encoding of a generic or raw event into one encoding per core type.
pub fn encode_for_all_core_types(encoding: Encoding) -> Vec<Encoding> {
    if encoding.unit != Unit::Core || !is_hybrid() {
        return vec![encoding];
    }
    (0..get_core_types().len()).map(|index| encode_for_core_type(encoding, index)).collect()
}

/// Restricts the encoding of a generic or raw event to the core type at `index`.
pub fn encode_for_core_type(mut encoding: Encoding, index: usize) -> Encoding {
    let pmu = get_core_types()[index].pmu;
    // Arm's driver accepts a PMU type in a generic event only since Linux 6.6, but these codes in any version.
    let architectural_code = match (encoding.pmu, u32::try_from(encoding.config[0])) {
        _ if !arch::IS_ARM => None,
        (PERF_TYPE_HARDWARE, Ok(PERF_COUNT_HW_CPU_CYCLES)) => Some(0x11),
        (PERF_TYPE_HARDWARE, Ok(PERF_COUNT_HW_INSTRUCTIONS)) => Some(0x08),
        _ => None,
    };
    match (architectural_code, encoding.pmu) {
        (Some(code), _) => (encoding.pmu, encoding.config[0]) = (pmu, code),
        (None, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE) => {
            encoding.config[0] |= u64::from(pmu) << PERF_PMU_TYPE_SHIFT;
        }
        (None, _) => encoding.pmu = pmu,
    }
    Encoding { unit: Unit::CoreType(index), ..encoding }
}
