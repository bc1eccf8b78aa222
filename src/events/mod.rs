//! Event names, encodings, formulas and definition files. No module here opens an event.

pub mod core_types;
pub mod counters;
pub mod cpu_models;
pub mod cpu_table;
pub mod definitions;
pub mod described;
pub mod formula;
pub mod generic;
pub mod libpfm;
pub mod list;
pub mod native;
pub mod perf_event;
pub mod presets;
pub mod resolved;
pub mod syntax;

mod sysfs;
mod table_events;
