//! Named regions.
//!
//! They call the functions behind `papi::Region`, because a C region outlives the call that opens it,
//! and its name need not be UTF-8.

use std::ffi::{c_char, c_int};

use papi::internal::regions::{self, MAX_NAME_LEN};

use crate::entry::{ffi_call, report_error};
use crate::pointers::borrow_string;

// The C and Fortran entry points share these three, so that each is compiled once.

pub(crate) fn begin_region(name: &[u8]) -> c_int {
    ffi_call(|| regions::begin_region(name))
}

pub(crate) fn read_region(name: &[u8]) -> c_int {
    ffi_call(|| regions::read_region(name))
}

pub(crate) fn end_region(name: &[u8]) -> c_int {
    ffi_call(|| regions::end_region(name))
}

/// Opens a region on the calling thread, and initializes the library if needed. Regions count the
/// events in the environment variable `PAPI_EVENTS`, and are written to `papi_hl_output` at exit.
///
/// @param region The name of the region.
/// @return `PAPI_OK`, an error of `PAPI_start` if only times are recorded, or:
/// @retval PAPI_EINVAL `region` is NULL or longer than 16383 bytes.
/// @retval PAPI_ECOUNT The thread has 65536 open regions.
/// @retval PAPI_ESYS The output directory cannot be written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_hl_region_begin(region: *const c_char) -> c_int {
    // SAFETY: `region` is NULL or a C string.
    unsafe { borrow_string(region, MAX_NAME_LEN + 1) }.map_or_else(report_error, begin_region)
}

/// Records the current values of an open region of the calling thread.
///
/// @param region The name of the region. The innermost match is read.
/// @return `PAPI_OK`, the error of a failed `PAPI_hl_region_begin`, an error of `PAPI_read`, or:
/// @retval PAPI_EINVAL `region` is NULL, or no open region has this name.
/// @retval PAPI_EMISC The thread has never opened a region.
/// @retval PAPI_ESYS The record cannot be stored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_hl_read(region: *const c_char) -> c_int {
    // SAFETY: `region` is NULL or a C string.
    unsafe { borrow_string(region, MAX_NAME_LEN + 1) }.map_or_else(report_error, read_region)
}

/// Closes the calling thread's innermost region and records its values.
///
/// @param region The name of that region.
/// @return `PAPI_OK`, an error of `PAPI_hl_read`, or:
/// @retval PAPI_EINVAL `region` is not the name of the innermost open region.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_hl_region_end(region: *const c_char) -> c_int {
    // SAFETY: `region` is NULL or a C string.
    unsafe { borrow_string(region, MAX_NAME_LEN + 1) }.map_or_else(report_error, end_region)
}

/// Releases the calling thread's region counters for other event sets, until its next region opens.
///
/// @return `PAPI_OK`, or:
/// @retval PAPI_EINVAL A region is open.
/// @retval PAPI_ENOEVNT The thread has no region counters.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_hl_stop() -> c_int {
    ffi_call(regions::stop_counting)
}
