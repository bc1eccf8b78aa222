//! The rate functions. Each initializes the library if necessary.

use std::ffi::{c_float, c_int, c_longlong};

use papi::Result;
use papi::internal::abi::*;
use papi::internal::error::ensure;
use papi::internal::runtime::rates::{self, Interval, MeasurementKind};
use papi::internal::runtime::{self, release};
use papi::internal::sys::call_site::{CallSite, forward_with_call_site};

use crate::entry::ffi_guarded;
use crate::pointers::check_pointer;

/// The output parameters of a rate function. Callers pass one variable for all results that they ignore.
struct Outputs {
    real_seconds: *mut c_float,
    cpu_seconds: *mut c_float,
    count: *mut c_longlong,
    rate: *mut c_float,
}

/// Where the reported times and count start. The rate always covers the time since the previous call.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// As in PAPI 5.
    FirstCall,
    PreviousCall,
}

impl Origin {
    fn from_call_site(site: CallSite) -> Origin {
        let major_version = release::resolve_release(site).to_version() >> 24;
        if major_version < 6 { Origin::FirstCall } else { Origin::PreviousCall }
    }
}

/// Measures and fills `outputs`. Returns the interval since the previous call.
///
/// # Safety
/// Each pointer in `outputs` is NULL or writable.
unsafe fn measure_rate(kind: MeasurementKind, origin: Origin, outputs: Outputs) -> Result<Interval> {
    let (real_seconds, cpu_seconds) =
        (check_pointer(outputs.real_seconds)?, check_pointer(outputs.cpu_seconds)?);
    let (count, rate) = (check_pointer(outputs.count)?, check_pointer(outputs.rate)?);
    let is_cumulative = origin == Origin::FirstCall;
    runtime::try_initialize_library(if is_cumulative {
        PAPI_HIGH_LEVEL_INITED
    } else {
        PAPI_LOW_LEVEL_INITED
    })?;
    let rates = rates::measure_rates(kind)?;
    let reported = if is_cumulative { rates.since_start } else { rates.since_last_call };
    let Interval { cpu_ns, counts: [event_count, cycle_count, _], .. } = rates.since_last_call;
    let divisor = if let MeasurementKind::Rate(_) = kind { cpu_ns as f64 / 1e3 } else { cycle_count as f64 };
    // SAFETY: guaranteed by the caller.
    unsafe {
        real_seconds.write((reported.real_ns as f64 / 1e9) as c_float);
        cpu_seconds.write((reported.cpu_ns as f64 / 1e9) as c_float);
        count.write(reported.counts[0]);
        rate.write(if divisor > 0.0 { (event_count as f64 / divisor) as c_float } else { 0.0 });
    }
    Ok(rates.since_last_call)
}

/// # Safety
/// Each pointer in `outputs` is NULL or writable.
unsafe fn measure_per_second(
    event: c_int,
    valid_events: &[c_int],
    origin: Origin,
    outputs: Outputs,
) -> c_int {
    ffi_guarded(|| {
        ensure!(
            valid_events.contains(&event),
            EventNotFound,
            "event {event:#x} is not one of the three presets that this function accepts"
        );
        // SAFETY: guaranteed by the caller.
        unsafe { measure_rate(MeasurementKind::Rate(event), origin, outputs) }.map(drop)
    })
}

/// Measures floating-point operations on the calling thread, and initializes the library if needed.
/// The first call, or one after a different rate call, starts counting and stores zeros. Each
/// later call reports the interval since the previous one.
///
/// @param event `PAPI_FP_OPS`, `PAPI_SP_OPS` or `PAPI_DP_OPS`.
/// @param real_seconds Receives the elapsed real time.
/// @param cpu_seconds Receives the CPU time of the thread.
/// @param count Receives the number of operations.
/// @param rate Receives millions of operations per second of CPU time.
/// @return `PAPI_OK`, an error of `PAPI_add_event`, `PAPI_start` or `PAPI_read`, or:
/// @retval PAPI_EINVAL A pointer is NULL, or `PAPI_start_counters` is active on this thread.
/// @retval PAPI_ENOEVNT `event` has any other value, or this machine cannot count it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_flops_rate(
    event: c_int,
    real_seconds: *mut c_float,
    cpu_seconds: *mut c_float,
    count: *mut c_longlong,
    rate: *mut c_float,
) -> c_int {
    let outputs = Outputs { real_seconds, cpu_seconds, count, rate };
    // SAFETY: each pointer is NULL or writable.
    unsafe {
        measure_per_second(event, &[PAPI_FP_OPS, PAPI_SP_OPS, PAPI_DP_OPS], Origin::PreviousCall, outputs)
    }
}

/// Like `PAPI_flops_rate`, for floating-point instructions.
///
/// @param event `PAPI_FP_INS`, `PAPI_VEC_SP` or `PAPI_VEC_DP`.
/// @param real_seconds Receives the elapsed real time.
/// @param cpu_seconds Receives the CPU time of the thread.
/// @param count Receives the number of instructions.
/// @param rate Receives millions of instructions per second of CPU time.
/// @return `PAPI_OK`, or an error of `PAPI_flops_rate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_flips_rate(
    event: c_int,
    real_seconds: *mut c_float,
    cpu_seconds: *mut c_float,
    count: *mut c_longlong,
    rate: *mut c_float,
) -> c_int {
    let outputs = Outputs { real_seconds, cpu_seconds, count, rate };
    // SAFETY: each pointer is NULL or writable.
    unsafe {
        measure_per_second(event, &[PAPI_FP_INS, PAPI_VEC_SP, PAPI_VEC_DP], Origin::PreviousCall, outputs)
    }
}

