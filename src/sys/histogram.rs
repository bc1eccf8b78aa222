//! The caller's array of buckets, in which `PAPI_profil` accumulates samples.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

/// The size of one bucket, in bytes.
#[derive(Clone, Copy)]
pub enum BucketSize {
    U16 = 2,
    U32 = 4,
    U64 = 8,
}

pub struct Histogram {
    /// Bytes, since the caller's buffer may be unaligned.
    base: NonNull<AtomicU8>,
    bucket_count: usize,
    bucket_size: BucketSize,
}

// SAFETY: the buffer is not tied to a thread.
unsafe impl Send for Histogram {}
// SAFETY: every access to the buffer is atomic.
unsafe impl Sync for Histogram {}

impl Histogram {
    /// # Safety
    /// `base` points to `bucket_count` writable buckets during every call of `increment_bucket`.
    pub unsafe fn new(base: NonNull<c_void>, bucket_count: usize, bucket_size: BucketSize) -> Histogram {
        Histogram { base: base.cast(), bucket_count, bucket_size }
    }

    /// Adds `get_increment(value)` to the bucket at `index`, saturating. False if `index` is out of range.
    /// Threads may share an aligned buffer. An unaligned bucket is updated bytewise, and so may tear.
    pub fn increment_bucket(&self, index: usize, get_increment: impl FnOnce(u64) -> u64) -> bool {
        if index >= self.bucket_count {
            return false;
        }
        let size = self.bucket_size as usize;
        // SAFETY: `index` is in range, and the caller of `new` guarantees the buffer.
        let bytes = unsafe { slice::from_raw_parts(self.base.add(index * size).as_ptr(), size) };
        macro_rules! increment_atomically {
            ($atomic:ty) => {{
                // SAFETY: `bytes` has the size and the alignment of this type.
                let bucket = unsafe { &*bytes.as_ptr().cast::<$atomic>() };
                let increment = get_increment(bucket.load(Relaxed).into()).try_into().unwrap_or(!0);
                bucket.update(Relaxed, Relaxed, |value| value.saturating_add(increment));
            }};
        }
        match self.bucket_size {
            _ if !bytes.as_ptr().addr().is_multiple_of(size) => {
                let old_value =
                    bytes.iter().rfold(0, |value, byte| value << 8 | u64::from(byte.load(Relaxed)));
                let new_value =
                    old_value.saturating_add(get_increment(old_value)).min(u64::MAX >> (64 - 8 * size));
                bytes
                    .iter()
                    .zip(new_value.to_le_bytes())
                    .for_each(|(byte, value)| byte.store(value, Relaxed));
            }
            BucketSize::U16 => increment_atomically!(AtomicU16),
            BucketSize::U32 => increment_atomically!(AtomicU32),
            BucketSize::U64 => increment_atomically!(AtomicU64),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn increment_carries_saturates_and_stays_in_range() {
        let mut buckets = [0x01ff_u16, 0xfffe, 7];
        // SAFETY: `buckets` outlives the histogram.
        let histogram = unsafe { Histogram::new(NonNull::from(&mut buckets).cast(), 2, BucketSize::U16) };
        assert!(histogram.increment_bucket(0, |value| value));
        assert!(histogram.increment_bucket(1, |_| 5));
        assert!(!histogram.increment_bucket(2, |_| 1));
        assert_eq!(buckets, [0x03fe, 0xffff, 7]);
    }

    #[test]
    fn unaligned_increment_carries_and_saturates() {
        let mut buffer = [0xff07, 0xfe01, 0x07ff_u16];
        // SAFETY: `buffer` outlives the histogram, and has 5 bytes after the offset.
        let histogram =
            unsafe { Histogram::new(NonNull::from(&mut buffer).byte_add(1).cast(), 2, BucketSize::U16) };
        assert!(histogram.increment_bucket(0, |value| value) && histogram.increment_bucket(1, |_| 5));
        assert_eq!(buffer, [0xfe07, 0xff03, 0x07ff]);
    }

    #[test]
    fn threads_that_share_a_bucket_lose_no_increment() {
        let mut bucket = 0_u32;
        // SAFETY: `bucket` outlives the histogram.
        let histogram = unsafe { Histogram::new(NonNull::from(&mut bucket).cast(), 1, BucketSize::U32) };
        let add_samples = || (0..200_000).all(|_| histogram.increment_bucket(0, |_| 1));
        std::thread::scope(|scope| _ = [scope.spawn(add_samples), scope.spawn(add_samples)]);
        assert_eq!(bucket, 400_000);
    }
}
