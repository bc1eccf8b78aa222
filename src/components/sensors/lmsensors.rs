//! `lmsensors`: the sensors of libsensors, with the labels and formulas of its configuration.

use std::ffi::{CStr, CString, c_char, c_int, c_short, c_uint, c_void};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::adapter::{self, Event, Input, Sensor};
use crate::components::vendor::{Vendor, load_function};
use crate::error::{Result, SignalSafeResult, error, static_error};

pub static SENSOR: Sensor =
    Sensor::new("lmsensors", "Hardware monitors, through libsensors", discover_events, |name| {
        // As in `coretemp-isa-0000.Core_0.temp2_input`.
        let buses = ["isa", "pci", "i2c", "spi", "virtual", "acpi", "hid", "mdio", "scsi", "sdio"];
        name.matches('.').count() >= 2 && name.split('-').skip(1).any(|part| buses.contains(&part))
    })
    .with_vendor(&LIBSENSORS);

static LIBSENSORS: Vendor = Vendor::new("papi-lmsensors", &["PAPI_LMSENSORS_ROOT"]);
static IS_INITIALIZED: AtomicBool = AtomicBool::new(false);

const CACHE_LIFETIME: Duration = Duration::from_millis(200);
const SENSORS_MODE_R: c_uint = 1;

#[repr(C)]
#[derive(Clone, Copy)]
struct ChipName {
    prefix: *const c_char,
    bus: [c_short; 2],
    address: c_int,
    path: *const c_char,
}

#[repr(C)]
struct Subfeature {
    name: *const c_char,
    number: c_int,
    kind: c_int,
    mapping: c_int,
    flags: c_uint,
}

type Feature = *const c_void;

struct Api {
    init: unsafe extern "C" fn(*mut libc::FILE) -> c_int,
    get_detected_chips: unsafe extern "C" fn(*const ChipName, &mut c_int) -> Option<&'static ChipName>,
    format_chip_name: unsafe extern "C" fn(*mut c_char, usize, &ChipName) -> c_int,
    get_features: unsafe extern "C" fn(&ChipName, &mut c_int) -> Feature,
    get_label: unsafe extern "C" fn(&ChipName, Feature) -> *mut c_char,
    get_subfeatures: unsafe extern "C" fn(&ChipName, Feature, &mut c_int) -> Option<&'static Subfeature>,
    get_value: unsafe extern "C" fn(&ChipName, c_int, &mut f64) -> c_int,
}

/// Identifies a subfeature without pointers into the library's tables, which the program may free.
struct Channel {
    prefix: CString,
    path: CString,
    bus: [c_short; 2],
    address: c_int,
    number: c_int,
}

impl Api {
    fn load_library() -> Result<Api> {
        let paths = LIBSENSORS.get_library_paths(&["libsensors.so.5", "libsensors.so.4", "libsensors.so"]);
        let (library, _) = LIBSENSORS.load_library(&paths, 0, "install lm-sensors")?;
        // SAFETY: these are the types in sensors.h.
        unsafe {
            Ok(Api {
                init: load_function(library, "sensors_init")?,
                get_detected_chips: load_function(library, "sensors_get_detected_chips")?,
                format_chip_name: load_function(library, "sensors_snprintf_chip_name")?,
                get_features: load_function(library, "sensors_get_features")?,
                get_label: load_function(library, "sensors_get_label")?,
                get_subfeatures: load_function(library, "sensors_get_all_subfeatures")?,
                get_value: load_function(library, "sensors_get_value")?,
            })
        }
    }

    /// The program may use libsensors too, so this keeps an existing initialization, and `sensors_cleanup` is
    /// never called.
    fn initialize_library(&self) -> Result {
        // SAFETY: the chip list is empty before initialization, and null selects the default configuration.
        let status = unsafe {
            let is_initialized =
                IS_INITIALIZED.load(Relaxed) || (self.get_detected_chips)(ptr::null(), &mut 0).is_some();
            if is_initialized { 0 } else { (self.init)(ptr::null_mut()) }
        };
        if status != 0 {
            let error = error!(System, "sensors_init failed", hint = "check /sys and /etc/sensors3.conf");
            return Err(error.with_vendor_status("libsensors", status.into()));
        }
        IS_INITIALIZED.store(true, Relaxed);
        Ok(())
    }

