//! Ownership of a file descriptor, in a program that may close any descriptor and reuse its number.

use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use rustix::io::Errno;

use super::syscall::{close_descriptor, syscall};

/// For each descriptor number below systemd's default hard `RLIMIT_NOFILE`, how many times the library
/// has opened it. It is static because a signal handler may open a perf event. Only touched pages use
/// memory, but all 2 MiB count against `RLIMIT_DATA`.
static GENERATIONS: [AtomicU32; 1 << 19] = [const { AtomicU32::new(0) }; _];
/// The generation of all higher numbers, which never changes.
static UNTRACKED_GENERATION: AtomicU32 = AtomicU32::new(0);

/// A descriptor number that detects its reuse by this library. Reuse by the program needs a check
/// that depends on the file type, so the owner makes that check, and also closes the descriptor.
#[derive(Debug)]
pub struct TrackedDescriptor {
    number: RawFd,
    generation: u32,
    latest_generation: &'static AtomicU32,
}

impl TrackedDescriptor {
    pub fn new(file: OwnedFd) -> Result<TrackedDescriptor, Errno> {
        let number = move_above_standard_streams(file)?.into_raw_fd();
        let (generation, latest_generation) = match GENERATIONS.get(number as usize) {
            Some(latest) => (latest.fetch_add(1, SeqCst).wrapping_add(1), latest),
            None => (0, &UNTRACKED_GENERATION),
        };
        Ok(TrackedDescriptor { number, generation, latest_generation })
    }

    /// Whether a later `TrackedDescriptor` has the same number, which means that the program closed this one.
    #[inline]
    pub fn is_reused(&self) -> bool {
        self.latest_generation.load(SeqCst) != self.generation
    }
}

impl AsRawFd for TrackedDescriptor {
    #[inline]
    fn as_raw_fd(&self) -> RawFd {
        self.number
    }
}

/// Duplicates `file` if its number is 0, 1 or 2. A program that has closed those may still write to
/// them, or expect to reopen them.
pub fn move_above_standard_streams(file: OwnedFd) -> Result<OwnedFd, Errno> {
    const MIN_DESCRIPTOR: RawFd = 3;
    if file.as_raw_fd() >= MIN_DESCRIPTOR {
        return Ok(file);
    }
    // SAFETY: the command takes an integer, and returns a new descriptor.
    let duplicate = unsafe {
        syscall!(SYS_fcntl, file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, MIN_DESCRIPTOR)
            .map(|number| OwnedFd::from_raw_fd(number as RawFd))
    };
    let _ = close_file(file);
    duplicate
}

/// Unlike dropping `file`, this returns the error of `close` and is not a cancellation point.
pub fn close_file(file: OwnedFd) -> Result<(), Errno> {
    // SAFETY: `into_raw_fd` transfers ownership.
    unsafe { close_descriptor(file.into_raw_fd()) }
}
