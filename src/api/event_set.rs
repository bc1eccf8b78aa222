//! Event sets: events that are started, read and stopped together.

use std::ffi::c_int;
use std::fmt;
use std::mem::ManuallyDrop;

use super::event::Event;
use crate::error::{Result, SignalSafeResult, ensure, static_error};
use crate::eventset::internal_set::InternalSet;
use crate::eventset::{EventSetState, table};
use crate::runtime::call::{run_auto_initialized_call, run_guarded_call, run_initialized_call};
use crate::runtime::threads;
use crate::sys::stack::with_sufficient_stack;

/// Events that are counted together. Dropping the set stops it and closes its counters.
///
/// It counts the thread that adds its first event, in user mode. Any thread may read it, but only
/// the counted thread reads hardware counters without a system call. Each call that takes `values`
/// uses one element for each event, in the order of their addition.
///
/// The methods that take `&self` allocate nothing, unless the set has software-defined events.
///
/// ```
/// let mut set = papi::EventSet::new()?;
/// set.add(&papi::Event::from_name("perf::TASK-CLOCK")?)?;
/// let mut nanoseconds = [0];
/// set.start()?;
/// std::hint::black_box((0..100_000).map(std::hint::black_box).sum::<u64>());
/// set.stop(&mut nanoseconds)?;
/// assert!(nanoseconds[0] > 0);
/// # Ok::<(), papi::Error>(())
/// ```
pub struct EventSet(InternalSet);

impl EventSet {
    /// Creates an empty set. Initializes the library if necessary.
    pub fn new() -> Result<EventSet> {
        run_auto_initialized_call(|| {
            threads::register_thread();
            InternalSet::create_set().map(EventSet)
        })
    }

    /// Adds `event` to a stopped set. After an error the set is unchanged.
    ///
    /// # Errors
    /// [`Conflict`](crate::ErrorKind::Conflict) if the events do not fit the hardware counters together.
    pub fn add(&mut self, event: &Event) -> Result {
        self.update_state(|state| state.add_event(event.0.clone()))
    }

    /// Removes `event` from a stopped set. The indices of later events decrease by one.
    pub fn remove(&mut self, event: &Event) -> Result {
        self.update_state(|state| state.remove_event(event.get_code()))
    }

    /// Removes every event and option from a stopped set.
    pub fn clear(&mut self) -> Result {
        self.update_state(|state| {
            state.clear_state();
            Ok(())
        })
    }

    /// Lets a stopped set hold more events than there are counters. Values are then scaled estimates.
    pub fn enable_multiplexing(&mut self) -> Result {
        self.update_state(|state| {
            state.update_options(|options, _| {
                ensure!(!options.multiplex, InvalidArgument, "the event set is already multiplexed");
                options.multiplex = true;
                Ok(())
            })
        })
    }

    /// The number of events in the set.
    #[inline]
    pub fn get_event_count(&self) -> Result<usize> {
        self.access_state(|state| Ok(state.iter_event_codes().len()))
    }

    /// Zeroes the counts and starts counting.
    ///
    /// # Errors
    /// [`AlreadyRunning`](crate::ErrorKind::AlreadyRunning) if the set is running.
    #[inline]
    pub fn start(&self) -> Result {
        self.access_state(EventSetState::start_counting)
    }

    /// Stores the current values. A stopped set gives the values that it had when it stopped.
    ///
    /// # Errors
    /// [`BufferTooSmall`](crate::ErrorKind::BufferTooSmall) if `values` is shorter than the set.
    #[inline]
    pub fn read(&self, values: &mut [i64]) -> Result {
        self.access_state(|state| {
            let values = truncate_values(state, values)?;
            if state.read_registers(values) { Ok(()) } else { state.read_values(values) }
        })
    }

    /// Stops counting and stores the final values.
    ///
    /// # Errors
    /// [`NotRunning`](crate::ErrorKind::NotRunning) if the set is stopped.
    #[inline]
    pub fn stop(&self, values: &mut [i64]) -> Result {
        self.access_state(|state| state.stop_counting(Some(truncate_values(state, values)?)))
    }

    /// Adds the counts to `totals` and zeroes them, without losing an event in between.
    #[inline]
    pub fn accumulate(&self, totals: &mut [i64]) -> Result {
        self.access_state(|state| state.accumulate_values(truncate_values(state, totals)?))
    }

    /// Zeroes the counts. A running set keeps running.
    #[inline]
    pub fn reset(&self) -> Result {
        self.access_state(EventSetState::reset_values)
    }

    /// Runs `access` under the set's shared lock. Signal-safe.
    #[inline(always)]
    fn access_state<T>(&self, access: impl FnOnce(&EventSetState) -> SignalSafeResult<T>) -> Result<T> {
        self.0.with_shared_set(|state| Ok(access(state)?))
    }

    /// Runs `modify` under the exclusive lock of a stopped set, with forks excluded.
    fn update_state(&mut self, modify: impl FnOnce(&mut EventSetState) -> Result) -> Result {
        run_initialized_call(|| {
            // The caller may become the counted thread, whose exit must then be detected.
            threads::register_thread();
            with_sufficient_stack(|| self.0.modify_set(modify))
        })
    }
}

/// For the C entry points, whose callers own their handles.
#[cfg(feature = "internal")]
#[doc(hidden)]
impl EventSet {
    /// Creates a set that lives until [`EventSet::destroy_handle`]. The library must be initialized.
    pub fn create_handle() -> Result<c_int> {
        run_initialized_call(|| {
            threads::register_thread();
            table::create_set()
        })
    }

    /// Destroys an empty, stopped set.
    pub fn destroy_handle(handle: c_int) -> Result {
        run_initialized_call(|| table::destroy_set(handle))
    }

    /// Borrows the set `handle`. If there is none, each call fails.
    #[inline(always)]
    pub fn from_handle(handle: c_int) -> ManuallyDrop<EventSet> {
        ManuallyDrop::new(EventSet(InternalSet::from_handle(handle)))
    }

    pub fn get_handle(&self) -> c_int {
        self.0.get_handle()
    }

    #[inline(always)]
    pub fn with_state<T>(&self, access: impl FnOnce(&EventSetState) -> SignalSafeResult<T>) -> Result<T> {
        self.access_state(access)
    }

    pub fn modify_state(&mut self, modify: impl FnOnce(&mut EventSetState) -> Result) -> Result {
        self.update_state(modify)
    }
}

#[inline(always)]
fn truncate_values<'a>(state: &EventSetState, values: &'a mut [i64]) -> SignalSafeResult<&'a mut [i64]> {
    values.get_mut(..state.get_value_count()).ok_or(static_error!(
        BufferTooSmall,
        "`values` is shorter than the event set",
        hint = "pass one element for each event"
    ))
}

impl Drop for EventSet {
    fn drop(&mut self) {
        // It fails only in a signal handler that interrupted the library. The set then lasts until shutdown.
        let _ = run_guarded_call(|| Ok(self.0.destroy_set()?));
    }
}

impl fmt::Debug for EventSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("EventSet").field("handle", &self.0.get_handle()).finish()
    }
}
