//! An open group of perf events, and the selection of its fastest correct read method.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::count_cache::{CacheValidity, CachedCount, Timestamp};
use super::diagnosis::to_static_error;
use super::group_plan::{GroupPlan, MemberPlan, ReadMethod};
use super::usage::{Usage, UsageTable};
use crate::error::{SignalSafeResult, StaticError, static_error};
use crate::events::perf_event::Unit;
use crate::sys::page::{OwnerProof, Page};
use crate::sys::perf::{Counter, Target, get_group_buffer_len};
use crate::sys::with_scratch;

const COUNTERS_LOST: &StaticError = static_error!(
    CountersLost,
    "the group lost its hardware counters to another event, such as a CPU-wide pinned one",
    hint = "stop it, count fewer events, or multiplex"
);

/// The maximum number of one thread's software events that stay enabled while their sets are stopped. That
/// saves most of the cost of a restart, but each adds up to 1% to a page fault. A group counts as at least
/// two.
const MAX_IDLE_EVENTS: u64 = 8;
static IDLE_EVENTS: UsageTable = UsageTable::new();

/// The sizes of a sample with no fields and of a throttle record, in the ring buffer.
const SAMPLE_RECORD_BYTES: u64 = 8;
const THROTTLE_RECORD_BYTES: u64 = 32;

pub struct Member {
    pub plan: MemberPlan,
    pub counter: Counter,
    pub page: Arc<Page>,
    cached_count: CachedCount,
    /// The ring buffer's `data_head` at the last overflow.
    last_data_head: AtomicU64,
}

impl Member {
    pub fn new(plan: MemberPlan, counter: Counter) -> Member {
        let page = Arc::new(Page::new(plan.has_ring_buffer));
        Member {
            plan,
            counter,
            page,
            cached_count: CachedCount::default(),
            last_data_head: AtomicU64::new(0),
        }
    }

    /// The bytes written to the ring buffer since the last call, or `None` if it is not mapped.
    fn take_new_record_bytes(&self) -> Option<u64> {
        self.page
            .read_data_head()
            .map(|data_head| data_head.saturating_sub(self.last_data_head.swap(data_head, Relaxed)))
    }

    /// Whether the kernel may have throttled this event or its group.
    pub fn may_be_throttled(&self) -> bool {
        self.plan.has_ring_buffer
            && !self.plan.is_relayed
            && self.take_new_record_bytes().is_none_or(|byte_count| byte_count >= THROTTLE_RECORD_BYTES)
    }

    /// The overflows of a relayed member since the last call, or `None` if its ring buffer is not mapped.
    pub fn take_overflow_count(&self) -> Option<u64> {
        self.take_new_record_bytes().map(|byte_count| byte_count / SAMPLE_RECORD_BYTES)
    }

    fn is_cached(&self) -> bool {
        matches!(self.plan.read_method, ReadMethod::CachedClock | ReadMethod::CachedCount)
    }

    /// The increase of the count in `time_ns` on the CPU: `time_ns` for a clock, otherwise 0.
    fn get_elapsed_count(&self, time_ns: u64) -> u64 {
        if self.plan.read_method == ReadMethod::CachedClock { time_ns } else { 0 }
    }
}

pub struct Group {
    pub target: Target,
    pub members: Vec<Member>,
    pub times_index: Option<usize>,
    adds_time_enabled: bool,
    /// Its share of [`IDLE_EVENTS`], if it counts one thread, holds no counter and sends no signal.
    idle_share: Option<Usage>,
    /// Whether it has only software events, and they belong to more than one of the kernel's PMUs.
    spans_software_pmus: bool,
    /// Whether it has ever been enabled.
    pub was_enabled: AtomicBool,
    /// Whether user-space reads and at most one single-event `read(2)` can replace a group read.
    has_fast_path: bool,
    /// The member whose page's sequence number shows that the thread has been descheduled.
    seqlock_index: Option<usize>,
    /// The member whose descriptor reads the whole group.
    group_reader_index: Option<usize>,
    /// The member whose descriptor enables the group. The next read then need not verify that descriptor.
    control_index: usize,
    cache_validity: CacheValidity,
    are_pages_mapped: AtomicBool,
}

