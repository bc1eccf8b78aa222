//! Estimates for multiplexed events that were not scheduled during an interval.
//!
//! The kernel rotates events every few milliseconds, and profilers read more often than that. An event
//! that waits for its rotation is estimated from its rate since the start. One that waits for several
//! rotations is starved, and its value is an error.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU64};

use super::delta::{RawValue, STARVED, Snapshot, subtract_counter};
use crate::components::{Layout, Rotation};
use crate::sys::SmallVec;

/// The number of full rotations that an event may miss before it is starved.
const MAX_MISSED_ROTATIONS: u64 = 4;

/// Counters that are scheduled together.
struct Group {
    /// The raw index of its time enabled. The time running follows.
    times_index: usize,
    /// The raw indices of its counters. A gauge has no rate, so it keeps its last reading.
    count_indices: SmallVec<usize>,
}

/// An interval's value if its event has not been scheduled since the start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfNeverScheduled {
    Zero,
    Error,
}

#[derive(Default)]
pub struct Estimator {
    groups: Vec<Group>,
    /// For each source that has groups, its index and the range of their indices.
    sources: SmallVec<(usize, Range<usize>)>,
    raw_count: usize,
    /// The snapshot at the start, for each CPU index.
    start_snapshots: Box<[AtomicU64]>,
    /// One for each CPU index and group.
    waits: Box<[WaitState]>,
}

/// The state of [`is_starved`] for one group since the start.
#[derive(Default)]
struct WaitState {
    lowest_balance: AtomicI64,
    latest_enabled_ns: AtomicI64,
}

impl Estimator {
    pub fn new<'a>(layouts: impl Iterator<Item = &'a Layout>, cpu_count: usize) -> Estimator {
        let (mut groups, mut sources, mut raw_count) = (Vec::<Group>::new(), SmallVec::new(), 0);
        for (source_index, layout) in layouts.enumerate() {
            let first_group = groups.len();
            for indices in &layout.value_indices {
                let Some(times_index) = indices.times.map(|times| raw_count + times) else { continue };
                let existing = groups.iter().position(|group| group.times_index == times_index);
                let group_index = existing.unwrap_or_else(|| {
                    groups.push(Group { times_index, count_indices: SmallVec::new() });
                    groups.len() - 1
                });
                let counters = indices.terms.iter().filter(|&&index| !layout.raw_kinds[index].is_gauge());
                for raw_index in counters.map(|index| raw_count + index) {
                    if !groups[group_index].count_indices.contains(&raw_index) {
                        groups[group_index].count_indices.push(raw_index);
                    }
                }
            }
            if groups.len() > first_group {
                sources.push((source_index, first_group..groups.len()));
            }
            raw_count += layout.raw_kinds.len();
        }
        let snapshots_len = if groups.is_empty() { 0 } else { cpu_count * raw_count };
        Estimator {
            start_snapshots: (0..snapshots_len).map(|_| AtomicU64::new(0)).collect(),
            waits: (0..cpu_count * groups.len()).map(|_| WaitState::default()).collect(),
            groups,
            sources,
            raw_count,
        }
    }

    #[inline(always)]
    pub fn is_multiplexed(&self) -> bool {
        !self.groups.is_empty()
    }

    /// Records a start. `get_baselines` gives its snapshot for a CPU index.
    #[cold]
    pub fn record_start<'a>(&self, get_baselines: impl Fn(usize) -> &'a Snapshot<AtomicU64>) {
        for (cpu_index, snapshot) in self.start_snapshots.chunks(self.raw_count).enumerate() {
            let pairs = snapshot.iter().zip(get_baselines(cpu_index));
            pairs.for_each(|(start, baseline)| start.store(baseline.load_raw_value(), Relaxed));
        }
        for wait in &self.waits {
            wait.lowest_balance.store(0, Relaxed);
            wait.latest_enabled_ns.store(0, Relaxed);
        }
    }

    /// The delta of the counter at `raw_index` from the start to `snapshot`.
    pub fn subtract_start_value(
        &self,
        cpu_index: usize,
        snapshot: &Snapshot<AtomicU64>,
        raw_index: usize,
    ) -> u64 {
        let start = &self.start_snapshots[cpu_index * self.raw_count + raw_index];
        subtract_counter(snapshot[raw_index].load_raw_value(), start).cast_unsigned()
    }

    /// Rewrites the `deltas` of each group that is starved or was not scheduled during the interval.
    /// `get_earlier` maps a raw index to its delta from the start to the beginning of the interval.
    /// `get_rotation` takes a source index.
    #[inline(never)]
    pub fn estimate_deltas(
        &self,
        cpu_index: usize,
        deltas: &mut [u64],
        get_earlier: impl Fn(usize) -> u64,
        get_rotation: impl Fn(usize) -> Option<Rotation>,
        policy: IfNeverScheduled,
    ) {
        let waits = &self.waits[cpu_index * self.groups.len()..];
        for (source_index, range) in &self.sources {
            let rotation = get_rotation(*source_index);
            for (group, wait) in self.groups[range.clone()].iter().zip(&waits[range.clone()]) {
                let (enabled_index, running_index) = (group.times_index, group.times_index + 1);
                let (enabled, running) = (deltas[enabled_index], deltas[running_index]);
                let total_enabled = get_earlier(enabled_index).wrapping_add(enabled);
                let total_running = get_earlier(running_index).wrapping_add(running);
                if rotation.is_some_and(|rotation| is_starved(rotation, total_enabled, total_running, wait)) {
                    deltas[running_index] = STARVED;
                } else if running.cast_signed() > 0 || enabled.cast_signed() <= 0 {
                    // The interval has its own measurement, or is empty.
                } else if total_running.cast_signed() > 0 {
                    let ratio = enabled as f64 / total_running as f64;
                    for &index in &group.count_indices {
                        deltas[index] = (get_earlier(index) as f64 * ratio) as u64;
                    }
                    deltas[running_index] = enabled;
                } else if policy == IfNeverScheduled::Zero {
                    deltas[enabled_index] = 0;
                }
            }
        }
    }
}

/// Whether a group has waited for more than [`MAX_MISSED_ROTATIONS`], given its times since the start.
///
/// The times do not show when it ran. So each interval on a counter earns a credit of that many
/// rotations, and the balance of time enabled minus credit rises only while the group is not scheduled.
#[inline]
fn is_starved(rotation: Rotation, enabled_ns: u64, running_ns: u64, wait: &WaitState) -> bool {
    let max_intervals = MAX_MISSED_ROTATIONS * rotation.group_count;
    let limit_ns = (max_intervals * rotation.interval_ns).cast_signed();
    let balance = enabled_ns.wrapping_sub(running_ns.wrapping_mul(max_intervals)).cast_signed();
    let waiting_ns = balance.wrapping_sub(wait.lowest_balance.load(Acquire));
    // Another thread, or a signal handler, has already processed a later snapshot. The comparison is
    // signed because `enabled_ns` is negative in a snapshot whose source could not be read.
    if enabled_ns.cast_signed() < wait.latest_enabled_ns.load(Relaxed) {
        return false;
    }
    wait.latest_enabled_ns.store(enabled_ns.cast_signed(), Relaxed);
    // The upper bound lets one interval on a counter end a starvation of any length.
    wait.lowest_balance.store(balance.wrapping_sub(waiting_ns.clamp(0, limit_ns + limit_ns / 2)), Release);
    waiting_ns > limit_ns
}
