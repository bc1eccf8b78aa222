//! Temporary buffers for signal-safe calls, which cannot allocate and may have little stack.

use std::ptr::NonNull;

use super::pool::Pool;
use super::syscall;

/// The largest `len` that [`with_scratch`] supports.
pub const MAX_SCRATCH_LEN: usize = 1280;

type ScratchArray = [u64; MAX_SCRATCH_LEN];

static POOL: Pool<ScratchArray, 64> = Pool::new();

/// An anonymous mapping, which returns to the pool when dropped.
struct Buffer(NonNull<ScratchArray>);

impl Buffer {
    fn take_or_map_buffer() -> Option<Buffer> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_POPULATE;
        // SAFETY: `flags` does not contain `MAP_FIXED`.
        let map_array = || unsafe { syscall::map_memory(size_of::<ScratchArray>(), protection, flags, -1) };
        POOL.take_item().or_else(map_array).map(Buffer)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !POOL.release_item(self.0) {
            // SAFETY: this buffer owns the mapping, and nothing else refers to it.
            unsafe { syscall::unmap_memory(self.0.as_ptr(), size_of::<ScratchArray>()) };
        }
    }
}

/// Calls `operation` with `len` zeroed values: up to 128 on the stack, and more in a pooled mapping.
/// A small `len` touches little stack, since a new stack page adds a page fault to the user's count.
#[inline(always)]
pub fn with_scratch<T>(len: usize, operation: impl FnOnce(&mut [u64]) -> T) -> T {
    #[inline(never)]
    fn with_stack_buffer<const N: usize, T>(len: usize, operation: impl FnOnce(&mut [u64]) -> T) -> T {
        operation(&mut [0; N][..len])
    }
    #[inline(never)]
    fn with_pooled_buffer<T>(len: usize, operation: impl FnOnce(&mut [u64]) -> T) -> T {
        let Some(mut buffer) = Buffer::take_or_map_buffer() else {
            return with_stack_buffer::<MAX_SCRATCH_LEN, T>(len, operation);
        };
        // SAFETY: `buffer` owns the mapping, and every bit pattern is a valid `u64`.
        let values = &mut unsafe { buffer.0.as_mut() }[..len];
        values.fill(0);
        operation(values)
    }
    match len {
        ..=16 => operation(&mut [0; 16][..len]),
        17..=128 => with_stack_buffer::<128, T>(len, operation),
        _ => with_pooled_buffer(len, operation),
    }
}