impl Group {
    pub fn new(plan: &GroupPlan, members: Vec<Member>) -> Group {
        let iter_syscall_members = || {
            members.iter().map(|member| &member.plan).filter(|plan| plan.read_method == ReadMethod::Syscall)
        };
        let is_passive = |plan: &MemberPlan| {
            plan.unit == Unit::Software && plan.overflow_request.is_none() && !plan.attr.inherit
        };
        let may_stay_enabled = plan.target.pid != -1 && plan.members.iter().all(is_passive);
        let leader = &members[0].plan;
        let is_software = leader.unit == Unit::Software;
        // Only the leader reports lost counters. Otherwise an unmapped member is cheaper to verify.
        let mut readers = members.iter().enumerate().filter(|(_, member)| member.plan.attr.read_group);
        let group_reader_index =
            if is_software { readers.next_back() } else { readers.next() }.map(|(index, _)| index);
        let has_fast_path = iter_syscall_members().count() <= 1
            && iter_syscall_members().all(|plan| plan.unit == Unit::Software && !plan.attr.read_group);
        let single_reader_index = members.iter().position(|member| !member.plan.attr.read_group);
        let reader_index = if has_fast_path { single_reader_index } else { group_reader_index };
        Group {
            control_index: reader_index.filter(|_| is_software).unwrap_or(0),
            spans_software_pmus: is_software
                && members.iter().any(|member| member.plan.get_clock() != leader.get_clock()),
            target: plan.target,
            times_index: plan.times_index,
            adds_time_enabled: plan.adds_time_enabled,
            idle_share: may_stay_enabled
                .then(|| Usage::new(&IDLE_EVENTS, plan.target, members.len().max(2) as u64)),
            was_enabled: AtomicBool::new(false),
            has_fast_path,
            seqlock_index: members.iter().position(Member::is_cached),
            group_reader_index,
            cache_validity: CacheValidity::default(),
            are_pages_mapped: AtomicBool::new(false),
            members,
        }
    }

    pub fn get_leader(&self) -> &Member {
        &self.members[0]
    }

    #[inline]
    pub fn enable_counters(&self) -> SignalSafeResult {
        if !self.was_enabled.load(Relaxed) {
            if self.get_leader().plan.attr.enable_on_exec {
                return Ok(());
            }
            self.map_pages();
        }
        // Also if it has stayed enabled, since the program may have called prctl(PR_TASK_PERF_EVENTS_DISABLE).
        let Member { counter, page, .. } = self.get_leader();
        let sequence = page.read_sequence();
        self.members[self.control_index].counter.enable_group().map_err(to_static_error)?;
        // Recent kernels leave a member of another software PMU idle until a context switch if it is enabled
        // after its leader. The leader's page is unchanged only if nothing had to be enabled.
        if self.spans_software_pmus && (sequence == 0 || page.read_sequence() != sequence) {
            counter.disable_event().and_then(|()| counter.enable_group()).map_err(to_static_error)?;
        }
        self.was_enabled.store(true, Relaxed);
        if self.seqlock_index.is_some() {
            self.members.iter().for_each(|member| member.cached_count.reset_max_count());
        }
        Ok(())
    }

    /// Undoes [`Group::disable_counters`] during a run. A failure shows in the next read.
    pub fn resume_counters(&self) {
        let _ = self.get_leader().counter.enable_group();
    }

    #[inline]
    pub fn disable_counters(&self) {
        if !self.idle_share.as_ref().is_some_and(|share| share.try_acquire_share(MAX_IDLE_EVENTS)) {
            // It fails only if the program closed the descriptor, which the next read reports.
            let _ = self.get_leader().counter.disable_event();
        }
    }

