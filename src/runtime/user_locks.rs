//! The locks of `PAPI_lock`. Any thread may unlock one, which `std::sync::Mutex` does not allow.

use std::ffi::c_int;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::abi::PAPI_NUM_LOCK;
use crate::error::{SignalSafeResult, static_error};
use crate::sys::syscall::{wait_on_futex, wake_futex};

const UNLOCKED: u32 = 0;
const LOCKED: u32 = 1;
const CONTENDED: u32 = 2;

#[repr(align(64))]
struct Lock(AtomicU32);

static LOCKS: [Lock; PAPI_NUM_LOCK as usize] = [const { Lock(AtomicU32::new(UNLOCKED)) }; _];

#[inline]
fn get_lock_state(id: c_int) -> SignalSafeResult<&'static AtomicU32> {
    let lock = LOCKS.get(id as usize);
    Ok(&lock.ok_or(static_error!(InvalidArgument, "the locks are PAPI_USR1_LOCK and PAPI_USR2_LOCK"))?.0)
}

#[inline]
pub fn acquire_lock(id: c_int) -> SignalSafeResult {
    let state = get_lock_state(id)?;
    if state.compare_exchange(UNLOCKED, LOCKED, Acquire, Relaxed).is_err() {
        while state.swap(CONTENDED, Acquire) != UNLOCKED {
            // The loop retries after every wake-up, spurious or not.
            wait_on_futex(state, CONTENDED, None);
        }
    }
    Ok(())
}

#[inline]
pub fn release_lock(id: c_int) -> SignalSafeResult {
    let state = get_lock_state(id)?;
    if state.swap(UNLOCKED, Release) == CONTENDED {
        wake_futex(state, 1);
    }
    Ok(())
}

/// For a forked child, in which the threads that held the locks do not exist.
pub(super) fn release_all_locks() {
    LOCKS.iter().for_each(|lock| lock.0.store(UNLOCKED, Release));
}
