//! Passes fuzzer input to code that reads files.

use std::path::PathBuf;

/// Writes `bytes` to a file in the working directory, which the next call overwrites.
pub fn write_input_file(bytes: &[u8]) -> PathBuf {
    let path = PathBuf::from("rank_000000.json");
    std::fs::write(&path, bytes).unwrap();
    path
}
