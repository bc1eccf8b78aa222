//! A non-reentrant lock that records its owner thread, so that a signal handler cannot deadlock on it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::thread::{LOCK_TIMEOUT_NS, ThreadPointer, wait_until};
#[cfg(loom)]
use loom::sync::atomic::AtomicUsize;
#[cfg(not(loom))]
use std::sync::atomic::AtomicUsize;

/// Stores the thread pointer of the owner, or 0 if it is unlocked.
#[derive(Default)]
pub struct OwnerLock(AtomicUsize);

pub struct OwnerLockGuard<'a>(&'a OwnerLock);

impl OwnerLock {
    #[cfg(not(loom))]
    pub const fn new() -> OwnerLock {
        OwnerLock(AtomicUsize::new(0))
    }

    /// Fails at once on re-entry, as from a signal handler, and otherwise after `LOCK_TIMEOUT_NS`.
    #[inline]
    pub fn try_lock(&self) -> Option<OwnerLockGuard<'_>> {
        let current_thread = ThreadPointer::get_current().to_usize();
        while self.0.compare_exchange(0, current_thread, Acquire, Relaxed).is_err() {
            if !self.wait_until_unlocked() {
                return None;
            }
        }
        Some(OwnerLockGuard(self))
    }

    pub fn is_locked(&self) -> bool {
        self.0.load(Acquire) != 0
    }

    /// Also true in a signal handler that interrupted the owner.
    pub fn is_held_by_current_thread(&self) -> bool {
        self.0.load(Relaxed) == ThreadPointer::get_current().to_usize()
    }

    /// False after `LOCK_TIMEOUT_NS`, or at once if the calling thread is the owner.
    #[cold]
    pub fn wait_until_unlocked(&self) -> bool {
        !self.is_held_by_current_thread() && wait_until(LOCK_TIMEOUT_NS, || !self.is_locked())
    }

    /// For a forked child, in which the owner does not exist.
    pub fn force_unlock(&self) {
        self.0.store(0, Release);
    }
}

impl Drop for OwnerLockGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.force_unlock();
    }
}
