//! The encodings, masks and descriptions of libpfm's events.

use std::sync::{LazyLock, Mutex, OnceLock};

use foldhash::HashMap;
use perf_event_open_sys::bindings::*;

use super::perf_event::{Encoding, PerfEvent, Unit};
use super::{core_types, cpu_models};
use crate::abi::{PAPI_DOM_KERNEL, PAPI_DOM_USER};
use crate::error::{Error, Result, ensure, error};
use crate::machine::pmus;
use crate::sys::libpfm::{self, Event, Libpfm, Pmu, PmuClass};
use crate::sys::{lock_mutex, transient};

/// libpfm's PMU for Intel's architectural events.
const ARCHITECTURAL_PMU: &str = "ix86arch";

/// libpfm's index of each enumerated event. Its search by name is slower, and resolves an alias to its target.
static EVENT_INDICES: LazyLock<Mutex<HashMap<String, i32>>> = LazyLock::new(Mutex::default);

/// The result of looking up a name whose base event exists.
pub struct Lookup {
    pub is_uncore: bool,
    /// Whether the name is well formed. It may still be impossible to count.
    pub is_valid: bool,
    pub event: Result<PerfEvent>,
}

/// Splits `[pmu::]EVENT` from the masks and qualifiers, which follow a colon or a dot.
fn split_name(name: &str) -> (&str, &str) {
    let start = name.find("::").map_or(0, |offset| offset + 2);
    name.split_at(name[start..].find([':', '.']).map_or(name.len(), |offset| start + offset))
}

fn find_event(libpfm: &Libpfm, name: &str) -> Option<Event> {
    let base_name = split_name(name).0;
    let index = lock_mutex(&EVENT_INDICES).get(base_name).copied();
    index.map_or_else(|| libpfm.find_event_by_name(base_name), |index| libpfm.get_event(index))
}

pub fn look_up_event(name: &str) -> Option<Lookup> {
    let libpfm = libpfm::lock_library().ok()?;
    let event = find_event(&libpfm, name)?;
    let pmu = libpfm.get_pmu(event.pmu)?;
    let attr = libpfm.encode_event(name);
    Some(Lookup {
        is_uncore: pmu.class == PmuClass::Uncore,
        is_valid: split_name(name).1.is_empty() || matches!(attr, Ok(_) | Err(libpfm::NOT_SUPPORTED)),
        event: match attr {
            Ok(attr) => translate_attr(&attr, &pmu),
            Err(status) => Err(build_encode_error(&libpfm, &event, status)),
        },
    })
}

fn build_encode_error(libpfm: &Libpfm, event: &Event, status: i32) -> Error {
    let error = match status {
        libpfm::NOT_SUPPORTED => {
            let cause = "this kernel does not offer the event's PMU";
            return error!(EventNotFound, "{cause}", hint = "choose another event");
        }
        libpfm::MISSING_UNIT_MASK => error!(EventNotFound, "the event needs a unit mask"),
        _ => error!(EventNotFound, "{}", libpfm.describe_error(status)),
    };
    let modifiers: Vec<String> = libpfm.list_attributes(event).map(|attribute| attribute.name).collect();
    error.with_hint(format!("{} takes {}", event.name, modifiers.join(", ")))
}

fn translate_attr(attr: &perf_event_attr, pmu: &Pmu) -> Result<PerfEvent> {
    let encoding = Encoding { config: libpfm::get_configs(attr), ..Encoding::new(attr.type_, 0) };
    let build_event = |unit| PerfEvent::new(vec![Encoding { unit, ..encoding }]);
    let mut event = match (pmu.class, attr.type_) {
        (PmuClass::Uncore, pmu_type) => {
            let sysfs_pmu = pmus::list_pmus().into_iter().find(|pmu| pmu.read_type() == Some(pmu_type));
            let cpumask = sysfs_pmu.and_then(|pmu| pmu.read_cpumask()).ok_or_else(|| {
                error!(EventNotFound, "this kernel has no driver for {}", pmu.name, hint = "load its module")
            })?;
            PerfEvent { cpumasks: vec![cpumask], ..build_event(Unit::Other(pmu_type)) }
        }
        (_, PERF_TYPE_TRACEPOINT) => build_event(Unit::Other(PERF_TYPE_TRACEPOINT)),
        (_, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE | PERF_TYPE_SOFTWARE) => {
            PerfEvent::new(core_types::encode_for_all_core_types(encoding))
        }
        _ if pmu.name == ARCHITECTURAL_PMU => PerfEvent::new(core_types::encode_for_all_core_types(encoding)),
        (class, pmu_type) => {
            let unit = core_types::get_pmu_unit(pmu_type);
            ensure!(
                unit != Unit::Core || !core_types::is_hybrid(),
                Unsupported,
                "this libpfm does not distinguish the CPU's core types",
                hint = "name the event as sysfs does, or use a newer libpfm"
            );
            PerfEvent { is_confined: class == PmuClass::Generic, ..build_event(unit) }
        }
    };
    ensure!(
        pmu.class == PmuClass::Generic || !is_misidentified(pmu),
        Unsupported,
        "this libpfm mistakes the CPU for {}, whose encoding selects a different event here",
        pmu.name,
        hint = "set PAPI_LIBPFM to a newer libpfm.so.4"
    );
    event.is_foreign =
        !pmu.is_present || pmu.class != PmuClass::Generic && cpu_models::is_absent_from_host(&pmu.name);
    event.domain = match (attr.exclude_user(), attr.exclude_kernel()) {
        _ if pmu.class != PmuClass::Core => None,
        (0, 1) => Some(PAPI_DOM_USER),
        (1, 0) => Some(PAPI_DOM_KERNEL),
        _ => None,
    };
    Ok(event)
}

