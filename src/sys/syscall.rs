//! The system calls of signal-safe paths.
//!
//! They use the architecture's own instruction and no C library wrapper, so they preserve `errno`,
//! are not cancellation points, and cannot be interposed.

use std::ffi::{CStr, c_int, c_long};
use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;

use rustix::fs::OFlags;
use rustix::io::{Errno, retry_on_intr};

use super::arch;

/// `syscall!(SYS_name, arguments...)` is an unsafe call that returns `Result<usize, Errno>`. Each
/// argument is an integer or a raw pointer.
macro_rules! syscall {
    ($name:ident $(, $argument:expr)* $(,)?) => {
        $crate::sys::syscall::invoke_checked_syscall(libc::$name, [$($argument as usize),*])
    };
}
pub(super) use syscall;

/// # Safety
/// `arguments` satisfies the contract of system call `number`, whose successful results are not negative.
#[inline(always)]
pub(super) unsafe fn invoke_checked_syscall<const N: usize>(
    number: c_long,
    arguments: [usize; N],
) -> Result<usize, Errno> {
    // An uninitialized register costs no instruction.
    let mut registers = [MaybeUninit::uninit(); 6];
    registers[..N].copy_from_slice(&arguments.map(MaybeUninit::new));
    // SAFETY: the caller guarantees the arguments.
    let result = unsafe { arch::invoke_syscall(number, registers) };
    usize::try_from(result).map_err(|_| decode_errno(result))
}

/// The kernel's error numbers are within the clamp. It removes a panic path, and with it the test of a
/// result that the caller ignores.
#[cold]
#[inline]
fn decode_errno(result: isize) -> Errno {
    Errno::from_raw_os_error(result.wrapping_neg().clamp(1, 4095) as c_int)
}

pub(super) fn to_timespec(duration_ns: u64) -> libc::timespec {
    libc::timespec { tv_sec: (duration_ns / 1_000_000_000) as _, tv_nsec: (duration_ns % 1_000_000_000) as _ }
}

/// `read(2)`. Returns the byte count.
#[inline]
pub(super) fn read_bytes(descriptor: BorrowedFd, buffer: &mut [u8]) -> Result<usize, Errno> {
    // SAFETY: `buffer` is writable.
    unsafe { syscall!(SYS_read, descriptor.as_raw_fd(), buffer.as_mut_ptr(), buffer.len()) }
}

/// `pread(2)`, retried on `EINTR`. Returns the byte count.
#[inline]
pub fn read_at(descriptor: BorrowedFd, buffer: &mut [u8], offset: u64) -> Result<usize, Errno> {
    // SAFETY: `buffer` is writable.
    retry_on_intr(|| unsafe {
        syscall!(SYS_pread64, descriptor.as_raw_fd(), buffer.as_mut_ptr(), buffer.len(), offset)
    })
}

/// `pwrite(2)`, retried on `EINTR`. Returns the byte count.
pub fn write_at(descriptor: BorrowedFd, bytes: &[u8], offset: u64) -> Result<usize, Errno> {
    // SAFETY: `bytes` is readable.
    retry_on_intr(|| unsafe {
        syscall!(SYS_pwrite64, descriptor.as_raw_fd(), bytes.as_ptr(), bytes.len(), offset)
    })
}

/// `writev(2)`. Returns the byte count.
pub(super) fn write_vectored(descriptor: RawFd, parts: &[IoSlice]) -> Result<usize, Errno> {
    // SAFETY: `IoSlice` has the layout of `iovec`, and a closed descriptor only makes the call fail.
    unsafe { syscall!(SYS_writev, descriptor, parts.as_ptr(), parts.len()) }
}

/// Opens the existing file `path` with `flags` and `O_CLOEXEC`, calls `operation`, and closes the file.
pub fn with_open_file<T>(
    path: &CStr,
    flags: OFlags,
    operation: impl FnOnce(BorrowedFd) -> T,
) -> Result<T, Errno> {
    let flags = (flags | OFlags::CLOEXEC).bits();
    // SAFETY: `path` is a C string.
    let descriptor =
        retry_on_intr(|| unsafe { syscall!(SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags, 0) })?;
    // SAFETY: the descriptor stays open until the borrow has ended.
    unsafe {
        let result = operation(BorrowedFd::borrow_raw(descriptor as RawFd));
        let _ = close_descriptor(descriptor as RawFd);
        Ok(result)
    }
}

