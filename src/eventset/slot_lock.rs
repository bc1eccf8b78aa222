//! A reader-writer lock around an optional value, whose shared side a signal handler can take.
//!
//! A shared lock costs two atomic additions. A writer clears `READABLE` and waits for the readers.
//! `loom/` checks this file under every ordering of its atomic operations.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::sys::owner_lock::{OwnerLock, OwnerLockGuard};
use crate::sys::thread::{LOCK_TIMEOUT_NS, wait_until};
#[cfg(loom)]
use loom::sync::atomic::AtomicU32;
#[cfg(not(loom))]
use std::sync::atomic::AtomicU32;

// The top bits of `SlotLock::state`. The others count the readers.
const READABLE: u32 = 1 << 31;
/// Stays set while a writer holds the lock, so that one load distinguishes a writer from a vacancy.
const OCCUPIED: u32 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockError {
    Vacant,
    /// The wait timed out, or the holder is the call that this signal handler has interrupted.
    Busy,
}

#[repr(C)]
pub struct SlotLock<T> {
    state: AtomicU32,
    /// `Some` whenever `READABLE` is set.
    value: UnsafeCell<Option<Box<T>>>,
    writer_lock: OwnerLock,
}

// SAFETY: `value` is shared only under a `ReadGuard`, and modified only when there is none.
unsafe impl<T: Send + Sync> Sync for SlotLock<T> {}

impl<T> SlotLock<T> {
    /// A vacant slot.
    #[cfg(not(loom))]
    pub const fn new() -> SlotLock<T> {
        SlotLock { state: AtomicU32::new(0), value: UnsafeCell::new(None), writer_lock: OwnerLock::new() }
    }

    #[cfg(loom)]
    pub fn new() -> SlotLock<T> {
        SlotLock { state: AtomicU32::new(0), value: UnsafeCell::new(None), writer_lock: OwnerLock::default() }
    }

    /// # Safety
    /// The slot is new or [`WriteGuard::remove_value`] has returned, and no other thread inserts a value.
    pub unsafe fn insert_value(&self, value: Box<T>) {
        // SAFETY: a vacant slot has no guard.
        unsafe { *self.value.get() = Some(value) };
        self.state.fetch_or(OCCUPIED | READABLE, Release);
    }

    /// `None` if the slot is vacant or has a writer.
    #[inline(always)]
    pub fn try_lock_shared(&self) -> Option<ReadGuard<'_, T>> {
        let is_readable = self.state.fetch_add(1, Acquire) & READABLE != 0;
        // The guard is constructed in both cases: dropping it undoes the addition.
        is_readable.then_some(ReadGuard(self))
    }

    /// The slow path after [`SlotLock::try_lock_shared`] failed. It waits for the writer, if there is one.
    #[cold]
    pub fn lock_shared(&self) -> Result<ReadGuard<'_, T>, LockError> {
        while self.state.load(Acquire) & OCCUPIED != 0 {
            if !self.writer_lock.wait_until_unlocked() {
                return Err(LockError::Busy);
            }
            if let Some(guard) = self.try_lock_shared() {
                return Ok(guard);
            }
        }
        Err(LockError::Vacant)
    }

    pub fn lock_exclusive(&self) -> Result<WriteGuard<'_, T>, LockError> {
        let writer_guard = self.writer_lock.try_lock().ok_or(LockError::Busy)?;
        if self.state.fetch_and(!READABLE, Acquire) & READABLE == 0 {
            return Err(LockError::Vacant);
        }
        let guard = WriteGuard { lock: self, _writer_guard: writer_guard };
        let has_no_readers = wait_until(LOCK_TIMEOUT_NS, || self.state.load(Acquire) == OCCUPIED);
        if has_no_readers { Ok(guard) } else { Err(LockError::Busy) }
    }

    /// Makes the slot vacant and unlocked, and returns whether it was occupied. The value stays in memory
    /// unless `drop_value` is set.
    ///
    /// # Safety
    /// No existing guard is used or dropped afterward, and no other call is in progress, as in a forked child.
    pub unsafe fn reset_slot(&self, drop_value: bool) -> bool {
        self.writer_lock.force_unlock();
        let was_occupied = self.state.swap(0, Acquire) & OCCUPIED != 0;
        if drop_value {
            // SAFETY: the function's contract.
            drop(unsafe { (*self.value.get()).take() });
        }
        was_occupied
    }
}

#[repr(transparent)]
pub struct ReadGuard<'a, T>(&'a SlotLock<T>);

impl<T> ReadGuard<'_, T> {
    #[inline(always)]
    pub fn get_value(&self) -> &T {
        // SAFETY: `READABLE` was set, so there is a value, and a writer waits until this guard is dropped.
        unsafe { (*self.0.value.get()).as_deref().unwrap_unchecked() }
    }
}

impl<T> Drop for ReadGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.state.fetch_sub(1, Release);
    }
}

pub struct WriteGuard<'a, T> {
    lock: &'a SlotLock<T>,
    _writer_guard: OwnerLockGuard<'a>,
}

impl<T> WriteGuard<'_, T> {
    pub fn get_value_mut(&mut self) -> &mut T {
        // SAFETY: there is no reader, and only this guard can set `READABLE`.
        unsafe { (*self.lock.value.get()).as_mut() }.expect("an occupied slot has a value")
    }

    pub fn remove_value(self) {
        // SAFETY: as in `get_value_mut`.
        drop(unsafe { (*self.lock.value.get()).take() });
    }
}

impl<T> Drop for WriteGuard<'_, T> {
    fn drop(&mut self) {
        // SAFETY: only this guard can modify the value.
        match unsafe { &*self.lock.value.get() } {
            Some(_) => self.lock.state.fetch_or(READABLE, Release),
            None => self.lock.state.fetch_and(!OCCUPIED, Release),
        };
    }
}
