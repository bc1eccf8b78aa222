//! An atomic `Option<&'static T>`, for code that cannot take a lock.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

pub struct AtomicRef<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T> AtomicRef<T> {
    pub const fn new() -> AtomicRef<T> {
        AtomicRef(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    #[inline]
    pub fn load_ref(&self) -> Option<&'static T> {
        // SAFETY: `store_ref` stores only null or a `&'static T`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline]
    pub fn store_ref(&self, value: Option<&'static T>) {
        self.0.store(value.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
    }
}

impl<T> Default for AtomicRef<T> {
    fn default() -> AtomicRef<T> {
        AtomicRef::new()
    }
}
