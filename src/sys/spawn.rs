//! Detached pthreads. Starting a `std::thread` takes the dynamic loader's lock, which a constructor
//! that waits for the thread already holds.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{io, ptr};

use super::fork_guard;

type ThreadBody = Box<dyn FnOnce() + Send>;

/// Runs `body` on a new detached thread with a stack of at least `min_stack_bytes`. The thread inherits
/// the caller's signal mask. It may hold locks while it allocates, so it refuses re-entry into the library.
pub fn spawn_detached_thread(min_stack_bytes: usize, body: ThreadBody) -> io::Result<()> {
    extern "C" fn run_body(body: *mut c_void) -> *mut c_void {
        let _reentry_guard = fork_guard::block_reentry();
        // SAFETY: `spawn_detached_thread` transferred this box to the thread.
        let body = unsafe { Box::from_raw(body.cast::<ThreadBody>()) };
        let _ = catch_unwind(AssertUnwindSafe(body));
        ptr::null_mut()
    }
    let body = Box::into_raw(Box::new(body));
    let (mut attributes, mut thread, mut stack_bytes) = (MaybeUninit::uninit(), MaybeUninit::uninit(), 0);
    // SAFETY: the attributes are initialized first, and the thread owns `body` only if it starts.
    unsafe {
        let attributes = attributes.as_mut_ptr();
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_getstacksize(attributes, &mut stack_bytes);
        libc::pthread_attr_setstacksize(attributes, stack_bytes.max(min_stack_bytes));
        libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED);
        let status = libc::pthread_create(thread.as_mut_ptr(), attributes, run_body, body.cast());
        libc::pthread_attr_destroy(attributes);
        if status != 0 {
            drop(Box::from_raw(body));
            return Err(io::Error::from_raw_os_error(status));
        }
    }
    Ok(())
}
