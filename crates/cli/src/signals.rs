//! Signal dispositions and masks. All functions except `restore_sigpipe_before_exec` are async-signal-safe.

use std::ffi::{c_int, c_void};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use libc::{SIGPIPE, siginfo_t, sigset_t};

pub enum Disposition {
    Default,
    Ignore,
    Catch(extern "C" fn(c_int, &siginfo_t, *mut c_void)),
}

static WAS_SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);

/// Runs before Rust's runtime, which overwrites the disposition with `SIG_IGN`.
#[ctor::ctor(unsafe)]
fn save_sigpipe() {
    WAS_SIGPIPE_IGNORED.store(swap_disposition(SIGPIPE, Disposition::Default), Relaxed);
}

/// Restores the SIGPIPE disposition that this process inherited.
pub fn restore_sigpipe() {
    let was_ignored = WAS_SIGPIPE_IGNORED.load(Relaxed);
    swap_disposition(SIGPIPE, if was_ignored { Disposition::Ignore } else { Disposition::Default });
}

/// Makes `command` call `restore_sigpipe` after the standard library has reset the disposition.
pub fn restore_sigpipe_before_exec(command: &mut Command) {
    let restore = || {
        restore_sigpipe();
        Ok(())
    };
    // SAFETY: `restore_sigpipe` is async-signal-safe.
    unsafe { command.pre_exec(restore) };
}

pub fn set_default_action(signal: c_int) {
    swap_disposition(signal, Disposition::Default);
}

/// Sets the disposition of `signal`, and returns whether it was ignored before.
pub fn swap_disposition(signal: c_int, disposition: Disposition) -> bool {
    let handler = match disposition {
        Disposition::Default => libc::SIG_DFL,
        Disposition::Ignore => libc::SIG_IGN,
        Disposition::Catch(handler) => handler as usize,
    };
    // SAFETY: zeros are an empty mask and no flags, and `handler` has the parameters of `SA_SIGINFO`.
    unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigaction(signal, &action, &mut previous);
        previous.sa_sigaction == libc::SIG_IGN
    }
}

/// Blocks every signal on the calling thread, and returns the previous mask.
pub fn block_all_signals() -> sigset_t {
    // SAFETY: both sets are valid.
    unsafe {
        let (mut all, mut previous) = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut previous);
        previous
    }
}

pub fn set_mask(mask: &sigset_t) {
    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, ptr::null_mut()) };
}

pub fn unblock_all_signals() {
    // SAFETY: zeros are the empty set.
    set_mask(&unsafe { mem::zeroed() });
}

/// Takes the default action of `signal`, also inside its handler.
pub fn raise_with_default_action(signal: c_int) {
    set_default_action(signal);
    unblock_all_signals();
    // SAFETY: `raise` accesses no memory.
    unsafe { libc::raise(signal) };
}
