//! The `pthread_atfork` handlers. In the child every lock is free, every table is consistent, and the
//! parent's event sets are invalid.

use super::{last_error, threads, user_locks};
use crate::components;
use crate::eventset::table;
use crate::sys::{fork_guard, fork_lock, loader, thread, transient};

extern "C" fn prepare_fork() {
    fork_lock::lock_for_fork(fork_guard::describe_forking_thread());
}

extern "C" fn resume_parent() {
    fork_lock::unlock_in_parent();
}

extern "C" fn reset_child() {
    thread::reset_after_fork();
    let _cancel_guard = fork_lock::unlock_in_child(fork_guard::describe_forking_thread());
    let _reentry_guard = fork_guard::block_reentry();
    user_locks::release_all_locks();
    let is_consistent = !fork_lock::has_interrupted_call();
    // SAFETY: the child has one thread. It holds a set's lock only if `fork` was called from a signal handler
    // or a libsde callback inside a counting call, and such a child must exec or exit instead of returning.
    unsafe { table::invalidate_inherited_sets(is_consistent) };
    if is_consistent {
        threads::retain_current_thread();
        components::release_all_resources();
    }
}

/// Runs when the library is loaded, so that our child handler precedes any that calls the library.
#[ctor::ctor(unsafe)]
fn register_fork_handlers() {
    fork_guard::reserve_key();
    last_error::create_key();
    loader::prevent_unload();
    transient::touch_thread_local();
    // SAFETY: the handlers stay valid, since the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(prepare_fork), Some(resume_parent), Some(reset_child)) };
}
