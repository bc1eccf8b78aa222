//! A reader-writer lock between library calls, which share it, and `fork`, which takes it exclusively.
//!
//! A fork therefore waits until no thread holds one of our locks or is loading a library for us.

use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::clock::read_monotonic_ns;
use super::thread::{CancelGuard, wait_until};
use super::thread_key::{self, ThreadKey};

/// The low 20 bits count the shared holders, and the high bits the forks in progress.
static STATE: AtomicU32 = AtomicU32::new(0);
const ONE_FORK: u32 = 1 << 20;
/// The number of threads that have released the lock to call the dynamic loader.
static LOAD_COUNT: AtomicU32 = AtomicU32::new(0);

/// How long a fork waits for the shared holders.
const DRAIN_TIMEOUT_NS: u64 = 5_000_000_000;
/// How long a fork waits for a load, which may itself wait for the forking thread.
const LOAD_TIMEOUT_NS: u64 = 2_000_000_000;
/// How much of that wait holds the lock. A load may also wait for a constructor that calls us.
const LOCKED_LOAD_TIMEOUT_NS: u64 = 20_000_000;

/// Whether the last fork proceeded while a thread held the lock.
static WAS_FORCED: AtomicBool = AtomicBool::new(false);
/// Set in a child whose tables may be inconsistent.
static HAS_INTERRUPTED_CALL: AtomicBool = AtomicBool::new(false);
/// Set in a child in which a library may be partly loaded or initialized.
static HAS_INTERRUPTED_LOAD: AtomicBool = AtomicBool::new(false);
/// Between the handlers of a fork: the forking thread's previous cancel state plus 1. Otherwise null.
static SAVED_CANCEL_STATE: ThreadKey = ThreadKey::new();

/// The state of a thread when it called `fork`.
#[derive(Clone, Copy)]
pub struct ForkingThread {
    pub holds_lock: bool,
    pub is_loading: bool,
}

#[inline]
pub fn has_interrupted_call() -> bool {
    HAS_INTERRUPTED_CALL.load(Relaxed)
}

pub(super) fn has_interrupted_load() -> bool {
    HAS_INTERRUPTED_LOAD.load(Relaxed)
}

/// Waits for the forks of other threads, then counts the calling thread as a shared holder.
#[inline]
pub(super) fn lock_shared() {
    // The fork is this thread's own if the caller is one of the program's fork handlers.
    while STATE.fetch_add(1, SeqCst) >= ONE_FORK && SAVED_CANCEL_STATE.get_value().is_null() {
        unlock_shared();
        wait_until(DRAIN_TIMEOUT_NS, || STATE.load(SeqCst) < ONE_FORK);
    }
}

#[inline]
pub(super) fn unlock_shared() {
    STATE.fetch_sub(1, SeqCst);
}

/// Counts a load as in progress until dropped.
pub(super) struct LoadGuard(());

impl LoadGuard {
    pub fn new() -> LoadGuard {
        LOAD_COUNT.fetch_add(1, SeqCst);
        LoadGuard(())
    }
}

impl Drop for LoadGuard {
    fn drop(&mut self) {
        LOAD_COUNT.fetch_sub(1, SeqCst);
    }
}

/// Call before a fork. It also disables cancellation, since the child's handlers close files.
pub fn lock_for_fork(thread: ForkingThread) {
    let cancel_guard = CancelGuard::disable_cancellation();
    if SAVED_CANCEL_STATE.set_value(ptr::without_provenance(cancel_guard.previous_state as usize + 1)) {
        std::mem::forget(cancel_guard);
    }
    let has_no_load = || LOAD_COUNT.load(SeqCst) <= thread.is_loading.into();
    let has_no_holder = || STATE.load(SeqCst).is_multiple_of(ONE_FORK);
    let deadline = read_monotonic_ns() + LOAD_TIMEOUT_NS;
    loop {
        STATE.fetch_add(ONE_FORK, SeqCst);
        let is_drained = !thread.holds_lock && wait_until(DRAIN_TIMEOUT_NS, has_no_holder);
        if !is_drained || wait_until(LOCKED_LOAD_TIMEOUT_NS, has_no_load) || read_monotonic_ns() > deadline {
            WAS_FORCED.store(!is_drained, Relaxed);
            return;
        }
        STATE.fetch_sub(ONE_FORK, SeqCst);
        wait_until(deadline.saturating_sub(read_monotonic_ns()), has_no_load);
    }
}

fn take_cancel_state() -> Option<CancelGuard> {
    let previous_state = SAVED_CANCEL_STATE.get_value().addr().checked_sub(1)? as _;
    SAVED_CANCEL_STATE.set_value(ptr::null());
    Some(CancelGuard { previous_state })
}

pub fn unlock_in_parent() {
    STATE.fetch_sub(ONE_FORK, SeqCst);
    drop(take_cancel_state());
}

/// Cancellation stays disabled until the result is dropped.
pub fn unlock_in_child(thread: ForkingThread) -> Option<CancelGuard> {
    thread_key::unlock_in_child();
    STATE.store(thread.holds_lock.into(), SeqCst);
    HAS_INTERRUPTED_CALL.fetch_or(WAS_FORCED.load(Relaxed), Relaxed);
    let own_load_count = thread.is_loading.into();
    HAS_INTERRUPTED_LOAD.fetch_or(LOAD_COUNT.swap(own_load_count, SeqCst) > own_load_count, Relaxed);
    take_cancel_state()
}
