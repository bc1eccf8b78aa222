//! Assigns an event set's requests to perf event groups. It keeps no event open.

use std::ffi::c_int;

use super::group_plan::{GroupPlan, MemberPlan, ReadMethod, build_domain_attr};
use super::host::Host;
use super::{hybrid, sockets, spec, topdown};
use crate::abi::*;
use crate::components::{CountTarget, MAX_EVENTS, NativeEvent, Request, Settings, ValueIndices};
use crate::error::{Hint, Result, ensure};
use crate::events::perf_event::{Encoding, PerfEvent, SoftwareEventKind, Unit};
use crate::sys::SmallVec;
use crate::sys::arch::USER_READ_CONFIG1;
use crate::sys::perf::{Attr, PERF_TYPE_TRACEPOINT, Target};

#[derive(Default)]
pub struct Plan {
    pub groups: Vec<GroupPlan>,
    /// The core types on which a target must not run.
    pub excluded_core_types: Vec<(usize, Target)>,
    pub value_count: usize,
    pub value_indices: Vec<ValueIndices>,
}

/// One term with the set's settings applied. Equal terms share a raw value.
struct Term {
    event: &'static NativeEvent,
    perf_event: &'static PerfEvent,
    domain: c_int,
    /// The sample period, and the index of its request.
    sampling: Option<(u64, usize)>,
    /// The index of its time enabled, if it is multiplexed.
    times_index: Option<usize>,
    value_index: usize,
}

/// Plans the groups that count `requests`. `tasks` has the ids of the threads to count, or only -1 for all
/// tasks.
pub fn plan_groups(
    host: &impl Host,
    requests: &[Request],
    settings: &Settings,
    tasks: &[i32],
) -> Result<Plan> {
    let mut plan = Plan::default();
    let mut terms: SmallVec<Term> = SmallVec::new();
    for (request_index, request) in requests.iter().enumerate() {
        let perf_events: SmallVec<&PerfEvent> =
            request.terms.iter().map(|term| spec::get_perf_event(term)).collect::<Result<_>>()?;
        let iter_encodings = || perf_events.iter().flat_map(|event| &event.encodings);
        // A child's pinned group could lose its counters undetected, whereas the times show any loss.
        let is_timed = settings.multiplex || settings.from_exec;
        // Software events use no counter, so they are never multiplexed.
        let is_multiplexed = is_timed && iter_encodings().any(|encoding| encoding.unit != Unit::Software);
        ensure!(
            !is_multiplexed
                || settings.target == CountTarget::AllTasks
                || settings.cpus.is_empty() && iter_encodings().all(|encoding| encoding.cpu.is_none()),
            InvalidCombination,
            "the count of one thread on one CPU cannot be scaled",
            hint = Hint::CountWholeCpu { alternative: "do not multiplex it" }
        );
        ensure!(
            !is_multiplexed || perf_events.windows(2).all(|pair| can_multiplex_together(pair[0], pair[1])),
            InvalidCombination,
            "its terms are on different PMUs, so they cannot be multiplexed together",
            hint = "do not multiplex it"
        );
        ensure!(
            settings.get_cpu_count() == 1 || iter_encodings().all(|encoding| encoding.cpu.is_none()),
            InvalidCombination,
            "PAPI_GRN_SYS_CPU counts on every CPU",
            hint = Hint::CountWholeCpu { alternative: "drop the qualifier cpu=N" }
        );
        for target in iter_targets(settings, tasks) {
            plan.check_core_types(host, request, &perf_events, is_multiplexed, target)?;
        }
        // There is one `slots` counter, so all its metrics are scheduled together.
        let uses_slots = |encoding| topdown::is_slots_or_metric(host, encoding);
        let needs_slots = is_multiplexed && iter_encodings().any(uses_slots);
        let coscheduled_terms = terms.iter().filter(|term| match settings.multiplex {
            true => needs_slots && term.perf_event.encodings.iter().any(uses_slots),
            false => can_multiplex_together(term.perf_event, perf_events[0]),
        });
        let shared_times_index = coscheduled_terms.filter_map(|term| term.times_index).next();
        let times_index =
            is_multiplexed.then(|| shared_times_index.unwrap_or_else(|| plan.allocate_values(2)));
        let mut indices = ValueIndices { terms: SmallVec::new(), times: times_index };
        for (term_index, (&event, &perf_event)) in request.terms.iter().zip(&perf_events).enumerate() {
            let sampling =
                (term_index == 0 && request.period != 0).then_some((request.period, request_index));
            let domain = resolve_domain(event, perf_event, settings)?;
            let mut term = Term { event, perf_event, domain, sampling, times_index, value_index: 0 };
            let duplicate = terms.iter_mut().find(|other| {
                (other.domain, other.times_index) == (domain, times_index)
                    && (other.sampling.is_none() || sampling.is_none())
                    && other.perf_event == term.perf_event
            });
            if let Some(duplicate) = duplicate {
                duplicate.sampling = duplicate.sampling.or(sampling);
                indices.terms.push(duplicate.value_index);
            } else {
                term.value_index = plan.allocate_values(1);
                indices.terms.push(term.value_index);
                terms.push(term);
            }
        }
        plan.value_indices.push(indices);
    }
    ensure!(
        terms.len() <= MAX_EVENTS,
        LimitExceeded,
        "the events need more than {MAX_EVENTS} counters",
        hint = "split them over several event sets"
    );
    let mut slots_index = None;
    for target in iter_targets(settings, tasks) {
        for mut group in build_groups(host, &terms, settings, target) {
            move_leader_first(&mut group);
            topdown::move_slots_first(host, &mut group, || {
                *slots_index.get_or_insert_with(|| plan.allocate_values(1))
            })?;
            finalize_group(&mut group);
            plan.groups.push(group);
        }
    }
    Ok(plan)
}

