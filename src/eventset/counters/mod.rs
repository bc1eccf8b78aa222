//! The counting half of an event set: start, stop, read, reset and write.
//!
//! `sources` reads snapshots and `delta` turns two snapshots into values. Three clients share them:
//! `state` and `control` for the event set calls, `intervals` for regions, and `interval_counter`
//! for `papi stat`. `registers` is the fast path.

pub mod interval_counter;

mod baselines;
mod control;
mod delta;
mod frozen;
mod intervals;
mod multiplex;
mod rebuild;
mod registers;
mod sources;
mod state;
#[cfg(test)]
mod tests;

pub use control::IS_RUNNING;
pub use delta::ValueSlot;
pub use state::CounterState;
