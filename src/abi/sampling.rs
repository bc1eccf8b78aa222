//! Overflow handlers and statistical profiles.

use std::ffi::{c_int, c_longlong, c_uint, c_void};

use super::vptr_t;

/// PAPI_overflow: check the threshold on a timer.
pub const PAPI_OVERFLOW_FORCE_SW: c_int = 0x40;
/// PAPI_overflow: use the counter's overflow interrupt.
pub const PAPI_OVERFLOW_HARDWARE: c_int = 0x80;

/// Profile as profil(3) does: one increment for each sample.
pub const PAPI_PROFIL_POSIX: c_int = 0;
/// Discard some samples at random.
pub const PAPI_PROFIL_RANDOM: c_int = 0x1;
/// Weight a sample by the number of thresholds that the count has passed.
pub const PAPI_PROFIL_WEIGHTED: c_int = 0x2;
/// Discard a sample with a probability proportional to its bucket's value.
pub const PAPI_PROFIL_COMPRESS: c_int = 0x4;
/// Buckets of 16 bits, the default.
pub const PAPI_PROFIL_BUCKET_16: c_int = 0x8;
/// Buckets of 32 bits.
pub const PAPI_PROFIL_BUCKET_32: c_int = 0x10;
/// Buckets of 64 bits.
pub const PAPI_PROFIL_BUCKET_64: c_int = 0x20;
/// Check the threshold on a timer.
pub const PAPI_PROFIL_FORCE_SW: c_int = 0x40;
/// Itanium only: sample data addresses.
pub const PAPI_PROFIL_DATA_EAR: c_int = 0x80;
/// Itanium only: sample instruction addresses.
pub const PAPI_PROFIL_INST_EAR: c_int = 0x100;
/// The bits that select a bucket size.
pub const PAPI_PROFIL_BUCKETS: c_int = PAPI_PROFIL_BUCKET_16 | PAPI_PROFIL_BUCKET_32 | PAPI_PROFIL_BUCKET_64;

/// Runs inside a signal handler, with the interrupted address and the signal's ucontext_t.
/// PAPI_get_overflow_event_index decodes the vector.
pub type PAPI_overflow_handler_t = Option<
    unsafe extern "C" fn(
        EventSet: c_int,
        address: *mut c_void,
        overflow_vector: c_longlong,
        context: *mut c_void,
    ),
>;

/// One histogram of PAPI_sprofil.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_sprofil {
    /// The buckets.
    pub pr_base: *mut c_void,
    /// Their total size in bytes.
    pub pr_size: c_uint,
    /// The code address that maps to the first bucket.
    pub pr_off: vptr_t,
    /// 0x10000 gives a bucket to every two bytes of code, 0x8000 to every four, and so on.
    pub pr_scale: c_uint,
}
pub type PAPI_sprofil_t = _papi_sprofil;
