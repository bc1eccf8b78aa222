//! The per-event data of the `perf_event` and `perf_event_uncore` components.

use std::sync::OnceLock;

use super::hybrid;
use crate::components::{Description, Lookup, NativeEvent, ValueKind};
use crate::error::{Result, error};
use crate::events::perf_event::PerfEvent;
use crate::events::resolved::Origin;
use crate::events::{libpfm, native};
use crate::sys::transient;

struct Spec {
    origin: Origin,
    /// Encoded on first use: most enumerated events are never counted.
    event: OnceLock<Result<PerfEvent>>,
    /// Whether libpfm may have a longer description.
    has_long_description: bool,
}

/// `None` if `name` is unknown, or belongs to the other component than `is_uncore` selects.
pub fn look_up_event(name: &str, lookup: Lookup, is_uncore: bool) -> Option<Result<Description>> {
    if let Lookup::MaskOf(event) = lookup {
        return Some(Ok(describe_masked_event(event)));
    }
    let resolved = match native::parse_name(name)? {
        Ok(resolved) => Some(resolved).filter(|resolved| resolved.is_uncore == is_uncore)?,
        Err(error) => return Some(Err(error)),
    };
    let event = OnceLock::from(resolved.event.map(hybrid::remove_unsupported_core_types));
    let spec =
        Spec { origin: resolved.origin, event, has_long_description: resolved.origin == Origin::Model };
    let kind = if resolved.is_gauge { ValueKind::INTEGER_GAUGE } else { ValueKind::INTEGER_COUNTER };
    Some(Ok(Description::new(resolved.description, resolved.units, kind, spec)))
}

/// Describes `event` with one of its unit masks appended.
fn describe_masked_event(event: &NativeEvent) -> Description {
    let spec =
        Spec { origin: event.get_spec::<Spec>().origin, event: OnceLock::new(), has_long_description: false };
    Description::new(String::new(), event.description.units.clone(), event.get_value_kind(), spec)
}

pub fn list_masks(event: &NativeEvent) -> Vec<(String, String)> {
    native::list_masks(event.get_spec::<Spec>().origin, event.get_unprefixed_name())
}

pub fn get_long_description(event: &NativeEvent) -> Option<String> {
    let spec: &Spec = event.get_spec();
    spec.has_long_description.then(|| libpfm::describe_event(event.get_unprefixed_name()))?
}

pub fn is_same_event(first: &NativeEvent, second: &NativeEvent) -> bool {
    first.code == second.code
        || get_cached_encoding(first)
            .is_ok_and(|first| get_cached_encoding(second).is_ok_and(|second| first == second))
}

fn get_cached_encoding(event: &NativeEvent) -> Result<&PerfEvent> {
    let encode = || {
        let resolved = native::parse_name(event.get_unprefixed_name());
        let resolved = resolved.ok_or_else(|| {
            error!(EventNotFound, "its PMU no longer exists", hint = "choose another event")
        })??;
        resolved.event.map(hybrid::remove_unsupported_core_types)
    };
    transient::get_or_init(&event.get_spec::<Spec>().event, encode)?.as_ref().map_err(Clone::clone)
}

/// The encodings to open for `event`, or the reason why it cannot be counted.
pub fn get_perf_event(event: &NativeEvent) -> Result<&PerfEvent> {
    match get_cached_encoding(event) {
        Ok(perf_event) if !perf_event.is_foreign => Ok(perf_event),
        Ok(_) => Err(error!(
            Unsupported,
            "{} is another CPU's event, and would count something else here",
            event.name,
            hint = "unset LIBPFM_FORCE_PMU and LIBPFM_ENCODE_INACTIVE, and choose from this CPU's events"
        )),
        Err(error) => Err(error.with_subject(&event.name)),
    }
}

/// Describes an event that has no name to parse.
#[cfg(test)]
pub fn describe_fixture(perf_event: PerfEvent) -> Description {
    let spec = Spec { origin: Origin::Model, event: Ok(perf_event).into(), has_long_description: false };
    Description::new(String::new(), String::new(), ValueKind::INTEGER_COUNTER, spec)
}