    /// Every readable subfeature, with its chip's name, its feature's label and its own name.
    fn list_channels(&self) -> Vec<([String; 3], Channel)> {
        let (mut channels, mut next_chip) = (Vec::new(), 0);
        // SAFETY: each pointer argument was returned by the library. Strings end in NUL, and the caller owns
        // a label.
        unsafe {
            let copy_string = |pointer| CStr::from_ptr(pointer).to_string_lossy().into_owned();
            while let Some(chip) = (self.get_detected_chips)(ptr::null(), &mut next_chip) {
                let (mut chip_name, mut next_feature) = ([0; 256], 0);
                if (self.format_chip_name)(chip_name.as_mut_ptr(), chip_name.len(), chip) < 0 {
                    continue;
                }
                while let Some(feature) = (self.get_features)(chip, &mut next_feature).as_ref() {
                    let (raw_label, mut next_subfeature) = ((self.get_label)(chip, feature), 0);
                    let label = if raw_label.is_null() { continue } else { copy_string(raw_label) };
                    libc::free(raw_label.cast());
                    let subfeatures =
                        std::iter::from_fn(|| (self.get_subfeatures)(chip, feature, &mut next_subfeature));
                    for subfeature in subfeatures.filter(|subfeature| subfeature.flags & SENSORS_MODE_R != 0)
                    {
                        let [prefix, path] =
                            [chip.prefix, chip.path].map(|text| CStr::from_ptr(text).to_owned());
                        let channel = Channel {
                            prefix,
                            path,
                            bus: chip.bus,
                            address: chip.address,
                            number: subfeature.number,
                        };
                        channels.push((
                            [copy_string(chip_name.as_ptr()), label.clone(), copy_string(subfeature.name)],
                            channel,
                        ));
                    }
                }
            }
        }
        channels
    }

    fn read_thousandths(&self, channel: &Channel) -> SignalSafeResult<i64> {
        let Channel { prefix, path, bus, address, number } = channel;
        let chip = ChipName { prefix: prefix.as_ptr(), bus: *bus, address: *address, path: path.as_ptr() };
        let mut value = 0.0;
        // SAFETY: the library looks the chip up by this name, and validates `number`.
        let status = unsafe { (self.get_value)(&chip, *number, &mut value) };
        if status < 0 || !value.is_finite() {
            let error = static_error!(
                System,
                "libsensors cannot read a sensor",
                hint = "check it with `sensors`, or remove its event"
            );
            return Err(if status < 0 {
                error.with_vendor_status("libsensors", status.into())
            } else {
                error
            });
        }
        // `round` would make every program load libm.
        Ok((value * 1000.0 + 0.5f64.copysign(value)) as i64)
    }
}

fn discover_events() -> Result<Vec<Event>> {
    let api = Api::load_library()?;
    let _guard = LIBSENSORS.lock_for_discovery()?;
    api.initialize_library()?;
    let (names, channels): (Vec<_>, Vec<_>) = api.list_channels().into_iter().unzip();
    let shared = Arc::new((api, channels));
    let input = Input::new(move |fields| {
        let (shared, fields) = (shared.clone(), fields.to_vec());
        Ok(move |values: &mut [i64]| {
            let (api, channels) = &*shared;
            for (value, &field) in values.iter_mut().zip(&fields) {
                *value = api.read_thousandths(&channels[field])?;
            }
            Ok(())
        })
    });
    let input = input.with_vendor(&LIBSENSORS, CACHE_LIFETIME);
    let events = names.iter().enumerate().map(|(field, [chip, label, subfeature])| {
        let format_name = |label: &str| format!("{chip}.{label}.{subfeature}");
        let text = format!("{subfeature} of {label} on {chip}, times 1000");
        // Older releases of PAPI keep the spaces.
        Event::new_gauge(format_name(&label.replace(' ', "_")), text, "", input.clone())
            .with_field(field)
            .with_alias(format_name(label))
    });
    adapter::require_events(
        events.collect(),
        "libsensors finds no chip",
        "load the drivers that sensors-detect names",
    )
}