    /// Maps the pages that the fast path needs. A set that is never started maps none.
    #[cold]
    fn map_pages(&self) {
        let seqlock_leader =
            (self.spans_software_pmus && self.idle_share.is_some()).then_some(self.get_leader());
        for member in self.members.iter().filter(|member| member.plan.has_ring_buffer).chain(seqlock_leader) {
            member.page.map_counter(&member.counter);
        }
        let mut required_members = self.members.iter().enumerate().filter(|(index, member)| {
            member.plan.read_method == ReadMethod::Rdpmc || Some(*index) == self.seqlock_index
        });
        let are_mapped = self.has_fast_path
            && required_members.all(|(_, member)| member.page.map_counter(&member.counter));
        self.are_pages_mapped.store(are_mapped, Relaxed);
    }

    /// Like [`Group::read_values`], for a set's only group: no other group adds to its raw values.
    #[inline(always)]
    pub fn read_single_group(&self, owner: Option<OwnerProof>, raw_values: &mut [u64]) -> SignalSafeResult {
        if let Some(owner) =
            owner.filter(|_| self.times_index.is_none() && self.are_pages_mapped.load(Relaxed))
        {
            if self.read_fast_path(owner, |_, member, count| raw_values[member.plan.value_index] = count)? {
                return Ok(());
            }
            raw_values.fill(0);
        }
        self.read_values_out_of_line(owner, self.times_index.is_some(), raw_values)
    }

    /// Keeps the stack frame of the fast path small.
    #[inline(never)]
    fn read_values_out_of_line(
        &self,
        owner: Option<OwnerProof>,
        use_fast_path: bool,
        raw_values: &mut [u64],
    ) -> SignalSafeResult {
        self.read_values(owner, use_fast_path, raw_values)
    }

    /// Adds the group's counts and times to `raw_values`. `owner` is `Some` on the owner thread.
    #[inline(always)]
    pub fn read_values(
        &self,
        owner: Option<OwnerProof>,
        use_fast_path: bool,
        raw_values: &mut [u64],
    ) -> SignalSafeResult {
        let owner = owner.filter(|_| self.are_pages_mapped.load(Relaxed));
        with_scratch(get_group_buffer_len(self.members.len()), |scratch| {
            // The layout of `PERF_FORMAT_GROUP` with both times.
            let (times, counts) = scratch[1..].split_at_mut(2);
            let is_complete = match owner.filter(|_| use_fast_path) {
                Some(owner) if self.times_index.is_some() => {
                    self.read_multiplexed_from_pages(owner, times, counts)
                }
                Some(owner) => self.read_fast_path(owner, |index, _, count| counts[index] = count)?,
                None => false,
            };
            if !is_complete {
                self.read_from_kernel(owner, scratch)?;
            }
            for (member, &count) in self.members.iter().zip(&scratch[3..]) {
                raw_values[member.plan.value_index] = raw_values[member.plan.value_index].wrapping_add(count);
            }
            if let Some(times_index) = self.times_index {
                raw_values[times_index] += if self.adds_time_enabled { scratch[1] } else { 0 };
                raw_values[times_index + 1] += scratch[2];
            }
            Ok(())
        })
    }

    /// Passes each member's index and count to `store_count`. Returns false if a cached count has expired or
    /// a counter is not readable in user space.
    #[inline(always)]
    fn read_fast_path(
        &self,
        owner: OwnerProof,
        mut store_count: impl FnMut(usize, &Member, u64),
    ) -> SignalSafeResult<bool> {
        let mut time_ns = 0;
        if let Some(page) = self.seqlock_index.map(|index| &*self.members[index].page) {
            let timestamp = Timestamp::now(page, owner);
            if !self.cache_validity.is_valid_at(timestamp) || !timestamp.is_same_time_slice(page) {
                return Ok(false);
            }
            time_ns = timestamp.time_ns;
        }
        for (index, member) in self.members.iter().enumerate() {
            let count = match member.plan.read_method {
                ReadMethod::Rdpmc => match member.page.read_count(owner) {
                    Some(count) => count,
                    None => return Ok(false),
                },
                ReadMethod::CachedClock => member
                    .cached_count
                    .enforce_monotonic_count(member.cached_count.extrapolate_count(time_ns)),
                ReadMethod::CachedCount => member.cached_count.extrapolate_count(0),
                ReadMethod::Syscall => read_counter::<1>(&member.counter)?[0],
            };
            store_count(index, member, count);
        }
        Ok(true)
    }