/// Ordered by CPU index, then by task.
fn iter_targets(settings: &Settings, tasks: &[i32]) -> impl Iterator<Item = Target> {
    let cpus = (0..settings.get_cpu_count())
        .map(|cpu_index| settings.cpus.get(cpu_index).map_or(-1, |&cpu| cpu.cast_signed()));
    cpus.flat_map(|cpu| tasks.iter().map(move |&pid| Target { pid, cpu }))
}

fn can_multiplex_together(first: &PerfEvent, second: &PerfEvent) -> bool {
    match (first.encodings[0].unit, second.encodings[0].unit) {
        (Unit::CoreType(_), Unit::CoreType(_)) => true,
        (first, second) => can_share_group(first, second),
    }
}

/// A group has events of one hardware PMU. Software events may join any group, but count only while it is
/// scheduled, which on a hybrid CPU is not always.
fn can_share_group(first: Unit, second: Unit) -> bool {
    first == second || [first, second].iter().all(|unit| matches!(unit, Unit::Core | Unit::Software))
}

impl Plan {
    /// On a hybrid CPU, rejects a `request` that would miss some of the execution of `target`, and records
    /// the core types that `target` must avoid.
    fn check_core_types(
        &mut self,
        host: &impl Host,
        request: &Request,
        perf_events: &[&PerfEvent],
        is_multiplexed: bool,
        target: Target,
    ) -> Result {
        let request_core_types: Vec<usize> =
            perf_events.iter().flat_map(|event| event.iter_core_types()).collect();
        for (term, event) in request.terms.iter().zip(perf_events).filter(|_| !request_core_types.is_empty())
        {
            let event_cpu = event.encodings[0].cpu;
            let target = Target { cpu: event_cpu.map_or(target.cpu, u32::cast_signed), ..target };
            let covered = match () {
                () if event.is_confined || event_cpu.is_some() => event.iter_core_types().collect(),
                // Scaling would mistake the time on other core types for time spent unscheduled.
                () if is_multiplexed || target.cpu >= 0 => request_core_types.clone(),
                () => continue,
            };
            for core_type in hybrid::check_affinity(host, &covered, target)
                .map_err(|error| error.with_subject(&term.name))?
            {
                if !self.excluded_core_types.contains(&(core_type, target)) {
                    self.excluded_core_types.push((core_type, target));
                }
            }
        }
        Ok(())
    }

