//! Information about the machine and this process, from `/proc`, `/sys` and `cpuid`.
//!
//! Everything is read on demand. A `root` parameter is the directory that contains `proc` and `sys`, so that
//! tests can pass a fixture. The caches are lock-free, so a fork cannot leave one locked.

pub mod caches;
pub mod clock_rate;
pub mod cpuinfo;
pub mod cpus;
pub mod files;
pub mod info;
pub mod kfd;
pub mod pmus;
pub mod powercap;
pub mod topology;

#[cfg(test)]
mod fixtures;
mod hypervisor;
mod maps;
mod tlbs;

pub use files::get_root;

/// The processor's identity and clock rate.
pub mod cpu {
    pub use super::clock_rate::{get_cached_max_mhz, get_max_mhz, measure_mhz};
    pub use super::cpuinfo::{CpuIdentity, get_identity};
}
