//! Bindings to the system's libpfm4, which is loaded on first use.
//!
//! The program may use the same library, so it is never terminated or unloaded.

use std::cell::Cell;
use std::error::Error;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint};
use std::marker::PhantomData;
use std::ptr;
use std::sync::{Mutex, MutexGuard, OnceLock};

use libloading::Library;
use perf_event_open_sys::bindings::perf_event_attr;

use super::mutex::lock_mutex;
use super::stack::with_large_stack;
use super::stdio::print_warning;
use super::{loader, transient};

/// `PFM_ERR_NOTSUPP`.
pub const NOT_SUPPORTED: c_int = -1;
/// `PFM_ERR_UMASK`.
pub const MISSING_UNIT_MASK: c_int = -6;

/// `PFM_OS_PERF_EVENT_EXT`, the interface whose masks and qualifiers PAPI lists.
const INTERFACE: c_int = 2;
/// Three times the number of PMUs that libpfm defined in 2025.
const MAX_PMUS: c_int = 2048;
/// A bit of `PmuInfo::flags`.
const IS_PRESENT: c_uint = 1;

#[repr(C)]
#[derive(Default)]
struct PmuInfo {
    name: ForeignString,
    description: ForeignString,
    size: usize,
    id: c_int,
    class: c_int,
    event_count: c_int,
    first_event_index: c_int,
    max_encoding_len: c_int,
    counter_counts: [c_int; 2],
    flags: c_uint,
}

#[repr(C)]
#[derive(Default)]
struct EventInfo {
    name: ForeignString,
    description: ForeignString,
    equivalent: ForeignString,
    size: usize,
    code: u64,
    pmu: c_int,
    data_type: c_int,
    index: c_int,
    attribute_count: c_int,
    reserved_and_flags: [c_int; 2],
}

#[repr(C)]
#[derive(Default)]
struct AttributeInfo {
    name: ForeignString,
    description: ForeignString,
    equivalent: ForeignString,
    size: usize,
    code: u64,
    class: c_int,
    index_control_and_flags: [c_int; 3],
    default: u64,
}

#[repr(C)]
struct EncodeArgument {
    attr: *mut perf_event_attr,
    full_name: *mut *mut c_char,
    size: usize,
    index_cpu_flags_and_padding: [c_int; 4],
}

/// Null, or a C string that libpfm owns. Only libpfm creates non-null values.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
struct ForeignString(*const c_char);

impl ForeignString {
    /// Call it at once: the program can free the original with `pfm_terminate`.
    fn to_owned_string(self) -> String {
        // SAFETY: libpfm has just returned the pointer.
        let string = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) });
        string.unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// The library's functions. Those that parse a name or describe an event have large stack frames.
