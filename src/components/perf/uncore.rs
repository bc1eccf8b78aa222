//! The `perf_event_uncore` component: PMUs outside the cores, which count for all tasks.

use super::source::PerfSource;
use super::{probe, spec};
use crate::abi::component_flag::*;
use crate::abi::*;
use crate::components::{
    Capabilities, Component, CountTarget, Description, KernelEvents, Layout, Lookup, Metadata, NativeEvent,
    Request, Scope, Selection, Settings, Source,
};
use crate::error::{Result, SignalSafeResult, ensure, error};
use crate::events::native;
use crate::machine::{pmus, powercap};
use crate::sys::perf::Target;

/// The kernel does not publish how many counters an uncore PMU has. Most have this many.
const TYPICAL_COUNTER_COUNT: usize = 4;

/// The power PMU's `energy-psys`.
const PLATFORM_ENERGY: u64 = 5;

pub struct Uncore;

impl Component for Uncore {
    fn get_metadata(&self) -> Metadata {
        Metadata {
            short_name: "peu",
            ..Metadata::new(
                "perf_event_uncore",
                "Counters outside the cores, through perf_event_open",
                Scope::System,
            )
        }
    }

    fn check_available(&self) -> Result {
        let (_, cpumask) = native::list_uncore_pmus().into_iter().next().ok_or_else(|| {
            error!(
                Unsupported,
                "the kernel has no uncore PMU here, as in most virtual machines",
                hint = "on bare metal, load its driver"
            )
        })?;
        let target = Target { pid: -1, cpu: cpumask[0].cast_signed() };
        probe::check_permission(PAPI_DOM_USER | PAPI_DOM_KERNEL, target)
    }

    fn get_capabilities(&self) -> Capabilities {
        Capabilities {
            counter_count: TYPICAL_COUNTER_COUNT * native::list_uncore_pmus().len(),
            domains: PAPI_DOM_ALL,
            granularities: PAPI_GRN_SYS,
            flags: KERNEL_MULTIPLEX | CNTR_UMASKS | CPU,
            ..Capabilities::default()
        }
    }

    fn list_extra_pmu_names(&self) -> Vec<String> {
        native::list_uncore_pmu_names()
    }

    fn look_up_event(&self, name: &str, lookup: Lookup) -> Option<Result<Description>> {
        spec::look_up_event(name, lookup, true)
    }

    fn get_long_description(&self, event: &NativeEvent) -> Option<String> {
        spec::get_long_description(event)
    }

    fn list_event_names(&self) -> Vec<String> {
        native::list_uncore_events()
    }

    fn list_masks(&self, event: &NativeEvent) -> Vec<(String, String)> {
        spec::list_masks(event)
    }

    fn is_same_event(&self, first: &NativeEvent, second: &NativeEvent) -> bool {
        spec::is_same_event(first, second)
    }

    fn create_source(&self) -> Box<dyn Source> {
        Box::<UncoreSource>::default()
    }
}

/// Rejects `energy-psys` on a platform without a psys zone, where it would always read 0.
fn check_platform_energy(event: &NativeEvent) -> Result {
    let is_platform_energy = spec::get_perf_event(event)?.encodings.iter().any(|encoding| {
        encoding.config[0] == PLATFORM_ENERGY
            && pmus::find_pmu("power").and_then(|power| power.read_type()) == Some(encoding.pmu)
    });
    ensure!(
        !is_platform_energy || powercap::list_zones().iter().any(powercap::Zone::is_platform),
        Unsupported,
        "/sys/class/powercap has no psys zone, so nothing meters the platform",
        hint = "load intel_rapl_msr, or count the packages' energy"
    );
    Ok(())
}

/// Counts for all tasks, regardless of the set's target.
#[derive(Default)]
struct UncoreSource(PerfSource);

impl Source for UncoreSource {
    fn configure_events(&mut self, requests: &[Request], settings: &Settings) -> Result<Layout> {
        ensure!(
            settings.get_cpu_count() == 1,
            InvalidCombination,
            "CPUs share an uncore counter, so it has no count for each",
            hint = "use PAPI_GRN_SYS or the qualifier cpu=N"
        );
        requests.iter().flat_map(|request| request.terms).try_for_each(|term| check_platform_energy(term))?;
        self.0.configure_events(
            requests,
            &Settings { target: CountTarget::AllTasks, inherit: false, from_exec: false, ..settings.clone() },
        )
    }

    fn start_counting(&self) -> SignalSafeResult {
        self.0.start_counting()
    }

    fn stop_counting(&self) -> SignalSafeResult {
        self.0.stop_counting()
    }

    fn read_raw_values(
        &self,
        cpu_index: usize,
        selection: Selection,
        raw_values: &mut [u64],
    ) -> SignalSafeResult {
        self.0.read_raw_values(cpu_index, selection, raw_values)
    }

    fn as_kernel_events(&self) -> Option<&dyn KernelEvents> {
        Some(&self.0)
    }
}
