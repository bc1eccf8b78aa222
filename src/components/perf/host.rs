//! The properties of the machine that group planning depends on.

use std::sync::OnceLock;

use rustix::thread::{CpuSet, Pid, sched_getaffinity};

use super::diagnosis;
use crate::error::Result;
use crate::events::core_types::{self, CoreType};
use crate::machine::pmus;
use crate::sys::perf::{Attr, Target};
use crate::sys::transient;

/// Queried on demand, so that a set of software events reads nothing from sysfs. Tests implement it
/// for other machines.
pub trait Host {
    /// Empty unless the processor is hybrid.
    fn get_core_types(&self) -> &[CoreType];

    /// Whether the PMU whose `perf_event_attr.type` is `pmu_type` has Intel's `slots` counter.
    fn has_slots(&self, pmu_type: u32) -> bool;

    /// The CPUs on which the task `target.pid` may run.
    fn get_affinity(&self, target: Target) -> Result<CpuSet>;
}

/// The machine that this process runs on.
pub struct LocalHost;

impl Host for LocalHost {
    fn get_core_types(&self) -> &[CoreType] {
        core_types::get_core_types()
    }

    fn has_slots(&self, pmu_type: u32) -> bool {
        static PMU_TYPES: OnceLock<Vec<u32>> = OnceLock::new();
        let read_pmu_types = || {
            let core_pmus = ["cpu", "cpu_core"].into_iter().filter_map(pmus::find_pmu);
            core_pmus.filter_map(|pmu| pmu.read_event("slots").and_then(|_| pmu.read_type())).collect()
        };
        transient::get_or_init_list(&PMU_TYPES, read_pmu_types).contains(&pmu_type)
    }

    fn get_affinity(&self, target: Target) -> Result<CpuSet> {
        sched_getaffinity(Pid::from_raw(target.pid))
            .map_err(|errno| diagnosis::diagnose_open_error(errno, &Attr::default(), target, false))
    }
}
