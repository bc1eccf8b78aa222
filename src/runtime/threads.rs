//! The threads that have used the library, and their thread-specific data.

use std::collections::BTreeMap;
use std::ffi::{c_ulong, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU64};
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use super::measurement::Measurement;
use crate::abi::PAPI_NUM_TLS;
use crate::eventset::table;
use crate::sys::fork_guard::{self, ForkGuard};
use crate::sys::lock_mutex;
use crate::sys::thread;
use crate::sys::thread_key::ThreadKey;

pub type IdFunction = Option<unsafe extern "C" fn() -> c_ulong>;

#[derive(Default)]
pub struct ThreadRecord {
    tid: AtomicI32,
    /// The value of the program's id function, or else `tid`.
    id: AtomicU64,
    /// False once it has unregistered or the library has shut down.
    is_registered: AtomicBool,
    pub specific: [AtomicPtr<c_void>; PAPI_NUM_TLS as usize],
    /// The event set of its rate or counter calls.
    pub(super) measurement: Mutex<Option<Measurement>>,
    /// Set while a call has taken `measurement` out of its mutex.
    pub(super) is_measuring: AtomicBool,
}

/// Holds one strong reference of the calling thread's `Arc<ThreadRecord>`, from its first call until it exits.
// SAFETY: only `with_current_thread` sets it, to such a reference.
static CURRENT_RECORD: ThreadKey = unsafe { ThreadKey::with_destructor(handle_thread_exit) };
/// Keyed by tid.
static REGISTERED_THREADS: Mutex<BTreeMap<i32, Arc<ThreadRecord>>> = Mutex::new(BTreeMap::new());
static ID_FUNCTION: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

#[inline]
fn get_registered_record<'a>() -> Option<&'a ThreadRecord> {
    // SAFETY: the key keeps it alive until this thread exits or registers again, and it is not passed to another.
    let thread = unsafe { CURRENT_RECORD.get_value().cast::<ThreadRecord>().as_ref() };
    thread.filter(|thread| thread.is_registered.load(Acquire))
}

/// Runs `action` on the calling thread's record if it is registered. `action` must not register the
/// thread again, which frees the record. Signal-safe.
#[inline]
fn with_registered_thread<T>(action: impl FnOnce(&ThreadRecord) -> T) -> Option<T> {
    get_registered_record().map(action)
}

/// Runs `action` on the calling thread's record, after registering the thread if necessary.
pub fn with_current_thread<T>(action: impl FnOnce(&ThreadRecord) -> T) -> T {
    if let Some(thread) = get_registered_record() {
        // A callback inside `action` may register the thread again, which drops the key's reference.
        // SAFETY: the key holds a reference of this `Arc`.
        let thread = unsafe {
            Arc::increment_strong_count(thread);
            Arc::from_raw(thread)
        };
        return action(&thread);
    }
    let tid = thread::get_tid();
    let thread = Arc::new(ThreadRecord {
        tid: tid.into(),
        id: (tid as c_ulong).into(),
        is_registered: true.into(),
        ..ThreadRecord::default()
    });
    lock_mutex(&REGISTERED_THREADS).insert(tid, thread.clone());
    let (old, new) = (CURRENT_RECORD.get_value().cast_const(), Arc::into_raw(thread.clone()));
    let unused = if CURRENT_RECORD.set_value(new.cast()) { old.cast() } else { new };
    if !unused.is_null() {
        // SAFETY: it is a reference that the key does not hold.
        drop(unsafe { Arc::from_raw(unused) });
    }
    // Last, because the id function may make a call that needs the thread registered.
    thread.update_id();
    action(&thread)
}

/// The calling thread's pointer in slot `index`, or `None` if the thread is not registered. Signal-safe.
#[inline]
pub fn get_thread_specific(index: usize) -> Option<*mut c_void> {
    with_registered_thread(|thread| thread.specific[index].load(Relaxed))
}

/// Stores `pointer` in slot `index`, or returns `false` if the thread is not registered. Signal-safe.
#[inline]
pub fn try_set_thread_specific(index: usize, pointer: *mut c_void) -> bool {
    with_registered_thread(|thread| thread.specific[index].store(pointer, Relaxed)).is_some()
}

pub fn register_thread() {
    with_registered_thread(|_| ()).unwrap_or_else(|| with_current_thread(|_| ()));
}

/// Unregisters the calling thread and destroys its event sets.
pub fn unregister_thread() {
    if let Some(tid) = with_registered_thread(ThreadRecord::unregister_record) {
        table::destroy_thread_sets(tid);
    }
}

impl ThreadRecord {
    fn update_id(&self) {
        let id = has_id_function().then(|| fork_guard::run_callback(call_id_function)).flatten();
        self.id.store(id.unwrap_or(self.tid.load(Relaxed) as c_ulong), Relaxed);
    }

    fn unregister_record(&self) -> i32 {
        let tid = self.tid.load(Relaxed);
        if self.is_registered.swap(false, Release) {
            lock_mutex(&REGISTERED_THREADS).remove(&tid);
            let measurement = lock_mutex(&self.measurement).take();
            drop(measurement.map(Measurement::destroy_set));
        }
        tid
    }
}

unsafe extern "C" fn handle_thread_exit(thread: *mut c_void) {
    // SAFETY: this is the key's reference, and the key is cleared by now.
    let thread = unsafe { Arc::from_raw(thread.cast::<ThreadRecord>()) };
    if let Ok(_guard) = ForkGuard::try_new() {
        let _ = std::panic::catch_unwind(move || table::retire_thread_sets(thread.unregister_record()));
    }
}

pub fn has_id_function() -> bool {
    !ID_FUNCTION.load(Relaxed).is_null()
}

/// # Safety
/// `function` is `None`, or safe to call on any thread until shutdown.
pub unsafe fn install_id_function(function: IdFunction) {
    ID_FUNCTION.store(function.map_or(ptr::null_mut(), |function| function as *mut c_void), Relaxed);
    with_current_thread(ThreadRecord::update_id);
}

/// The calling thread's id from the program's id function, if there is one.
pub fn call_id_function() -> Option<c_ulong> {
    // SAFETY: `install_id_function` stored null or a function that the program gave for this purpose.
    unsafe { mem::transmute::<*mut c_void, IdFunction>(ID_FUNCTION.load(Relaxed)).map(|function| function()) }
}

/// Applies `map` to the id and the record of each registered thread.
pub fn map_threads<T>(map: impl Fn(c_ulong, &ThreadRecord) -> T) -> Vec<T> {
    lock_mutex(&REGISTERED_THREADS).values().map(|thread| map(thread.id.load(Relaxed), thread)).collect()
}

/// Also removes the id function.
pub(super) fn unregister_all_threads() {
    ID_FUNCTION.store(ptr::null_mut(), Relaxed);
    for thread in mem::take(&mut *lock_mutex(&REGISTERED_THREADS)).values() {
        thread.is_registered.store(false, Release);
    }
}

/// In a forked child, where the caller is the only thread and has a new tid.
pub(super) fn retain_current_thread() {
    let mut registered = lock_mutex(&REGISTERED_THREADS);
    let caller =
        with_registered_thread(|thread| thread.tid.load(Relaxed)).and_then(|tid| registered.remove(&tid));
    registered.clear();
    if let Some(thread) = caller {
        let tid = thread::get_tid();
        thread.tid.store(tid, Relaxed);
        if !has_id_function() {
            thread.update_id();
        }
        *lock_mutex(&thread.measurement) = None;
        registered.insert(tid, thread);
    }
}
