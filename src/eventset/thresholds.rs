//! The overflow state of an event and of an event set.

use std::ffi::c_int;
use std::os::fd::RawFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU16, AtomicU32, AtomicU64};

use super::profile::Profile;
use crate::abi::PAPI_overflow_handler_t;
use crate::sys::signal::{QueuedSignal, SignalMaskGuard, Timer};

pub const DEFAULT_POLL_INTERVAL_NS: u32 = 10_000_000;
/// The period of the timer that polls the events whose counters do not signal.
pub static POLL_INTERVAL_NS: AtomicU32 = AtomicU32::new(DEFAULT_POLL_INTERVAL_NS);

/// For each descriptor that signals, the slot index of its event set, for a lock-free lookup. Entries
/// are never cleared, so the set must confirm a match. Only the pages in use take memory.
static SLOT_OF_DESCRIPTOR: [AtomicU16; 1 << 20] = [const { AtomicU16::new(0) }; 1 << 20];

/// Routes the overflow signals of `fd` to the set `handle`.
pub fn register_descriptor(fd: RawFd, handle: c_int) {
    if let Some(entry) = SLOT_OF_DESCRIPTOR.get(fd as usize) {
        entry.store(handle as u16, Relaxed);
    }
}

pub fn find_slot_index(fd: RawFd) -> Option<u16> {
    Some(SLOT_OF_DESCRIPTOR.get(fd as usize)?.load(Relaxed))
}

/// The threshold of one event.
pub struct OverflowConfig {
    pub threshold: u32,
    /// Whether a timer polls the event. Otherwise its counter signals.
    pub is_polled: bool,
    /// If it is polled, the value at its last overflow.
    pub last_value: AtomicI64,
    /// `None` if an overflow calls the set's handler.
    pub profile: Option<Profile>,
}

impl OverflowConfig {
    /// The sample period of its counter, or 0.
    pub fn get_period(&self) -> u64 {
        if self.is_polled { 0 } else { self.threshold.into() }
    }

    /// The number of thresholds from the last overflow to `value`. A value that decreased counts from 0.
    pub fn count_overflows(&self, value: i64) -> i64 {
        if self.last_value.load(Relaxed) > value {
            self.last_value.store(0, Relaxed);
        }
        value.saturating_sub(self.last_value.load(Relaxed)) / i64::from(self.threshold)
    }
}

#[derive(Default)]
pub struct OverflowState {
    /// Whether any event has a threshold.
    pub is_armed: bool,
    /// One for the whole set: the last that was given.
    pub handler: PAPI_overflow_handler_t,
    /// `None` unless an event is polled.
    pub timer: Option<Timer>,
    /// A signal from `take_overflow_signal` is pending, so no more need to be queued.
    pub is_signal_queued: AtomicBool,
    /// The overflow signal is blocked while the handler runs, so this one arrives when the handler has
    /// returned or has left by `siglongjmp`.
    pub exit_signal: Option<QueuedSignal>,
    /// Set during a handler for which cancellation was disabled. If it jumps out, the next signal finds this.
    pub must_enable_cancel: AtomicBool,
    pub handler_end_ns: AtomicU64,
    pub handler_duration_ns: AtomicU64,
}

impl OverflowState {
    /// Keeps the handler, which may stop and start the set, from interrupting such a call.
    #[inline]
    pub fn block_signal_if_armed(&self) -> Option<SignalMaskGuard> {
        self.is_armed.then(SignalMaskGuard::block_overflow_signal)
    }

    #[inline]
    pub fn start_timer(&self) {
        if let Some(timer) = &self.timer {
            timer.set_timeout(POLL_INTERVAL_NS.load(Relaxed));
        }
    }

    /// Called when the set stops.
    #[inline]
    pub fn stop_timer(&self) {
        if let Some(timer) = &self.timer {
            timer.set_timeout(0);
        }
        if self.must_enable_cancel.load(Relaxed) {
            self.queue_exit_signal();
        }
    }

    pub fn queue_exit_signal(&self) -> bool {
        self.exit_signal.is_some_and(QueuedSignal::send_to_thread)
    }
}
