//! `host_micpower`: the power of Xeon Phi cards, read on their host.

#[expect(unsafe_code, reason = "it calls the SDK")]
mod sdk;

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::adapter::{self, Event, Input, Sensor};
use crate::components::vendor::Vendor;
use crate::error::Result;
use crate::sys::lock_mutex;
use sdk::{Sdk, Session};

pub static SENSOR: Sensor =
    Sensor::new("host_micpower", "Power of Xeon Phi cards", discover_events, |name| {
        name.strip_prefix("mic")
            .and_then(|rest| rest.split_once(':'))
            .is_some_and(|(card, _)| card.parse::<u8>().is_ok())
    })
    .with_vendor(&LIBMIC);

static LIBMIC: Vendor = Vendor::new("papi-micpower", &["PAPI_HOST_MICPOWER_ROOT"]);

const CACHE_LIFETIME: Duration = Duration::from_millis(500);

/// In the order of the offsets that `build.rs` finds.
const POWERS: [(&str, &str); sdk::POWER_COUNT] = [
    ("tot0", "Mean power over the first time window"),
    ("tot1", "Mean power over the second time window"),
    ("pcie", "Power through the PCIe slot"),
    ("inst", "Power just now"),
    ("imax", "Highest momentary power"),
    ("c2x3", "Power through the 2x3 connector"),
    ("c2x4", "Power through the 2x4 connector"),
    ("vccp", "Power on the cores' rail"),
    ("vddg", "Power on the uncore's rail"),
    ("vddq", "Power on the memory's rail"),
];

fn discover_events() -> Result<Vec<Event>> {
    let sdk = Sdk::load_library(&LIBMIC)?;
    let _guard = LIBMIC.lock_for_discovery()?;
    let mut events = Vec::new();
    for card in 0..sdk.count_cards()? {
        // All sets share a card's handles, and the last one closes them.
        let shared_session = Mutex::new(Weak::<Session>::new());
        let input = Input::new(move |fields| {
            let mut shared_session = lock_mutex(&shared_session);
            let session = shared_session.upgrade().map_or_else(|| sdk.open_card(card).map(Arc::new), Ok)?;
            *shared_session = Arc::downgrade(&session);
            let fields = fields.to_vec();
            Ok(move |values: &mut [i64]| {
                let powers = session.read_microwatts()?;
                values.iter_mut().zip(&fields).for_each(|(value, &field)| *value = powers[field].into());
                Ok(())
            })
        });
        let input = input.with_vendor(&LIBMIC, CACHE_LIFETIME);
        events.extend(POWERS.iter().enumerate().map(|(field, (name, description))| {
            let (name, description) = (format!("mic{card}:{name}"), format!("{description}: card {card}"));
            Event::new_gauge(name, description, "uW", input.clone()).with_field(field)
        }));
    }
    adapter::require_events(events, "the MicAccess SDK finds no card", "check that the mpss service runs")
}
