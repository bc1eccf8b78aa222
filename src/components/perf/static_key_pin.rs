//! Keeps the kernel's static keys for software events enabled between event sets.
//!
//! When the first event of a config opens or the last one closes, the kernel patches its own code and
//! interrupts every CPU, which costs several times the rest of an event set's life cycle. One disabled event
//! prevents that. Its mapping keeps it open, so it needs no descriptor.

use std::sync::Mutex;

use crate::events::perf_event::{Encoding, SoftwareEventKind};
use crate::sys::lock_mutex;
use crate::sys::page::Page;
use crate::sys::perf::{Attr, Counter, PERF_TYPE_SOFTWARE, Target};

/// Each config that has been closed, with the mapping that pins it if it has been closed twice.
static PINS: Mutex<Vec<(u64, Option<Page>)>> = Mutex::new(Vec::new());

/// Call before closing the events in `closing_attrs`. A program with only one event set opens no pin.
pub fn pin_static_keys<'a>(closing_attrs: impl Iterator<Item = &'a Attr>) {
    let has_static_key = |attr: &&Attr| {
        attr.pmu == PERF_TYPE_SOFTWARE
            && Encoding::new(attr.pmu, attr.config[0]).get_software_kind() != SoftwareEventKind::Clock
    };
    for attr in closing_attrs.filter(has_static_key) {
        let mut pins = lock_mutex(&PINS);
        match pins.iter_mut().find(|(config, _)| *config == attr.config[0]) {
            None => pins.push((attr.config[0], None)),
            Some((_, pin)) => _ = pin.get_or_insert_with(|| open_pin(attr.config)),
        }
    }
}

fn open_pin(config: [u64; 3]) -> Page {
    let attr =
        Attr { pmu: PERF_TYPE_SOFTWARE, config, disabled: true, exclude_kernel: true, ..Attr::default() };
    let page = Page::default();
    if let Ok(counter) = Counter::open(&attr, Target::CALLING_THREAD, None) {
        page.map_counter(&counter);
    }
    page
}

pub fn release_pins() {
    lock_mutex(&PINS).clear();
}
