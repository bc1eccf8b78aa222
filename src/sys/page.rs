//! A perf event's `perf_event_mmap_page`, and the user-space reads that it allows.

use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32, compiler_fence};

use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::perf::Counter;
use super::thread::{ThreadPointer, get_fork_generation};
use super::{arch, syscall};

const CAP_USER_RDPMC: u64 = 1 << 2;
const CAP_USER_TIME: u64 = 1 << 3;
const CAP_USER_TIME_SHORT: u64 = 1 << 5;

/// The target of an unmapped [`Page`]. It has no capabilities, so readers need no null check.
// SAFETY: the struct holds only integers.
static ZERO_PAGE: perf_event_mmap_page = unsafe { std::mem::zeroed() };

fn get_zero_page() -> *mut perf_event_mmap_page {
    ptr::from_ref(&ZERO_PAGE).cast_mut()
}

/// Reads a field that the kernel may rewrite whenever it interrupts the thread.
macro_rules! read_field {
    ($page:expr, $($name:ident).+) => {
        // SAFETY: a `Page` points to `ZERO_PAGE`, or to a mapping that lasts until it is dropped.
        unsafe { (&raw const (*$page).$($name).+).read_volatile() }
    };
}

/// Shows that the calling thread is the one that a page's event counts. On any other thread, the
/// counter instruction returns another event's value or traps. It is not `Send`.
#[derive(Clone, Copy)]
pub struct OwnerProof(PhantomData<*const ()>);

impl OwnerProof {
    /// `owner` is the thread that the event counts, or `None` once that has exited.
    #[inline(always)]
    pub fn try_new(owner: Option<ThreadPointer>) -> Option<OwnerProof> {
        (owner == Some(ThreadPointer::get_current())).then_some(OwnerProof(PhantomData))
    }
}

/// A count, with the times in nanoseconds that scale it.
pub struct TimedCount {
    pub count: u64,
    pub time_enabled: u64,
    pub time_running: u64,
    /// False if the event is not scheduled on a counter, or if user-space reads are disabled.
    pub is_on_counter: bool,
}

/// An event's page. The mapping keeps the event alive.
///
/// A forked child does not inherit the mapping, and may only drop the `Page`.
#[derive(Debug)]
pub struct Page {
    address: AtomicPtr<perf_event_mmap_page>,
    /// That of the process that owns the mapping. A child may have another mapping at `address`.
    fork_generation: AtomicU32,
    /// Whether a one-page ring buffer follows. The kernel overwrites it, and only `data_head` is used.
    has_ring_buffer: bool,
}

impl Page {
    /// Creates an unmapped page.
    pub fn new(has_ring_buffer: bool) -> Page {
        Page { address: AtomicPtr::new(get_zero_page()), fork_generation: AtomicU32::new(0), has_ring_buffer }
    }

    fn get_mapping_len(&self) -> usize {
        rustix::param::page_size() << u8::from(self.has_ring_buffer)
    }

    /// Maps the page of `counter`, unless it is mapped already. False if that fails, as it does at the
    /// user's locked-memory limit.
    pub fn map_counter(&self, counter: &Counter) -> bool {
        if self.address.load(Acquire) != get_zero_page() {
            return true;
        }
        if counter.verify_descriptor().is_err() {
            return false;
        }
        let (len, descriptor) = (self.get_mapping_len(), counter.as_fd().as_raw_fd());
        // SAFETY: the flags do not contain `MAP_FIXED`.
        let Some(address) =
            (unsafe { syscall::map_memory(len, libc::PROT_READ, libc::MAP_SHARED, descriptor) })
        else {
            return false;
        };
        counter.mark_mapped();
        self.fork_generation.store(get_fork_generation(), Relaxed);
        self.address.store(address.as_ptr(), Release);
        // Takes the page fault now, before any event counts it.
        self.read_sequence();
        true
    }

