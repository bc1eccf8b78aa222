//! Rates, and PAPI 5's counter subroutines.

use std::ffi::{c_float, c_int, c_longlong};

use super::arguments::*;
use super::subroutine::define_subroutines;
use crate::legacy_counters::*;
use crate::rates::*;

type Real = Out<c_float>;
type Count = Out<c_longlong>;

define_subroutines! {
    ipc IPC (real_time: Real, cpu_time: Real, count: Count, rate: Real) @site -> status: c_int =
        measure_ipc(real_time.as_ptr(), cpu_time.as_ptr(), count.as_ptr(), rate.as_ptr(), site);
    epc EPC (event: RateEvent, real_time: Real, cpu_time: Real, reference: Count, core: Count, count: Count, rate: Real)
        @site -> status: c_int = {
        let [reference, core, count] = [reference, core, count].map(|count| count.as_ptr());
        measure_epc(event, real_time.as_ptr(), cpu_time.as_ptr(), reference, core, count, rate.as_ptr(), site)
    };
    flops_rate FLOPS_RATE (event: RateEvent, real_time: Real, cpu_time: Real, count: Count, rate: Real)
        -> status: c_int = PAPI_flops_rate(event, real_time.as_ptr(), cpu_time.as_ptr(), count.as_ptr(), rate.as_ptr());
    flips_rate FLIPS_RATE (event: RateEvent, real_time: Real, cpu_time: Real, count: Count, rate: Real)
        -> status: c_int = PAPI_flips_rate(event, real_time.as_ptr(), cpu_time.as_ptr(), count.as_ptr(), rate.as_ptr());
    rate_stop RATE_STOP () -> status: c_int = PAPI_rate_stop();

    flops FLOPS (real_time: Real, cpu_time: Real, count: Count, rate: Real) -> status: c_int =
        PAPI_flops(real_time.as_ptr(), cpu_time.as_ptr(), count.as_ptr(), rate.as_ptr());
    flips FLIPS (real_time: Real, cpu_time: Real, count: Count, rate: Real) -> status: c_int =
        PAPI_flips(real_time.as_ptr(), cpu_time.as_ptr(), count.as_ptr(), rate.as_ptr());
    num_counters NUM_COUNTERS () -> number: c_int = PAPI_num_counters();
    start_counters START_COUNTERS (codes: InArray<c_int>, number: Int) -> status: c_int =
        PAPI_start_counters(codes, number);
    read_counters READ_COUNTERS (values: Array<c_longlong>, number: Int) -> status: c_int =
        PAPI_read_counters(values, number);
    accum_counters ACCUM_COUNTERS (values: Array<c_longlong>, number: Int) -> status: c_int =
        PAPI_accum_counters(values, number);
    stop_counters STOP_COUNTERS (values: Array<c_longlong>, number: Int) -> status: c_int =
        PAPI_stop_counters(values, number);
}
