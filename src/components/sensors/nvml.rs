//! `nvml`: the power, energy, temperature, clocks and memory of NVIDIA GPUs.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use nvml_wrapper::enum_wrappers::device::Clock::{Graphics, Memory, SM};
use nvml_wrapper::enum_wrappers::device::EccCounter::Volatile;
use nvml_wrapper::enum_wrappers::device::MemoryError::{self, Corrected, Uncorrected};
use nvml_wrapper::enum_wrappers::device::MemoryLocation::{self, L1Cache, L2Cache, RegisterFile};
use nvml_wrapper::enum_wrappers::device::{PerformanceState, TemperatureSensor};
use nvml_wrapper::error::{NvmlError, nvml_sym, nvml_try};
use nvml_wrapper::{Device, Nvml};
use nvml_wrapper_sys::bindings::field_id::{NVML_FI_DEV_POWER_AVERAGE, NVML_FI_DEV_POWER_INSTANT};
use nvml_wrapper_sys::bindings::{
    NVML_POWER_SCOPE_GPU, NVML_POWER_SCOPE_MEMORY, nvmlFieldValue_t, nvmlReturn_t,
};

use super::adapter::{self, Event, Input, InputReader, Sensor};
use crate::components::vendor::Vendor;
use crate::error::{Error, Result, SignalSafeResult, StaticError, error, static_error};
use crate::sys::owned_file::OwnedFile;
use crate::sys::transient;

pub static SENSOR: Sensor =
    Sensor::new("nvml", "NVIDIA GPUs, through the management library", discover_events, |name| {
        name.contains(":device_")
    })
    .with_vendor(&LIBNVML);

static LIBNVML: Vendor = Vendor::new("papi-nvml", &["PAPI_NVML_ROOT", "PAPI_CUDA_ROOT"]);

const ENERGY_EVENT: &str = "total_energy_consumption";
const POWER_LIMIT_EVENT: &str = "power_management_limit";
/// Pairs of our name and another spelling that PAPI has used.
const ALIASES: [(&str, &str); 2] =
    [(ENERGY_EVENT, "energy_consumption"), ("l1_double_ecc_errors", "1l_double_ecc_errors")];

const INVALID_LIMIT: &StaticError = static_error!(
    InvalidArgument,
    "NVML refused the value",
    hint = "keep a power limit between power_management_limit_constraint_min and _max"
);

