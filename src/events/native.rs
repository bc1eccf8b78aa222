//! Resolves and lists the names of all `perf_event_open` events. libpfm is the last fallback, so most
//! programs never load it.

use super::cpu_models::{self, CpuModel};
use super::perf_event::{PerfEvent, QUALIFIERS, is_qualifier};
use super::resolved::{Origin, ResolvedEvent};
use super::syntax::split_pmu_prefix;
use super::{core_types, generic, libpfm, sysfs, table_events};
use crate::error::Result;
use crate::machine::pmus;
use crate::sys::libpfm::{Pmu, PmuClass};

/// libpfm's name for the PMU of the generic events.
const PERF_PMU: &str = "perf";
/// libpfm's ids of the PMUs of the generic and the raw events. Enumeration is sorted by id.
const PERF_PMU_ID: i32 = 51;
const PERF_RAW_PMU_ID: i32 = 114;

/// Returns `None` if no event has this name.
pub fn parse_name(name: &str) -> Option<Result<ResolvedEvent>> {
    if name.contains('/') {
        return sysfs::parse_name(name);
    }
    generic::parse_name(name)
        .or_else(|| is_libpfm_candidate(name).then(|| parse_model_specific_event(name))?)
}

/// Whether `name`, which is not a generic event, can be a libpfm event. If not, libpfm is not loaded.
pub fn is_libpfm_candidate(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let (_, event_name) = split_pmu_prefix(&name);
    let is_misspelled_generic =
        || name.starts_with("perf::") && generic::parse_name(&name.replace('_', "-")).is_some();
    // libpfm would resolve a list to its first event.
    !(event_name.is_empty()
        || name.contains(',')
        || event_name.starts_with("papi_")
        || is_misspelled_generic())
}

fn parse_model_specific_event(name: &str) -> Option<Result<ResolvedEvent>> {
    let (pmu, rest) = split_pmu_prefix(name);
    let pmu = pmu.map(str::trim);
    let mut fields = rest.split(':').map(str::trim);
    let base_name = fields.next()?;
    let (qualifiers, masks): (Vec<&str>, Vec<&str>) = fields.partition(|field| is_qualifier(field));
    let name = [vec![base_name], masks].concat().join(":");
    let event = match pmu {
        None if core_types::is_hybrid() => find_on_all_core_types(&name),
        _ => find_in_tables(pmu, &name).next(),
    };
    let libpfm::Lookup { is_uncore, is_valid, mut event } = match (event, pmu) {
        (Some(event), _) => libpfm::Lookup { is_uncore: false, is_valid: true, event: Ok(event) },
        (None, Some(pmu)) => libpfm::look_up_event(&format!("{pmu}::{name}"))?,
        (None, None) => libpfm::look_up_event(&name)?,
    };
    let description = match &mut event {
        Ok(event) => match event.apply_qualifiers(qualifiers.into_iter()) {
            Ok(()) => format!("The CPU's event {:#x}", event.encodings[0].config[0]),
            Err(error) => return Some(Err(error)),
        },
        Err(error) if !is_valid => return Some(Err(error.clone())),
        Err(_) => String::new(),
    };
    Some(Ok(ResolvedEvent { is_uncore, ..ResolvedEvent::new(Origin::Model, description, event) }))
}

fn find_in_tables(pmu: Option<&str>, name: &str) -> impl Iterator<Item = PerfEvent> {
    let models = cpu_models::get_active_models().iter();
    let models = models.filter(move |model| pmu.is_none_or(|pmu| model.has_pmu_name(pmu)));
    models.filter_map(|model| table_events::encode_event(model, name))
}

/// On a hybrid CPU, a name without a PMU prefix denotes the sum over all core types that have the event.
fn find_on_all_core_types(name: &str) -> Option<PerfEvent> {
    let mut events: Vec<PerfEvent> = find_in_tables(None, name).collect();
    if events.len() < core_types::get_core_types().len() {
        let encode_event = |pmu: &Pmu| libpfm::look_up_event(&format!("{}::{name}", pmu.name))?.event.ok();
        events.extend(iter_libpfm_pmus(PmuClass::Core).filter_map(encode_event));
    }
    let merged = events.into_iter().reduce(|mut merged, mut event| {
        event.encodings.retain(|new| merged.encodings.iter().all(|existing| existing.unit != new.unit));
        merged.is_foreign |= event.is_foreign && !event.encodings.is_empty();
        merged.encodings.extend(event.encodings);
        merged
    });
    merged.map(|merged| PerfEvent { is_confined: true, ..merged })
}

