//! Everything that depends on the instruction set: one file per architecture, each with the same items.
//!
//! A port adds a file and its `cfg` below. No item has a fallback, so an incomplete port does not compile.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("libpapi supports only 64-bit little-endian Linux targets");
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("libpapi supports only x86_64 and aarch64; a port needs a file in src/sys/arch/");

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
use aarch64 as target;
#[cfg(target_arch = "x86_64")]
use x86_64 as target;

pub use target::{
    HAS_TICK_RATE, USER_READ_CONFIG1, USER_READ_HINT, get_tick_rate, read_cpuid, read_ticks,
    read_ticks_ordered, run_branch_loop,
};
pub(super) use target::{
    decode_call, decode_plt_stub, get_program_counter, invoke_syscall, read_counter, read_thread_pointer,
};

/// For behaviour of the kernel's x86 PMU drivers.
pub const IS_X86: bool = cfg!(target_arch = "x86_64");
/// For behaviour of the kernel's Arm PMU driver.
pub const IS_ARM: bool = cfg!(target_arch = "aarch64");
