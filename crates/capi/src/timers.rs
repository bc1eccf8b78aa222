//! Timers. They need no initialization.

use std::ffi::c_longlong;

use papi::internal::machine;
use papi::internal::sys::clock;
use papi::internal::sys::fork_guard::ForkGuard;

/// Reads the real-time clock.
///
/// @return Nanoseconds since the Unix epoch.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_nsec() -> c_longlong {
    clock::read_realtime_ns().cast_signed()
}

/// Reads the real-time clock.
///
/// @return Microseconds since the Unix epoch.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_usec() -> c_longlong {
    clock::read_realtime_us().cast_signed()
}

/// Reads the processor's constant-rate timestamp counter.
///
/// @return Ticks since an arbitrary origin.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_cyc() -> c_longlong {
    clock::read_ticks().cast_signed()
}

/// Reads the calling thread's CPU clock.
///
/// @return CPU time in nanoseconds.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_nsec() -> c_longlong {
    clock::read_thread_cpu_ns().cast_signed()
}

/// Reads the calling thread's CPU clock.
///
/// @return CPU time in microseconds.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_usec() -> c_longlong {
    (clock::read_thread_cpu_ns() / 1000).cast_signed()
}

/// Reads the calling thread's CPU clock.
///
/// @return CPU time in cycles at the processor's maximum frequency.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_cyc() -> c_longlong {
    let max_mhz = machine::cpu::get_cached_max_mhz().unwrap_or_else(|| {
        // The first call reads files, which allocates. A re-entrant call measures the frequency instead.
        ForkGuard::try_new()
            .map_or_else(|_| machine::cpu::measure_mhz(), |_guard| machine::cpu::get_max_mhz())
    });
    let (cpu_ns, max_mhz) = (clock::read_thread_cpu_ns(), u64::from(max_mhz));
    (cpu_ns / 1000 * max_mhz + cpu_ns % 1000 * max_mhz / 1000).cast_signed()
}