    fn allocate_values(&mut self, count: usize) -> usize {
        self.value_count += count;
        self.value_count - count
    }
}

fn resolve_domain(event: &NativeEvent, perf_event: &PerfEvent, settings: &Settings) -> Result<c_int> {
    // Scheduler events occur only in kernel mode, so excluding it would make them 0.
    let is_scheduler_event =
        |encoding: &Encoding| encoding.get_software_kind() == SoftwareEventKind::SchedulerEvent;
    if perf_event.encodings.iter().any(is_scheduler_event) {
        ensure!(
            perf_event.domain.is_none_or(|domain| domain & PAPI_DOM_KERNEL != 0),
            InvalidDomain,
            "{} happens only in kernel mode, so it would always be 0",
            event.name,
            hint = "drop the qualifier"
        );
        return Ok(PAPI_DOM_USER | PAPI_DOM_KERNEL);
    }
    // The clocks run in every mode, but the kernel raises its other events in only two.
    let is_raised_by_kernel = |encoding: &Encoding| {
        encoding.unit == Unit::Software && encoding.get_software_kind() != SoftwareEventKind::Clock
    };
    ensure!(
        perf_event.domain != Some(PAPI_DOM_SUPERVISOR)
            || !perf_event.encodings.iter().any(is_raised_by_kernel),
        InvalidDomain,
        "{} happens only in user and kernel mode, so it would always be 0",
        event.name,
        hint = "drop the qualifier"
    );
    Ok(perf_event.domain.unwrap_or(settings.domain))
}

fn build_groups(
    host: &impl Host,
    terms: &[Term],
    settings: &Settings,
    target: Target,
) -> SmallVec<GroupPlan> {
    let mut groups: SmallVec<GroupPlan> = SmallVec::new();
    for term in terms {
        for (encoding, cpu) in sockets::select_cpus(term.perf_event, target.cpu) {
            if hybrid::can_count_on_cpu(host, encoding.unit, cpu) {
                let target = Target { cpu, ..target };
                let member = plan_member(term, encoding, settings, target);
                add_to_group(&mut groups, member, target, term.times_index);
            }
        }
    }
    groups
}

fn add_to_group(
    groups: &mut SmallVec<GroupPlan>,
    member: MemberPlan,
    target: Target,
    times_index: Option<usize>,
) {
    let is_sibling = |group: &GroupPlan| (group.target, group.times_index) == (target, times_index);
    let can_join =
        |group: &GroupPlan| is_sibling(group) && can_share_group(group.members[0].unit, member.unit);
    match groups.iter_mut().find(|group| can_join(group)) {
        Some(group) => group.members.push(member),
        None => {
            let adds_time_enabled =
                !matches!(member.unit, Unit::CoreType(_)) || !groups.iter().any(is_sibling);
            groups.push(GroupPlan { target, members: vec![member], times_index, adds_time_enabled });
        }
    }
}

