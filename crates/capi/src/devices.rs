//! Listing and describing CPUs and GPUs.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use papi::Result;
use papi::internal::abi::*;
use papi::internal::catalog::component_status;
use papi::internal::components::ComponentId;
use papi::internal::components::sysdetect::{self, DeviceType, Inventory, Value};
use papi::internal::error::{SignalSafeResult, StaticError, static_error};
use papi::internal::runtime::{self, last_error};

use crate::entry::{ffi_initialized, ffi_signal_safe};
use crate::pointers::{check_pointer, write_output};

/// The index of the `sysdetect` component. It is out of range until the first lookup.
static SYSDETECT_INDEX: AtomicUsize = AtomicUsize::new(usize::MAX);

fn check_sysdetect_enabled() -> Result {
    let id = component_status::find_component_by_name(sysdetect::NAME)?;
    SYSDETECT_INDEX.store(id.to_index(), Relaxed);
    component_status::check_enabled(id)
}

/// Advances the calling thread's enumeration of device types, including those with no device.
///
/// @param modifier A mask of `PAPI_DEV_TYPE_ENUM__*`, or `PAPI_DEV_TYPE_ENUM__FIRST` to restart.
/// @param handle Receives the handle of the next device type, or NULL after the last.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, or:
/// @retval PAPI_EINVAL `handle` is NULL, or the enumeration has ended. The next call restarts it.
/// @retval PAPI_ECMP_DISABLED The `sysdetect` component is disabled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_enum_dev_type(modifier: c_int, handle: *mut *mut c_void) -> c_int {
    const END: &StaticError = static_error!(InvalidArgument, "the enumeration has no more device types");
    let is_enabled =
        ComponentId::from_index(SYSDETECT_INDEX.load(Relaxed)).is_some_and(component_status::is_enabled);
    if handle.is_null() || runtime::check_initialized().is_err() || !is_enabled {
        let status = ffi_initialized(|| {
            check_sysdetect_enabled()?;
            Ok(check_pointer(handle).map(drop)?)
        });
        if status != PAPI_OK {
            return status;
        }
    }
    let device_type = DeviceType::get_next_device_type(modifier);
    // SAFETY: `handle` is not NULL, so it is writable.
    unsafe { handle.write(device_type.map_or(ptr::null(), ptr::from_ref).cast_mut().cast()) };
    if device_type.is_some() { PAPI_OK } else { last_error::record_error_silently(END.into()) }
}

/// Gets an attribute of a device type.
///
/// @param handle A handle from `PAPI_enum_dev_type`.
/// @param attribute A `PAPI_DEV_TYPE_ATTR__*` constant.
/// @param value Receives an `int`, or for a CHAR attribute a `const char *` that is never freed.
/// @return `PAPI_OK`, `PAPI_ENOINIT`, or:
/// @retval PAPI_EINVAL `handle` is invalid, or `value` is NULL.
/// @retval PAPI_ENOSUPP `attribute` is unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_dev_type_attr(
    handle: *mut c_void,
    attribute: PAPI_dev_type_attr_e,
    value: *mut c_void,
) -> c_int {
    const UNKNOWN_ATTRIBUTE: &StaticError =
        static_error!(Unsupported, "the attribute is unknown", hint = "pass a PAPI_DEV_TYPE_ATTR__ constant");
    // These attributes need no vendor library.
    let constant = DeviceType::from_handle(handle.cast()).ok().and_then(|device_type| match attribute {
        PAPI_DEV_TYPE_ATTR__INT_PAPI_ID => Some(Value::Uint(device_type.id.cast_unsigned())),
        PAPI_DEV_TYPE_ATTR__CHAR_NAME => device_type.vendor.map(Value::Text),
        _ => None,
    });
    if let Some(constant) = constant {
        // SAFETY: `value` is NULL or writable, with the type of `attribute`.
        return ffi_signal_safe(|| unsafe { write_attribute(value, constant) });
    }
    query_inventory(handle, |inventory| {
        let result = match attribute {
            PAPI_DEV_TYPE_ATTR__INT_VENDOR_ID => Value::Uint(inventory.vendor_id.cast_unsigned()),
            PAPI_DEV_TYPE_ATTR__CHAR_NAME => Value::Text(&*inventory.vendor),
            PAPI_DEV_TYPE_ATTR__INT_COUNT => Value::Uint(inventory.device_count as _),
            PAPI_DEV_TYPE_ATTR__CHAR_STATUS => Value::Text(&*inventory.status),
            _ => return Err(UNKNOWN_ATTRIBUTE),
        };
        // SAFETY: as above.
        unsafe { write_attribute(value, result) }
    })
}

/// Gets an attribute of one device. All CPUs together are device 0 of their type.
///
/// @param handle A handle from `PAPI_enum_dev_type`.
/// @param id The index of the device or, if the attribute says so, of a NUMA node or a thread.
/// @param attribute A `PAPI_DEV_ATTR__*` constant of the device type.
/// @param value Receives an `unsigned int` (UINT), an `unsigned long` (ULONG), or a `const char *`
///   that is never freed (CHAR).
/// @return `PAPI_OK`, `PAPI_ENOINIT`, or:
/// @retval PAPI_EINVAL `handle` is invalid, `id` is out of range, or `value` is NULL.
/// @retval PAPI_ENOSUPP The device type lacks `attribute`, or the driver does not report it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_get_dev_attr(
    handle: *mut c_void,
    id: c_int,
    attribute: PAPI_dev_attr_e,
    value: *mut c_void,
) -> c_int {
    // SAFETY: `value` is NULL or writable, with the type of `attribute`.
    query_inventory(handle, |inventory| unsafe {
        write_attribute(value, inventory.get_value(attribute, id)?)
    })
}

/// Only the first query of a device type detects its devices, and needs the fork guard.
#[inline]
fn query_inventory(handle: *mut c_void, query: impl FnOnce(&'static Inventory) -> SignalSafeResult) -> c_int {
    let device_type = DeviceType::from_handle(handle.cast());
    match device_type.ok().and_then(DeviceType::get_cached_inventory) {
        Some(inventory) => ffi_signal_safe(|| query(inventory)),
        None => ffi_initialized(|| Ok(query(device_type?.try_get_inventory()?)?)),
    }
}

/// # Safety
/// `output` is NULL or writable, with the C type of `value`.
#[inline]
unsafe fn write_attribute(output: *mut c_void, value: Value<&'static CStr>) -> SignalSafeResult {
    // SAFETY: guaranteed by the caller.
    unsafe {
        match value {
            Value::Uint(number) => write_output(output.cast(), number),
            Value::Ulong(number) => write_output(output.cast(), number),
            Value::Text(text) => write_output(output.cast(), text.as_ptr()),
            Value::Unknown => Err(static_error!(
                Unsupported,
                "the device's driver does not report this attribute",
                hint = "try a newer driver"
            )),
        }
    }
}
