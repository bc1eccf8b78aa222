//! An event set that the library or the Rust API owns.
//!
//! A shutdown or a stale C handle can destroy it, and its handle may then be reused for one of the
//! program's sets. So every access checks a tag.

use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::state::EventSetState;
use super::table::{self, SharedSet};
use crate::error::{ErrorKind, Result, SignalSafeResult, StaticError, static_error};

pub const SET_DESTROYED: &StaticError = static_error!(
    EventSetNotFound,
    "this thread's counters were changed or destroyed, by PAPI_shutdown or through a stale handle",
    hint = "stop them and start again"
);

#[derive(Clone, Copy)]
pub struct InternalSet {
    handle: c_int,
    tag: u64,
}

impl InternalSet {
    pub fn create_set() -> Result<InternalSet> {
        static NEXT_TAG: AtomicU64 = AtomicU64::new(1);
        let tag = NEXT_TAG.fetch_add(1, Relaxed);
        Ok(InternalSet { handle: table::create_tagged_set(tag)?, tag })
    }

    /// A set of a C caller, whose accesses check no tag.
    #[inline(always)]
    pub fn from_handle(handle: c_int) -> InternalSet {
        InternalSet { handle, tag: 0 }
    }

    pub fn get_handle(&self) -> c_int {
        self.handle
    }

    /// Unique in the process. 0 only for [`InternalSet::from_handle`].
    #[inline(always)]
    pub fn get_tag(&self) -> u64 {
        self.tag
    }

    /// Does not wait. `None` if the set is destroyed or being modified.
    #[inline(always)]
    pub fn try_lock_shared(&self) -> Option<SharedSet> {
        SharedSet::try_lock(self.handle).filter(|shared| shared.get_set().tag == self.tag)
    }

    #[inline(always)]
    fn check_tag(&self, set: &EventSetState) -> SignalSafeResult {
        if self.tag == 0 || set.tag == self.tag { Ok(()) } else { Err(SET_DESTROYED) }
    }

    #[inline(always)]
    pub fn with_shared_set<T>(&self, access: impl FnOnce(&EventSetState) -> Result<T>) -> Result<T> {
        table::with_shared_set(self.handle, |set| self.check_tag(set).map(|()| access(set)))?
    }

    pub fn modify_set(&self, modify: impl FnOnce(&mut EventSetState) -> Result) -> Result {
        table::modify_set(self.handle, |set| {
            self.check_tag(set)?;
            let result = modify(set);
            // `clear_state` erases the tag, to expose a cleanup through a stale C handle.
            if self.tag != 0 {
                set.tag = self.tag;
            }
            result
        })
    }

    /// Stops and destroys it, unless it is already destroyed.
    pub fn destroy_set(self) -> SignalSafeResult {
        match table::discard_tagged_set(self.handle, self.tag) {
            Err(error) if error.get_kind() == ErrorKind::EventSetNotFound => Ok(()),
            result => result,
        }
    }
}
