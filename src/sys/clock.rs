//! Clocks.

use rustix::time::{ClockId, Timespec, clock_gettime};

pub use super::arch::{HAS_TICK_RATE, get_tick_rate, read_ticks, read_ticks_ordered};

#[inline]
fn read_clock_ns(clock: ClockId) -> u64 {
    let Timespec { tv_sec, tv_nsec } = clock_gettime(clock);
    (tv_sec * 1_000_000_000 + tv_nsec).cast_unsigned()
}

/// `CLOCK_REALTIME`, through the vDSO.
#[inline]
pub fn read_realtime_ns() -> u64 {
    read_clock_ns(ClockId::Realtime)
}

/// `CLOCK_REALTIME` in microseconds. A 32-bit division makes it cheaper than dividing [`read_realtime_ns`].
#[inline]
pub fn read_realtime_us() -> u64 {
    let Timespec { tv_sec, tv_nsec } = clock_gettime(ClockId::Realtime);
    tv_sec.cast_unsigned() * 1_000_000 + u64::from(tv_nsec as u32 / 1000)
}

/// `CLOCK_MONOTONIC`, through the vDSO.
#[inline]
pub fn read_monotonic_ns() -> u64 {
    read_clock_ns(ClockId::Monotonic)
}

/// The CPU time of the calling thread.
#[inline]
pub fn read_thread_cpu_ns() -> u64 {
    read_clock_ns(ClockId::ThreadCPUTime)
}

/// Formats `epoch_seconds` as `YYYYMMDD-HHMMSS` in the local time zone.
pub fn format_local_time(epoch_seconds: i64) -> String {
    // SAFETY: the struct holds integers and a pointer, and `localtime_r` only writes to it.
    let libc::tm { tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, .. } = unsafe {
        let mut time = std::mem::zeroed();
        libc::localtime_r(&epoch_seconds, &mut time);
        time
    };
    format!("{:04}{:02}{tm_mday:02}-{tm_hour:02}{tm_min:02}{tm_sec:02}", tm_year + 1900, tm_mon + 1)
}
