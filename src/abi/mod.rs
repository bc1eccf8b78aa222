//! PAPI 7.2's constants, typedefs and structs under their C names.
//!
//! `cargo xtask headers` generates `include/` from these modules, so their doc comments are the
//! comments of the C headers. cbindgen skips items made by macros or
//! computed by a `const fn`: write them out.

#![allow(non_camel_case_types, non_snake_case)]

mod codes;
mod component;
mod counting;
mod devices;
mod event;
mod hardware;
mod limits;
mod options;
mod process;
mod sampling;
mod status;
mod threads;

pub mod component_flag;
pub mod presets;
pub mod release;
pub mod text;
mod zeroed;

pub use codes::*;
pub use component::*;
pub use counting::*;
pub use devices::*;
pub use event::*;
pub use hardware::*;
pub use limits::*;
pub use options::*;
pub use presets::*;
pub use process::*;
pub use release::*;
pub use sampling::*;
pub use status::*;
pub use threads::*;
pub use zeroed::Zeroed;