    /// The seqlock's sequence number, which changes whenever the event's thread is scheduled in.
    #[inline]
    pub fn read_sequence(&self) -> u32 {
        let page = self.address.load(Relaxed);
        compiler_fence(SeqCst);
        let sequence = read_field!(page, lock);
        compiler_fence(SeqCst);
        sequence
    }

    /// The total number of bytes that the kernel has written to the ring buffer, if that is mapped.
    pub fn read_data_head(&self) -> Option<u64> {
        let page = self.address.load(Relaxed);
        (self.has_ring_buffer && page != get_zero_page()).then(|| read_field!(page, data_head))
    }

    /// The event's count, if it is scheduled on a counter that user space may read.
    #[inline(always)]
    pub fn read_count(&self, owner: OwnerProof) -> Option<u64> {
        self.read_with_seqlock(|page| Self::read_hardware_count(page, owner))
    }

    /// The event's count and times, if the page has `cap_user_time` and `cap_user_rdpmc`.
    #[inline(always)]
    pub fn read_timed_count(&self, owner: OwnerProof) -> Option<TimedCount> {
        self.read_with_seqlock(|page| {
            let capabilities = read_field!(page, __bindgen_anon_1.capabilities);
            if capabilities & CAP_USER_TIME == 0 || capabilities & CAP_USER_RDPMC == 0 {
                return None;
            }
            let mut ticks = arch::read_ticks();
            if capabilities & CAP_USER_TIME_SHORT != 0 {
                let base_ticks = read_field!(page, time_cycles);
                ticks =
                    base_ticks.wrapping_add(ticks.wrapping_sub(base_ticks) & read_field!(page, time_mask));
            }
            let scaled_ticks = u128::from(ticks) * u128::from(read_field!(page, time_mult));
            let now_ns = (scaled_ticks >> read_field!(page, time_shift)) as u64;
            let elapsed_ns = read_field!(page, time_offset).wrapping_add(now_ns);
            let count = Self::read_hardware_count(page, owner);
            Some(TimedCount {
                count: count.unwrap_or(read_field!(page, offset).cast_unsigned()),
                time_enabled: read_field!(page, time_enabled).wrapping_add(elapsed_ns),
                time_running: read_field!(page, time_running).wrapping_add(count.map_or(0, |_| elapsed_ns)),
                is_on_counter: count.is_some(),
            })
        })
    }

    /// Seqlock read: retries `read` until `perf_event_mmap_page.lock` is unchanged.
    #[inline(always)]
    fn read_with_seqlock<T>(&self, read: impl Fn(*const perf_event_mmap_page) -> Option<T>) -> Option<T> {
        let page = self.address.load(Relaxed);
        loop {
            let sequence = read_field!(page, lock);
            let value = read(page)?;
            if read_field!(page, lock) == sequence {
                return Some(value);
            }
        }
    }

    /// `page` comes from [`Page::read_with_seqlock`].
    #[inline(always)]
    fn read_hardware_count(page: *const perf_event_mmap_page, _: OwnerProof) -> Option<u64> {
        let index = read_field!(page, index);
        if index == 0 || read_field!(page, __bindgen_anon_1.capabilities) & CAP_USER_RDPMC == 0 {
            return None;
        }
        // SAFETY: `index` is nonzero, and the page grants user access.
        let register = unsafe { arch::read_counter(index) }.cast_signed();
        let unused_bits = u32::from(read_field!(page, pmc_width)).wrapping_neg();
        let register = register.wrapping_shl(unused_bits).wrapping_shr(unused_bits);
        Some(read_field!(page, offset).wrapping_add(register).cast_unsigned())
    }
}

impl Default for Page {
    fn default() -> Page {
        Page::new(false)
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let address = *self.address.get_mut();
        if address != get_zero_page() && *self.fork_generation.get_mut() == get_fork_generation() {
            // SAFETY: this process mapped it in `map_counter`, and no reader remains.
            unsafe { syscall::unmap_memory(address, self.get_mapping_len()) };
        }
    }
}
