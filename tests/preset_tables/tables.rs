//! Access to all preset tables.

use papi::internal::events::cpu_table::{self, CpuTable};

pub const MANUAL: &str = include_str!("../../docs/presets.md");

/// Yields the name and contents of each table.
pub fn iter_tables() -> impl Iterator<Item = (&'static str, CpuTable)> {
    cpu_table::list_table_names().map(|name| (name, cpu_table::parse_table(name)))
}
