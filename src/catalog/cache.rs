//! Lock-free caches of lookups and availability checks, so that threads do not contend for the catalog's locks.

use std::ffi::c_int;
use std::hash::BuildHasher;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::FixedState;
use once_cell::race::OnceRef;

use super::code::Code;
use super::event::Event;
use super::{component_status, native_registry, presets};
use crate::abi::{PAPI_NATIVE_MASK, PAPI_PRESET_MASK, PRESETS};
use crate::components::{ComponentId, NativeEvent};
use crate::events::core_types;

/// A direct-mapped table without eviction: a slot keeps the first event whose name hashes to it.
static BY_NAME: [OnceRef<'static, NativeEvent>; 1024] = [const { OnceRef::new() }; 1024];
/// A direct-mapped set of the codes of CPU events that the kernel has opened. An empty slot is 0.
static AVAILABLE_CODES: [AtomicI32; 256] = [const { AtomicI32::new(0) }; 256];

#[inline]
fn get_name_slot(name: &[u8]) -> &'static OnceRef<'static, NativeEvent> {
    &BY_NAME[FixedState::default().hash_one(name) as usize % BY_NAME.len()]
}

pub(super) fn insert_name(native: &'static NativeEvent) {
    // A user event that is loaded later can shadow any name without `::`.
    if native.name.contains("::") {
        let _ = get_name_slot(native.name.as_bytes()).set(native);
    }
}

/// The result of `find_event_code(name)`, or `None` on a cache miss.
#[inline]
pub fn get_cached_code(name: &[u8]) -> Option<c_int> {
    presets::find_cpu_preset_index(name).map(|index| Code::Preset(index).to_raw()).or_else(|| {
        let native = get_name_slot(name).get().filter(|native| native.name.as_bytes() == name)?;
        component_status::is_enabled(native.component).then_some(native.code)
    })
}

/// The result of `get_event_name(code)`, or `None` on a cache miss.
#[inline]
pub fn get_cached_name(code: c_int) -> Option<&'static str> {
    let to_index = |mask: c_int| (code ^ mask).cast_unsigned() as usize;
    let preset_name = PRESETS.get(to_index(PAPI_PRESET_MASK)).map(|preset| preset.name);
    preset_name.or_else(|| Some(&native_registry::try_get_event_by_index(to_index(PAPI_NATIVE_MASK))?.name))
}

#[inline]
fn get_available_slot(code: c_int) -> &'static AtomicI32 {
    &AVAILABLE_CODES[(code ^ code >> 24).cast_unsigned() as usize % AVAILABLE_CODES.len()]
}

pub fn mark_event_available(event: &Event) {
    // Devices can be removed, and on a hybrid CPU availability depends on the thread's affinity.
    if event.get_component() == ComponentId::CPU && !core_types::is_hybrid() {
        get_available_slot(event.get_code()).store(event.get_code(), Relaxed);
    }
}

#[inline]
pub fn is_available(code: c_int) -> bool {
    code != 0
        && get_available_slot(code).load(Relaxed) == code
        && component_status::is_enabled(ComponentId::CPU)
}

/// Must be called when the definition of a code may have changed.
pub(super) fn clear_availability_cache() {
    AVAILABLE_CODES.iter().filter(|slot| slot.load(Relaxed) != 0).for_each(|slot| slot.store(0, Relaxed));
}
