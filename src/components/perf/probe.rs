//! Detects permissions and PMU capabilities by opening test events.

use std::ffi::c_int;
use std::sync::OnceLock;

use perf_event_open_sys::bindings::*;

use super::diagnosis;
use super::group_plan::build_domain_attr;
use crate::abi::PAPI_DOM_USER;
use crate::error::Result;
use crate::events::core_types;
use crate::events::perf_event::Encoding;
use crate::sys::arch::USER_READ_CONFIG1;
use crate::sys::page::{OwnerProof, Page};
use crate::sys::perf::{Attr, Counter, Target, probe_event};
use crate::sys::thread::ThreadPointer;
use crate::sys::transient;

/// More than any PMU has.
pub const MAX_COUNTERS: usize = 40;

/// Checks that the caller may count `target` in `domain`, a mask of `PAPI_DOM_*`.
pub fn check_permission(domain: c_int, target: Target) -> Result {
    let config = [PERF_COUNT_SW_DUMMY.into(), 0, 0];
    let attr = Attr { pmu: PERF_TYPE_SOFTWARE, config, disabled: true, ..build_domain_attr(domain) };
    probe_event(&attr, target).map_err(|errno| diagnosis::diagnose_open_error(errno, &attr, target, false))
}

#[derive(Clone, Copy, Default)]
pub struct PmuCapabilities {
    pub counter_count: usize,
    pub has_user_reads: bool,
}

/// Probed once, since callers size their arrays by `counter_count`. Probing needs a descriptor for each
/// counter.
pub fn get_pmu_capabilities() -> Result<PmuCapabilities> {
    static CAPABILITIES: OnceLock<PmuCapabilities> = OnceLock::new();
    let probe_all = || {
        // A set must fit on every core type, but user-space reads show only on the caller's.
        let per_core_type = (0..core_types::get_core_types().len().max(1)).map(probe_core_type);
        let combined = per_core_type.reduce(|first, second| PmuCapabilities {
            counter_count: first.counter_count.min(second.counter_count),
            has_user_reads: first.has_user_reads || second.has_user_reads,
        });
        combined.unwrap_or_default()
    };
    transient::get_or_init(&CAPABILITIES, probe_all).copied()
}

fn probe_core_type(core_type: usize) -> PmuCapabilities {
    let build_attr = |event: u32| {
        let Encoding { pmu, config, .. } =
            core_types::encode_for_all_core_types(Encoding::new(PERF_TYPE_HARDWARE, event.into()))[core_type];
        Attr { pmu, config: [config[0], USER_READ_CONFIG1, 0], ..build_domain_attr(PAPI_DOM_USER) }
    };
    let open_counter = |attr, leader: Option<&Counter>| {
        Counter::open(&attr, Target::CALLING_THREAD, leader)
            .inspect_err(|&errno| transient::record_io_error(&errno.into()))
            .ok()
    };
    let Some(leader) = open_counter(to_leader_attr(build_attr(PERF_COUNT_HW_CPU_CYCLES)), None) else {
        return PmuCapabilities::default();
    };
    let page = Page::default();
    let owner = OwnerProof::try_new(Some(ThreadPointer::get_current()));
    let has_user_reads = page.map_counter(&leader)
        && leader.enable_group().is_ok()
        && owner.and_then(|owner| page.read_count(owner)).is_some();
    let open_member = |event| open_counter(build_attr(event), Some(&leader));
    let _ = leader.disable_event();
    let mut members: Vec<Counter> =
        std::iter::from_fn(|| open_member(PERF_COUNT_HW_INSTRUCTIONS)).take(MAX_COUNTERS).collect();
    members.extend(open_member(PERF_COUNT_HW_REF_CPU_CYCLES));
    // The kernel validates a group as if the PMU were idle, so subtract the watchdog's counter.
    PmuCapabilities {
        counter_count: (1 + members.len() - usize::from(diagnosis::has_nmi_watchdog())).max(1),
        has_user_reads,
    }
}

/// Arm's group validation ignores a disabled leader unless it has `enable_on_exec`.
pub fn to_leader_attr(attr: Attr) -> Attr {
    Attr { disabled: true, enable_on_exec: true, ..attr }
}

/// Since Linux 5.15, the page of an unscheduled event has current times.
pub fn has_current_times_when_inactive() -> bool {
    is_kernel_at_least(5, 15)
}

pub fn is_kernel_at_least(major: u32, minor: u32) -> bool {
    let name = rustix::system::uname();
    let release = name.release().to_str().unwrap_or_default();
    let mut numbers = release.split(['.', '-']).map(|part| part.parse().unwrap_or(0u32));
    (numbers.next(), numbers.next()) >= (Some(major), Some(minor))
}
