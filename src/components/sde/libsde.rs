//! libsde's tools interface. It is used only if the program has already loaded the library.

use std::ffi::{CStr, CString, c_char, c_int, c_longlong};
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use libloading::os::unix::{Library, RTLD_LAZY};
use once_cell::race::OnceBox;

use crate::error::{Result, SignalSafeResult, StaticError, ensure, error, static_error};
use crate::sys::loader;

const UNREGISTERED: &StaticError = static_error!(
    EventNotFound,
    "a library has unregistered one of the set's software-defined events",
    hint = "remove the event from the set"
);

/// The implementation of an event. libsde reports neither a counter's type nor its mode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// A reserved name that no library has registered yet.
    Placeholder,
    /// A variable of the library or of libsde.
    Variable,
    /// A callback or a group.
    Computed,
    /// A recorder or a counting set. Each read allocates a copy and returns its address.
    Collection,
}

/// Only `name_to_code` takes libsde's lock. A status of 0 is success.
pub struct Libsde {
    read_counter: extern "C" fn(u32, &mut c_longlong) -> c_int,
    write_counter: extern "C" fn(u32, c_longlong) -> c_int,
    reset_counter: extern "C" fn(u32) -> c_int,
    name_to_code: unsafe extern "C" fn(*const c_char, &mut u32) -> c_int,
    is_simple_counter: extern "C" fn(u32) -> c_int,
    /// The id must be in use.
    set_counter_overflow: unsafe extern "C" fn(u32, c_int) -> c_int,
    get_event_name: extern "C" fn(u32) -> *const c_char,
    get_event_description: extern "C" fn(u32) -> *const c_char,
    get_num_reg_events: extern "C" fn() -> c_int,
    /// Never closed, since the thread that loses the race for `LIBSDE` must not call the loader.
    _library: ManuallyDrop<Library>,
}

static LIBSDE: OnceBox<Libsde> = OnceBox::new();

impl Libsde {
    /// A failure is not cached, since a plug-in may load libsde later.
    pub fn get_loaded_library() -> Result<&'static Libsde> {
        LIBSDE.get_or_try_init(|| {
            let libsde = loader::with_loader(|| {
                // SAFETY: with RTLD_NOLOAD, no library is loaded and no constructor runs.
                let loaded = unsafe { Library::open(Some("libsde.so.1"), RTLD_LAZY | libc::RTLD_NOLOAD) };
                Libsde::from_library(loaded.unwrap_or_else(|_| Library::this())).ok().map(Box::new)
            });
            libsde?.ok_or_else(|| {
                error!(
                    ComponentDisabled,
                    "libsde.so.1 is not in this process, so nothing exports events",
                    hint = "link a library that uses it, or preload it"
                )
            })
        })
    }

    fn from_library(library: Library) -> Result<Libsde, libloading::Error> {
        // SAFETY: these are the signatures of libsde 1, and the struct keeps the library loaded.
        unsafe {
            Ok(Libsde {
                read_counter: *library.get(c"sde_ti_read_counter")?,
                write_counter: *library.get(c"sde_ti_write_counter")?,
                reset_counter: *library.get(c"sde_ti_reset_counter")?,
                name_to_code: *library.get(c"sde_ti_name_to_code")?,
                is_simple_counter: *library.get(c"sde_ti_is_simple_counter")?,
                set_counter_overflow: *library.get(c"sde_ti_set_counter_overflow")?,
                get_event_name: *library.get(c"sde_ti_get_event_name")?,
                get_event_description: *library.get(c"sde_ti_get_event_description")?,
                get_num_reg_events: *library.get(c"sde_ti_get_num_reg_events")?,
                _library: ManuallyDrop::new(library),
            })
        }
    }

    /// The exclusive upper bound of the ids. libsde never reuses an id.
    pub fn get_id_count(&self) -> u32 {
        (self.get_num_reg_events)().cast_unsigned()
    }

    /// The id of `name`, which is `LIBRARY::EVENT`. An unknown name gets a [`Class::Placeholder`].
    pub fn reserve_id(&self, name: &str) -> Result<u32> {
        let (c_name, mut id) = (CString::new(name).unwrap_or_default(), 0);
        // SAFETY: `c_name` is a C string.
        let status = unsafe { (self.name_to_code)(c_name.as_ptr(), &mut id) };
        ensure!(
            status == 0,
            EventNotFound,
            "libsde refuses the name {name:?}",
            hint = "it must be LIBRARY::EVENT"
        );
        Ok(id)
    }

    /// `None` unless `id` is registered.
    pub fn get_name(&self, id: u32) -> Option<String> {
        self.get_class(id).ok().filter(|&class| class != Class::Placeholder)?;
        copy_string(self.get_event_name, id)
    }

    pub fn get_description(&self, id: u32) -> Option<String> {
        copy_string(self.get_event_description, id)
    }

    /// libsde has no query for the class. It is inferred from the statuses of enabling and disabling overflow.
    pub fn get_class(&self, id: u32) -> SignalSafeResult<Class> {
        if (self.is_simple_counter)(id) != 0 {
            return Ok(Class::Variable);
        }
        if (self.get_event_name)(id).is_null() {
            return Err(UNREGISTERED);
        }
        // SAFETY: `id` has a name, so it is in use. The second call undoes the first.
        Ok(match [1, 0].map(|threshold| unsafe { (self.set_counter_overflow)(id, threshold) }) {
            [0, 0] => Class::Variable,
            [0, _] => Class::Placeholder,
            [..0, _] => Class::Collection,
            _ => Class::Computed,
        })
    }

    /// For a counter in mode DELTA, the value is the delta since its last reset.
    pub fn read_value(&self, id: u32) -> SignalSafeResult<i64> {
        let mut value = 0;
        run_with_callbacks(|| (self.read_counter)(id, &mut value)).map(|()| value)
    }

    pub fn write_value(&self, id: u32, value: i64) -> SignalSafeResult {
        check_status((self.write_counter)(id, value))
    }

    /// Updates libsde's single baseline of the counter. The library's variable is unchanged.
    pub fn reset_baseline(&self, id: u32) -> SignalSafeResult {
        run_with_callbacks(|| (self.reset_counter)(id))
    }
}

static ARE_CALLBACKS_DISABLED: AtomicBool = AtomicBool::new(false);

/// For `PAPI_shutdown`, which stops every set under a lock and needs no values.
pub fn run_without_callbacks(stop_sets: impl FnOnce()) {
    ARE_CALLBACKS_DISABLED.store(true, Relaxed);
    stop_sets();
    ARE_CALLBACKS_DISABLED.store(false, Relaxed);
}

/// Runs `call`, a function of libsde that may invoke a library's callback.
#[inline]
fn run_with_callbacks(call: impl FnOnce() -> c_int) -> SignalSafeResult {
    if ARE_CALLBACKS_DISABLED.load(Relaxed) {
        return Err(static_error!(
            EventSetNotFound,
            "PAPI_shutdown is destroying the event set",
            hint = "stop it before the shutdown"
        ));
    }
    check_status(call())
}

fn check_status(status: c_int) -> SignalSafeResult {
    (status == 0).ok_or(static_error!(
        UnsupportedByComponent,
        "libsde refuses one of the set's events: it has been unregistered, or its type is unknown",
        hint = "with PAPI_VERBOSE set, libsde says which"
    ))
}

fn copy_string(get_string: extern "C" fn(u32) -> *const c_char, id: u32) -> Option<String> {
    let string = get_string(id);
    // SAFETY: it is a C string of libsde, which is valid until the event is unregistered.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned())
}
