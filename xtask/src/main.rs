//! `cargo xtask`: regenerates the files that are derived from the Rust source.

use anyhow::Result;
use clap::Parser;
use xtask::{headers, manuals};

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Write the C and Fortran headers to include/ (needs cc)
    Headers,
    /// Write the man pages and shell completions to share/
    Manuals,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Headers => headers::generate_headers()?,
        Task::Manuals => manuals::generate_manuals()?,
    }
    .write_files()
}