pub struct Libpfm {
    initialize: unsafe extern "C" fn() -> c_int,
    strerror: unsafe extern "C" fn(c_int) -> ForeignString,
    get_pmu_info: unsafe extern "C" fn(c_int, *mut PmuInfo) -> c_int,
    get_next_event: unsafe extern "C" fn(c_int) -> c_int,
    find_event: unsafe extern "C" fn(*const c_char) -> c_int,
    get_event_info: unsafe extern "C" fn(c_int, c_int, *mut EventInfo) -> c_int,
    get_attribute_info: unsafe extern "C" fn(c_int, c_int, c_int, *mut AttributeInfo) -> c_int,
    get_encoding: unsafe extern "C" fn(*const c_char, c_int, c_int, *mut EncodeArgument) -> c_int,
    /// The functions are not thread-safe, so the holder of the mutex must not share its reference.
    _not_sync: PhantomData<Cell<()>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PmuClass {
    Core,
    Uncore,
    /// The kernel's generic events.
    Generic,
}

pub struct Pmu {
    pub id: c_int,
    pub name: String,
    pub class: PmuClass,
    pub is_present: bool,
    first_event_index: c_int,
}

pub struct Event {
    pub name: String,
    pub description: String,
    pub pmu: c_int,
    pub index: c_int,
    attribute_count: c_int,
}

pub struct Attribute {
    pub name: String,
    pub description: String,
    /// True for a unit mask, and false for a qualifier that takes a value.
    pub is_mask: bool,
}

/// Why the library was not loaded.
enum LoadError {
    Unavailable(&'static str),
    /// `PAPI_LIBPFM` names a file that is not libpfm4.
    InvalidPath(String),
}

impl LoadError {
    fn as_str(&self) -> &str {
        match self {
            LoadError::Unavailable(reason) => reason,
            LoadError::InvalidPath(reason) => reason,
        }
    }
}

/// Loads, initializes and locks the library. The error is the reason why it is unavailable.
pub fn lock_library() -> Result<MutexGuard<'static, Libpfm>, &'static str> {
    static LIBRARY: OnceLock<Result<Mutex<Libpfm>, LoadError>> = OnceLock::new();
    if LIBRARY.get().is_none() {
        // The loader and libpfm would both treat a file that they cannot open as missing.
        transient::check_descriptor_available().map_err(|_| "no file descriptor is free to load it")?;
        // Threads may race here, and then load the same library.
        let result =
            loader::with_loader(load_library).map_err(|_| "the dynamic loader cannot be called now")?;
        if LIBRARY.set(result.map(Mutex::new)).is_ok()
            && let Err(LoadError::InvalidPath(reason)) = LIBRARY.wait()
        {
            // An event listing has no other way to report that it is incomplete.
            print_warning(reason);
        }
    }
    let libpfm = lock_mutex(LIBRARY.wait().as_ref().map_err(LoadError::as_str)?);
    // SAFETY: it takes no argument, and does nothing again unless the program has called `pfm_terminate`.
    match with_large_stack(|| unsafe { (libpfm.initialize)() }) {
        0 => Ok(libpfm),
        _ => Err("libpfm knows no PMU of this machine, or not the one in LIBPFM_FORCE_PMU"),
    }
}

fn load_library() -> Result<Libpfm, LoadError> {
    loader::check_can_load().map_err(LoadError::Unavailable)?;
    let Some(path) = loader::get_library_path("PAPI_LIBPFM") else {
        return open_library("libpfm.so.4".as_ref())
            .map_err(|_| LoadError::Unavailable("libpfm.so.4 is not installed"));
    };
    if path.as_os_str().eq_ignore_ascii_case("none") {
        return Err(LoadError::Unavailable("PAPI_LIBPFM turns libpfm off"));
    }
    open_library(path.as_os_str()).map_err(|error| {
        let cause = error.source().unwrap_or(&error);
        LoadError::InvalidPath(format!("PAPI_LIBPFM does not name a libpfm4 ({cause})"))
    })
}

fn open_library(path: &OsStr) -> Result<Libpfm, libloading::Error> {
    // SAFETY: the types are those of libpfm4's header, and the library stays loaded.
    unsafe {
        let library = Library::new(path)?;
        let libpfm = Libpfm {
            initialize: *library.get(b"pfm_initialize")?,
            strerror: *library.get(b"pfm_strerror")?,
            get_pmu_info: *library.get(b"pfm_get_pmu_info")?,
            get_next_event: *library.get(b"pfm_get_event_next")?,
            find_event: *library.get(b"pfm_find_event")?,
            get_event_info: *library.get(b"pfm_get_event_info")?,
            get_attribute_info: *library.get(b"pfm_get_event_attr_info")?,
            get_encoding: *library.get(b"pfm_get_os_event_encoding")?,
            _not_sync: PhantomData,
        };
        std::mem::forget(library);
        Ok(libpfm)
    }
}

impl Libpfm {
    pub fn list_present_pmus(&self) -> impl Iterator<Item = Pmu> {
        let infos = (0..MAX_PMUS).filter_map(|id| self.query_pmu_info(id));
        infos.filter(|info| info.flags & IS_PRESENT != 0).map(Pmu::from)
    }

    pub fn get_pmu(&self, id: c_int) -> Option<Pmu> {
        self.query_pmu_info(id).map(Pmu::from)
    }

    fn query_pmu_info(&self, id: c_int) -> Option<PmuInfo> {
        let mut info = PmuInfo { size: size_of::<PmuInfo>(), ..PmuInfo::default() };
        // SAFETY: `info.size` is correct, and libpfm validates `id`.
        (unsafe { (self.get_pmu_info)(id, &mut info) } == 0).then_some(info)
    }

