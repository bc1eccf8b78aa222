//! Events, looked up by name or by code.

use std::fmt;

use crate::catalog;
use crate::error::Result;
use crate::runtime::call::run_auto_initialized_call;

/// Something that can be counted: a preset such as `PAPI_TOT_CYC`, a user-defined event, or a
/// native event such as `perf::PAGE-FAULTS` or `rapl:::PACKAGE_ENERGY:PACKAGE0`.
#[derive(Clone)]
pub struct Event(pub(super) catalog::Event);

impl Event {
    /// Looks up `name`, in any letter case. Initializes the library if necessary.
    /// An event may exist and still be impossible to count here: see [`Event::check_available`].
    ///
    /// # Errors
    /// [`EventNotFound`](crate::ErrorKind::EventNotFound) if this machine has no such event.
    pub fn from_name(name: &str) -> Result<Event> {
        run_auto_initialized_call(|| catalog::Event::from_code(catalog::find_event_code(name.as_bytes())?))
            .map(Event)
    }

    /// Looks up an event code of the C interface. Initializes the library if necessary.
    pub fn from_code(code: i32) -> Result<Event> {
        run_auto_initialized_call(|| catalog::Event::from_code(code)).map(Event)
    }

    /// The event's name.
    pub fn get_name(&self) -> &str {
        self.0.get_name()
    }

    /// The event's code in the C interface.
    pub fn get_code(&self) -> i32 {
        self.0.get_code()
    }

    /// The name of the component that counts it, such as `perf_event` or `rapl`.
    pub fn get_component_name(&self) -> &'static str {
        self.0.get_component().get_name()
    }

    /// Whether its value is a momentary reading, such as a temperature, and not a count since the start.
    pub fn is_gauge(&self) -> bool {
        self.0.is_gauge()
    }

    /// Whether its value is the bit pattern of an `f64`, for [`f64::from_bits`].
    pub fn is_float(&self) -> bool {
        self.0.is_float()
    }

    /// Checks that the calling thread can count the event now, by opening it.
    pub fn check_available(&self) -> Result {
        run_auto_initialized_call(|| self.0.check_available())
    }

    #[cfg(feature = "internal")]
    #[doc(hidden)]
    pub fn as_catalog_event(&self) -> &catalog::Event {
        &self.0
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Event").field(&self.get_name()).finish()
    }
}
