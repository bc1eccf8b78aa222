//! The calls that use one implicit event set per thread: the rates, and PAPI 5's counters.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

use super::measurement::Measurement;
pub use super::measurement::{Interval, MeasurementKind, Rates};
use super::threads;
use crate::abi::*;
use crate::components::MAX_EVENTS;
use crate::error::{ErrorKind, Result, ensure, error};
use crate::eventset::EventSetState;
use crate::sys::fork_guard::run_callback;
use crate::sys::lock_mutex;

/// Runs `action` on the thread's measurement with no lock held, since it may load a library or run a callback.
fn with_measurement<T>(action: impl FnOnce(&mut Option<Measurement>) -> Result<T>) -> Result<T> {
    threads::with_current_thread(|thread| {
        ensure!(
            !thread.is_measuring.swap(true, Relaxed),
            Busy,
            "this call came from a callback inside another rate or counter call",
            hint = "repeat it after that has returned"
        );
        let mut measurement = lock_mutex(&thread.measurement).take();
        let result = action(&mut measurement);
        *lock_mutex(&thread.measurement) = measurement;
        thread.is_measuring.store(false, Relaxed);
        result
    })
}

/// Starts the calling thread's measurement, or reports on it. A different `kind` restarts it.
pub fn measure_rates(kind: MeasurementKind) -> Result<Rates> {
    let events: &[c_int] = match kind {
        MeasurementKind::Rate(event) => &[event],
        MeasurementKind::EventsPerCycle(event) => &[event, PAPI_TOT_CYC, PAPI_REF_CYC],
        MeasurementKind::InstructionsPerCycle | MeasurementKind::Counters => &[PAPI_TOT_INS, PAPI_TOT_CYC],
    };
    with_measurement(|current| {
        if let Some(measurement) = current {
            if measurement.kind == kind {
                return measurement.read_rates(events);
            }
            ensure!(
                measurement.kind != MeasurementKind::Counters,
                InvalidArgument,
                "PAPI_start_counters is in use",
                hint = "call PAPI_stop_counters first"
            );
        }
        current.take().map(Measurement::destroy_set).transpose()?;
        let mut required = events[..events.len().min(2)].to_vec();
        required.dedup();
        *current = Some(Measurement::start_measurement(kind, &required, events.get(2).copied())?);
        Ok(Rates::default())
    })
}

pub fn stop_rate() -> Result {
    with_measurement(|current| {
        let rate = current.take_if(|measurement| measurement.kind != MeasurementKind::Counters);
        rate.ok_or_else(|| error!(EventNotFound, "this thread is not measuring a rate"))?.destroy_set()
    })
}

pub fn start_counters(events: &[c_int]) -> Result {
    with_measurement(|current| {
        ensure!(
            current.is_none(),
            InvalidArgument,
            "this thread's counters are running",
            hint = "call PAPI_stop_counters first"
        );
        *current = Some(Measurement::start_measurement(MeasurementKind::Counters, events, None)?);
        Ok(())
    })
}

/// Stores the counts in `values` and zeroes them.
pub fn read_counters(values: &mut [MaybeUninit<i64>]) -> Result {
    accumulate_into_totals(|set| {
        let values = truncate_values(set, values)?;
        Ok(values.write_copy_of_slice(&[0; MAX_EVENTS][..values.len()]))
    })
}

/// Adds the counts to `totals` and zeroes them.
pub fn accumulate_counters(totals: &mut [i64]) -> Result {
    accumulate_into_totals(|set| truncate_values(set, totals))
}

fn accumulate_into_totals<'a>(get_totals: impl FnOnce(&EventSetState) -> Result<&'a mut [i64]>) -> Result {
    with_measurement(|current| {
        let counters = current.as_ref().filter(|measurement| measurement.kind == MeasurementKind::Counters);
        let counters = counters.ok_or_else(|| error!(InvalidArgument, "call PAPI_start_counters first"))?;
        counters.set.with_shared_set(|set| {
            let totals = get_totals(set)?;
            Ok(run_callback(|| set.accumulate_values(totals))?)
        })
    })
}

/// Also ends a rate, as in PAPI 5.
pub fn stop_counters(values: &mut [MaybeUninit<i64>]) -> Result {
    with_measurement(|current| {
        let measurement =
            current.as_ref().ok_or_else(|| error!(NotRunning, "this thread's counters are not running"))?;
        let stop_result = measurement.set.with_shared_set(|set| {
            let values = (measurement.kind == MeasurementKind::Counters)
                .then(|| truncate_values(set, values))
                .transpose()?;
            Ok(run_callback(|| set.stop_counting(values))?)
        });
        // With too small an array, the caller can try again.
        if !stop_result.as_ref().is_err_and(|error| error.get_kind() == ErrorKind::InvalidArgument) {
            current.take().map(Measurement::destroy_set).transpose()?;
        }
        stop_result
    })
}

fn truncate_values<'a, T>(set: &EventSetState, values: &'a mut [T]) -> Result<&'a mut [T]> {
    let value_count = set.get_value_count();
    values
        .get_mut(..value_count)
        .ok_or_else(|| error!(InvalidArgument, "the array needs room for {value_count} values"))
}
