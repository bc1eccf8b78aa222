//! The safe Rust API. The C entry points and the `papi` command are built on it.

mod event;
mod event_set;
mod region;

pub use event::Event;
pub use event_set::EventSet;
pub use region::Region;
