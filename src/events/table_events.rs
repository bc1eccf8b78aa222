//! The native events of the preset tables, which resolve without libpfm.

use perf_event_open_sys::bindings::PERF_TYPE_RAW;

use super::core_types;
use super::cpu_models::CpuModel;
use super::perf_event::{Encoding, PerfEvent};
use crate::abi::PAPI_MAX_STR_LEN;

/// `name` is `EVENT[:MASK]`, and case-insensitive.
pub fn encode_event(model: &CpuModel, name: &str) -> Option<PerfEvent> {
    let event = model.get_table().events.iter().find(|event| event.name.eq_ignore_ascii_case(name))?;
    let encoding = Encoding { config: [event.config, event.config1, 0], ..Encoding::new(PERF_TYPE_RAW, 0) };
    let encoding =
        model.get_core_type().map_or(encoding, |index| core_types::encode_for_core_type(encoding, index));
    Some(PerfEvent { is_foreign: model.is_absent_from_host(), ..PerfEvent::new(vec![encoding]) })
}

/// The event names of `model`, for enumeration. Callers copy each name, with a qualifier, into a buffer of
/// `PAPI_MAX_STR_LEN` bytes, so longer names are omitted.
pub fn list_event_names(model: &CpuModel) -> impl Iterator<Item = String> {
    let prefix = model.get_core_type().map_or_default(|_| format!("{}::", model.pmu));
    let names = model.get_table().events.iter().map(move |event| format!("{prefix}{}", event.name));
    names.filter(|name| name.len() + ":cpu=0".len() < PAPI_MAX_STR_LEN as usize)
}
