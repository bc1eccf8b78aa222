//! Initialization, errors, threads and locks.

use std::ffi::{c_int, c_longlong};

use papi::internal::runtime::last_error;

use super::arguments::*;
use super::subroutine::define_subroutines;
use crate::errors::*;
use crate::library::*;
use crate::threads::*;

define_subroutines! {
    /// Pass a variable that holds PAPI_VER_CURRENT. It keeps that value, or receives an error code.
    library_init LIBRARY_INIT (version: InOut<c_int>) @site =
        version.set_value(initialize_library(version.as_ptr().read(), site));
    is_initialized IS_INITIALIZED () -> level: c_int = PAPI_is_initialized();
    shutdown SHUTDOWN () = PAPI_shutdown();
    perror PERROR (prefix: InText[prefix_len]) =
        last_error::print_last_error(prefix.as_bytes());
    set_debug SET_DEBUG (level: Int) -> status: c_int = PAPI_set_debug(level);

    /// Pass a function such as omp_get_thread_num.
    thread_init THREAD_INIT (id_function: IdFunction) -> status: c_int = PAPI_thread_init(id_function);
    thread_id THREAD_ID () -> id: c_longlong = PAPI_thread_id().cast_signed();
    register_thread REGISTER_THREAD () -> status: c_int = PAPI_register_thread();
    unregister_thread UNREGISTER_THREAD () -> status: c_int = PAPI_unregister_thread();
    /// A misspelling that exists in PAPI, for compatibility.
    unregster_thread UNREGSTER_THREAD () -> status: c_int = PAPI_unregister_thread();
    lock LOCK (lock: Int) -> status: c_int = PAPI_lock(lock);
    // PAPI's upper-case symbol for this subroutine is in mixed case.
    unlock UNLOCK | unlock (lock: Int) -> status: c_int = PAPI_unlock(lock);
}
