//! Looking up, enumerating and describing events.

use std::ffi::c_int;

use papi::internal::abi::text::as_bytes;
use papi::internal::abi::{PAPI_event_info_t, Zeroed};
use papi::internal::catalog;

use super::arguments::*;
use super::subroutine::define_subroutines;
use crate::entry::{ffi_guarded, ffi_initialized};
use crate::events::*;

define_subroutines! {
    event_name_to_code EVENT_NAME_TO_CODE (name: InText[name_len], code: Out<c_int>) -> status: c_int =
        name.with_c_string(|name| PAPI_event_name_to_code(name, code.as_ptr()));
    event_code_to_name EVENT_CODE_TO_NAME (code: Int, name: OutText[name_len]) -> status: c_int =
        ffi_guarded(|| catalog::get_event_name(code).map(|text| name.set_value(&*text)));
    query_event QUERY_EVENT (code: Int) -> status: c_int = PAPI_query_event(code);
    query_named_event QUERY_NAMED_EVENT (name: InText[name_len]) -> status: c_int =
        name.with_c_string(|name| PAPI_query_named_event(name));
    enum_event ENUM_EVENT (code: InOut<c_int>, modifier: Int) @site -> status: c_int =
        enumerate_event(code.as_ptr(), modifier, site);

    /// Stores these fields of PAPI_event_info_t. The flags argument is unused.
    get_event_info GET_EVENT_INFO (
        code: Int,
        symbol: OutText[symbol_len],
        long_descr: OutText[long_len],
        short_descr: OutText[short_len],
        count: Out<c_int>,
        note: OutText[note_len],
        flags: Unused,
    ) -> status: c_int = ffi_initialized(|| {
        let _ = flags;
        let mut info = PAPI_event_info_t::new_zeroed_box();
        describe_event(code, &mut info)?;
        symbol.set_value(as_bytes(&info.symbol));
        long_descr.set_value(as_bytes(&info.long_descr));
        short_descr.set_value(as_bytes(&info.short_descr));
        count.set_value(info.count.cast_signed());
        note.set_value(as_bytes(&info.note));
        Ok(())
    });
}
