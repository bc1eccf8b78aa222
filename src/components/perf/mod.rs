//! The `perf_event` component: the kernel's counters of tasks and CPUs.

mod count_cache;
mod diagnosis;
mod group;
mod group_plan;
mod host;
mod hybrid;
mod migration;
mod plan;
mod probe;
mod reservation;
mod rotation;
mod sockets;
mod source;
mod spec;
mod static_key_pin;
mod topdown;
mod uncore;
mod usage;

use std::ffi::c_int;

pub use uncore::Uncore;

use super::{
    Capabilities, Component, CountTarget, Description, Lookup, Metadata, NativeEvent, OverflowMethod, Scope,
    Settings, Source,
};
use crate::abi::component_flag::*;
use crate::abi::*;
use crate::error::{ErrorKind, Result, ensure};
use crate::events::definitions::Definition;
use crate::events::{native, presets};
use crate::sys::perf::Target;

/// `PAPI_MAX_HWCTRS` on a machine without a PMU: enough for every software event.
const SOFTWARE_COUNTER_COUNT: usize = 16;

pub struct Core;

impl Component for Core {
    fn get_metadata(&self) -> Metadata {
        Metadata {
            short_name: "perf",
            overflow_method: OverflowMethod::Signal,
            presets: &PRESETS,
            ..Metadata::new(
                "perf_event",
                "CPU counters and kernel events, through perf_event_open",
                Scope::Thread,
            )
        }
    }

    fn check_available(&self) -> Result {
        probe::check_permission(PAPI_DOM_USER, Target::CALLING_THREAD)
    }

    fn get_capabilities(&self) -> Capabilities {
        // Attaching needs only ptrace permission, but programs that stop their child with a signal
        // resume it only if this flag tells them to trace it.
        let attach = ATTACH | ATTACH_MUST_PTRACE;
        let flags = HARDWARE_INTR | KERNEL_MULTIPLEX | FAST_REAL_TIMER | attach | CNTR_UMASKS | CPU | INHERIT;
        // `get_counter_count` reports a failure.
        let pmu = probe::get_pmu_capabilities().unwrap_or_default();
        Capabilities {
            counter_count: if pmu.counter_count > 0 { pmu.counter_count } else { SOFTWARE_COUNTER_COUNT },
            domains: self.grant_domain(PAPI_DOM_ALL).unwrap_or(PAPI_DOM_USER),
            granularities: PAPI_GRN_THR | PAPI_GRN_PROC | PAPI_GRN_SYS | PAPI_GRN_SYS_CPU,
            flags: if pmu.has_user_reads { flags | FAST_COUNTER_READ } else { flags },
            pmu_names: vec!["perf".to_owned(), "perf_raw".to_owned()],
        }
    }

    fn list_extra_pmu_names(&self) -> Vec<String> {
        native::list_core_pmu_names()
    }

    fn look_up_event(&self, name: &str, lookup: Lookup) -> Option<Result<Description>> {
        spec::look_up_event(name, lookup, false)
    }

    fn get_long_description(&self, event: &NativeEvent) -> Option<String> {
        spec::get_long_description(event)
    }

    fn list_event_names(&self) -> Vec<String> {
        native::list_core_events()
    }

    fn list_masks(&self, event: &NativeEvent) -> Vec<(String, String)> {
        spec::list_masks(event)
    }

    fn find_preset(&self, name: &str) -> Option<Definition> {
        presets::find_definition(name)
    }

    fn grant_domain(&self, requested: c_int) -> Result<c_int> {
        let domain = requested & (PAPI_DOM_USER | PAPI_DOM_KERNEL | PAPI_DOM_SUPERVISOR);
        ensure!(
            domain != 0,
            InvalidDomain,
            "Linux has no PAPI_DOM_OTHER",
            hint = "ask for PAPI_DOM_USER, PAPI_DOM_KERNEL or PAPI_DOM_ALL"
        );
        if domain & PAPI_DOM_KERNEL == 0 {
            return Ok(domain);
        }
        match probe::check_permission(domain, Target::CALLING_THREAD) {
            Err(error) if requested == PAPI_DOM_ALL && error.get_kind() == ErrorKind::PermissionDenied => {
                Ok(PAPI_DOM_USER)
            }
            result => result.map(|()| domain),
        }
    }

    fn check_target(&self, settings: &Settings) -> Result {
        let pid = match settings.target {
            CountTarget::OwnerThread | CountTarget::Process => 0,
            CountTarget::Task(tid) => tid,
            CountTarget::AllTasks => -1,
        };
        let cpu = settings.cpus.first().map_or(-1, |&cpu| cpu.cast_signed());
        probe::check_permission(PAPI_DOM_USER, Target { pid, cpu })
    }

    fn is_same_event(&self, first: &NativeEvent, second: &NativeEvent) -> bool {
        spec::is_same_event(first, second)
    }

    fn create_source(&self) -> Box<dyn Source> {
        Box::<source::PerfSource>::default()
    }

    fn release_resources(&self) {
        static_key_pin::release_pins();
    }
}
