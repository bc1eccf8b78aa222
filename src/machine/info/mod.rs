//! Describes the machine and the process in PAPI's structs, with PAPI's semantics and units.

mod hardware;
mod process;

pub use hardware::{get_cached_hardware, get_hardware, get_vendor, try_get_hardware};
pub use process::{get_cached_executable, get_executable, get_memory_usage, get_shared_libraries};
