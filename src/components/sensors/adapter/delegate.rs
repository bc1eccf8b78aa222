//! Reads through a vendor's library, and the cache of their results.
//!
//! Such libraries lock and allocate, so a signal handler must not call them. A worker thread makes
//! every call instead, and the reader waits for it with a timeout.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::input::{Input, InputReader};
use crate::components::vendor::{VENDOR_TIMEOUT, Vendor};
use crate::components::worker::{Job, MAX_POLL_INTERVAL, WorkerHandle};
use crate::error::{SignalSafeResult, StaticError};
use crate::sys::atomic_ref::AtomicRef;
use crate::sys::stack::with_large_stack;
use crate::sys::thread::{LOCK_TIMEOUT_NS, get_fork_generation};
use crate::sys::{clock, lock_mutex, syscall};

impl Input {
    /// For an input whose reader calls `vendor`, and so may lock and allocate. A set reuses its values
    /// for `cache_lifetime`.
    pub fn with_vendor(self, vendor: &'static Vendor, cache_lifetime: Duration) -> Input {
        Input::new(move |fields| {
            let reader = {
                let _guard = vendor.lock_library()?;
                with_large_stack(|| self.open_reader(fields))?
            };
            let job = Arc::new(VendorJob {
                vendor,
                reader: Mutex::new(Some(reader)),
                cached_values: fields.iter().map(|_| AtomicI64::new(0)).collect(),
                cache_lifetime_ns: cache_lifetime.as_nanos() as u64,
                mailbox: Mailbox::default(),
            });
            let mut delegate = Delegate { job, worker: None, fork_generation: get_fork_generation() };
            delegate.worker = Some(vendor.worker.add_job(Arc::<VendorJob>::downgrade(&delegate.job))?);
            Ok(delegate)
        })
    }
}

#[derive(Default)]
struct Mailbox {
    request_count: AtomicU32,
    /// The value of `request_count` at the beginning of the last completed run of the job.
    response_count: AtomicU32,
    read_error: AtomicRef<StaticError>,
    cache_expiry_ns: AtomicU64,
    /// 1 + the index to write to, or 0. A set makes one write at a time.
    write_target: AtomicUsize,
    write_value: AtomicI64,
    write_error: AtomicRef<StaticError>,
}

struct VendorJob {
    vendor: &'static Vendor,
    /// Locked only under the vendor's lock, so it is never contended.
    reader: Mutex<Option<Box<dyn InputReader>>>,
    cached_values: Box<[AtomicI64]>,
    cache_lifetime_ns: u64,
    mailbox: Mailbox,
}

impl VendorJob {
    fn with_reader(&self, call: impl FnOnce(&dyn InputReader) -> SignalSafeResult) -> SignalSafeResult {
        let _guard = self.vendor.lock_library()?;
        lock_mutex(&self.reader).as_deref().map_or(Err(VENDOR_TIMEOUT), call)
    }
}

impl Job for VendorJob {
    fn run_pending_job(&self) -> Duration {
        let mailbox = &self.mailbox;
        let request_count = mailbox.request_count.load(Acquire);
        if request_count != mailbox.response_count.load(Relaxed) {
            if let Some(index) = mailbox.write_target.swap(0, Acquire).checked_sub(1) {
                let value = mailbox.write_value.load(Relaxed);
                let result = self.with_reader(|reader| reader.write_value(index, value));
                mailbox.write_error.store_ref(result.err());
            }
            let mut values = vec![0; self.cached_values.len()];
            let result = self.with_reader(|reader| reader.read_values(&mut values));
            if result.is_ok() {
                for (cached, value) in self.cached_values.iter().zip(values) {
                    cached.store(value, Relaxed);
                }
            }
            mailbox.read_error.store_ref(result.err());
            let expiry_ns = result.map_or(0, |()| clock::read_monotonic_ns() + self.cache_lifetime_ns);
            mailbox.cache_expiry_ns.store(expiry_ns, Release);
            mailbox.response_count.store(request_count, Release);
            syscall::wake_futex(&mailbox.response_count, i32::MAX.cast_unsigned());
        }
        MAX_POLL_INTERVAL
    }
}

struct Delegate {
    job: Arc<VendorJob>,
    worker: Option<Arc<WorkerHandle>>,
    fork_generation: u32,
}

impl Delegate {
    /// Waits for a run of the job that begins after this call.
    fn run_job(&self) -> SignalSafeResult {
        // The timeout is counted in slices, so that time in which the process is stopped uses at most one.
        const SLICE_COUNT: u64 = 20;
        let mailbox = &self.job.mailbox;
        let ticket = mailbox.request_count.fetch_add(1, Release).wrapping_add(1);
        self.worker.iter().for_each(|worker| worker.wake_thread());
        for _ in 0..SLICE_COUNT {
            let deadline_ns = clock::read_monotonic_ns() + LOCK_TIMEOUT_NS / SLICE_COUNT;
            loop {
                let response_count = mailbox.response_count.load(Acquire);
                if response_count.wrapping_sub(ticket).cast_signed() >= 0 {
                    return Ok(());
                }
                match deadline_ns.saturating_sub(clock::read_monotonic_ns()) {
                    0 => break,
                    timeout_ns => {
                        syscall::wait_on_futex(&mailbox.response_count, response_count, Some(timeout_ns))
                    }
                }
            }
        }
        Err(VENDOR_TIMEOUT)
    }
}

impl InputReader for Delegate {
    fn read_values(&self, values: &mut [i64]) -> SignalSafeResult {
        let VendorJob { mailbox, cached_values, .. } = &*self.job;
        if clock::read_monotonic_ns() >= mailbox.cache_expiry_ns.load(Acquire) {
            self.run_job()?;
            mailbox.read_error.load_ref().map_or(Ok(()), Err)?;
        }
        values.iter_mut().zip(cached_values).for_each(|(value, cached)| *value = cached.load(Relaxed));
        Ok(())
    }

    fn write_value(&self, index: usize, value: i64) -> SignalSafeResult {
        let mailbox = &self.job.mailbox;
        mailbox.write_value.store(value, Relaxed);
        mailbox.write_target.store(index + 1, Release);
        self.run_job().inspect_err(|_| mailbox.write_target.store(0, Relaxed))?;
        mailbox.write_error.load_ref().map_or(Ok(()), Err)
    }
}

/// Closes the job's reader when dropped, although the worker may still hold the job.
struct ReaderGuard(Arc<VendorJob>);

impl Drop for ReaderGuard {
    fn drop(&mut self) {
        lock_mutex(&self.0.reader).take();
    }
}

impl Drop for Delegate {
    fn drop(&mut self) {
        self.job.vendor.drop_under_lock(self.fork_generation, ReaderGuard(self.job.clone()));
    }
}
