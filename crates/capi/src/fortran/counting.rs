//! Counting and timers. Like their C entry points, these subroutines allocate nothing.

use std::ffi::{c_int, c_longlong};

use super::arguments::*;
use super::subroutine::define_subroutines;
use crate::counting::*;
use crate::timers::*;

define_subroutines! {
    start START (event_set: Int) -> status: c_int = PAPI_start(event_set);
    stop STOP (event_set: Int, values: Array<c_longlong>) -> status: c_int = PAPI_stop(event_set, values);
    read READ (event_set: Int, values: Array<c_longlong>) -> status: c_int = PAPI_read(event_set, values);
    read_ts READ_TS (event_set: Int, values: Array<c_longlong>, cycles: Out<c_longlong>) -> status: c_int =
        PAPI_read_ts(event_set, values, cycles.as_ptr());
    accum ACCUM (event_set: Int, values: Array<c_longlong>) -> status: c_int = PAPI_accum(event_set, values);
    reset RESET (event_set: Int) -> status: c_int = PAPI_reset(event_set);
    write WRITE (event_set: Int, values: InArray<c_longlong>) -> status: c_int = PAPI_write(event_set, values);

    get_real_cyc GET_REAL_CYC () -> cycles: c_longlong = PAPI_get_real_cyc();
    get_real_nsec GET_REAL_NSEC () -> nanoseconds: c_longlong = PAPI_get_real_nsec();
    get_real_usec GET_REAL_USEC () -> microseconds: c_longlong = PAPI_get_real_usec();
    get_virt_cyc GET_VIRT_CYC () -> cycles: c_longlong = PAPI_get_virt_cyc();
    get_virt_usec GET_VIRT_USEC () -> microseconds: c_longlong = PAPI_get_virt_usec();
}
