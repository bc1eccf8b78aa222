//! The description of the process: its address map and its memory usage.

use std::ffi::{c_char, c_int, c_longlong, c_void};

use super::PAPI_HUGE_STR_LEN;

/// An address in the process. The header template defines this type, for PAPI 5's `caddr_t`.
///
/// cbindgen:ignore
pub type vptr_t = *mut c_void;

/// The segments of one loaded file. Each end is one past the last byte; a missing segment is NULL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_address_map {
    pub name: [c_char; PAPI_HUGE_STR_LEN as usize],
    pub text_start: vptr_t,
    pub text_end: vptr_t,
    pub data_start: vptr_t,
    pub data_end: vptr_t,
    pub bss_start: vptr_t,
    pub bss_end: vptr_t,
}
pub type PAPI_address_map_t = _papi_address_map;

// SAFETY: the addresses are only reported; nothing is owned or reached through them.
unsafe impl Send for _papi_address_map {}
// SAFETY: as for Send.
unsafe impl Sync for _papi_address_map {}

/// The result of PAPI_get_executable_info.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_program_info {
    /// The absolute path. `address_info.name` is the file name.
    pub fullname: [c_char; PAPI_HUGE_STR_LEN as usize],
    pub address_info: PAPI_address_map_t,
}
pub type PAPI_exe_info_t = _papi_program_info;

/// The result of PAPI_get_shared_lib_info: `count` libraries, each named by its path.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _papi_shared_lib_info {
    pub map: *mut PAPI_address_map_t,
    pub count: c_int,
}
pub type PAPI_shlib_info_t = _papi_shared_lib_info;

/// The result of PAPI_get_dmem_info, in KiB unless noted.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct _dmem_t {
    /// The peak of `size`.
    pub peak: c_longlong,
    /// Address space in use.
    pub size: c_longlong,
    pub resident: c_longlong,
    /// The peak of `resident`.
    pub high_water_mark: c_longlong,
    /// The part of `resident` that files and shared memory back.
    pub shared: c_longlong,
    /// The executable's code.
    pub text: c_longlong,
    /// The shared libraries' code.
    pub library: c_longlong,
    /// Private writable memory, apart from the main stack.
    pub heap: c_longlong,
    pub locked: c_longlong,
    pub stack: c_longlong,
    /// In bytes.
    pub pagesize: c_longlong,
    /// Page tables.
    pub pte: c_longlong,
}
pub type PAPI_dmem_info_t = _dmem_t;

/// The PAPIF_DMEM_ constants index the array that PAPIF_get_dmem_info fills.
pub const PAPIF_DMEM_VMPEAK: c_int = 1;
pub const PAPIF_DMEM_VMSIZE: c_int = 2;
pub const PAPIF_DMEM_RESIDENT: c_int = 3;
pub const PAPIF_DMEM_HIGH_WATER: c_int = 4;
pub const PAPIF_DMEM_SHARED: c_int = 5;
pub const PAPIF_DMEM_TEXT: c_int = 6;
pub const PAPIF_DMEM_LIBRARY: c_int = 7;
pub const PAPIF_DMEM_HEAP: c_int = 8;
pub const PAPIF_DMEM_LOCKED: c_int = 9;
pub const PAPIF_DMEM_STACK: c_int = 10;
pub const PAPIF_DMEM_PAGESIZE: c_int = 11;
pub const PAPIF_DMEM_PTE: c_int = 12;
/// The length of that array.
pub const PAPIF_DMEM_MAXVAL: c_int = 12;
