//! Named regions. A name is passed as a slice, without a copy.

use std::ffi::c_int;

use super::arguments::*;
use super::subroutine::define_subroutines;
use crate::regions::*;

define_subroutines! {
    hl_region_begin HL_REGION_BEGIN (name: InText[name_len]) -> status: c_int = begin_region(name.as_bytes());
    hl_read HL_READ (name: InText[name_len]) -> status: c_int = read_region(name.as_bytes());
    hl_region_end HL_REGION_END (name: InText[name_len]) -> status: c_int = end_region(name.as_bytes());
    hl_stop HL_STOP () -> status: c_int = PAPI_hl_stop();
}
