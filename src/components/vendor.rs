//! Finds and loads a vendor's shared library, and serializes the calls into it.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use libloading::os::unix::{Library, RTLD_NOW};

use super::worker::WorkerThread;
use crate::error::{Result, SignalSafeResult, StaticError, error, static_error};
use crate::sys::fork_guard::ForkGuard;
use crate::sys::stack::with_large_stack;
use crate::sys::thread::{LOCK_TIMEOUT_NS, get_fork_generation, wait_until};
use crate::sys::{loader, lock_mutex, transient};

pub(super) const VENDOR_TIMEOUT: &StaticError = static_error!(
    System,
    "the vendor's library has not responded for two seconds",
    hint = "check the device, and try again"
);

pub struct Vendor {
    /// The environment variables that may name its installation prefix. There is at least one.
    root_variables: &'static [&'static str],
    pub(super) worker: WorkerThread,
    /// 0 if unlocked. Otherwise 1 plus the fork generation of the process that locked it.
    lock_state: AtomicU32,
}

pub struct VendorGuard<'a>(&'a Vendor);

impl Drop for VendorGuard<'_> {
    fn drop(&mut self) {
        self.0.lock_state.store(0, Release);
    }
}

impl Vendor {
    pub const fn new(thread_name: &'static str, root_variables: &'static [&'static str]) -> Vendor {
        Vendor { root_variables, worker: WorkerThread::new(thread_name), lock_state: AtomicU32::new(0) }
    }

    /// The paths to pass to `dlopen`, in order: the first of `names` that exists under a root, or else all of
    /// `names`.
    pub fn get_library_paths(&self, names: &[&str]) -> Vec<PathBuf> {
        let roots = self.root_variables.iter().filter_map(|variable| loader::get_library_path(variable));
        let directories =
            roots.flat_map(|root| ["lib64", "lib", "lib/Linux", "."].map(|directory| root.join(directory)));
        let mut files = directories.flat_map(|directory| names.iter().map(move |name| directory.join(name)));
        files
            .find(|file| file.is_file())
            .map_or_else(|| names.iter().map(PathBuf::from).collect(), |file| vec![file])
    }

    /// Loads the first of `paths` that `dlopen` accepts. `install_hint` says how to obtain the library. Call
    /// this and [`load_function`] inside [`loader::with_loader`].
    pub fn load_library(
        &self,
        paths: &[PathBuf],
        flags: i32,
        install_hint: &str,
    ) -> Result<(&'static Library, PathBuf)> {
        transient::check_descriptor_available()?;
        loader::check_can_load().map_err(|cause| error!(Unsupported, "{cause}", hint = "link it without"))?;
        let mut first_error = None;
        for path in paths {
            // SAFETY: the user has requested this library's events, which requires running its code.
            match unsafe { Library::open(Some(path), RTLD_NOW | flags) } {
                Ok(library) => return Ok((pin_library(library), path.clone())),
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        let cause = first_error.as_ref().and_then(std::error::Error::source).map(ToString::to_string);
        let name = paths.first().map_or(Path::new(""), PathBuf::as_path).display();
        let root = self.root_variables[0];
        Err(error!(
            Unsupported,
            "cannot load {name}",
            hint = "{install_hint}, or set {root} ({})",
            cause.unwrap_or_default()
        ))
    }

    fn check_not_forked_in_call(&self) -> SignalSafeResult {
        [0, get_fork_generation() + 1].contains(&self.lock_state.load(Relaxed)).ok_or(static_error!(
            System,
            "this process was forked in the middle of a call to the vendor's library",
            hint = "exec before using it"
        ))
    }

    /// Runs `discover`, which loads and initializes the library, without the lock.
    pub(super) fn run_discovery<T>(&self, discover: impl FnOnce() -> T) -> Result<T> {
        self.check_not_forked_in_call()?;
        Ok(loader::with_loader(discover)?)
    }

    /// Locks the library during a discovery. A timeout is transient, so it is not cached as the discovery's
    /// result.
    pub fn lock_for_discovery(&self) -> SignalSafeResult<VendorGuard<'_>> {
        self.lock_library().inspect_err(|&cause| transient::record_failure(cause))
    }

    /// Waits up to `LOCK_TIMEOUT_NS` for other threads' calls. The holder must not call the dynamic loader.
    pub(super) fn lock_library(&self) -> SignalSafeResult<VendorGuard<'_>> {
        self.check_not_forked_in_call()?;
        let locked_state = get_fork_generation() + 1;
        let is_locked = wait_until(LOCK_TIMEOUT_NS, || {
            self.lock_state.compare_exchange(0, locked_state, Acquire, Relaxed).is_ok()
        });
        if is_locked { Ok(VendorGuard(self)) } else { Err(VENDOR_TIMEOUT) }
    }

    /// Drops `resource`, which owns handles of the library, under the lock. Leaks it if `fork_generation` is
    /// a parent process's or the lock times out.
    pub(super) fn drop_under_lock<T>(&self, fork_generation: u32, resource: T) {
        match (fork_generation == get_fork_generation()).then(|| self.lock_library()) {
            Some(Ok(_guard)) => with_large_stack(|| drop(resource)),
            _ => std::mem::forget(resource),
        }
    }

    /// Like [`Vendor::drop_under_lock`], but drops without the lock, since the destructor may call the dynamic
    /// loader.
    pub(super) fn drop_with_loader<T>(&self, fork_generation: u32, resource: T) {
        let resource = ManuallyDrop::new(resource);
        if fork_generation == get_fork_generation() && self.lock_library().is_ok() {
            let _ = loader::with_loader(|| drop(ManuallyDrop::into_inner(resource)));
        }
    }
}

/// A library is never unloaded: its threads and exit handlers may still run. Each initialization loads it
/// again and gets the same handle.
fn pin_library(library: Library) -> &'static Library {
    static LOADED: Mutex<BTreeMap<usize, &'static Library>> = Mutex::new(BTreeMap::new());
    let handle = library.into_raw();
    // SAFETY: `handle` came from `dlopen`.
    let leak_library = || &*Box::leak(Box::new(unsafe { Library::from_raw(handle) }));
    // The caller holds no `ForkGuard`, and a forked child must not inherit a locked mutex.
    let Ok(_fork_guard) = ForkGuard::try_new() else { return leak_library() };
    lock_mutex(&LOADED).entry(handle.addr()).or_insert_with(leak_library)
}

/// # Safety
/// `F` is the type of a pointer to the function `name`.
pub unsafe fn load_function<F: Copy>(library: &'static Library, name: &str) -> Result<F> {
    // SAFETY: the caller guarantees the type, and the library stays loaded.
    let symbol = unsafe { library.get::<F>(name) };
    symbol
        .map(|symbol| *symbol)
        .map_err(|_| error!(Unsupported, "the library lacks {name}", hint = "install a newer one"))
}
