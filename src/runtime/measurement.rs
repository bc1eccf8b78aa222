//! The implicit event set of a thread's rate or counter calls.
//!
//! It is started, read and stopped inside `run_callback`, since a software-defined event may run a callback.

use std::ffi::c_int;

use crate::abi::PAPI_GRN_THR;
use crate::catalog::Event;
use crate::error::Result;
use crate::eventset::EventSetState;
use crate::eventset::internal_set::{InternalSet, SET_DESTROYED};
use crate::sys::clock;
use crate::sys::fork_guard::run_callback;
use crate::sys::stack::with_sufficient_stack;

/// The call that started a thread's measurement. Only the same call continues it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MeasurementKind {
    Counters,
    /// One event per second.
    Rate(c_int),
    InstructionsPerCycle,
    EventsPerCycle(c_int),
}

/// Elapsed times and counts.
#[derive(Clone, Copy, Default)]
pub struct Interval {
    pub real_ns: u64,
    pub cpu_ns: u64,
    /// The event, then core and reference cycles if they are counted.
    pub counts: [i64; 3],
}

/// The result of a rate call. Every field is 0 at the first call.
#[derive(Clone, Copy, Default)]
pub struct Rates {
    pub since_start: Interval,
    pub since_last_call: Interval,
}

pub struct Measurement {
    pub kind: MeasurementKind,
    pub set: InternalSet,
    real_start_ns: u64,
    cpu_start_ns: u64,
    previous_interval: Interval,
}

impl Measurement {
    /// Starts counting `required`, and also `optional` if it can be added.
    pub fn start_measurement(
        kind: MeasurementKind,
        required: &[c_int],
        optional: Option<c_int>,
    ) -> Result<Measurement> {
        let mut measurement = Measurement {
            kind,
            set: InternalSet::create_set()?,
            real_start_ns: 0,
            cpu_start_ns: 0,
            previous_interval: Interval::default(),
        };
        let add_events = |set: &mut EventSetState| {
            set.update_options(|options, _| options.set_granularity(PAPI_GRN_THR))?;
            required.iter().try_for_each(|&code| set.add_event(Event::from_code(code)?))?;
            let _ = optional.map(|code| set.add_event(Event::from_code(code)?));
            (measurement.real_start_ns, measurement.cpu_start_ns) =
                (clock::read_monotonic_ns(), clock::read_thread_cpu_ns());
            Ok(())
        };
        let add_result = with_sufficient_stack(|| measurement.set.modify_set(add_events));
        match add_result
            .and_then(|()| measurement.set.with_shared_set(|set| Ok(run_callback(|| set.start_counting())?)))
        {
            Ok(()) => Ok(measurement),
            Err(error) => measurement.destroy_set().and(Err(error)),
        }
    }

    /// Stops and destroys its event set.
    pub fn destroy_set(self) -> Result {
        Ok(self.set.destroy_set()?)
    }

    pub fn read_rates(&mut self, events: &[c_int]) -> Result<Rates> {
        let mut now = Interval::default();
        self.set.with_shared_set(|set| {
            let mut values = [0; 3];
            run_callback(|| set.read_values(values.get_mut(..set.get_value_count()).ok_or(SET_DESTROYED)?))?;
            // One counter serves twice if the event is cycles itself.
            for (count, &event) in now.counts.iter_mut().zip(events) {
                *count =
                    set.iter_event_codes().position(|code| code == event).map_or(0, |index| values[index]);
            }
            Ok(())
        })?;
        now.real_ns = clock::read_monotonic_ns() - self.real_start_ns;
        now.cpu_ns = clock::read_thread_cpu_ns() - self.cpu_start_ns;
        let previous = std::mem::replace(&mut self.previous_interval, now);
        let since_last_call = Interval {
            real_ns: now.real_ns - previous.real_ns,
            cpu_ns: now.cpu_ns - previous.cpu_ns,
            counts: std::array::from_fn(|index| (now.counts[index] - previous.counts[index]).max(0)),
        };
        Ok(Rates { since_start: now, since_last_call })
    }
}
