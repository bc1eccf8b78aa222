//! Keeps the records consistent for a fork, and for a signal handler that calls `exit`.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use crate::error::SignalSafeResult;
use crate::sys::fork_guard::ForkGuard;
use crate::sys::signal::SignalMaskGuard;

/// Defers forks and all signals. Hold it while locking, allocating or accessing files.
pub struct SlowPathGuard {
    _fork_guard: ForkGuard,
    _signal_mask: SignalMaskGuard,
}

impl SlowPathGuard {
    pub fn try_new() -> SignalSafeResult<SlowPathGuard> {
        let _signal_mask = SignalMaskGuard::block_all_signals();
        Ok(SlowPathGuard { _fork_guard: ForkGuard::try_new()?, _signal_mask })
    }

    /// For `exit`, which may have interrupted a call that holds a `ForkGuard`.
    pub fn try_new_nested() -> SignalSafeResult<SlowPathGuard> {
        let _signal_mask = SignalMaskGuard::block_all_signals();
        Ok(SlowPathGuard { _fork_guard: ForkGuard::try_new_nested()?, _signal_mask })
    }
}

/// For the fast path: a signal handler on this thread sees earlier stores before later ones.
#[inline(always)]
pub fn order_stores() {
    compiler_fence(SeqCst);
}
