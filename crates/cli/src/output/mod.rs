//! Writes results as aligned text, CSV or JSON, to a file or a standard stream.

mod aligned;
pub mod csv;
mod destination;
mod json;
mod options;
pub mod progress;
mod table;
pub mod text;
mod writer;

pub use destination::is_standard_stream;
pub use options::{OutputArgs, infer_format};
pub use table::{Cell, Highlight, Table};
pub use writer::{Format, Output};
