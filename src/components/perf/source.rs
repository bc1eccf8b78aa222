//! The perf events of one event set.

use std::fs;
use std::os::fd::RawFd;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::group::{Group, Member};
use super::group_plan::{GroupPlan, MemberPlan, ReadMethod};
use super::host::LocalHost;
use super::migration::MigrationDetector;
use super::plan::{self, Plan};
use super::reservation::{self, CounterReservation};
use super::rotation::QueueShare;
use super::{diagnosis, static_key_pin};
use crate::components::{
    CountTarget, KernelEvents, Layout, OwnerThread, Request, Rotation, Selection, Settings, Source,
};
use crate::error::{Result, SignalSafeResult, ensure, error, static_error};
use crate::sys::page::OwnerProof;
use crate::sys::perf::Counter;
use crate::sys::thread::ThreadPointer;
use crate::sys::{SmallVec, signal, syscall, transient};

#[derive(Default)]
pub struct PerfSource {
    /// Sorted by CPU index. Every CPU index has `groups_per_cpu` of them.
    groups: Vec<Group>,
    groups_per_cpu: usize,
    /// One for each pinned group.
    reservations: Vec<CounterReservation>,
    /// Empty unless the set has events that some core types of a hybrid CPU cannot count.
    migration_detectors: Vec<MigrationDetector>,
    /// `None` unless it is multiplexed.
    queue_share: Option<QueueShare>,
    /// While it is paused for an overflow handler, the address of the signal frame. Otherwise 0.
    paused_frame: AtomicUsize,
    owner: Option<OwnerThread>,
    /// The thread that may read in user space.
    user_reader: Option<ThreadPointer>,
    /// The task that it is attached to, unless that task's children are counted too.
    attached_tid: Option<i32>,
}

/// For each planned group: whether the existing group at its index is kept, and the newly opened members.
type OpenedMembers = SmallVec<(bool, Vec<Member>)>;

impl Source for PerfSource {
    fn configure_events(&mut self, requests: &[Request], settings: &Settings) -> Result<Layout> {
        ensure!(
            requests.iter().all(|request| request.period == 0)
                || settings.get_cpu_count() == 1 && settings.target != CountTarget::Process,
            Unsupported,
            "overflows need one thread or one CPU to count",
            hint = "use PAPI_GRN_THR or PAPI_GRN_SYS"
        );
        let plan = match settings.target {
            CountTarget::OwnerThread => self.open_for_task(requests, settings, settings.owner.tid),
            CountTarget::Task(tid) => self.open_for_task(requests, settings, tid),
            CountTarget::AllTasks => self.open_for_task(requests, settings, -1),
            CountTarget::Process => self.open_for_process(requests, settings),
        }?;
        self.groups_per_cpu = self.groups.len() / settings.get_cpu_count();
        self.owner = Some(settings.owner);
        self.user_reader =
            (settings.target == CountTarget::OwnerThread).then_some(settings.owner.thread_pointer);
        self.attached_tid = match settings.target {
            CountTarget::Task(tid) if !settings.inherit => Some(tid),
            _ => None,
        };
        let pinned = self.groups.iter().enumerate().filter(|(_, group)| group.get_leader().plan.attr.pinned);
        self.reservations =
            pinned.map(|(index, group)| CounterReservation::new(index, group.target)).collect();
        let multiplexed =
            self.groups.iter().filter(|group| settings.multiplex && group.times_index.is_some());
        self.queue_share = multiplexed.clone().next().map(|first| {
            let group_count = multiplexed.filter(|group| group.target == first.target).count();
            QueueShare::new(first.target, group_count as u64)
        });

        let has_only_registers = self.migration_detectors.is_empty()
            && self.iter_members().all(|member| member.plan.read_method == ReadMethod::Rdpmc)
            && self.iter_members().map(|member| member.plan.value_index).eq(0..plan.value_count);
        let pages = self.iter_members().filter(|_| has_only_registers).map(|member| member.page.clone());
        Ok(Layout {
            overflow_fds: (self.iter_members())
                .filter_map(|member| Some((member.counter.get_descriptor(), member.plan.overflow_request?)))
                .collect(),
            pages: pages.collect(),
            ..Layout::new(requests, plan.value_indices, plan.value_count)
        })
    }

    #[inline]
    fn start_counting(&self) -> SignalSafeResult {
        if self.attached_tid.is_some_and(syscall::has_task_exited) {
            return Err(static_error!(
                System,
                "the task that this set is attached to has exited",
                hint = "call PAPI_detach"
            ));
        }
        self.queue_share.iter().for_each(QueueShare::enter_queue);
        for reservation in &self.reservations {
            reservation.reserve_counters(&self.groups[reservation.group_index])?;
        }
        self.migration_detectors.iter().try_for_each(MigrationDetector::start_detection)?;
        self.groups.iter().try_for_each(Group::enable_counters)
    }

