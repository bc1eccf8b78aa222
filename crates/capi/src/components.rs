//! Listing and disabling components. None of these functions needs initialization.

use std::ffi::{c_char, c_int};

use papi::Result;
use papi::internal::abi::PAPI_component_info_t;
use papi::internal::catalog::component_status;
use papi::internal::components::ComponentId;
use papi::internal::runtime::{self, component_info, release};
use papi::internal::sys::call_site::{CallSite, forward_with_call_site};

use crate::entry::ffi_guarded;
use crate::pointers::borrow_name;

/// Counts the components, including disabled ones.
///
/// @return The number of components.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_components() -> c_int {
    ComponentId::COUNT as c_int
}

/// Describes a component. The struct is never freed.
///
/// @param component An index below `PAPI_num_components()`.
/// @return The description, or NULL if `component` is out of range.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub extern "C" fn PAPI_get_component_info(component: c_int) -> *const PAPI_component_info_t {
    forward_with_call_site!(get_component_info)
}

extern "C" fn get_component_info(component: c_int, site: CallSite) -> *const PAPI_component_info_t {
    if let Some(release) = release::get_cached_release(site)
        && let Some(id) = ComponentId::from_index(component as usize)
        && let Some(info) = component_info::get_cached_info(id, release)
    {
        return info;
    }
    ffi_guarded(|| {
        let id = component_status::check_index(component)?;
        Ok(component_info::get_info_for_release(id, release::resolve_release(site)).cast_const())
    })
}

fn find_component(name: &[u8]) -> Result<ComponentId> {
    component_status::find_component_by_name(&String::from_utf8_lossy(name))
}

/// Looks a component up by name.
///
/// @param component_name The component's `name`, in any letter case.
/// @return The index of the component, or:
/// @retval PAPI_EINVAL `component_name` is NULL or longer than 1023 bytes.
/// @retval PAPI_ENOCMP No component has this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_component_index(component_name: *const c_char) -> c_int {
    // SAFETY: `component_name` is NULL or a C string.
    ffi_guarded(|| find_component(unsafe { borrow_name(component_name) }?))
}

/// Disables a component for the rest of the process. Call it before `PAPI_library_init`.
///
/// @param component The index of the component.
/// @return `PAPI_OK`, `PAPI_ENOCMP`, or:
/// @retval PAPI_ENOINIT The library is already initialized.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_disable_component(component: c_int) -> c_int {
    ffi_guarded(|| runtime::disable_component(component_status::check_index(component)?))
}

/// Like `PAPI_disable_component`, by name.
///
/// @param component_name The component's `name`, in any letter case.
/// @return `PAPI_OK`, `PAPI_ENOCMP`, or:
/// @retval PAPI_EINVAL `component_name` is NULL or longer than 1023 bytes.
/// @retval PAPI_ENOINIT The library is already initialized.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_disable_component_by_name(component_name: *const c_char) -> c_int {
    // SAFETY: `component_name` is NULL or a C string.
    ffi_guarded(|| runtime::disable_component(find_component(unsafe { borrow_name(component_name) }?)?))
}
