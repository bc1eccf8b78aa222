//! The double-buffered seqlock that holds an event set's baselines.
//!
//! An update fills the inactive buffer and then switches to it with one store. So a read needs no
//! lock, and is correct even in a signal handler that has interrupted an update.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use crate::error::{SignalSafeResult, static_error};
use crate::sys::owner_lock::OwnerLock;

/// For each CPU index, one element for each raw value and then one offset for each event. The first
/// are the baselines of a running set, or the final deltas of a stopped one.
pub type Buffer = [AtomicU64];

// The low bits of a `Sequence`.
const BUFFER_INDEX: u64 = 1;
pub const RUNNING: u64 = 2;
/// The offsets are valid: they hold what `PAPI_write` added to each event.
pub const WRITTEN: u64 = 4;
/// The stop could not read the counts.
pub const FAILED: u64 = 8;
const ONE_UPDATE: u64 = 16;

/// The seqlock's sequence number: the flags, and above them the number of updates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sequence(u64);

impl Sequence {
    /// The subset of `flags` that is set.
    #[inline(always)]
    pub fn get_flags(self, flags: u64) -> u64 {
        self.0 & flags
    }

    #[inline(always)]
    pub fn has_flag(self, flag: u64) -> bool {
        self.get_flags(flag) != 0
    }

    pub fn is_initial(self) -> bool {
        self.0 == 0
    }
}

#[derive(Default)]
pub struct Baselines {
    sequence: AtomicU64,
    buffers: [Box<Buffer>; 2],
    update_lock: OwnerLock,
}

impl Baselines {
    pub fn new(buffer_len: usize) -> Baselines {
        let buffers = [(); 2].map(|()| (0..buffer_len).map(|_| AtomicU64::new(0)).collect());
        Baselines { buffers, ..Baselines::default() }
    }

    #[inline(always)]
    pub fn load_sequence(&self) -> Sequence {
        Sequence(self.sequence.load(Acquire))
    }

    /// Whether the loads since `sequence` was loaded are consistent.
    #[inline(always)]
    pub fn is_current(&self, sequence: Sequence) -> bool {
        fence(Acquire);
        self.sequence.load(Relaxed) == sequence.0
    }

    #[inline(always)]
    pub fn get_buffer(&self, sequence: Sequence) -> &Buffer {
        &self.buffers[sequence.get_flags(BUFFER_INDEX) as usize]
    }

    /// The buffer, if the set is running and has no offsets.
    #[inline(always)]
    pub fn get_unmodified_buffer(&self, sequence: Sequence) -> Option<&Buffer> {
        (sequence.get_flags(RUNNING | WRITTEN) == RUNNING).then(|| self.get_buffer(sequence))
    }

    /// Lets `fill` write the inactive buffer, and then publishes it with the flags that `fill` returns.
    #[inline(always)]
    pub fn update_buffer(
        &self,
        fill: impl FnOnce(Sequence, &Buffer) -> SignalSafeResult<u64>,
    ) -> SignalSafeResult {
        let _guard = self.update_lock.try_lock().ok_or(static_error!(
            Busy,
            "another call is starting, stopping or resetting this event set",
            hint = "a signal handler that interrupts one can only read"
        ))?;
        let sequence = self.sequence.load(Relaxed);
        let next_index = !sequence & BUFFER_INDEX;
        // A reader that sees any of the stores below must also see that its sequence is stale.
        fence(Release);
        let flags = fill(Sequence(sequence), &self.buffers[next_index as usize])?;
        self.sequence.store((sequence & !(ONE_UPDATE - 1)) + ONE_UPDATE + flags + next_index, Release);
        Ok(())
    }
}