/// The description of the base event, followed by those of the masks and qualifiers in `name`.
pub fn describe_event(name: &str) -> Option<String> {
    let libpfm = libpfm::lock_library().ok()?;
    let event = find_event(&libpfm, name)?;
    let describe_modifier = |modifier: &str| {
        let key = modifier.split('=').next()?.trim();
        let mut attributes = libpfm.list_attributes(&event);
        Some(attributes.find(|attribute| attribute.name.eq_ignore_ascii_case(key))?.description)
    };
    let masks: Vec<String> =
        split_name(name).1.split([':', '.']).skip(1).filter_map(describe_modifier).collect();
    Some(if masks.is_empty() {
        event.description
    } else {
        format!("{}, masks:{}", event.description, masks.join(":"))
    })
}

/// The masks and qualifiers that may follow `name`, each with its description.
pub fn list_masks(name: &str) -> Option<Vec<(String, String)>> {
    let libpfm = libpfm::lock_library().ok()?;
    let event = find_event(&libpfm, name)?;
    let masks = libpfm.list_attributes(&event).map(|mut attribute| {
        attribute.name.push_str(if attribute.is_mask { "" } else { "=0" });
        (attribute.name, attribute.description)
    });
    Some(masks.collect())
}

/// The PMUs that libpfm detects on the host, in libpfm's order.
pub fn get_present_pmus() -> &'static [Pmu] {
    static PMUS: OnceLock<Vec<Pmu>> = OnceLock::new();
    transient::get_or_init_list(&PMUS, || {
        libpfm::lock_library().map_or_else(|_| Vec::new(), |libpfm| libpfm.list_present_pmus().collect())
    })
}

/// The event names of `pmu`, for enumeration. Those of the default core PMU have no prefix.
pub fn list_event_names(pmu: &Pmu) -> Vec<String> {
    let default_pmu = iter_model_specific_pmus().next().filter(|_| !core_types::is_hybrid());
    let is_default = default_pmu.is_some_and(|default_pmu| default_pmu.id == pmu.id);
    let Ok(libpfm) = libpfm::lock_library() else { return Vec::new() };
    let mut indices = lock_mutex(&EVENT_INDICES);
    let record_name = |event: Event| {
        let name = if is_default { event.name } else { [&pmu.name, "::", &event.name].concat() };
        indices.insert(name.clone(), event.index);
        name
    };
    libpfm.list_events(pmu).map(record_name).collect()
}

fn iter_model_specific_pmus() -> impl Iterator<Item = &'static Pmu> {
    get_present_pmus().iter().filter(|pmu| pmu.class == PmuClass::Core && pmu.name != ARCHITECTURAL_PMU)
}

/// Why libpfm does not provide the host's model-specific events, or `None` if it does.
pub fn get_unsupported_reason() -> Option<&'static str> {
    if let Err(reason) = libpfm::lock_library() {
        return Some(reason);
    }
    if iter_model_specific_pmus().next().is_none() {
        return Some("this libpfm does not know the CPU");
    }
    iter_model_specific_pmus()
        .all(is_misidentified)
        .then_some("this libpfm mistakes the CPU for another model")
}

/// Whether libpfm detected `pmu` without `LIBPFM_FORCE_PMU`, although the host CPU is another model.
pub fn is_misidentified(pmu: &Pmu) -> bool {
    pmu.is_present && cpu_models::get_forced_pmu().is_none() && cpu_models::is_absent_from_host(&pmu.name)
}
