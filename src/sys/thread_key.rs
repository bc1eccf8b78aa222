//! Thread-specific pointers that a signal handler may use. A Rust thread-local in a shared library may allocate.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::owner_lock::OwnerLock;

/// glibc stores the values of this many keys without allocating.
const INLINE_KEY_COUNT: libc::pthread_key_t = 32;
/// Held while a later key is set, so that a malloc interposer that calls us cannot recurse infinitely.
static ALLOCATION_LOCK: OwnerLock = OwnerLock::new();

/// For a forked child, in which the holder of the lock does not exist.
pub(super) fn unlock_in_child() {
    ALLOCATION_LOCK.force_unlock();
}

/// A pthread key that is created on first use and never deleted.
#[derive(Default)]
pub struct ThreadKey {
    /// The key plus 1, or 0 before first use.
    key: AtomicU32,
    destructor: Option<unsafe extern "C" fn(*mut c_void)>,
}

impl ThreadKey {
    pub const fn new() -> ThreadKey {
        ThreadKey { key: AtomicU32::new(0), destructor: None }
    }

    /// When a thread exits, the C library clears its non-null value and passes it to `destructor`.
    ///
    /// # Safety
    /// Every non-null argument of [`ThreadKey::set_value`] is a valid argument of `destructor`.
    pub const unsafe fn with_destructor(destructor: unsafe extern "C" fn(*mut c_void)) -> ThreadKey {
        ThreadKey { key: AtomicU32::new(0), destructor: Some(destructor) }
    }

    /// The calling thread's value, which is initially null.
    #[inline]
    pub fn get_value(&self) -> *mut c_void {
        match self.key.load(Acquire) {
            0 => ptr::null_mut(),
            // SAFETY: the key exists.
            key => unsafe { libc::pthread_getspecific(key - 1) },
        }
    }

    /// False if the process is out of keys or memory.
    #[inline]
    pub(crate) fn set_value(&self, value: *const c_void) -> bool {
        match self.key.load(Acquire).wrapping_sub(1) {
            // SAFETY: the key exists.
            key @ ..INLINE_KEY_COUNT => unsafe { libc::pthread_setspecific(key, value) == 0 },
            _ => self.create_key_and_set_value(value),
        }
    }

    #[cold]
    fn create_key_and_set_value(&self, value: *const c_void) -> bool {
        let Some(key) = self.get_or_create() else { return false };
        let may_allocate = key >= INLINE_KEY_COUNT && !value.is_null() && self.get_value().is_null();
        if may_allocate && ThreadKey::is_allocating() {
            return false;
        }
        let _allocation_guard = may_allocate.then(|| ALLOCATION_LOCK.try_lock());
        // SAFETY: the key exists.
        unsafe { libc::pthread_setspecific(key, value) == 0 }
    }

    /// Whether the caller has re-entered from the allocation inside [`ThreadKey::set_value`].
    #[inline]
    pub fn is_allocating() -> bool {
        ALLOCATION_LOCK.is_held_by_current_thread()
    }

    /// `None` if the process is out of keys. An early call gets one of the first `INLINE_KEY_COUNT`.
    pub fn get_or_create(&self) -> Option<libc::pthread_key_t> {
        if let Some(key) = self.key.load(Acquire).checked_sub(1) {
            return Some(key);
        }
        let mut key = 0;
        // SAFETY: `key` is writable, and the destructor stays valid because the library is never unloaded.
        if unsafe { libc::pthread_key_create(&mut key, self.destructor) } != 0 {
            return None;
        }
        match self.key.compare_exchange(0, key + 1, Release, Acquire) {
            Ok(_) => Some(key),
            Err(existing) => {
                // SAFETY: `key` was never published.
                unsafe { libc::pthread_key_delete(key) };
                Some(existing - 1)
            }
        }
    }
}
