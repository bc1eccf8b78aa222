#![doc = include_str!("../docs/rust.md")]
#![deny(unsafe_code)]
// Without the feature, nothing calls the code that serves only the C interface or the command.
#![cfg_attr(not(feature = "internal"), allow(dead_code, unused_imports), warn(missing_docs))]

// Each module imports only those listed before it. `docs/architecture.md` describes them.

#[expect(unsafe_code, reason = "it declares C function pointers, and zeroes C structs")]
mod abi;

mod error;

#[expect(unsafe_code, reason = "it wraps the kernel, the C library and the processor")]
mod sys;

mod machine;

mod events;

mod components;

mod catalog;

mod planner;

mod eventset;

mod runtime;

mod regions;

mod api;

#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod internal;
#[cfg(not(feature = "internal"))]
mod internal;

pub use api::{Event, EventSet, Region};
pub use error::{Error, ErrorKind, Hint, Result, VendorStatus};