fn plan_member(term: &Term, encoding: &Encoding, settings: &Settings, target: Target) -> MemberPlan {
    let inherit = settings.inherit || settings.target == CountTarget::Process;
    let read_method = match (encoding.unit, encoding.get_software_kind()) {
        _ if settings.target != CountTarget::OwnerThread || inherit || target.cpu != -1 => {
            ReadMethod::Syscall
        }
        (Unit::Core | Unit::CoreType(_), _) if encoding.is_topdown() => ReadMethod::Syscall,
        // A page's times are not updated while the thread runs on another core type.
        (Unit::CoreType(_), _) if term.times_index.is_some() => ReadMethod::Syscall,
        (Unit::Core | Unit::CoreType(_), _) => ReadMethod::Rdpmc,
        (_, SoftwareEventKind::Clock) => ReadMethod::CachedClock,
        (_, SoftwareEventKind::SchedulerEvent) => ReadMethod::CachedCount,
        (_, SoftwareEventKind::Other) => ReadMethod::Syscall,
    };
    let mut attr = Attr {
        pmu: encoding.pmu,
        config: encoding.config,
        period: term.sampling.map_or(0, |(period, _)| period),
        precise_level: term.sampling.map_or(0, |_| term.perf_event.precise_level),
        exclude_guest: !term.perf_event.in_guest,
        exclude_host: !term.perf_event.in_host,
        enable_on_exec: settings.from_exec,
        inherit,
        inherit_thread: inherit && !settings.inherit,
        ..build_domain_attr(term.domain)
    };
    if matches!(encoding.unit, Unit::Other(_)) && term.perf_event.domain.is_none() {
        // These drivers reject any `exclude_*` bit, and a tracepoint fires in kernel mode.
        (attr.exclude_user, attr.exclude_kernel, attr.exclude_hypervisor, attr.exclude_guest) =
            Default::default();
    }
    if read_method == ReadMethod::Rdpmc {
        attr.config[1] |= USER_READ_CONFIG1;
    }
    MemberPlan {
        attr,
        event: term.event,
        unit: encoding.unit,
        read_method,
        value_index: term.value_index,
        overflow_request: term.sampling.map(|(_, request)| request),
        has_ring_buffer: false,
        is_relayed: term.sampling.is_some()
            && (encoding.get_software_kind() == SoftwareEventKind::SchedulerEvent
                || encoding.pmu == PERF_TYPE_TRACEPOINT),
    }
}

/// Only the leader's descriptor reports that a group has lost its counters, so a hardware event is the
/// leader. Otherwise a clock is, because its page is mapped.
fn move_leader_first(group: &mut GroupPlan) {
    group.members.sort_by_key(|member| member.unit);
    let clock_index = group.members.iter().position(|member| member.get_clock().is_some());
    if let Some(index) = clock_index.filter(|_| group.members[0].unit == Unit::Software) {
        group.members[..=index].rotate_right(1);
    }
}

/// Sets the attributes that depend on a member's index in `group`, such as its `read_format`.
fn finalize_group(group: &mut GroupPlan) {
    let has_hardware = group.members[0].unit != Unit::Software;
    let is_multiplexed = group.times_index.is_some();
    // Cached counts are invalid if the group can be descheduled, by an overflow handler or by multiplexing.
    let may_pause = is_multiplexed || group.members.iter().any(|member| member.overflow_request.is_some());
    let can_be_throttled = group.members.iter().any(MemberPlan::can_be_throttled);
    let mut is_first_syscall_member = true;
    for (index, member) in group.members.iter_mut().enumerate() {
        if may_pause && member.read_method != ReadMethod::Rdpmc {
            member.read_method = ReadMethod::Syscall;
        }
        let is_leader = index == 0;
        // From Linux 6.16, throttling stops the whole group and is logged for the leader alone.
        member.has_ring_buffer =
            member.can_be_throttled() || is_leader && can_be_throttled || member.is_relayed;
        // Reading one event is a third cheaper than reading its group, and any member's descriptor can read
        // the group. So the first software event that needs a system call has no `PERF_FORMAT_GROUP`.
        let is_read_alone = member.unit == Unit::Software
            && member.read_method == ReadMethod::Syscall
            && std::mem::take(&mut is_first_syscall_member);
        let attr = &mut member.attr;
        // The kernel refuses to read an inherited group while one of its tasks starts or ends.
        attr.read_group = !attr.inherit && !is_read_alone;
        attr.read_times = is_leader && is_multiplexed;
        attr.disabled = is_leader;
        attr.pinned = is_leader && has_hardware && !is_multiplexed;
    }
}

#[cfg(test)]
mod tests;
