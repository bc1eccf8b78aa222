//! Checks that `include/` and `share/` are current, and that the headers match PAPI's ABI.
//!
//! The tests need cc, c++ and gfortran.

mod abi_table;
mod c_abi;
mod c_dialects;
mod documentation;
mod fortran;
mod include;
mod releases;

use xtask::{headers, manuals};

#[test]
fn committed_headers_are_current() {
    let stale_files = headers::generate_headers().unwrap().list_stale_files();
    assert!(stale_files.is_empty(), "stale in include/: {stale_files:?}; run `cargo xtask headers`");
}

#[test]
fn committed_manuals_are_current() {
    let stale_files = manuals::generate_manuals().unwrap().list_stale_files();
    assert!(stale_files.is_empty(), "stale in share/: {stale_files:?}; run `cargo xtask manuals`");
}
