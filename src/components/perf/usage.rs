//! The resources of each thread or CPU that this process's event sets use in total.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::sys::perf::Target;

/// A sum for each target. Targets may share an entry, so a sum can only be too high.
pub struct UsageTable([AtomicU64; 1024]);

impl UsageTable {
    pub const fn new() -> UsageTable {
        UsageTable([const { AtomicU64::new(0) }; 1024])
    }

    pub fn get_entry(&self, target: Target) -> &AtomicU64 {
        let key = if target.pid == -1 { !target.cpu } else { target.pid };
        &self.0[key.cast_unsigned() as usize % self.0.len()]
    }
}

/// One group's or set's share of an entry in a [`UsageTable`]. Dropping it releases the share.
pub struct Usage {
    total: &'static AtomicU64,
    amount: u64,
    is_acquired: AtomicBool,
}

impl Usage {
    pub fn new(table: &'static UsageTable, target: Target, amount: u64) -> Usage {
        Usage { total: table.get_entry(target), amount, is_acquired: AtomicBool::new(false) }
    }

    /// Adds the share, and returns the total of the other shares.
    #[inline]
    pub fn acquire_share(&self) -> u64 {
        self.is_acquired.store(true, Relaxed);
        self.total.fetch_add(self.amount, Relaxed)
    }

    /// Acquires the share if the total stays within `limit`. Returns whether the share is held.
    #[inline]
    pub fn try_acquire_share(&self, limit: u64) -> bool {
        if !self.is_acquired.load(Relaxed) && self.acquire_share() + self.amount > limit {
            self.release_share();
        }
        self.is_acquired.load(Relaxed)
    }

    #[inline]
    pub fn release_share(&self) {
        if self.is_acquired.load(Relaxed) {
            self.is_acquired.store(false, Relaxed);
            self.total.fetch_sub(self.amount, Relaxed);
        }
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        self.release_share();
    }
}
