//! The overflow signal's handler: it finds the event set, takes profile samples and calls the user's handler.

use std::ffi::{c_int, c_void};
use std::os::fd::RawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::{io, mem};

use super::state::EventSetState;
use super::thresholds::OverflowConfig;
use super::{table, thresholds};
use crate::abi::PAPI_overflow_handler_t;
use crate::components::KernelEvents;
use crate::sys::signal::{self, QueuedSignal, SignalContext, SignalReceiver, SignalSource};
use crate::sys::{clock, thread};

/// A handler that takes more than 1 / `SLOW_HANDLER_DIVISOR` of the time runs with counting paused. That
/// excludes it from the counts, and keeps it from being called again as soon as it returns. A fast
/// handler avoids the two system calls.
const SLOW_HANDLER_DIVISOR: u64 = 100;

/// A user's overflow handler that is valid to call.
#[derive(Clone, Copy)]
pub struct OverflowHandler(PAPI_overflow_handler_t);

impl OverflowHandler {
    /// `None` if `handler` is null.
    ///
    /// # Safety
    /// `handler` can be called from a signal handler for as long as an event set has it.
    pub unsafe fn from_raw(handler: PAPI_overflow_handler_t) -> Option<OverflowHandler> {
        handler.map(|_| OverflowHandler(handler))
    }

    pub(super) fn to_raw(self) -> PAPI_overflow_handler_t {
        self.0
    }
}

pub fn install_dispatcher() -> io::Result<()> {
    // SAFETY: `Dispatcher` never blocks indefinitely or allocates. It reads only signal-safe sources,
    // since a set with another source cannot have a threshold.
    unsafe { signal::install_overflow_handler::<Dispatcher>() }
}

/// The state that one signal keeps across the call of the user's handler.
struct HandlerCall {
    /// `None` if no call is due.
    handler: PAPI_overflow_handler_t,
    vector: i64,
    begin_ns: u64,
    /// Whether counting is paused, and no queued signal will resume it.
    must_resume: bool,
}

impl EventSetState {
    /// Takes the profile samples that are due. `None` if `source` is not this set's.
    fn begin_signal(
        &self,
        source: SignalSource,
        context: SignalContext,
        is_cancel_enabled: &mut bool,
    ) -> Option<HandlerCall> {
        let mut vector = 0;
        let mut record_overflow = |index: usize, config: &OverflowConfig, count| match &config.profile {
            Some(profile) => profile.record_sample(context.address.addr(), count),
            None => vector |= 1 << index,
        };
        let (state, is_running) = (&self.overflow, self.counters.is_running());
        state.is_signal_queued.store(false, Relaxed);
        match source {
            SignalSource::Descriptor(fd) => {
                let index = self.find_signaling_event(fd)?;
                if is_running {
                    record_overflow(index, self.entries[index].overflow.as_ref()?, 1);
                }
            }
            SignalSource::Timer(_) if is_running => {
                self.poll_events(record_overflow);
                // Before the handler, which may not return.
                state.start_timer();
            }
            SignalSource::HandlerExit(_) if is_running => self.resume_counting(),
            SignalSource::Timer(_) | SignalSource::HandlerExit(_) => {}
        }
        let calls_handler = vector != 0;
        *is_cancel_enabled |= state.must_enable_cancel.load(Relaxed);
        state.must_enable_cancel.store(*is_cancel_enabled && calls_handler, Relaxed);
        let begin_ns = if calls_handler { clock::read_monotonic_ns() } else { 0 };
        let (end_ns, duration_ns) =
            (state.handler_end_ns.load(Relaxed), state.handler_duration_ns.load(Relaxed));
        let is_slow = calls_handler
            && (end_ns == 0 || duration_ns * SLOW_HANDLER_DIVISOR > begin_ns.saturating_sub(end_ns));
        let iter_kernel_events = || self.counters.sources.iter_kernel_events();
        let is_paused = is_running
            && !matches!(source, SignalSource::HandlerExit(_))
            && (iter_kernel_events().any(KernelEvents::may_be_throttled) || is_slow);
        if is_paused {
            iter_kernel_events().for_each(|events| events.pause_counting(context.context.addr()));
        }
        let must_resume = is_paused && !(calls_handler && state.queue_exit_signal());
        let begin_ns = if is_paused { clock::read_monotonic_ns() } else { begin_ns };
        Some(HandlerCall { handler: state.handler.filter(|_| calls_handler), vector, begin_ns, must_resume })
    }