/// The masks and qualifiers that may follow `name`, each with its description.
pub fn list_masks(origin: Origin, name: &str) -> Vec<(String, String)> {
    if let Some(masks) = (origin == Origin::Model).then(|| libpfm::list_masks(name)).flatten() {
        return masks;
    }
    let cache_masks = generic::CACHE_MASKS.map(|(name, description, ..)| (name, description));
    let cache_masks =
        cache_masks.into_iter().filter(|_| origin == Origin::Generic { takes_cache_masks: true });
    let has_modes = origin != Origin::Sysfs { is_core: false };
    let qualifiers = QUALIFIERS.into_iter().filter(|(name, _)| has_modes || name.starts_with("cpu"));
    cache_masks.chain(qualifiers).map(|(name, description)| (name.into(), description.into())).collect()
}

fn iter_libpfm_pmus(class: PmuClass) -> impl Iterator<Item = &'static Pmu> {
    libpfm::get_present_pmus().iter().filter(move |pmu| pmu.class == class)
}

/// The active models that libpfm lacks: all of them if libpfm is absent.
fn iter_table_only_models() -> impl Iterator<Item = &'static CpuModel> {
    let models = cpu_models::get_active_models().iter();
    models.filter(|model| !libpfm::get_present_pmus().iter().any(|pmu| model.has_pmu_name(&pmu.name)))
}

/// The event names of the CPU component: libpfm's in its order, as in PAPI, and then those that it lacks.
pub fn list_core_events() -> Vec<String> {
    let mut lists = vec![
        (PERF_PMU_ID, generic::list_event_names().collect()),
        (PERF_RAW_PMU_ID, vec!["perf_raw::r0000".to_owned()]),
    ];
    let pmus = libpfm::get_present_pmus().iter();
    for pmu in pmus.filter(|pmu| pmu.class != PmuClass::Uncore && !libpfm::is_misidentified(pmu)) {
        let mut names = libpfm::list_event_names(pmu);
        names.retain(|name| pmu.class == PmuClass::Core || generic::parse_name(name).is_none());
        lists.push((pmu.id, names));
    }
    lists.sort_by_key(|(id, _)| *id);
    let mut names: Vec<String> = lists.into_iter().flat_map(|(_, names)| names).collect();
    names.extend(iter_table_only_models().flat_map(table_events::list_event_names));
    // Under a forced PMU, the host's sysfs events would appear to belong to that PMU.
    if cpu_models::get_forced_pmu().is_none() {
        names.extend(sysfs::list_event_names(false));
    }
    names
}

/// The names of the core PMUs, as definition files spell them.
pub fn list_core_pmu_names() -> Vec<String> {
    let table_pmus = iter_table_only_models().map(|model| model.pmu.to_owned());
    iter_libpfm_pmus(PmuClass::Core).map(|pmu| pmu.name.clone()).chain(table_pmus).collect()
}

/// The names that make a `CPU,name` section of a definition file active.
pub fn list_section_names() -> Vec<&'static str> {
    let mut names = cpu_models::list_active_pmu_names();
    // libpfm is loaded only for a CPU without a table.
    if names.is_empty() {
        names.extend(iter_libpfm_pmus(PmuClass::Core).map(|pmu| pmu.name.as_str()));
    }
    names.push(PERF_PMU);
    names
}

/// Whether the section `CPU,name` of a definition file is active.
pub fn is_active_section(name: &str) -> bool {
    let is_match = |pmu: &str| pmu.eq_ignore_ascii_case(name);
    is_match(PERF_PMU) || list_section_names().into_iter().any(is_match)
}

/// The name and `cpumask` of each uncore PMU in sysfs.
pub fn list_uncore_pmus() -> Vec<(String, Vec<u32>)> {
    pmus::list_pmus()
        .into_iter()
        .filter_map(|pmu| pmu.read_cpumask().map(|cpumask| (pmu.name, cpumask)))
        .collect()
}

pub fn list_uncore_events() -> Vec<String> {
    if list_uncore_pmus().is_empty() {
        return Vec::new();
    }
    let libpfm_names = iter_libpfm_pmus(PmuClass::Uncore).flat_map(libpfm::list_event_names);
    libpfm_names.chain(sysfs::list_event_names(true)).collect()
}

/// libpfm's names for the uncore PMUs, followed by the kernel's.
pub fn list_uncore_pmu_names() -> Vec<String> {
    let libpfm_names = iter_libpfm_pmus(PmuClass::Uncore).map(|pmu| pmu.name.clone());
    libpfm_names.chain(list_uncore_pmus().into_iter().map(|(name, _)| name)).collect()
}
