//! The attributes of all devices of one type, computed once so that a query is a table lookup.

use std::ffi::{CStr, CString, c_int, c_uint, c_ulong};

use crate::error::{Error, SignalSafeResult, static_error};

/// An attribute's value, in the C type that its name specifies.
#[derive(Clone, Copy)]
pub enum Value<Text> {
    Uint(c_uint),
    Ulong(c_ulong),
    Text(Text),
    /// The driver does not report it.
    Unknown,
}

impl Value<CString> {
    pub(super) fn from_number(number: impl TryInto<c_uint>) -> Self {
        number.try_into().map_or(Value::Unknown, Value::Uint)
    }

    pub(super) fn from_text(text: impl Into<Vec<u8>>) -> Self {
        CString::new(text).map_or(Value::Unknown, Value::Text)
    }
}

#[derive(Default)]
pub struct Inventory {
    /// Set for the CPU only.
    pub vendor_id: c_int,
    pub vendor: CString,
    pub device_count: usize,
    pub status: CString,
    /// Indexed by attribute, then by the id of a device, a NUMA node or a thread.
    values: Vec<Vec<Value<CString>>>,
}

impl Inventory {
    pub(super) fn with_device_count(device_count: usize) -> Inventory {
        // Programs compare the status with this string.
        Inventory { device_count, status: c"Device Initialized".into(), ..Inventory::default() }
    }

    pub(super) fn from_error(cause: Error) -> Inventory {
        Inventory { status: CString::new(cause.to_string()).unwrap_or_default(), ..Inventory::default() }
    }

    /// Appends `value` as the value of `attribute` for the next id.
    pub(super) fn push_value(&mut self, attribute: c_int, value: Value<CString>) {
        let index = attribute as usize;
        self.values.resize_with(self.values.len().max(index + 1), Vec::new);
        self.values[index].push(value);
    }

    #[inline]
    pub fn get_value(&self, attribute: c_int, id: c_int) -> SignalSafeResult<Value<&CStr>> {
        (self.device_count > 0).ok_or(static_error!(
            InvalidArgument,
            "there is no device of this type",
            hint = "PAPI_DEV_TYPE_ATTR__CHAR_STATUS says why"
        ))?;
        let values =
            self.values.get(attribute as usize).filter(|values| !values.is_empty()).ok_or(static_error!(
                Unsupported,
                "this device type has no such attribute",
                hint = "pass a PAPI_DEV_ATTR__ constant with the type in its name"
            ))?;
        let value = values.get(id as usize).ok_or(static_error!(
            InvalidArgument,
            "no device, NUMA node or thread has this id",
            hint = "ids run from 0 to one less than their count"
        ))?;
        Ok(match value {
            Value::Uint(number) => Value::Uint(*number),
            Value::Ulong(number) => Value::Ulong(*number),
            Value::Text(text) => Value::Text(text),
            Value::Unknown => Value::Unknown,
        })
    }
}
