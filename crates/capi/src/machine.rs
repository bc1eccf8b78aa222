//! Descriptions of the machine and the process.

use std::ffi::c_int;
use std::ptr;
use std::sync::Mutex;

use papi::Result;
use papi::internal::abi::*;
use papi::internal::machine::info;
use papi::internal::sys::lock_mutex;

use crate::entry::ffi_guarded;
use crate::pointers::write_output;

/// Describes the processors and their caches. The struct is never freed.
///
/// @return The description, or NULL if the process is out of file descriptors.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_hardware_info() -> *const PAPI_hw_info_t {
    info::get_cached_hardware()
        .map_or_else(|| ffi_guarded(|| Ok(ptr::from_ref(info::try_get_hardware()?))), ptr::from_ref)
}

/// Gets the path of the executable and the addresses of its segments. The struct is never freed.
///
/// @return The description, or NULL if /proc cannot be read.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_executable_info() -> *const PAPI_exe_info_t {
    info::get_cached_executable()
        .map_or_else(|| ffi_guarded(|| Ok(ptr::from_ref(info::get_executable()?))), ptr::from_ref)
}

/// Lists the shared libraries that are currently loaded. The list is never modified or freed.
///
/// @return The list, or NULL if /proc cannot be read.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_shared_lib_info() -> *const PAPI_shlib_info_t {
    ffi_guarded(intern_shared_libraries)
}

/// Lists the loaded libraries. Each distinct list lives forever, because a caller may still be reading it.
pub(crate) fn intern_shared_libraries() -> Result<*const PAPI_shlib_info_t> {
    struct LibraryList {
        /// Points into `maps`.
        info: Box<PAPI_shlib_info_t>,
        maps: Vec<PAPI_address_map_t>,
    }
    // SAFETY: the only pointer that is dereferenced points into the list's own allocation.
    unsafe impl Send for LibraryList {}
    static LISTS: Mutex<Vec<LibraryList>> = Mutex::new(Vec::new());

    fn get_key(map: &PAPI_address_map_t) -> ([vptr_t; 3], &[u8]) {
        ([map.text_start, map.data_start, map.bss_end], text::as_bytes(&map.name))
    }
    let mut maps = info::get_shared_libraries()?;
    let mut lists = lock_mutex(&LISTS);
    let is_equal = |list: &LibraryList| list.maps.iter().map(get_key).eq(maps.iter().map(get_key));
    let index = lists.iter().rposition(is_equal).unwrap_or_else(|| {
        let info = Box::new(PAPI_shlib_info_t { map: maps.as_mut_ptr(), count: maps.len() as c_int });
        lists.push(LibraryList { info, maps });
        lists.len() - 1
    });
    Ok(&raw const *lists[index].info)
}

/// Gets the memory usage of the process.
///
/// @param memory Receives the sizes, in KiB.
/// @return `PAPI_OK`, `PAPI_EINVAL`, or:
/// @retval PAPI_ESYS /proc cannot be read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_dmem_info(memory: *mut PAPI_dmem_info_t) -> c_int {
    // SAFETY: `memory` is NULL or writable.
    ffi_guarded(|| Ok(unsafe { write_output(memory, info::get_memory_usage()?) }?))
}