    #[inline]
    fn stop_counting(&self) -> SignalSafeResult {
        self.paused_frame.store(0, Relaxed);
        self.groups.iter().for_each(Group::disable_counters);
        self.migration_detectors.iter().for_each(MigrationDetector::stop_detection);
        self.reservations.iter().for_each(CounterReservation::release_counters);
        self.queue_share.iter().for_each(QueueShare::leave_queue);
        Ok(())
    }

    #[inline]
    fn read_raw_values(&self, cpu_index: usize, _: Selection, raw_values: &mut [u64]) -> SignalSafeResult {
        if self.paused_frame.load(Relaxed) != 0 {
            self.check_in_handler()?;
        }
        let proof = OwnerProof::try_new(self.user_reader);
        match self.groups.as_slice() {
            [sole] => sole.read_single_group(proof, raw_values)?,
            _ => self.read_groups(proof, cpu_index, raw_values)?,
        }
        self.migration_detectors.iter().try_for_each(MigrationDetector::check_migration)
    }

    fn as_kernel_events(&self) -> Option<&dyn KernelEvents> {
        Some(self)
    }
}

impl KernelEvents for PerfSource {
    fn get_rotation(&self) -> Option<Rotation> {
        self.queue_share.as_ref().map(QueueShare::get_rotation)
    }

    fn may_be_throttled(&self) -> bool {
        // Not `any`: the query consumes each member's new records.
        self.iter_members().filter(|member| member.may_be_throttled()).count() > 0
    }

    fn take_relayed_overflows(&self, sender_fd: RawFd, deliver: &mut dyn FnMut(RawFd)) {
        for member in self.iter_members().filter(|member| member.plan.is_relayed) {
            let fd = member.counter.get_descriptor();
            (0..member.take_overflow_count().unwrap_or((fd == sender_fd).into())).for_each(|_| deliver(fd));
        }
    }

    fn pause_counting(&self, signal_frame: usize) {
        if self.paused_frame.swap(signal_frame, Relaxed) == 0 {
            self.groups.iter().for_each(Group::disable_counters);
        }
    }

    fn resume_counting(&self) {
        if self.paused_frame.swap(0, Relaxed) != 0 {
            self.groups.iter().for_each(Group::resume_counters);
        }
    }
}

impl PerfSource {
    fn iter_members(&self) -> impl Iterator<Item = &Member> {
        self.groups.iter().flat_map(|group| &group.members)
    }

    /// For a paused set. A caller above the signal frame has left the handler, and no signal has resumed the set.
    #[cold]
    fn check_in_handler(&self) -> SignalSafeResult {
        let is_owner = self.owner.is_some_and(|owner| owner.thread_pointer == ThreadPointer::get_current());
        if is_owner && (&raw const is_owner).addr() > self.paused_frame.load(Relaxed) {
            return Err(static_error!(
                CountersLost,
                "counting is still paused for an overflow handler that jumped out with its signal blocked",
                hint = "leave it by siglongjmp to a sigsetjmp(env, 1)"
            ));
        }
        Ok(())
    }

    #[inline(never)]
    fn read_groups(
        &self,
        proof: Option<OwnerProof>,
        cpu_index: usize,
        raw_values: &mut [u64],
    ) -> SignalSafeResult {
        let groups = &self.groups[cpu_index * self.groups_per_cpu..][..self.groups_per_cpu];
        groups.iter().try_for_each(|group| group.read_values(proof, true, raw_values))
    }

    /// Replaces the groups with those of a new plan for `tid`, which is -1 for all tasks.
    fn open_for_task(&mut self, requests: &[Request], settings: &Settings, tid: i32) -> Result<Plan> {
        let plan = plan::plan_groups(&LocalHost, requests, settings, &[tid])?;
        let opened = self.open_missing_members(&plan, settings)?;
        self.replace_groups(&plan, opened)?;
        Ok(plan)
    }

