//! Extends counters that wrap around to 64 bits. While their set runs, a worker thread polls them often
//! enough to detect each wraparound.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use super::input::{Input, InputReader};
use crate::components::worker::{Job, MAX_POLL_INTERVAL, WorkerHandle, WorkerThread};
use crate::error::{SignalSafeResult, static_error};
use crate::sys::clock;

static POLLER: WorkerThread = WorkerThread::new("papi-wraps");

/// A margin for polls that are delayed on a busy machine.
const POLLS_PER_WRAP: u32 = 20;
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(1);

impl Input {
    /// For a single-field input that wraps from `max_value` to 0 and increases by at most `max_rate` per
    /// second.
    pub fn with_wraparound(self, max_value: u64, max_rate: f64) -> Input {
        let min_wrap_period =
            Duration::try_from_secs_f64(max_value as f64 / max_rate).unwrap_or(Duration::MAX);
        Input::new(move |fields| {
            let counter = Arc::new(WrappingCounter {
                raw_reader: self.open_reader(fields)?,
                modulus: max_value.saturating_add(1),
                min_wrap_period,
                total: AtomicU64::new(0),
                last_poll_ns: AtomicU64::new(0),
                is_running: AtomicBool::new(false),
                is_lost: AtomicBool::new(false),
                is_current: AtomicBool::new(false),
            });
            Ok(ExtendedReader {
                _worker: POLLER.add_job(Arc::<WrappingCounter>::downgrade(&counter))?,
                counter,
            })
        })
    }
}

struct WrappingCounter {
    raw_reader: Box<dyn InputReader>,
    modulus: u64,
    min_wrap_period: Duration,
    /// A multiple of `modulus`, plus the last raw value.
    total: AtomicU64,
    last_poll_ns: AtomicU64,
    is_running: AtomicBool,
    /// Since the start, a wraparound may have been missed, or the counter has been cleared.
    is_lost: AtomicBool,
    /// Whether `total` has been polled since the start.
    is_current: AtomicBool,
}

impl WrappingCounter {
    fn poll_total(&self) -> SignalSafeResult<u64> {
        loop {
            // In this order, the raw value is never older than the total.
            let is_current = self.is_current.load(Acquire);
            let (total, last_poll_ns) = (self.total.load(Acquire), self.last_poll_ns.load(Acquire));
            let poll_start_ns = clock::read_monotonic_ns();
            let raw = self.raw_reader.read_single_value()?.cast_unsigned();
            if raw >= self.modulus {
                return Err(static_error!(
                    System,
                    "a counter is above the range that its driver states",
                    hint = "remove its event"
                ));
            }
            let previous_raw = total % self.modulus;
            let increment =
                if raw >= previous_raw { raw - previous_raw } else { self.modulus - previous_raw + raw };
            let new_total = total.wrapping_add(increment);
            let elapsed = Duration::from_nanos(clock::read_monotonic_ns().saturating_sub(last_poll_ns));
            let was_cleared = is_current && raw < previous_raw && self.is_above_max_rate(increment, elapsed);
            // If `last_poll_ns` has changed, another thread has polled meanwhile, or the set has restarted.
            if (elapsed > self.min_wrap_period || was_cleared)
                && self.last_poll_ns.load(Acquire) == last_poll_ns
            {
                self.is_lost.store(true, Relaxed);
            }
            if self.total.compare_exchange(total, new_total, Release, Relaxed).is_ok() {
                self.last_poll_ns.fetch_max(poll_start_ns, Release);
                self.is_current.store(true, Release);
                return Ok(new_total);
            }
        }
    }

    /// The margin is wide, since `max_rate` is an estimate and hardware updates its counter late.
    fn is_above_max_rate(&self, increment: u64, elapsed: Duration) -> bool {
        self.min_wrap_period.as_secs_f64() * increment as f64 / self.modulus as f64
            > 4.0 * elapsed.as_secs_f64() + 2.0
    }
}

impl Job for WrappingCounter {
    fn run_pending_job(&self) -> Duration {
        if self.is_running.load(Acquire) {
            // A failure that lasts longer than `min_wrap_period` is detected by the next poll.
            let _ = self.poll_total();
        }
        (self.min_wrap_period / POLLS_PER_WRAP).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)
    }
}

struct ExtendedReader {
    counter: Arc<WrappingCounter>,
    _worker: Arc<WorkerHandle>,
}

impl InputReader for ExtendedReader {
    fn read_values(&self, values: &mut [i64]) -> SignalSafeResult {
        values[0] = self.counter.poll_total()?.cast_signed();
        if self.counter.is_lost.load(Relaxed) && self.counter.is_running.load(Relaxed) {
            return Err(static_error!(
                CountersLost,
                "a device's counter has been cleared, or may have wrapped unseen while the process was stopped",
                hint = "stop the set and start it again"
            ));
        }
        Ok(())
    }

    fn set_running_state(&self, is_running: bool) {
        self.counter.is_current.store(false, Release);
        self.counter.last_poll_ns.store(clock::read_monotonic_ns(), Release);
        self.counter.is_lost.store(false, Relaxed);
        self.counter.is_running.store(is_running, Release);
    }
}
