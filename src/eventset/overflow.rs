//! Overflows: a handler call or a profile sample each time an event has increased by its threshold.

use std::ffi::c_int;
use std::mem;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

pub use super::dispatch::OverflowHandler;
pub use super::thresholds::{DEFAULT_POLL_INTERVAL_NS, POLL_INTERVAL_NS};

use super::dispatch;
use super::modify::{NOT_SIGNAL_SAFE, uses_options};
use super::profile::Profile;
use super::state::EventSetState;
use super::thresholds::OverflowConfig;
use crate::components::{self, ComponentId, CountTarget, OverflowMethod};
use crate::error::{Result, SignalSafeResult, ensure, error, static_error};
use crate::sys::signal::{QueuedSignal, SignalSource, Timer};

/// The number of bits in an overflow vector.
const MAX_OVERFLOW_EVENTS: usize = 64;

pub enum OverflowAction {
    /// `None` is valid only with a threshold of 0.
    CallHandler(Option<OverflowHandler>),
    Profile(Profile),
}

impl EventSetState {
    /// Sets the threshold of the event `code`, or removes it if `threshold` is 0.
    pub fn set_threshold(
        &mut self,
        code: c_int,
        threshold: c_int,
        force_polling: bool,
        action: OverflowAction,
    ) -> Result {
        self.get_component()?;
        let index = self.find_event_index(code).ok_or_else(|| {
            error!(EventNotFound, "that event is not in the event set", hint = "add it first")
        })?;
        let threshold =
            u32::try_from(threshold).map_err(|_| error!(InvalidArgument, "the threshold is negative"))?;
        if threshold == 0 {
            let entry = &self.entries[index];
            let name = entry.event.get_name();
            ensure!(entry.overflow.is_some(), InvalidArgument, "{name} has no threshold to turn off");
            return self.replace_overflow_config(index, None);
        }
        ensure!(!self.is_retired, System, "the thread that this set counts has exited");
        if !force_polling {
            self.select_single_event_formula(index)?;
        }
        self.check_can_overflow(index, force_polling)?;
        let is_polled = force_polling || self.get_overflow_method(index) != OverflowMethod::Signal;
        let (handler, profile) = match action {
            OverflowAction::CallHandler(None) => {
                return Err(error!(InvalidArgument, "the overflow handler is NULL"));
            }
            OverflowAction::CallHandler(Some(handler)) => (handler.to_raw(), None),
            OverflowAction::Profile(profile) => (self.overflow.handler, Some(profile)),
        };
        dispatch::install_dispatcher()?;
        // The owner thread's CPU time does not advance with the counts of other tasks.
        let uses_cpu_time = self.options.to_settings(self.owner)?.target == CountTarget::OwnerThread
            && !self.options.is_inherited(ComponentId::CPU);
        let (tid, slot_index) = (self.owner.tid, self.handle as u16);
        let timer = is_polled.then(|| Timer::new(tid, uses_cpu_time, slot_index)).transpose()?;
        let config = OverflowConfig { threshold, is_polled, last_value: AtomicI64::new(0), profile };
        self.replace_overflow_config(index, Some(config))?;
        self.overflow.handler = handler;
        self.overflow.exit_signal = Some(QueuedSignal { tid, source: SignalSource::HandlerExit(slot_index) });
        self.overflow.timer = timer.or(self.overflow.timer.take());
        Ok(())
    }

    fn check_can_overflow(&self, index: usize, force_polling: bool) -> Result {
        let event = &self.entries[index].event;
        let name = event.get_name();
        ensure!(
            index < MAX_OVERFLOW_EVENTS,
            LimitExceeded,
            "an overflow vector has bits for a set's first {MAX_OVERFLOW_EVENTS} events only",
            hint = "add {name} earlier"
        );
        ensure!(
            self.get_value_count() == self.entries.len(),
            Unsupported,
            "overflows need one value for each event, not one for each CPU"
        );
        ensure!(
            force_polling || event.get_formula().is_none(),
            InvalidArgument,
            "{name} is derived from several counters, so it can only be polled",
            hint = "pass the FORCE_SW flag"
        );
        ensure!(
            !event.is_gauge() || uses_options(event.get_component()),
            InvalidArgument,
            "{name} is a gauge, which does not accumulate",
            hint = "put the threshold on a counter"
        );
        // The handler may read the whole set, and polling reads it in the signal handler.
        if self.counters.sources.is_signal_unsafe {
            return Err(NOT_SIGNAL_SAFE.into());
        }
        event.get_terms().iter().try_for_each(|term| term.check_is_number())
    }

    fn get_overflow_method(&self, index: usize) -> OverflowMethod {
        components::get_component(self.entries[index].event.get_component()).get_metadata().overflow_method
    }

    fn replace_overflow_config(&mut self, index: usize, config: Option<OverflowConfig>) -> Result {
        let previous = mem::replace(&mut self.entries[index].overflow, config);
        let result =
            self.rebuild_counters(self.options.clone(), Some(self.entries[index].event.get_component()));
        result.inspect_err(|_| self.entries[index].overflow = previous)
    }

    /// The indices of the events in the overflow vector `vector`.
    pub fn iter_overflowed_indices(&self, vector: i64) -> SignalSafeResult<impl Iterator<Item = usize>> {
        if vector == 0 || self.entries.is_empty() {
            return Err(static_error!(InvalidArgument, "the overflow vector or the event set is empty"));
        }
        Ok((0..self.entries.len().min(MAX_OVERFLOW_EVENTS)).filter(move |index| vector >> index & 1 != 0))
    }

    /// For [`OverflowMethod::PollOnIncrement`]: the signal to send if such an event has reached its threshold.
    pub fn take_overflow_signal(&self) -> Option<QueuedSignal> {
        let has_overflowed = |(index, config): (usize, &OverflowConfig)| {
            self.get_overflow_method(index) == OverflowMethod::PollOnIncrement
                && self
                    .counters
                    .read_event_value(index)
                    .is_some_and(|value| config.count_overflows(value) > 0)
        };
        let is_due = self.overflow.is_armed
            && self.counters.is_running()
            && self.iter_polled_configs().any(has_overflowed);
        (is_due && !self.overflow.is_signal_queued.swap(true, Relaxed))
            .then_some(QueuedSignal { tid: self.owner.tid, source: SignalSource::Timer(self.handle as u16) })
    }
}
