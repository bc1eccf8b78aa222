//! Generators of `include/` and `share/`.
//!
//! Their output is committed, because they run the library's own code, which a cross build cannot.

#![forbid(unsafe_code)]

pub mod compiler;
pub mod headers;
pub mod manuals;
pub mod output;