    fn end_signal(&self, source: SignalSource, call: &HandlerCall) {
        if call.handler.is_some() {
            let end_ns = clock::read_monotonic_ns();
            self.overflow.handler_duration_ns.store(end_ns - call.begin_ns, Relaxed);
            self.overflow.handler_end_ns.store(end_ns, Relaxed);
            self.overflow.must_enable_cancel.store(false, Relaxed);
        }
        if self.counters.is_running() {
            // Otherwise the next poll would follow a slow handler immediately.
            if matches!(source, SignalSource::Timer(_)) && call.handler.is_some() {
                self.overflow.start_timer();
            }
            if call.must_resume {
                self.resume_counting();
            }
        }
    }

    /// The index of the event whose counter has the descriptor `fd`.
    fn find_signaling_event(&self, fd: RawFd) -> Option<usize> {
        self.counters.sources.overflow_fds.iter().find(|entry| entry.0 == fd).map(|entry| entry.1)
    }

    fn resume_counting(&self) {
        self.counters.sources.iter_kernel_events().for_each(KernelEvents::resume_counting);
    }

    /// Calls `record_overflow` with the index, threshold and overflow count of each event that is due.
    fn poll_events(&self, mut record_overflow: impl FnMut(usize, &OverflowConfig, u64)) {
        for (index, config) in self.iter_polled_configs() {
            // An event that cannot be read now is retried at the next poll.
            let count =
                self.counters.read_event_value(index).map_or(0, |value| config.count_overflows(value));
            if count > 0 {
                config.last_value.fetch_add(count * i64::from(config.threshold), Relaxed);
                record_overflow(index, config, count.cast_unsigned());
            }
        }
    }
}

struct Dispatcher;

impl SignalReceiver for Dispatcher {
    fn relay_overflows(sender_fd: RawFd) -> bool {
        let tid = thread::get_tid();
        let mut queue_signal =
            |fd| _ = QueuedSignal { tid, source: SignalSource::Descriptor(fd) }.send_to_thread();
        let relay = |set: &EventSetState| {
            set.find_signaling_event(sender_fd)?;
            for events in set.counters.sources.iter_kernel_events() {
                events.take_relayed_overflows(sender_fd, &mut queue_signal);
            }
            Some(())
        };
        find_handle(SignalSource::Descriptor(sender_fd)).and_then(|handle| with_set(handle, relay)?).is_some()
    }

    fn receive_signal(source: SignalSource, context: SignalContext, is_cancel_enabled: &mut bool) -> bool {
        let Some(handle) = find_handle(source) else { return false };
        let Some(call) =
            with_set(handle, |set| set.begin_signal(source, context, is_cancel_enabled)).flatten()
        else {
            return false;
        };
        // The set is unlocked, so the handler may modify or destroy it, and need not return.
        if let Some(handler) = call.handler {
            type UnwindingHandler = unsafe extern "C-unwind" fn(c_int, *mut c_void, i64, *mut c_void);
            // SAFETY: the contract of `OverflowHandler::from_raw`.
            unsafe {
                let handler = mem::transmute::<*const (), UnwindingHandler>(handler as _);
                handler(handle, context.address, call.vector, context.context);
            }
        }
        with_set(handle, |set| set.end_signal(source, &call));
        true
    }
}

fn find_handle(source: SignalSource) -> Option<c_int> {
    Some(table::get_handle(match source {
        SignalSource::Timer(slot_index) | SignalSource::HandlerExit(slot_index) => slot_index,
        SignalSource::Descriptor(fd) => thresholds::find_slot_index(fd)?,
    }))
}

/// Not inlined, so that the frame which calls the user's handler has nothing to drop.
#[inline(never)]
fn with_set<T>(handle: c_int, access: impl FnOnce(&EventSetState) -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(|| table::with_shared_set(handle, |set| Ok(access(set))))).ok()?.ok()
}
