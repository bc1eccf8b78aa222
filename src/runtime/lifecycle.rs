//! Initialization and shutdown. The caller holds a `ForkGuard`.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::init_level::{INIT_LEVEL, check_initialized};
use super::{component_info, last_error, threads};
use crate::abi::*;
use crate::components::ComponentId;
use crate::error::{Result, ensure, error};
use crate::eventset::{options, overflow, table};
use crate::sys::stack::with_sufficient_stack;
use crate::sys::{lock_mutex, transient};
use crate::{catalog, components};

/// The number of times that the catalog has been unloaded. The lock is held while the level changes.
static UNLOAD_COUNT: Mutex<u64> = Mutex::new(0);

/// The return value of `PAPI_is_initialized`.
pub fn get_init_level() -> c_int {
    INIT_LEVEL.load(Acquire) | if threads::has_id_function() { PAPI_THREAD_LEVEL_INITED } else { 0 }
}

/// Initializes the library at `level`, unless it is initialized. It opens only the files that the
/// environment names, and fails if no file descriptor is free for them.
pub fn try_initialize_library(level: c_int) -> Result {
    const MAX_ATTEMPTS: usize = 4;
    for _ in 0..MAX_ATTEMPTS {
        let initial_unload_count = *lock_mutex(&UNLOAD_COUNT);
        if INIT_LEVEL.load(Acquire) != PAPI_NOT_INITED {
            return Ok(());
        }
        last_error::read_verbose_variable();
        catalog::component_status::read_disable_variable();
        // The files may name events that load libraries, so no lock is held. Threads that race here
        // register the same definitions.
        let load_result = transient::run_with_failure_check(|| with_sufficient_stack(catalog::load_files));
        let mut unload_count = lock_mutex(&UNLOAD_COUNT);
        if INIT_LEVEL.load(Relaxed) != PAPI_NOT_INITED {
            return Ok(());
        }
        if load_result.is_err() {
            *unload_count += 1;
            catalog::unload_catalog();
            return load_result;
        }
        if *unload_count == initial_unload_count {
            table::open_table();
            component_info::invalidate_cache();
            INIT_LEVEL.store(level, Release);
            drop(unload_count);
            threads::register_thread();
            return Ok(());
        }
    }
    Err(error!(
        NotInitialized,
        "PAPI_shutdown was called during each attempt to initialise",
        hint = "call them in order"
    ))
}

/// Like [`try_initialize_library`], for callers whose next call reports the error. Its cause is on standard error.
pub fn initialize_or_warn(level: c_int) {
    let _ = try_initialize_library(level);
}

/// Initializes the library, and raises its level for PAPI 5's high-level interface.
pub fn enter_high_level() -> Result {
    try_initialize_library(PAPI_HIGH_LEVEL_INITED)?;
    let _ = INIT_LEVEL.compare_exchange(PAPI_LOW_LEVEL_INITED, PAPI_HIGH_LEVEL_INITED, Release, Relaxed);
    Ok(())
}

/// Disables `component` for the rest of the process. The library must not be initialized.
pub fn disable_component(component: ComponentId) -> Result {
    ensure!(
        check_initialized().is_err(),
        NotInitialized,
        "components can only be disabled before PAPI_library_init"
    );
    catalog::component_status::disable_component(component);
    component_info::invalidate_cache();
    Ok(())
}

/// Destroys every event set, and unregisters every thread.
pub fn shut_down_library() {
    let mut unload_count = lock_mutex(&UNLOAD_COUNT);
    if INIT_LEVEL.swap(PAPI_NOT_INITED, Release) == PAPI_NOT_INITED {
        return;
    }
    *unload_count += 1;
    components::sde::run_without_callbacks(table::close_table);
    threads::unregister_all_threads();
    catalog::unload_catalog();
    options::restore_defaults();
    overflow::POLL_INTERVAL_NS.store(overflow::DEFAULT_POLL_INTERVAL_NS, Relaxed);
    // A vendor library's shutdown may take the dynamic loader's lock.
    drop(unload_count);
    components::release_all_resources();
    component_info::invalidate_cache();
}
