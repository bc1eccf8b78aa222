//! Thread ids, thread-specific storage and user locks.

use std::ffi::{c_int, c_ulong, c_void};

/// The first pointer that each thread can store.
pub const PAPI_USR1_TLS: c_int = 0;
/// The second pointer that each thread can store.
pub const PAPI_USR2_TLS: c_int = 1;
/// The slot reserved for the high-level calls.
pub const PAPI_TLS_HIGH_LEVEL: c_int = 2;
/// The number of slots of a thread.
pub const PAPI_NUM_TLS: c_int = 3;
/// Added to a slot, fetches it from every thread into a PAPI_all_thr_spec_t.
pub const PAPI_TLS_ALL_THREADS: c_int = 0x10;
/// Another name for PAPI_USR1_TLS.
pub const PAPI_TLS_USR1: c_int = PAPI_USR1_TLS;
/// Another name for PAPI_USR2_TLS.
pub const PAPI_TLS_USR2: c_int = PAPI_USR2_TLS;
/// Another name for PAPI_NUM_TLS.
pub const PAPI_TLS_NUM: c_int = PAPI_NUM_TLS;
/// PAPI 5's name for PAPI_TLS_HIGH_LEVEL.
pub const PAPI_HIGH_LEVEL_TLS: c_int = PAPI_TLS_HIGH_LEVEL;

/// The first lock for PAPI_lock.
pub const PAPI_USR1_LOCK: c_int = 0;
/// The second lock for PAPI_lock.
pub const PAPI_USR2_LOCK: c_int = 1;
/// The number of user locks.
pub const PAPI_NUM_LOCK: c_int = 2;
/// Another name for PAPI_USR1_LOCK.
pub const PAPI_LOCK_USR1: c_int = PAPI_USR1_LOCK;
/// Another name for PAPI_USR2_LOCK.
pub const PAPI_LOCK_USR2: c_int = PAPI_USR2_LOCK;
/// Another name for PAPI_NUM_LOCK.
pub const PAPI_LOCK_NUM: c_int = PAPI_NUM_LOCK;

/// The result of the function that was passed to PAPI_thread_init.
pub type PAPI_thread_id_t = c_ulong;

/// One storage slot of every thread. The caller provides the arrays.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_all_thr_spec {
    /// In: the length of the arrays. Out: the entries filled.
    pub num: c_int,
    pub id: *mut PAPI_thread_id_t,
    pub data: *mut *mut c_void,
}
pub type PAPI_all_thr_spec_t = _papi_all_thr_spec;
