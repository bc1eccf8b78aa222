//! A file that the library keeps open between calls, in a program that may close any descriptor.
//!
//! After `closefrom` or `dup2`, the number may refer to any other file, even to a new open of the
//! same path, so neither the number nor the inode identifies it. Two checks together do:
//!
//! - A marker on the open file description shows that an [`OwnedFile`] opened it.
//! - The generation of the descriptor number shows that no later [`OwnedFile`] has that number.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;

use super::descriptor::TrackedDescriptor;
use super::syscall::{close_descriptor, syscall};
use crate::error::{SignalSafeResult, StaticError, static_error};

pub const CLOSED_BY_PROGRAM: &StaticError = static_error!(
    DescriptorClosed,
    "the program closed a file descriptor of this event set",
    hint = "clean the set up and add its events again"
);

const F_SETSIG: c_int = 10;
const F_GETSIG: c_int = 11;
/// The marker is the file's I/O signal, which is never sent without `O_ASYNC`. The C library reserves
/// this signal number for itself, so no file of the program has it.
const MARKER_SIGNAL: usize = 33;

/// Every method is async-signal-safe and preserves `errno`.
pub struct OwnedFile(TrackedDescriptor);

impl OwnedFile {
    pub fn new(file: OwnedFd) -> Result<OwnedFile, Errno> {
        // The generation comes first: an earlier owner of the number that sees the marker also sees it.
        let descriptor = TrackedDescriptor::new(file)?;
        // SAFETY: `F_SETSIG` takes an integer. If it fails, nothing else refers to the descriptor.
        unsafe {
            syscall!(SYS_fcntl, descriptor.as_raw_fd(), F_SETSIG, MARKER_SIGNAL)
                .inspect_err(|_| _ = close_descriptor(descriptor.as_raw_fd()))?;
        }
        Ok(OwnedFile(descriptor))
    }

    /// The descriptor, if it still refers to this file. The check is one system call, which does not
    /// block and has no effect on a file of the program.
    #[inline]
    pub fn get_descriptor(&self) -> SignalSafeResult<BorrowedFd<'_>> {
        // SAFETY: `F_GETSIG` takes no argument and changes nothing.
        let signal = unsafe { syscall!(SYS_fcntl, self.0.as_raw_fd(), F_GETSIG, 0) };
        if signal != Ok(MARKER_SIGNAL) || self.0.is_reused() {
            return Err(CLOSED_BY_PROGRAM);
        }
        // SAFETY: the descriptor is open and ours, and only `drop` closes it.
        Ok(unsafe { BorrowedFd::borrow_raw(self.0.as_raw_fd()) })
    }
}

impl Drop for OwnedFile {
    fn drop(&mut self) {
        if let Ok(descriptor) = self.get_descriptor() {
            // SAFETY: the descriptor is ours, and is not used again.
            let _ = unsafe { close_descriptor(descriptor.as_raw_fd()) };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::fd::FromRawFd;

    use super::*;
    use crate::error::ErrorKind;

    #[test]
    fn stale_owner_neither_uses_nor_closes_a_reused_number() {
        let stale = OwnedFile::new(File::open("/dev/null").unwrap().into()).unwrap();
        let number = stale.get_descriptor().unwrap().as_raw_fd();
        // SAFETY: `dup2` replaces the file behind `number`, as a program may do.
        let replacement = unsafe {
            assert_eq!(libc::dup2(File::open("/dev/null").unwrap().as_raw_fd(), number), number);
            OwnedFd::from_raw_fd(number)
        };
        let get_error_kind = |file: &OwnedFile| file.get_descriptor().err().map(StaticError::get_kind);
        assert_eq!(get_error_kind(&stale), Some(ErrorKind::DescriptorClosed));
        let current = OwnedFile::new(replacement).unwrap();
        assert_eq!(get_error_kind(&stale), Some(ErrorKind::DescriptorClosed));
        drop(stale);
        assert_eq!(get_error_kind(&current), None);
    }
}
