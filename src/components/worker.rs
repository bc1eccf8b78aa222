//! A background thread that exists only while an event set needs it.
//!
//! It blocks every signal, never keeps the process alive, and shares no lock with a forked child.

use std::ffi::CString;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use crate::error::{Result, error};
use crate::sys::signal::SignalMaskGuard;
use crate::sys::thread::get_fork_generation;
use crate::sys::{lock_mutex, spawn, syscall};

const MIN_STACK_BYTES: usize = 2 << 20;

/// The maximum sleep, and therefore the maximum time by which a process outlives the program's last thread.
pub const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);

/// The number of running workers in the low 32 bits, and their process's fork generation in the high bits.
static WORKER_COUNT: AtomicU64 = AtomicU64::new(0);

pub trait Job: Send + Sync {
    /// Does the pending work, and returns the maximum time until the next call.
    fn run_pending_job(&self) -> Duration;
}

type JobList = Mutex<Vec<Weak<dyn Job>>>;

pub struct WorkerThread {
    name: &'static str,
    current: Mutex<Weak<WorkerHandle>>,
}

/// Keeps the thread running. The thread exits when the last reference is dropped.
pub struct WorkerHandle {
    /// `None` only while it is dropped.
    jobs: Option<Arc<JobList>>,
    /// A futex, which counts the calls of `wake_thread`.
    wake_count: Arc<AtomicU32>,
    fork_generation: u32,
}

impl WorkerThread {
    pub const fn new(name: &'static str) -> WorkerThread {
        WorkerThread { name, current: Mutex::new(Weak::new()) }
    }

    /// Runs `job` on the thread until either `job` or the returned handle is dropped.
    pub fn add_job(&self, job: Weak<dyn Job>) -> Result<Arc<WorkerHandle>> {
        let find_running = |current: &Weak<WorkerHandle>| {
            current.upgrade().filter(|handle| handle.fork_generation == get_fork_generation())
        };
        let running = find_running(&lock_mutex(&self.current));
        // `pthread_create` takes the dynamic loader's lock, so `current` is unlocked. After a race, the extra
        // thread exits.
        let handle = running.map_or_else(|| self.start_thread(), Ok)?;
        let mut current = lock_mutex(&self.current);
        let handle = find_running(&current).unwrap_or(handle);
        *current = Arc::downgrade(&handle);
        if let Some(jobs) = &handle.jobs {
            let mut jobs = lock_mutex(jobs);
            jobs.retain(|job| job.strong_count() > 0);
            jobs.push(job);
        }
        handle.wake_thread();
        Ok(handle)
    }

    fn start_thread(&self) -> Result<Arc<WorkerHandle>> {
        let (jobs, wake_count) = (Arc::<JobList>::default(), Arc::<AtomicU32>::default());
        let name = CString::new(self.name).unwrap_or_default();
        let (weak_jobs, thread_wake_count) = (Arc::downgrade(&jobs), wake_count.clone());
        let body = move || {
            let _ = rustix::thread::set_name(&name);
            run_jobs(&weak_jobs, &thread_wake_count);
        };
        // A new thread inherits the signal mask, so it is never unblocked.
        let _signal_mask = SignalMaskGuard::block_all_signals();
        spawn::spawn_detached_thread(MIN_STACK_BYTES, Box::new(body)).map_err(|cause| {
            error!(
                System,
                "cannot start the thread that reads it: {cause}",
                hint = "raise the limit with ulimit -u"
            )
        })?;
        Ok(Arc::new(WorkerHandle { jobs: Some(jobs), wake_count, fork_generation: get_fork_generation() }))
    }
}

impl WorkerHandle {
    /// Makes the thread run its jobs now. It is signal-safe.
    pub fn wake_thread(&self) {
        self.wake_count.fetch_add(1, Release);
        syscall::wake_futex(&self.wake_count, 1);
    }
}

impl Drop for WorkerHandle {
    fn drop(&mut self) {
        // A forked child's copy of the list may be inconsistent.
        if let Some(inherited) = self.jobs.take().filter(|_| self.fork_generation != get_fork_generation()) {
            std::mem::forget(inherited);
        }
        self.wake_thread();
    }
}

fn run_jobs(jobs: &Weak<JobList>, wake_count: &AtomicU32) {
    let generation_bits = u64::from(get_fork_generation()) << 32;
    let _ = WORKER_COUNT.try_update(Relaxed, Relaxed, |count| Some(count.max(generation_bits) + 1));
    let mut job_snapshot = Vec::new();
    let mut next_check = Instant::now() + MAX_POLL_INTERVAL;
    let mut seen_count = wake_count.load(Acquire);
    while jobs.upgrade().map(|jobs| job_snapshot.clone_from(&lock_mutex(&jobs))).is_some() {
        let intervals = job_snapshot.iter().filter_map(Weak::upgrade).map(|job| job.run_pending_job());
        let timeout_ns = intervals.fold(MAX_POLL_INTERVAL, Duration::min).as_nanos() as u64;
        // The jobs run again after a wake-up, a timeout or an error.
        syscall::wait_on_futex(wake_count, seen_count, Some(timeout_ns));
        seen_count = wake_count.load(Acquire);
        let now = Instant::now();
        if now >= next_check {
            if has_only_worker_threads() {
                break;
            }
            next_check = now + MAX_POLL_INTERVAL;
        }
    }
    WORKER_COUNT.fetch_sub(1, Relaxed);
}

/// Whether `main` has called `pthread_exit`, and the program's other threads have ended too.
fn has_only_worker_threads() -> bool {
    // The directory has two links, plus one for each thread. The main thread stays as a zombie.
    let count_other_threads =
        |link_count: u64| link_count.saturating_sub(3 + (WORKER_COUNT.load(Relaxed) & u64::from(u32::MAX)));
    let has_main_exited = || std::fs::read_link("/proc/self/exe").is_err();
    let tasks = std::fs::metadata("/proc/self/task");
    tasks.is_ok_and(|tasks| count_other_threads(tasks.nlink()) == 0) && has_main_exited()
}
