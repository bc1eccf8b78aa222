//! Calls a library's hook that registers its software-defined events, for `papi_native_avail -sde`.

use std::ffi::c_void;
use std::path::Path;

use anyhow::{Context, Result};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

/// The members of libsde's `papi_sde_fptr_struct_t`, in order.
const FUNCTION_NAMES: [&str; 17] = [
    "init",
    "shutdown",
    "register_counter",
    "register_counter_cb",
    "unregister_counter",
    "describe_counter",
    "add_counter_to_group",
    "create_counter",
    "inc_counter",
    "create_recorder",
    "create_counting_set",
    "counting_set_insert",
    "counting_set_remove",
    "record",
    "reset_recorder",
    "reset_counter",
    "get_counter_handle",
];

/// Loads the library at `path`, and never unloads it.
fn load_library(path: &Path) -> Result<&'static Library> {
    // SAFETY: the user asked for this library's code to run.
    Ok(Box::leak(Box::new(unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL) }?)))
}

pub fn register_library_events(path: &Path) -> Result<()> {
    // A library with weak references needs libsde to be loaded first. If libsde is only on that library's
    // run path, it can be found only afterwards.
    let preloaded_libsde = load_library(Path::new("libsde.so.1"));
    let path = if path.exists() { &std::path::absolute(path)? } else { path };
    let library = load_library(path).with_context(|| format!("cannot load {}", path.display()))?;
    let libsde = preloaded_libsde.or_else(|_| load_library(Path::new("libsde.so.1")));
    let libsde = libsde.context("cannot load libsde.so.1; put its directory in LD_LIBRARY_PATH")?;

    let mut functions = [std::ptr::null_mut(); FUNCTION_NAMES.len()];
    for (slot, name) in functions.iter_mut().zip(FUNCTION_NAMES) {
        // SAFETY: only the address is taken.
        *slot = *unsafe { libsde.get::<*mut c_void>(format!("papi_sde_{name}")) }?;
    }
    // SAFETY: this is the hook's signature in sde_lib.h.
    let hook = unsafe {
        library.get::<extern "C" fn(&mut [*mut c_void; 17]) -> *mut c_void>(c"papi_sde_hook_list_events")
    };
    let hook = hook.with_context(|| format!("{} has no papi_sde_hook_list_events", path.display()))?;
    hook(Box::leak(Box::new(functions)));
    Ok(())
}
