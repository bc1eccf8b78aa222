//! Checks that a pinned group gets its hardware counters, alone and together with other running groups.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use perf_event_open_sys::bindings::{PERF_COUNT_HW_CPU_CYCLES, PERF_TYPE_HARDWARE, PERF_TYPE_RAW};
use rustix::io::Errno;

use super::diagnosis;
use super::group::Group;
use super::group_plan::{GroupPlan, MemberPlan, build_domain_attr};
use super::probe::{MAX_COUNTERS, is_kernel_at_least, to_leader_attr};
use super::usage::{Usage, UsageTable};
use crate::abi::PAPI_DOM_USER;
use crate::error::{Result, SignalSafeResult, static_error};
use crate::events::core_types;
use crate::events::perf_event::{Encoding, Unit};
use crate::sys::arch::IS_X86;
use crate::sys::perf::{Attr, Counter, Target};
use crate::sys::thread;

/// What [`can_fit_copy`] checks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FitCheck {
    /// The kernel checks that the copy fits an idle PMU.
    Validate,
    /// The same, with an additional cycles event instead of the NMI watchdog's.
    ValidateWithWatchdog,
    /// The copy is enabled briefly. As the newest pinned group, it is the one that fails if counters are
    /// lacking.
    Schedule,
}

/// Opens a copy of the hardware events in `members`, and returns whether it passes `fit_check`.
fn can_fit_copy<'a>(
    members: impl Iterator<Item = &'a MemberPlan>,
    target: Target,
    fit_check: FitCheck,
) -> Result<bool, Errno> {
    let mut copies = [const { None }; MAX_COUNTERS];
    let mut hardware = members.filter(|member| member.unit != Unit::Software).peekable();
    let watchdog = hardware.peek().filter(|_| fit_check == FitCheck::ValidateWithWatchdog).map(|leader| {
        let cycles = Encoding::new(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES.into());
        let Encoding { pmu, config, .. } = match leader.unit {
            Unit::CoreType(core_type) => core_types::encode_for_core_type(cycles, core_type),
            _ => cycles,
        };
        Attr { pmu, config, ..build_domain_attr(PAPI_DOM_USER) }
    });
    let attrs = hardware.map(|member| Attr {
        period: 0,
        precise_level: 0,
        inherit: false,
        inherit_thread: false,
        read_group: false,
        read_times: false,
        ..member.attr
    });
    for (index, attr) in attrs.chain(watchdog).take(MAX_COUNTERS).enumerate() {
        let attr = if index == 0 { Attr { pinned: true, ..to_leader_attr(attr) } } else { attr };
        copies[index] = match Counter::open(&attr, target, copies[0].as_ref()) {
            Err(Errno::INVAL | Errno::NOSPC) => return Ok(false),
            opened => Some(opened?),
        };
    }
    let Some(leader) = copies[0].as_ref().filter(|_| fit_check == FitCheck::Schedule) else {
        return Ok(true);
    };
    leader.enable_group()?;
    let fits = leader.read_values::<1>().map(|count| count.is_some());
    // A child that has just been forked inherits the descriptors, and would keep the counters in use.
    leader.disable_event()?;
    fits
}

/// Rejects a group that the kernel accepts but would never schedule: its validation ignores the NMI
/// watchdog's counter, and on Arm it is off by one.
pub fn check_group_fits(group: &GroupPlan) -> Result {
    // Every PMU has two free counters, and a start checks again.
    if group.members.iter().filter(|member| member.unit != Unit::Software).count() <= 2 {
        return Ok(());
    }
    // Only a running task gets counters, and the caller is running.
    let target = if group.target.pid == -1 { group.target } else { Target::CALLING_THREAD };
    let table_key = if target.pid == -1 { target } else { Target { pid: thread::get_tid(), cpu: -1 } };
    let is_pmu_idle = RUNNING_GROUP_TOKENS.get_entry(table_key).load(Relaxed) == 0;
    let unit = group.members[0].unit;
    let can_schedule = is_pmu_idle && !group.members.iter().any(can_leak_counter);
    let run_check = |fit_check| can_fit_copy(group.members.iter(), target, fit_check);
    // Scheduling is inconclusive for a core type that the caller is not running on.
    let is_conclusive = can_schedule && !matches!(unit, Unit::CoreType(_));
    let needs_watchdog = !is_conclusive && !matches!(unit, Unit::Other(_)) && diagnosis::has_nmi_watchdog();
    let validation = if needs_watchdog { FitCheck::ValidateWithWatchdog } else { FitCheck::Validate };
    // Scheduling a copy also validates it, but without the watchdog.
    let is_valid = if needs_watchdog || !can_schedule { run_check(validation) } else { Ok(true) };
    let fits = if can_schedule && is_valid == Ok(true) { run_check(FitCheck::Schedule) } else { is_valid };
    match fits {
        Ok(true) => Ok(()),
        Ok(false) => Err(diagnosis::create_conflict_error()),
        Err(errno) => Err(diagnosis::diagnose_open_error(errno, &group.members[0].attr, target, false)),
    }
}

/// Before Linux 5.10, a group that fails to schedule with one of AMD's paired events (event 3) leaves the
/// driver's pair count too high, and that CPU loses a counter until the next boot.
fn can_leak_counter(member: &MemberPlan) -> bool {
    let is_paired = member.attr.pmu == PERF_TYPE_RAW && member.attr.config[0] & 0xf_0000_00ff == 3;
    IS_X86 && is_paired && !is_kernel_at_least(5, 10)
}

/// For each target, the sum of the tokens of this process's running pinned groups. Targets that share an
/// entry only cause a redundant check.
static RUNNING_GROUP_TOKENS: UsageTable = UsageTable::new();

/// A pinned group's use of its target's counters.
///
/// When pinned groups do not all fit, the kernel evicts the one opened last, even if it is running. So a
/// group that starts while others run first schedules a new copy of itself.
pub struct CounterReservation {
    pub group_index: usize,
    token: Usage,
    /// The token sum of the other groups at the last successful check.
    verified_token_sum: AtomicU64,
}

impl CounterReservation {
    pub fn new(group_index: usize, target: Target) -> CounterReservation {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        // Hashed, so that different sets of tokens have different sums.
        let product = SERIAL.fetch_add(1, Relaxed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let token = (product ^ product >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        CounterReservation {
            group_index,
            token: Usage::new(&RUNNING_GROUP_TOKENS, target, token),
            verified_token_sum: AtomicU64::new(0),
        }
    }

    #[inline]
    pub fn reserve_counters(&self, group: &Group) -> SignalSafeResult {
        let other_token_sum = self.token.acquire_share();
        if other_token_sum == 0 || other_token_sum == self.verified_token_sum.load(Relaxed) {
            return Ok(());
        }
        self.check_conflict(other_token_sum, group)
    }

    #[cold]
    fn check_conflict(&self, other_token_sum: u64, group: &Group) -> SignalSafeResult {
        // A group whose descriptor is closed may still use counters, and would conflict with its own copy.
        group.get_leader().counter.verify_descriptor().map_err(diagnosis::to_static_error)?;
        let members = group.members.iter().map(|member| &member.plan);
        if !can_fit_copy(members, group.target, FitCheck::Schedule).map_err(diagnosis::to_static_error)? {
            return Err(static_error!(
                Conflict,
                "running event sets hold the hardware counters that this one needs",
                hint = "stop one, count fewer events, or multiplex"
            ));
        }
        self.verified_token_sum.store(other_token_sum, Relaxed);
        Ok(())
    }

    #[inline]
    pub fn release_counters(&self) {
        self.token.release_share();
    }
}
