//! Event sets: their events, options, counters and overflows, and the table of their handles.

pub mod internal_set;
pub mod options;
pub mod overflow;
pub mod profile;
#[expect(unsafe_code, reason = "it fills and resets the slots")]
pub mod table;

mod alternatives;
mod counters;
#[expect(unsafe_code, reason = "it is a signal handler, and calls the program's")]
mod dispatch;
mod modify;
#[expect(unsafe_code, reason = "it implements a lock")]
mod slot_lock;
mod state;
#[cfg(test)]
mod tests;
mod thresholds;

pub use counters::interval_counter;
pub use state::EventSetState;