    /// Reads a multiplexed group in user space, whether or not it is scheduled. Returns false if that fails.
    #[inline(always)]
    fn read_multiplexed_from_pages(&self, owner: OwnerProof, times: &mut [u64], counts: &mut [u64]) -> bool {
        // `perf_event_mmap_page.index` is 0 both for an unscheduled event and when user-space reads are
        // disabled. So it is trusted only after some page has had a counter.
        static IS_USER_READ_ENABLED: AtomicBool = AtomicBool::new(false);
        let leader = &self.get_leader().page;
        let sequence = leader.read_sequence();
        for (index, (member, count)) in self.members.iter().zip(counts).enumerate() {
            let Some(timed) =
                member.page.read_timed_count(owner).filter(|_| member.plan.read_method == ReadMethod::Rdpmc)
            else {
                return false;
            };
            if !IS_USER_READ_ENABLED.load(Relaxed) {
                if !timed.is_on_counter {
                    return false;
                }
                IS_USER_READ_ENABLED.store(super::probe::has_current_times_when_inactive(), Relaxed);
            }
            *count = timed.count;
            if index == 0 {
                times.copy_from_slice(&[timed.time_enabled, timed.time_running]);
            }
        }
        leader.read_sequence() == sequence
    }

    /// Fills `buffer` with an unused element, the time enabled, the time running and the counts.
    #[inline(never)]
    fn read_from_kernel(&self, owner: Option<OwnerProof>, buffer: &mut [u64]) -> SignalSafeResult {
        let seqlock_page = self.seqlock_index.map(|index| &*self.members[index].page);
        let read_start = seqlock_page.zip(owner).map(|(page, owner)| (page, Timestamp::now(page, owner)));
        match self.group_reader_index {
            Some(index) => {
                let counter = &self.members[index].counter;
                if !counter
                    .read_group((index, self.members.len()), self.times_index.is_some(), buffer)
                    .map_err(to_static_error)?
                {
                    return Err(COUNTERS_LOST);
                }
            }
            None => self.read_each_member(buffer)?,
        }
        if let Some((page, read_start)) = read_start {
            self.cache_validity.update_cache(read_start, page, |time_ns| {
                for (member, &count) in self.members.iter().zip(&buffer[3..]) {
                    member.cached_count.store_count(count, member.get_elapsed_count(time_ns));
                }
            });
            let counts = self.members.iter().zip(&mut buffer[3..]);
            for (member, count) in
                counts.filter(|(member, _)| member.plan.read_method == ReadMethod::CachedClock)
            {
                *count = member.cached_count.enforce_monotonic_count(*count);
            }
        }
        Ok(())
    }

    fn read_each_member(&self, buffer: &mut [u64]) -> SignalSafeResult {
        for (index, member) in self.members.iter().enumerate() {
            if member.plan.attr.read_times {
                [buffer[3], buffer[1], buffer[2]] = read_counter(&member.counter)?;
            } else {
                [buffer[3 + index]] = read_counter(&member.counter)?;
            }
        }
        Ok(())
    }
}

#[inline]
fn read_counter<const VALUE_COUNT: usize>(counter: &Counter) -> SignalSafeResult<[u64; VALUE_COUNT]> {
    counter.read_values().map_err(to_static_error)?.ok_or(COUNTERS_LOST)
}
