//! Checks the preset tables. The comparisons with PAPI and libpfm are ignored by default; `docs/presets.md`
//! has the command that runs them.

mod reference;
mod structure;
mod sum;
mod tables;
mod upstream;
mod weights;
mod with_papi;
