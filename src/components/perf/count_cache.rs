//! Caches the counts of clock and scheduler events, so that a read needs no system call.
//!
//! While a thread stays on its CPU, its task clock advances with the monotonic clock, and its context
//! switches and migrations are constant. The kernel increments `perf_event_mmap_page.lock` each time it
//! schedules the thread in. The last `read(2)` therefore stays valid while that sequence number is unchanged.
//!
//! Only the counted thread runs this code, so the atomics guard against its signal handlers alone.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, compiler_fence};

use crate::sys::clock;
use crate::sys::page::{OwnerProof, Page};

/// How long a cached count is used. The two clocks drift by at most 500 ppm while NTP slews.
const CACHE_LIFETIME_NS: u64 = 1_000_000;
/// A slower `read(2)` was interrupted, so the time of its counts is unknown.
const MAX_READ_LATENCY_NS: u64 = 10_000;

/// The time slice and the deadline within which a group's cached counts are valid.
#[derive(Default)]
pub struct CacheValidity {
    page_sequence: AtomicU32,
    expiry_ns: AtomicU64,
    is_updating: AtomicBool,
}

/// A monotonic time, with the page's sequence number, which identifies the thread's time slice.
#[derive(Clone, Copy)]
pub struct Timestamp {
    page_sequence: u32,
    pub time_ns: u64,
}

impl Timestamp {
    #[inline]
    pub fn now(page: &Page, _: OwnerProof) -> Timestamp {
        Timestamp { page_sequence: page.read_sequence(), time_ns: clock::read_monotonic_ns() }
    }

    /// Whether the thread has stayed on its CPU since this timestamp.
    #[inline]
    pub fn is_same_time_slice(self, page: &Page) -> bool {
        page.read_sequence() == self.page_sequence
    }
}

impl CacheValidity {
    #[inline]
    pub fn is_valid_at(&self, timestamp: Timestamp) -> bool {
        timestamp.time_ns < self.expiry_ns.load(Relaxed)
            && timestamp.page_sequence == self.page_sequence.load(Relaxed)
    }

    /// Caches the result of a `read(2)` that began at `read_start` and has just returned. `store_counts` gets
    /// the time of the return, so extrapolated counts err on the low side.
    pub fn update_cache(&self, read_start: Timestamp, page: &Page, store_counts: impl FnOnce(u64)) {
        let read_end_ns = clock::read_monotonic_ns();
        if read_end_ns - read_start.time_ns > MAX_READ_LATENCY_NS
            || !read_start.is_same_time_slice(page)
            || self.is_updating.load(Relaxed)
        {
            return;
        }
        self.is_updating.store(true, Relaxed);
        compiler_fence(SeqCst);
        self.expiry_ns.store(0, Relaxed);
        compiler_fence(SeqCst);
        store_counts(read_end_ns);
        self.page_sequence.store(read_start.page_sequence, Relaxed);
        compiler_fence(SeqCst);
        self.expiry_ns.store(read_end_ns + CACHE_LIFETIME_NS, Relaxed);
        self.is_updating.store(false, Relaxed);
    }
}

/// One event's count at the last `read(2)`.
#[derive(Default)]
pub struct CachedCount {
    /// The count, minus the time of the read if the event is a clock.
    offset: AtomicU64,
    max_count: AtomicU64,
}

impl CachedCount {
    /// `time_ns` is 0 for a scheduler event.
    #[inline]
    pub fn store_count(&self, count: u64, time_ns: u64) {
        self.offset.store(count.wrapping_sub(time_ns), Relaxed);
    }

    #[inline]
    pub fn extrapolate_count(&self, time_ns: u64) -> u64 {
        self.offset.load(Relaxed).wrapping_add(time_ns)
    }

    /// Call at a start. A count that was extrapolated while the program had the event disabled must not
    /// persist.
    #[inline]
    pub fn reset_max_count(&self) {
        self.max_count.store(0, Relaxed);
    }

    /// Returns the highest count so far, so that clock drift cannot make a count decrease.
    #[inline]
    pub fn enforce_monotonic_count(&self, count: u64) -> u64 {
        let count = count.max(self.max_count.load(Relaxed));
        self.max_count.store(count, Relaxed);
        count
    }
}