/// From PAPI 5: `PAPI_flops_rate` of `PAPI_FP_OPS`, with times and count since the first call.
///
/// @param real_seconds Receives the elapsed real time.
/// @param cpu_seconds Receives the CPU time of the thread.
/// @param count Receives the number of operations.
/// @param rate Receives millions of operations per second of CPU time, since the previous call.
/// @return `PAPI_OK`, or an error of `PAPI_flops_rate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_flops(
    real_seconds: *mut c_float,
    cpu_seconds: *mut c_float,
    count: *mut c_longlong,
    rate: *mut c_float,
) -> c_int {
    let outputs = Outputs { real_seconds, cpu_seconds, count, rate };
    // SAFETY: each pointer is NULL or writable.
    unsafe { measure_per_second(PAPI_FP_OPS, &[PAPI_FP_OPS], Origin::FirstCall, outputs) }
}

/// From PAPI 5: `PAPI_flips_rate` of `PAPI_FP_INS`, with times and count since the first call.
///
/// @param real_seconds Receives the elapsed real time.
/// @param cpu_seconds Receives the CPU time of the thread.
/// @param count Receives the number of instructions.
/// @param rate Receives millions of instructions per second of CPU time, since the previous call.
/// @return `PAPI_OK`, or an error of `PAPI_flops_rate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn PAPI_flips(
    real_seconds: *mut c_float,
    cpu_seconds: *mut c_float,
    count: *mut c_longlong,
    rate: *mut c_float,
) -> c_int {
    let outputs = Outputs { real_seconds, cpu_seconds, count, rate };
    // SAFETY: each pointer is NULL or writable.
    unsafe { measure_per_second(PAPI_FP_INS, &[PAPI_FP_INS], Origin::FirstCall, outputs) }
}

/// Like `PAPI_flops_rate`, for instructions per cycle. A caller built against PAPI 5 gets the times
/// and the count since the first call.
///
/// @param real_seconds Receives the elapsed real time.
/// @param cpu_seconds Receives the CPU time of the thread.
/// @param count Receives the number of instructions.
/// @param rate Receives the instructions per cycle since the previous call.
/// @return `PAPI_OK`, or an error of `PAPI_flops_rate`.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn PAPI_ipc(
    real_seconds: *mut c_float,
    cpu_seconds: *mut c_float,
    count: *mut c_longlong,
    rate: *mut c_float,
) -> c_int {
    forward_with_call_site!(measure_ipc)
}

pub(crate) unsafe extern "C" fn measure_ipc(
    real_seconds: *mut c_float,
    cpu_seconds: *mut c_float,
    count: *mut c_longlong,
    rate: *mut c_float,
    site: CallSite,
) -> c_int {
    let outputs = Outputs { real_seconds, cpu_seconds, count, rate };
    let kind = MeasurementKind::InstructionsPerCycle;
    // SAFETY: each pointer is NULL or writable.
    ffi_guarded(|| unsafe { measure_rate(kind, Origin::from_call_site(site), outputs) }.map(drop))
}

/// Like `PAPI_ipc`, for any event.
///
/// @param event The code of the event, or 0 for `PAPI_TOT_INS`.
/// @param real_seconds Receives the elapsed real time.
/// @param cpu_seconds Receives the CPU time of the thread.
/// @param reference_cycles Receives `PAPI_REF_CYC` since the previous call, or 0 if the CPU lacks it.
/// @param core_cycles Receives `PAPI_TOT_CYC` since the previous call.
/// @param count Receives the number of events.
/// @param rate Receives the events per core cycle since the previous call.
/// @return `PAPI_OK`, or an error of `PAPI_flops_rate`.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn PAPI_epc(
    event: c_int,
    real_seconds: *mut c_float,
    cpu_seconds: *mut c_float,
    reference_cycles: *mut c_longlong,
    core_cycles: *mut c_longlong,
    count: *mut c_longlong,
    rate: *mut c_float,
) -> c_int {
    forward_with_call_site!(measure_epc)
}

pub(crate) unsafe extern "C" fn measure_epc(
    event: c_int,
    real_seconds: *mut c_float,
    cpu_seconds: *mut c_float,
    reference_cycles: *mut c_longlong,
    core_cycles: *mut c_longlong,
    count: *mut c_longlong,
    rate: *mut c_float,
    site: CallSite,
) -> c_int {
    let outputs = Outputs { real_seconds, cpu_seconds, count, rate };
    let kind = MeasurementKind::EventsPerCycle(if event == 0 { PAPI_TOT_INS } else { event });
    // SAFETY: each pointer is NULL or writable.
    ffi_guarded(|| unsafe {
        let (reference_cycles, core_cycles) = (check_pointer(reference_cycles)?, check_pointer(core_cycles)?);
        let [_, core_count, reference_count] =
            measure_rate(kind, Origin::from_call_site(site), outputs)?.counts;
        core_cycles.write(core_count);
        reference_cycles.write(reference_count);
        Ok(())
    })
}

/// Stops the counting that a rate call started on the calling thread.
///
/// @return `PAPI_OK`, or:
/// @retval PAPI_ENOEVNT The thread is not measuring a rate.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_rate_stop() -> c_int {
    ffi_guarded(rates::stop_rate)
}