    /// A thread created while the events are opened may or may not inherit them, so it would be
    /// counted twice or not at all. So this retries until no thread was created meanwhile.
    fn open_for_process(&mut self, requests: &[Request], settings: &Settings) -> Result<Plan> {
        const MAX_ATTEMPTS: usize = 100;
        let mut threads = list_process_threads()?;
        for _ in 0..MAX_ATTEMPTS {
            let plan = plan::plan_groups(&LocalHost, requests, settings, &threads)?;
            let opened = self.open_missing_members(&plan, settings);
            let previous_threads = std::mem::replace(&mut threads, list_process_threads()?);
            match opened {
                Ok(opened) if threads.iter().all(|tid| previous_threads.binary_search(tid).is_ok()) => {
                    self.replace_groups(&plan, opened)?;
                    return Ok(plan);
                }
                Err(error) if threads == previous_threads => return Err(error),
                _ => {}
            }
        }
        Err(error!(
            System,
            "threads start and end too fast to list",
            hint = "set PAPI_GRN_PROC up before starting them"
        ))
    }

    /// Opens the members of `plan` that no existing group has. Dropping the result closes them.
    fn open_missing_members(&self, plan: &Plan, settings: &Settings) -> Result<OpenedMembers> {
        let open_group = |(index, planned): (usize, &GroupPlan)| {
            let kept = self
                .groups
                .get(index)
                .filter(|group| self.owner == Some(settings.owner) && can_extend_group(group, planned));
            let mut added: Vec<Member> = Vec::new();
            for member in &planned.members[kept.map_or(0, |group| group.members.len())..] {
                let leader = kept.map(Group::get_leader).or(added.first()).map(|leader| &leader.counter);
                let counter = Counter::open(&member.attr, planned.target, leader).map_err(|errno| {
                    diagnosis::diagnose_member_error(errno, member, planned.target, leader.is_some())
                })?;
                if member.overflow_request.is_some() {
                    signal::enable_overflow_signal(&counter, settings.owner.tid, member.is_relayed)?;
                }
                added.push(Member::new(member.clone(), counter));
            }
            // The groups of other CPUs and threads are identical to the first ones.
            if !added.is_empty() && planned.target == plan.groups[0].target {
                reservation::check_group_fits(planned)?;
            }
            Ok((kept.is_some(), added))
        };
        plan.groups.iter().enumerate().map(open_group).collect()
    }

    fn replace_groups(&mut self, plan: &Plan, opened: OpenedMembers) -> Result {
        let open_detector = |&(core_type, target)| {
            MigrationDetector::open(core_type, target, &plan.groups[0].members[0].attr)
        };
        self.migration_detectors =
            plan.excluded_core_types.iter().map(open_detector).collect::<Result<_>>()?;
        let mut old_groups = std::mem::take(&mut self.groups).into_iter();
        for (planned, (is_kept, added)) in plan.groups.iter().zip(opened) {
            let mut members = old_groups.next().filter(|_| is_kept).map_or_default(|group| group.members);
            members.iter_mut().zip(&planned.members).for_each(|(member, plan)| member.plan = plan.clone());
            if members.is_empty() {
                members = added
            } else {
                members.extend(added)
            }
            self.groups.push(Group::new(planned, members));
        }
        Ok(())
    }
}

/// Whether `group` can be extended to `planned`. One that has run cannot, since a member that joins an
/// enabled group may not count until the next context switch. An inherited one cannot, since
/// tasks that already have it would lack the new member.
fn can_extend_group(group: &Group, planned: &GroupPlan) -> bool {
    let is_unchanged = |(member, planned): (&Member, &MemberPlan)| {
        (member.plan.attr, member.plan.has_ring_buffer) == (planned.attr, planned.has_ring_buffer)
    };
    group.target == planned.target
        && !group.was_enabled.load(Relaxed)
        && !group.get_leader().plan.attr.inherit
        && group.members.len() <= planned.members.len()
        && group.members.iter().zip(&planned.members).all(is_unchanged)
        // A new member must not join another file that has reused the leader's descriptor number.
        && (group.members.len() == planned.members.len() || group.get_leader().counter.verify_descriptor().is_ok())
}

impl Drop for PerfSource {
    fn drop(&mut self) {
        let members = self.groups.iter().take(self.groups_per_cpu).flat_map(|group| &group.members);
        static_key_pin::pin_static_keys(members.map(|member| &member.plan.attr));
    }
}

/// The sorted thread ids of this process. A main thread that has exited is still listed by the
/// kernel, but cannot be counted.
fn list_process_threads() -> Result<Vec<i32>> {
    let entries = fs::read_dir("/proc/self/task").inspect_err(transient::record_io_error)?;
    let names: Vec<_> = entries.map(|entry| Ok(entry?.file_name())).collect::<Result<_>>()?;
    let mut threads: Vec<i32> = names.iter().filter_map(|name| name.to_str()?.parse().ok()).collect();
    if fs::read_link("/proc/self/exe").is_err() {
        threads.retain(|&tid| tid.cast_unsigned() != std::process::id());
    }
    threads.sort_unstable();
    Ok(threads)
}
