//! The clock rate of the CPUs.

use std::hint::black_box;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use super::cpuinfo::Cpuinfo;
use super::files;

static MAX_MHZ: AtomicU32 = AtomicU32::new(0);

/// The maximum clock rate in MHz, never 0. Later calls return the cached value with one load.
#[inline]
pub fn get_max_mhz() -> u32 {
    get_cached_max_mhz().unwrap_or_else(find_max_mhz)
}

/// [`get_max_mhz`], if it has been called before.
#[inline]
pub fn get_cached_max_mhz() -> Option<u32> {
    Some(MAX_MHZ.load(Relaxed)).filter(|&mhz| mhz != 0)
}

#[cold]
fn find_max_mhz() -> u32 {
    let read_cpuinfo_mhz = || Cpuinfo::get_cached_cpu_info().ok()?.mhz;
    let mhz = read_max_mhz(files::get_root(), read_cpuinfo_mhz).map_or_else(measure_mhz, NonZeroU32::get);
    // Concurrent threads may measure different values. The first store wins.
    MAX_MHZ.compare_exchange(0, mhz, Relaxed, Relaxed).err().unwrap_or(mhz)
}

/// The minimum clock rate in MHz, if the kernel has cpufreq.
pub fn read_min_mhz(root: &Path) -> Option<u32> {
    read_cpufreq_mhz(root, "cpufreq/cpuinfo_min_freq").map(NonZeroU32::get)
}

fn read_cpufreq_mhz(root: &Path, file: &str) -> Option<NonZeroU32> {
    NonZeroU32::new(files::read_number::<u32>(&files::get_cpu_directory(root, 0).join(file))? / 1000)
}

/// BogoMIPS is not used: on Arm it is derived from a timer, not from the core clock.
fn read_max_mhz(root: &Path, read_cpuinfo_mhz: impl FnOnce() -> Option<u32>) -> Option<NonZeroU32> {
    let read_firmware_mhz =
        || files::read_number(&files::get_cpu_directory(root, 0).join("acpi_cppc/nominal_freq"));
    read_cpufreq_mhz(root, "cpufreq/cpuinfo_max_freq")
        .or_else(|| NonZeroU32::new(read_cpuinfo_mhz()?))
        .or_else(read_firmware_mhz)
}

/// Times a dependency chain of one-cycle operations, for machines that report no clock rate (most Arm VMs).
///
/// It takes about 80,000 cycles. An unoptimized build underestimates the rate.
pub fn measure_mhz() -> u32 {
    const ROUNDS: u64 = 1024;
    const STEPS: u64 = 8;
    const CYCLES: u64 = ROUNDS * STEPS * 2;

    let time_chain = |_| {
        let start = Instant::now();
        let (mut chain, addend, mask) = black_box((1_u64, 3, 5));
        for _ in 0..ROUNDS {
            for _ in 0..STEPS {
                chain = chain.wrapping_add(addend) ^ mask;
            }
        }
        black_box(chain);
        start.elapsed().as_nanos() as u64
    };
    // An interrupt can only slow a run down.
    let elapsed_ns = (0..5).map(time_chain).fold(u64::MAX, u64::min);
    (CYCLES * 1000 / elapsed_ns.max(1)).max(1) as u32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::fixtures::RootFixture;

    fn read_fixture_mhz(fixture: &RootFixture, cpuinfo_mhz: Option<u32>) -> Option<u32> {
        read_max_mhz(fixture.get_root(), || cpuinfo_mhz).map(NonZeroU32::get)
    }

    #[test]
    fn prefers_cpufreq_then_cpuinfo_then_firmware() {
        let fixture = RootFixture::new();
        assert_eq!(read_fixture_mhz(&fixture, None), None);
        fixture.write_system_attribute("cpu/cpu0/acpi_cppc/nominal_freq", "2800");
        assert_eq!(read_fixture_mhz(&fixture, None), Some(2800));
        assert_eq!(read_fixture_mhz(&fixture, Some(2399)), Some(2399));
        fixture.write_system_attribute("cpu/cpu0/cpufreq/cpuinfo_max_freq", "3700000");
        assert_eq!(read_fixture_mhz(&fixture, Some(2399)), Some(3700));
    }

    #[test]
    fn ignores_zero_frequency() {
        let fixture = RootFixture::new();
        fixture
            .write_system_attribute("cpu/cpu0/cpufreq/cpuinfo_max_freq", "0")
            .write_system_attribute("cpu/cpu0/acpi_cppc/nominal_freq", "0");
        assert_eq!(read_fixture_mhz(&fixture, Some(0)), None);
    }

    #[test]
    fn measures_plausible_frequency() {
        assert!((1..10_000).contains(&measure_mhz()));
    }
}
