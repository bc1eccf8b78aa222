//! The queue in which the multiplexed groups of all event sets of one thread or CPU wait.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::usage::{Usage, UsageTable};
use crate::components::Rotation;
use crate::machine::pmus;
use crate::sys::perf::Target;

static QUEUED_GROUPS: UsageTable = UsageTable::new();
/// The highest value in [`QUEUED_GROUPS`] since it was last 0.
static PEAK_GROUPS: UsageTable = UsageTable::new();

/// One event set's share of the queue.
pub struct QueueShare {
    usage: Usage,
    group_count: u64,
    peak_count: &'static AtomicU64,
    interval_ns: u64,
}

impl QueueShare {
    pub fn new(target: Target, group_count: u64) -> QueueShare {
        QueueShare {
            usage: Usage::new(&QUEUED_GROUPS, target, group_count),
            group_count,
            peak_count: PEAK_GROUPS.get_entry(target),
            interval_ns: pmus::get_rotation_interval_ns(),
        }
    }

    #[cold]
    pub fn enter_queue(&self) {
        match self.usage.acquire_share() {
            0 => self.peak_count.store(self.group_count, Relaxed),
            other_count => _ = self.peak_count.fetch_max(other_count + self.group_count, Relaxed),
        }
    }

    #[cold]
    pub fn leave_queue(&self) {
        self.usage.release_share();
    }

    pub fn get_rotation(&self) -> Rotation {
        Rotation {
            group_count: self.peak_count.load(Relaxed).max(self.group_count),
            interval_ns: self.interval_ns,
        }
    }
}
