//! Histograms of the addresses at which an event overflowed.

use std::ffi::c_int;

use crate::abi::*;
use crate::error::{Result, error};
use crate::sys::clock;
use crate::sys::histogram::{BucketSize, Histogram};

/// The scale at which each address has its own bucket.
pub const FULL_SCALE: u32 = 1 << 17;

/// A range of code addresses and its histogram.
pub struct ProfileRegion {
    pub histogram: Histogram,
    pub start: usize,
    pub scale: u32,
}

/// Whether a region with `start` and `scale` counts, in one bucket, all samples outside the other regions.
pub fn is_catch_all(start: usize, scale: u32) -> bool {
    (start, scale) == (0, 2)
}

pub fn get_bucket_size(flags: c_int) -> Result<BucketSize> {
    match flags & PAPI_PROFIL_BUCKETS {
        0 | PAPI_PROFIL_BUCKET_16 => Ok(BucketSize::U16),
        PAPI_PROFIL_BUCKET_32 => Ok(BucketSize::U32),
        PAPI_PROFIL_BUCKET_64 => Ok(BucketSize::U64),
        _ => Err(error!(InvalidArgument, "pass only one of the PAPI_PROFIL_BUCKET_ flags")),
    }
}

pub struct Profile {
    /// Sorted by descending start, so that the nearest region matches first and the catch-all last.
    regions: Vec<ProfileRegion>,
    flags: c_int,
}

impl Profile {
    pub fn new(mut regions: Vec<ProfileRegion>, flags: c_int) -> Result<Profile> {
        const KNOWN_FLAGS: c_int = PAPI_PROFIL_RANDOM
            | PAPI_PROFIL_WEIGHTED
            | PAPI_PROFIL_COMPRESS
            | PAPI_PROFIL_BUCKETS
            | PAPI_PROFIL_FORCE_SW;
        match flags & !KNOWN_FLAGS {
            0 => {}
            PAPI_PROFIL_DATA_EAR | PAPI_PROFIL_INST_EAR => {
                return Err(error!(
                    Unsupported,
                    "only Itanium has event address registers",
                    hint = "drop the _EAR flag"
                ));
            }
            unknown => return Err(error!(InvalidArgument, "{unknown:#x} is not a PAPI_PROFIL_ flag")),
        }
        regions.sort_by_key(|region| {
            (std::cmp::Reverse(region.start), is_catch_all(region.start, region.scale))
        });
        Ok(Profile { regions, flags })
    }

    /// Records a sample at `address` that represents `overflow_count` overflows.
    pub fn record_sample(&self, address: usize, overflow_count: u64) {
        let has_flag = |flag| self.flags & flag != 0;
        let random =
            if has_flag(PAPI_PROFIL_RANDOM | PAPI_PROFIL_COMPRESS) { generate_random_bits() } else { 0 };
        if has_flag(PAPI_PROFIL_RANDOM) && random >> 30 == 0 {
            return;
        }
        let get_increment = |bucket: u64| match has_flag(PAPI_PROFIL_WEIGHTED) {
            // The probability of dropping a sample increases with the bucket's count.
            _ if has_flag(PAPI_PROFIL_COMPRESS) && u64::from(random & 0xffff) < bucket.min(0xffff) => 0,
            true => overflow_count,
            false => 1,
        };
        let candidates = &self.regions[self.regions.partition_point(|region| region.start > address)..];
        for region in candidates {
            let scaled = (address - region.start) as u128 * u128::from(region.scale) / u128::from(FULL_SCALE);
            let index = if is_catch_all(region.start, region.scale) { 0 } else { scaled as usize };
            if region.histogram.increment_bucket(index, get_increment) {
                return;
            }
        }
    }
}

/// A hash of the clock. A generator's state would need a lock or a thread-local.
fn generate_random_bits() -> u32 {
    let hash = clock::read_monotonic_ns().wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}