    pub fn list_events(&self, pmu: &Pmu) -> impl Iterator<Item = Event> {
        let check_index = |index: c_int| (index >= 0).then_some(index);
        // SAFETY: libpfm validates `index`.
        let get_next_index = move |&index: &c_int| check_index(unsafe { (self.get_next_event)(index) });
        let indices = std::iter::successors(check_index(pmu.first_event_index), get_next_index);
        indices.filter_map(|index| self.get_event(index))
    }

    pub fn find_event_by_name(&self, name: &str) -> Option<Event> {
        let name = CString::new(name).ok()?;
        // SAFETY: `name` is a C string.
        let index = with_large_stack(|| unsafe { (self.find_event)(name.as_ptr()) });
        (index >= 0).then(|| self.get_event(index))?
    }

    pub fn get_event(&self, index: c_int) -> Option<Event> {
        let mut info = EventInfo { size: size_of::<EventInfo>(), ..EventInfo::default() };
        // SAFETY: `info.size` is correct, and libpfm validates `index`.
        let status = with_large_stack(|| unsafe { (self.get_event_info)(index, INTERFACE, &mut info) });
        (status == 0).then(|| Event {
            name: info.name.to_owned_string(),
            description: info.description.to_owned_string(),
            pmu: info.pmu,
            index,
            attribute_count: info.attribute_count,
        })
    }

    pub fn list_attributes(&self, event: &Event) -> impl Iterator<Item = Attribute> {
        const UNIT_MASK: c_int = 1;
        (0..event.attribute_count).filter_map(|attribute_index| {
            let mut info = AttributeInfo { size: size_of::<AttributeInfo>(), ..AttributeInfo::default() };
            // SAFETY: `info.size` is correct, and libpfm validates both indexes.
            let status = with_large_stack(|| unsafe {
                (self.get_attribute_info)(event.index, attribute_index, INTERFACE, &mut info)
            });
            (status == 0).then(|| Attribute {
                name: info.name.to_owned_string(),
                description: info.description.to_owned_string(),
                is_mask: info.class == UNIT_MASK,
            })
        })
    }

    /// Encodes for user and kernel mode, unless `name` has a mode qualifier. The error is libpfm's code.
    pub fn encode_event(&self, name: &str) -> Result<perf_event_attr, c_int> {
        const USER_AND_KERNEL: c_int = 8 | 1;
        /// libpfm writes `attr.size` bytes. This version is the first with `config2`.
        const PERF_ATTR_SIZE_VER1: u32 = 72;
        let name = CString::new(name).unwrap_or_default();
        let mut attr = perf_event_attr { size: PERF_ATTR_SIZE_VER1, ..Default::default() };
        let mut argument = EncodeArgument {
            attr: &mut attr,
            full_name: ptr::null_mut(),
            size: size_of::<EncodeArgument>(),
            index_cpu_flags_and_padding: [0; 4],
        };
        // SAFETY: both structs outlive the call, and are at least as large as their `size` fields.
        let status = with_large_stack(|| unsafe {
            (self.get_encoding)(name.as_ptr(), USER_AND_KERNEL, INTERFACE, &mut argument)
        });
        if status == 0 { Ok(attr) } else { Err(status) }
    }

    pub fn describe_error(&self, code: c_int) -> String {
        // SAFETY: libpfm validates `code`.
        unsafe { (self.strerror)(code) }.to_owned_string()
    }
}

impl From<PmuInfo> for Pmu {
    fn from(info: PmuInfo) -> Pmu {
        Pmu {
            id: info.id,
            name: info.name.to_owned_string(),
            class: match info.class {
                2 => PmuClass::Uncore,
                3 => PmuClass::Generic,
                _ => PmuClass::Core,
            },
            is_present: info.flags & IS_PRESENT != 0,
            first_event_index: info.first_event_index,
        }
    }
}

/// `config`, `config1` and `config2`.
pub fn get_configs(attr: &perf_event_attr) -> [u64; 3] {
    // SAFETY: every member of both unions is a 64-bit integer.
    unsafe { [attr.config, attr.__bindgen_anon_3.config1, attr.__bindgen_anon_4.config2] }
}
