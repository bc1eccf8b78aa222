//! `SlotLock` under every ordering of its atomic operations that the memory model allows.
#![cfg(test)]

#[path = "../../src/eventset/slot_lock.rs"]
mod slot_lock;
mod sys;

use std::sync::Arc;

use loom::cell::UnsafeCell;
use slot_lock::{LockError, ReadGuard, SlotLock, WriteGuard};

/// Loom fails a test in which its construction, modification or drop races with another access.
struct Set(UnsafeCell<u32>);

// SAFETY: loom checks that `SlotLock` synchronizes the accesses.
unsafe impl Sync for Set {}

impl Drop for Set {
    fn drop(&mut self) {
        self.0.with_mut(|_| ());
    }
}

type Slot = SlotLock<Set>;

fn insert_value(slot: &Slot, value: u32) {
    unsafe { slot.insert_value(Box::new(Set(UnsafeCell::new(value)))) }
}

fn lock_shared(slot: &Slot) -> Result<ReadGuard<'_, Set>, LockError> {
    slot.try_lock_shared().map_or_else(|| slot.lock_shared(), Ok)
}

fn read_value(slot: &Slot) -> Result<u32, LockError> {
    lock_shared(slot).map(|guard| guard.get_value().0.with(|value| unsafe { *value }))
}

fn increment_value(slot: &Slot) -> Result<(), LockError> {
    slot.lock_exclusive().map(|mut guard| guard.get_value_mut().0.with_mut(|value| unsafe { *value += 1 }))
}

/// Runs `calls` on one thread each, on a slot that holds 0, and then `check_result`.
fn check_model<const THREADS: usize>(calls: [fn(&Slot); THREADS], check_result: fn(&Slot)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = model.preemption_bound.or(Some(3));
    model.check(move || {
        let slot = Arc::new(Slot::new());
        insert_value(&slot, 0);
        let threads = calls.map(|call| {
            let slot = slot.clone();
            loom::thread::spawn(move || call(&slot))
        });
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        check_result(&slot);
    });
}

const WRITE: fn(&Slot) = |slot| increment_value(slot).unwrap();
const READ: fn(&Slot) = |slot| assert!(matches!(read_value(slot), Ok(0..=2)));

#[test]
fn reader_never_observes_empty_slot_during_write() {
    check_model([READ, |slot| (0..2).for_each(|_| WRITE(slot))], |slot| assert_eq!(read_value(slot), Ok(2)));
}

#[test]
fn readers_exclude_a_writer() {
    // These do not wait: loom would let two waiting threads alternate forever.
    let try_read = |slot: &Slot| {
        assert!(
            slot.try_lock_shared()
                .is_none_or(|guard| guard.get_value().0.with(|value| unsafe { *value }) <= 1)
        )
    };
    check_model([try_read, try_read, WRITE], |slot| assert_eq!(read_value(slot), Ok(1)));
}

#[test]
fn writers_exclude_each_other() {
    check_model([WRITE, WRITE], |slot| assert_eq!(read_value(slot), Ok(2)));
}

#[test]
fn stale_handle_finds_the_old_set_the_new_one_or_none() {
    let replace = |slot: &Slot| {
        slot.lock_exclusive().unwrap().remove_value();
        insert_value(slot, 7);
    };
    let stale_read = |slot: &Slot| assert!(matches!(read_value(slot), Ok(0 | 7) | Err(LockError::Vacant)));
    check_model([replace, stale_read], |slot| assert_eq!(read_value(slot), Ok(7)));
    let stale_write = |slot: &Slot| assert_ne!(increment_value(slot), Err(LockError::Busy));
    check_model([replace, stale_write], |slot| assert!(matches!(read_value(slot), Ok(7 | 8))));
}

#[test]
fn concurrent_removals_drop_the_value_once() {
    let destroy =
        |slot: &Slot| assert_ne!(slot.lock_exclusive().map(WriteGuard::remove_value), Err(LockError::Busy));
    check_model([destroy, destroy], |slot| assert_eq!(read_value(slot), Err(LockError::Vacant)));
}

#[test]
fn writer_timeout_makes_the_slot_readable_again() {
    let write_with_timeout = |slot: &Slot| {
        sys::thread::TIMES_OUT.with(|times_out| times_out.set(true));
        assert_ne!(increment_value(slot), Err(LockError::Vacant));
    };
    check_model([write_with_timeout, READ], |slot| {
        assert!(slot.try_lock_shared().is_some() && increment_value(slot).is_ok())
    });
}

/// A handler is a call on the same thread, in the middle of another.
#[test]
fn signal_handler_never_waits_for_the_call_that_it_interrupted() {
    let during_a_write = |slot: &Slot| {
        let _guard = slot.lock_exclusive().unwrap();
        assert_eq!((read_value(slot), increment_value(slot)), (Err(LockError::Busy), Err(LockError::Busy)));
    };
    check_model([during_a_write, READ], |slot| assert_eq!(read_value(slot), Ok(0)));
    let during_a_read = |slot: &Slot| {
        let _guard = lock_shared(slot).unwrap();
        sys::thread::TIMES_OUT.with(|times_out| times_out.set(true));
        assert!(matches!(read_value(slot), Ok(0 | 1) | Err(LockError::Busy)));
    };
    check_model([during_a_read, WRITE], |slot| assert_eq!(read_value(slot), Ok(1)));
}

#[test]
fn forked_child_can_reuse_a_locked_slot() {
    let fork = |slot: &Slot| {
        std::mem::forget(slot.lock_exclusive());
        assert!(unsafe { slot.reset_slot(true) });
        assert_eq!(read_value(slot), Err(LockError::Vacant));
        insert_value(slot, 5);
    };
    check_model([fork], |slot| assert_eq!(increment_value(slot).and_then(|()| read_value(slot)), Ok(6)));
}