type QueryResult = Result<u64, NvmlError>;
/// The name, the units, the description, and the NVML call.
type Query = (&'static str, &'static str, &'static str, fn(&Device) -> QueryResult);

#[rustfmt::skip]
const QUERIES: [Query; 30] = [
    ("graphics_clock", "MHz", "Graphics clock", |gpu| Ok(gpu.clock_info(Graphics)?.into())),
    ("sm_clock", "MHz", "Multiprocessor clock", |gpu| Ok(gpu.clock_info(SM)?.into())),
    ("memory_clock", "MHz", "Memory clock", |gpu| Ok(gpu.clock_info(Memory)?.into())),
    ("graphics_max_clock", "MHz", "Highest graphics clock", |gpu| Ok(gpu.max_clock_info(Graphics)?.into())),
    ("sm_max_clock", "MHz", "Highest multiprocessor clock", |gpu| Ok(gpu.max_clock_info(SM)?.into())),
    ("memory_max_clock", "MHz", "Highest memory clock", |gpu| Ok(gpu.max_clock_info(Memory)?.into())),
    ("total_memory", "bytes", "Memory fitted", |gpu| Ok(gpu.memory_info()?.total)),
    ("unallocated_memory", "bytes", "Memory free", |gpu| Ok(gpu.memory_info()?.free)),
    ("allocated_memory", "bytes", "Memory in use or reserved", |gpu| gpu.memory_info().map(|memory| memory.total.saturating_sub(memory.free))),
    ("gpu_utilization", "%", "Share of recent time in which a kernel ran", |gpu| Ok(gpu.utilization_rates()?.gpu.into())),
    ("memory_utilization", "%", "Share of recent time in which memory was busy", |gpu| Ok(gpu.utilization_rates()?.memory.into())),
    ("fan_speed", "%", "Speed of the first fan, against its highest", |gpu| Ok(gpu.fan_speed(0)?.into())),
    ("pstate", "", "Performance state, from 0 (fastest) to 15", read_performance_state),
    ("temperature", "degrees C", "Temperature of the chip", |gpu| Ok(gpu.temperature(TemperatureSensor::Gpu)?.into())),
    ("power", "mW", "Power drawn by the board", |gpu| Ok(gpu.power_usage()?.into())),
    ("gpu_inst_power", "mW", "Power drawn just now", |gpu| read_power_field(gpu, NVML_FI_DEV_POWER_INSTANT, NVML_POWER_SCOPE_GPU)),
    ("gpu_memory_avg_power", "mW", "Recent mean power of the memory", |gpu| read_power_field(gpu, NVML_FI_DEV_POWER_AVERAGE, NVML_POWER_SCOPE_MEMORY)),
    (ENERGY_EVENT, "mJ", "Energy used", |gpu| gpu.total_energy_consumption()),
    (POWER_LIMIT_EVENT, "mW", "Power limit, which PAPI_write sets", |gpu| Ok(gpu.power_management_limit()?.into())),
    ("power_management_limit_constraint_min", "mW", "Lowest power limit", |gpu| Ok(gpu.power_management_limit_constraints()?.min_limit.into())),
    ("power_management_limit_constraint_max", "mW", "Highest power limit", |gpu| Ok(gpu.power_management_limit_constraints()?.max_limit.into())),
    ("total_ecc_errors", "", "Corrected errors since the driver loaded", |gpu| gpu.total_ecc_errors(Corrected, Volatile)),
    ("l1_single_ecc_errors", "", "Corrected errors in the L1 cache", |gpu| read_ecc_errors(gpu, Corrected, L1Cache)),
    ("l2_single_ecc_errors", "", "Corrected errors in the L2 cache", |gpu| read_ecc_errors(gpu, Corrected, L2Cache)),
    ("memory_single_ecc_errors", "", "Corrected errors in memory", |gpu| read_ecc_errors(gpu, Corrected, MemoryLocation::Device)),
    ("regfile_single_ecc_errors", "", "Corrected errors in registers", |gpu| read_ecc_errors(gpu, Corrected, RegisterFile)),
    ("l1_double_ecc_errors", "", "Uncorrected errors in the L1 cache", |gpu| read_ecc_errors(gpu, Uncorrected, L1Cache)),
    ("l2_double_ecc_errors", "", "Uncorrected errors in the L2 cache", |gpu| read_ecc_errors(gpu, Uncorrected, L2Cache)),
    ("memory_double_ecc_errors", "", "Uncorrected errors in memory", |gpu| read_ecc_errors(gpu, Uncorrected, MemoryLocation::Device)),
    ("regfile_double_ecc_errors", "", "Uncorrected errors in registers", |gpu| read_ecc_errors(gpu, Uncorrected, RegisterFile)),
];

fn read_ecc_errors(gpu: &Device, kind: MemoryError, location: MemoryLocation) -> QueryResult {
    gpu.memory_error_counter(kind, Volatile, location)
}

fn read_performance_state(gpu: &Device) -> QueryResult {
    match gpu.performance_state()? {
        PerformanceState::Unknown => Err(NvmlError::NotSupported),
        state => Ok(state.as_c().into()),
    }
}

/// The corresponding call of nvml-wrapper cannot select a `scope`.
fn read_power_field(gpu: &Device, field: u32, scope: u32) -> QueryResult {
    let get_field_values = nvml_sym(gpu.nvml().lib().nvmlDeviceGetFieldValues.as_ref())?;
    // SAFETY: zeros are a valid request, the handle is valid, and a power field is an unsigned int.
    unsafe {
        let mut request = nvmlFieldValue_t { fieldId: field, scopeId: scope, ..std::mem::zeroed() };
        nvml_try(get_field_values(gpu.handle(), 1, &mut request))?;
        nvml_try(request.nvmlReturn).map(|()| request.value.uiVal.into())
    }
}

/// NVML is thread-safe, and its initialization calls the dynamic loader, so this does not lock `LIBNVML`.
fn discover_events() -> Result<Vec<Event>> {
    let paths = crate::sys::loader::get_library_path("PAPI_NVML_MAIN").map_or_else(
        || LIBNVML.get_library_paths(&["libnvidia-ml.so.1", "libnvidia-ml.so"]),
        |file| vec![file],
    );
    let (_, path) = LIBNVML.load_library(&paths, 0, "install NVIDIA's driver")?;
    let session =
        Arc::new(Session::new(Nvml::builder().lib_path(path.as_os_str()).init().map_err(to_init_error)?)?);
    let nvml = session.get_nvml()?;
    let mut events = Vec::new();
    for index in 0..nvml.device_count().map_err(to_init_error)? {
        // The count includes GPUs that belong to other jobs.
        let Ok(gpu) = nvml.device_by_index(index) else { continue };
        let Ok(model) = gpu.name() else { continue };
        let format_name = |base_name: &str| format!("{}:device_{index}:{base_name}", model.replace(' ', "_"));
        let session = session.clone();
        let input = Input::new(move |fields| {
            Ok(GpuReader { session: session.clone(), index, fields: fields.to_vec() })
        });
        let input = input.with_vendor(&LIBNVML, Duration::ZERO);
        for (field, &(base_name, units, description, query)) in QUERIES.iter().enumerate() {
            let Ok(value) = query(&gpu) else { continue };
            // A maximum clock is constant, and the driver takes 2 ms to return it.
            let input = if base_name.ends_with("_max_clock") {
                Input::from_constant(value.cast_signed())
            } else {
                input.clone()
            };
            let create_event = if base_name == ENERGY_EVENT { Event::new_counter } else { Event::new_gauge };
            let event =
                create_event(format_name(base_name), format!("{description}: GPU {index}"), units, input)
                    .with_field(field);
            let aliases = ALIASES.iter().filter(|alias| alias.0 == base_name);
            events.push(aliases.fold(event, |event, alias| event.with_alias(format_name(alias.1))));
        }
    }
    adapter::require_events(
        events,
        "NVML finds no GPU that this process may use",
        "check that nvidia-smi lists one",
    )
}

fn to_init_error(cause: NvmlError) -> Error {
    error!(Unsupported, "NVML does not start: {cause}", hint = "check that nvidia-smi works")
        .with_vendor_status("NVML", nvmlReturn_t::from(cause).into())
}

/// An initialized NVML, whose descriptors are unknown to us. `canary` is opened after them, and shows whether
/// the program has closed them, as `closefrom` does.
struct Session {
    /// `None` only while it is dropped.
    nvml: Option<Nvml>,
    canary: OwnedFile,
}

impl Session {
    fn new(nvml: Nvml) -> Result<Session> {
        let file = File::open("/dev/null").inspect_err(transient::record_io_error)?;
        Ok(Session { canary: OwnedFile::new(file.into()).map_err(std::io::Error::from)?, nvml: Some(nvml) })
    }

    fn get_nvml(&self) -> SignalSafeResult<&Nvml> {
        self.nvml.as_ref().filter(|_| self.canary.get_descriptor().is_ok()).ok_or(static_error!(
            System,
            "the program closed NVML's file descriptors",
            hint = "close descriptors before the first use of an nvml event"
        ))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.get_nvml().is_err() {
            // `nvmlShutdown` would close the files that now have those descriptor numbers.
            std::mem::forget(self.nvml.take());
        }
    }
}

struct GpuReader {
    session: Arc<Session>,
    index: u32,
    fields: Vec<usize>,
}

impl InputReader for GpuReader {
    fn read_values(&self, values: &mut [i64]) -> SignalSafeResult {
        let gpu = self.session.get_nvml()?.device_by_index(self.index).map_err(to_static_error)?;
        for (value, &field) in values.iter_mut().zip(&self.fields) {
            *value = QUERIES[field].3(&gpu).map_err(to_static_error)?.cast_signed();
        }
        Ok(())
    }

    fn write_value(&self, index: usize, value: i64) -> SignalSafeResult {
        if QUERIES[self.fields[index]].0 != POWER_LIMIT_EVENT {
            return Ok(());
        }
        let mut gpu = self.session.get_nvml()?.device_by_index(self.index).map_err(to_static_error)?;
        let limit = u32::try_from(value).map_err(|_| INVALID_LIMIT)?;
        // Writing the current value must not require root.
        if gpu.power_management_limit().ok() == Some(limit) {
            return Ok(());
        }
        gpu.set_power_management_limit(limit).map_err(to_static_error)
    }
}

/// Runs on the worker thread, so it may allocate.
fn to_static_error(cause: NvmlError) -> &'static StaticError {
    let error = match cause {
        NvmlError::NoPermission => static_error!(PermissionDenied, "NVML allows this only to root"),
        NvmlError::InvalidArg => INVALID_LIMIT,
        NvmlError::GpuLost => {
            static_error!(CountersLost, "the GPU no longer responds", hint = "reset it")
        }
        _ => static_error!(System, "a call of NVML failed", hint = "check that nvidia-smi works"),
    };
    error.with_vendor_status("NVML", nvmlReturn_t::from(cause).into())
}
