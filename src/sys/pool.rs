//! A lock-free, async-signal-safe cache of unused resources.

use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::thread::ThreadPointer;

/// Null, or a pointer that the pool owns. The alignment prevents false sharing.
#[repr(align(64))]
struct Slot<T>(AtomicPtr<T>);

pub struct Pool<T, const CAPACITY: usize>([Slot<T>; CAPACITY]);

impl<T, const CAPACITY: usize> Pool<T, CAPACITY> {
    pub const fn new() -> Self {
        Pool([const { Slot(AtomicPtr::new(ptr::null_mut())) }; _])
    }

    /// Every slot, starting at a hash of the calling thread to reduce contention.
    fn list_slots(&self) -> impl Iterator<Item = &AtomicPtr<T>> {
        let hash = ThreadPointer::get_current().to_usize().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        (0..CAPACITY).map(move |offset| &self.0[(hash + offset) % CAPACITY].0)
    }

    /// Transfers ownership of one item to the caller.
    pub fn take_item(&self) -> Option<NonNull<T>> {
        let mut filled_slots = self.list_slots().filter(|slot| !slot.load(Relaxed).is_null());
        filled_slots.find_map(|slot| NonNull::new(slot.swap(ptr::null_mut(), Acquire)))
    }

    /// False if the pool is full, in which case the caller still owns `item`.
    pub fn release_item(&self, item: NonNull<T>) -> bool {
        self.list_slots()
            .any(|slot| slot.compare_exchange(ptr::null_mut(), item.as_ptr(), Release, Relaxed).is_ok())
    }
}
