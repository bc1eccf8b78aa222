//! Times the C entry points, so that a measured cost is what a C program pays.

use std::ffi::{CStr, c_int};
use std::hint::black_box;
use std::process::ExitCode;

use anyhow::Result;
use papi::EventSet;
use papi::internal::abi::PAPI_OK;
use papi::internal::components::MAX_EVENTS;
use papi_capi::counting::{PAPI_accum, PAPI_read, PAPI_read_ts, PAPI_reset, PAPI_start, PAPI_stop};
use papi_capi::errors::PAPIX_last_error;

use super::timing::Timings;
use crate::errors::print_error;

#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    StartStop,
    Read,
    ReadTs,
    Accum,
    Reset,
}

impl Call {
    pub const ALL: [Call; 5] = [Call::StartStop, Call::Read, Call::ReadTs, Call::Accum, Call::Reset];

    pub fn get_name(self) -> &'static str {
        ["PAPI_start/stop", "PAPI_read", "PAPI_read_ts", "PAPI_accum", "PAPI_reset"][self as usize]
    }
}

/// An error as the C interface reports it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct CallError {
    code: c_int,
    message: String,
}

fn check_status(code: c_int) -> Result<()> {
    if code == PAPI_OK {
        return Ok(());
    }
    // SAFETY: the C string is valid until this thread's next error.
    let message = unsafe { CStr::from_ptr(PAPIX_last_error()) }.to_string_lossy().into_owned();
    Err(CallError { code, message }.into())
}

/// Times `call` on `set`, which must be stopped.
pub fn time_call(set: &EventSet, call: Call, iteration_count: u32) -> Result<Timings> {
    let (handle, mut values, mut timestamp) = (set.get_handle(), [0; MAX_EVENTS], 0_i64);
    let values_pointer = values.as_mut_ptr();
    // `black_box` prevents inlining, which a C caller would not get.
    let [start, reset] = black_box([PAPI_start, PAPI_reset]);
    let [stop, read, accum] = black_box([PAPI_stop, PAPI_read, PAPI_accum]);
    let read_ts = black_box(PAPI_read_ts as unsafe extern "C" fn(_, _, _) -> _);
    // SAFETY: a set has at most `MAX_EVENTS` values, and `timestamp` is writable.
    let call_once = || unsafe {
        match call {
            Call::StartStop => {
                check_status(start(handle)).and_then(|()| check_status(stop(handle, values_pointer)))
            }
            Call::Read => check_status(read(handle, values_pointer)),
            Call::ReadTs => check_status(read_ts(handle, values_pointer, &raw mut timestamp)),
            Call::Accum => check_status(accum(handle, values_pointer)),
            Call::Reset => check_status(reset(handle)),
        }
    };
    if call == Call::StartStop {
        return Timings::measure_call(iteration_count, call_once);
    }
    set.start()?;
    let timings = Timings::measure_call(iteration_count, call_once)?;
    set.stop(&mut values)?;
    Ok(timings)
}

/// Like PAPI's cost tools, uses the code of a library error as the exit status.
pub fn to_exit_code(program: &str, result: Result<()>) -> Result<ExitCode> {
    let Err(error) = result else { return Ok(ExitCode::SUCCESS) };
    let call_code = error.downcast_ref::<CallError>().map(|error| error.code);
    let Some(code) = call_code.or(error.downcast_ref().map(papi::Error::get_code)) else { return Err(error) };
    print_error(program, &error);
    Ok((code as u8).into())
}
