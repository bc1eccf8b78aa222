//! Zero-initialized values of the C structs.

use super::*;

/// A C struct that can be zero-initialized.
///
/// # Safety
///
/// All-zero bytes must be a valid value of the type.
pub unsafe trait Zeroed: Sized {
    /// Zero numbers, empty strings and null pointers.
    fn zeroed() -> Self {
        // SAFETY: the implementer guarantees that zeros are valid.
        unsafe { std::mem::zeroed() }
    }

    /// Like `zeroed`, on the heap and with no copy on the stack.
    fn new_zeroed_box() -> Box<Self> {
        // SAFETY: the implementer guarantees that zeros are valid.
        unsafe { Box::new_zeroed().assume_init() }
    }
}

macro_rules! impl_zeroed {
    ($($name:ty),* $(,)?) => {$(
        // SAFETY: it holds only numbers, raw pointers and optional function pointers.
        unsafe impl Zeroed for $name {}
    )*};
}

impl_zeroed!(
    PAPI_address_map_t,
    PAPI_component_info_t,
    PAPI_dmem_info_t,
    PAPI_event_info_t,
    PAPI_exe_info_t,
    PAPI_hw_info_t,
    PAPI_mh_cache_info_t,
    PAPI_option_t,
);