/// `close(2)`. Dropping an `OwnedFd` would be a cancellation point, and would ignore the error.
///
/// # Safety
/// The caller owns `descriptor` and does not use it again, even if the call fails.
pub(super) unsafe fn close_descriptor(descriptor: RawFd) -> Result<(), Errno> {
    // SAFETY: the caller guarantees ownership.
    unsafe { syscall!(SYS_close, descriptor) }.map(drop)
}

/// Maps `len` bytes from the start of `descriptor`, or anonymous memory, at an address that the kernel chooses.
///
/// # Safety
/// `flags` does not contain `MAP_FIXED`.
pub(super) unsafe fn map_memory<T>(
    len: usize,
    protection: c_int,
    flags: c_int,
    descriptor: RawFd,
) -> Option<NonNull<T>> {
    // SAFETY: a new mapping affects no existing memory.
    let address = unsafe { syscall!(SYS_mmap, 0, len, protection, flags, descriptor, 0) }.ok()?;
    NonNull::new(ptr::with_exposed_provenance_mut(address))
}

/// # Safety
/// The caller owns the `len` bytes mapped at `address`, and does not access them again.
pub(super) unsafe fn unmap_memory<T>(address: *mut T, len: usize) {
    // SAFETY: the caller guarantees ownership.
    let _ = unsafe { syscall!(SYS_munmap, address, len) };
}

/// Sleeps for `duration_ns`, or until a signal handler has run.
pub(super) fn sleep_for(duration_ns: u64) {
    let duration = to_timespec(duration_ns);
    // SAFETY: `duration` is readable, and the remainder is not requested.
    let _ = unsafe { syscall!(SYS_nanosleep, &raw const duration, 0) };
}

/// Blocks while `futex` equals `expected`. It may return early, so the caller must test its condition again.
#[inline]
pub fn wait_on_futex(futex: &AtomicU32, expected: u32, timeout_ns: Option<u64>) {
    let timeout = timeout_ns.map(to_timespec);
    let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: `futex` is readable, and `timeout` is null or readable.
    let _ = unsafe { syscall!(SYS_futex, futex.as_ptr(), operation, expected, timeout) };
}

/// Wakes at most `waiter_count` threads that are in [`wait_on_futex`].
#[inline]
pub fn wake_futex(futex: &AtomicU32, waiter_count: u32) {
    let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel uses only the address. It reads the count as a signed integer.
    let _ = unsafe { syscall!(SYS_futex, futex.as_ptr(), operation, waiter_count.min(c_int::MAX as u32)) };
}

/// Whether no process or thread has the id `pid`.
#[inline]
pub fn has_task_exited(pid: i32) -> bool {
    // SAFETY: signal 0 is never delivered.
    unsafe { syscall!(SYS_kill, pid, 0) == Err(Errno::SRCH) }
}

/// Runs `operation` and restores `errno`, which belongs to the code that a signal handler interrupted.
pub fn preserve_errno<T>(operation: impl FnOnce() -> T) -> T {
    // SAFETY: this is the calling thread's own `errno`.
    let saved_errno = unsafe { *libc::__errno_location() };
    let result = operation();
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = saved_errno };
    result
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::os::fd::AsFd;

    use super::*;
    use crate::sys::clock::read_monotonic_ns;

    #[test]
    fn failed_call_returns_its_error_and_preserves_errno() {
        // SAFETY: this is the calling thread's own `errno`.
        unsafe { *libc::__errno_location() = libc::EDOM };
        assert_eq!(with_open_file(c"/dev/null/file", OFlags::RDONLY, |_| ()), Err(Errno::NOTDIR));
        assert_eq!(io::Error::last_os_error().raw_os_error(), Some(libc::EDOM));
    }

    #[test]
    fn read_at_and_write_at_use_their_offsets() {
        let file = tempfile::tempfile().unwrap();
        let mut buffer = [1; 8];
        assert_eq!(write_at(file.as_fd(), b"abc", 4), Ok(3));
        assert_eq!(read_at(file.as_fd(), &mut buffer, 3), Ok(4));
        assert_eq!(&buffer[..4], b"\0abc");
    }

    #[test]
    fn futex_wait_blocks_until_its_timeout() {
        const TIMEOUT_NS: u64 = 5_000_000;
        let start_ns = read_monotonic_ns();
        wait_on_futex(&AtomicU32::new(7), 7, Some(TIMEOUT_NS));
        assert!(read_monotonic_ns() - start_ns >= TIMEOUT_NS);
    }

    #[test]
    fn has_task_exited_distinguishes_live_and_missing_tasks() {
        assert!(!has_task_exited(std::process::id().cast_signed()));
        assert!(has_task_exited(i32::MAX));
    }
}
