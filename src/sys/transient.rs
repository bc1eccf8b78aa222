//! Detects transient failures, so that a look-up that had one is not cached as "not found".
//!
//! The usual transient failure is `EMFILE`.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Result, SignalSafeResult, StaticError, static_error};

const OUT_OF_DESCRIPTORS: &StaticError = static_error!(
    LimitExceeded,
    "out of file descriptors, and this call needs to open a file",
    hint = "raise the limit with ulimit -n"
);

/// The number of transient failures on all threads.
static FAILURE_COUNT: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The sequence number and the cause of this thread's latest failure. An access may allocate, so a
    /// call without a failure makes none.
    static LATEST_FAILURE: Cell<(u64, &'static StaticError)> = const { Cell::new((0, OUT_OF_DESCRIPTORS)) };
}

/// Not inlined, or the compiler computes the thread-local's address on the fast path too.
#[cold]
#[inline(never)]
fn get_latest_failure() -> (u64, &'static StaticError) {
    LATEST_FAILURE.get()
}

/// Call at load time. Before glibc 2.35, the first access to a loaded library's thread-locals, by any
/// thread, takes the dynamic loader's lock.
pub fn touch_thread_local() {
    std::hint::black_box(get_latest_failure());
}

/// Records `error` for [`run_with_failure_check`] if it is `EMFILE` or `ENFILE`.
pub fn record_io_error(error: &io::Error) {
    if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) {
        record_failure(OUT_OF_DESCRIPTORS);
    }
}

/// Records `cause`, which a retry may not encounter, for [`run_with_failure_check`].
pub fn record_failure(cause: &'static StaticError) {
    LATEST_FAILURE.set((FAILURE_COUNT.fetch_add(1, Relaxed) + 1, cause));
}

/// When dropped, discards the failures that the calling thread has recorded since `capture_latest_failure`.
pub struct SavedFailure((u64, &'static StaticError));

impl SavedFailure {
    pub fn capture_latest_failure() -> SavedFailure {
        SavedFailure(get_latest_failure())
    }
}

impl Drop for SavedFailure {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        LATEST_FAILURE.set(self.0);
    }
}

/// Fails if no descriptor is free. Call it before code that opens files and does not report `errno`.
pub fn check_descriptor_available() -> SignalSafeResult {
    run_and_detect_failure(|| File::open("/").inspect_err(record_io_error)).1
}

/// Returns the result of `operation`, and the latest transient failure that it recorded.
#[inline]
fn run_and_detect_failure<T>(operation: impl FnOnce() -> T) -> (T, SignalSafeResult) {
    let initial_count = FAILURE_COUNT.load(Relaxed);
    let result = operation();
    let latest = (FAILURE_COUNT.load(Relaxed) != initial_count).then(get_latest_failure);
    (result, latest.filter(|(sequence, _)| *sequence > initial_count).map_or(Ok(()), |(_, cause)| Err(cause)))
}

/// Runs `operation`, and fails if it recorded a transient failure, since its result may be incomplete.
#[inline]
pub fn run_with_failure_check<T>(operation: impl FnOnce() -> T) -> Result<T> {
    let (result, status) = run_and_detect_failure(operation);
    Ok(status.map(|()| result)?)
}

/// Runs `operation`. If it fails after a transient failure with another status code, returns that failure.
#[inline]
pub fn run_with_cause<T>(operation: impl FnOnce() -> Result<T>) -> Result<T> {
    match run_and_detect_failure(operation) {
        (Err(error), Err(cause)) if error.get_code() != cause.get_code() => Err(cause.into()),
        (result, _) => result,
    }
}

/// Fills `cell` from the first call of `initialize` that records no transient failure.
pub fn get_or_init<T>(cell: &OnceLock<T>, initialize: impl FnOnce() -> T) -> Result<&T> {
    cell.get().map_or_else(|| run_with_failure_check(initialize).map(|value| cell.get_or_init(|| value)), Ok)
}

/// Like [`get_or_init`], but returns an empty slice after a transient failure.
pub fn get_or_init_list<T>(cell: &OnceLock<Vec<T>>, initialize: impl FnOnce() -> Vec<T>) -> &[T] {
    get_or_init(cell, initialize).map_or(&[], Vec::as_slice)
}
