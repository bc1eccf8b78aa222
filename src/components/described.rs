//! Replaces the CPU component when `LIBPFM_FORCE_PMU` names a described PMU. Its events can be
//! listed and added to event sets, but not counted.

use super::{
    Capabilities, Component, Description, Layout, Lookup, Metadata, OverflowMethod, Request, Selection,
    Settings, Source, ValueKind,
};
use crate::abi::*;
use crate::error::{Result, SignalSafeResult, StaticError, ensure, error, static_error};
use crate::events::counters;
use crate::events::definitions::Definition;
use crate::events::described::{CounterLocation, DedicatedEvent, DescribedPmu};

const CANNOT_COUNT: &StaticError = static_error!(
    Unsupported,
    "LIBPFM_FORCE_PMU names a PMU that is only described, so its events can be listed and planned but not counted",
    hint = "unset the variable to count on this machine"
);

impl Component for DescribedPmu {
    fn get_metadata(&self) -> Metadata {
        Metadata {
            description: "A described PMU, which lists and plans but cannot count",
            overflow_method: OverflowMethod::Poll,
            ..super::perf::Core.get_metadata()
        }
    }

    fn get_capabilities(&self) -> Capabilities {
        Capabilities {
            counter_count: self.register_count,
            domains: PAPI_DOM_ALL,
            granularities: PAPI_GRN_THR,
            flags: 0,
            pmu_names: vec![self.name.to_owned()],
        }
    }

    fn look_up_event(&self, name: &str, _lookup: Lookup) -> Option<Result<Description>> {
        Some(self.find_event(name)?.map(|event| {
            let CounterLocation { chip_kind, chip, counter, selector, register } = event.location;
            let text = format!(
                "{} event: kind={chip_kind} chip={chip} counter={counter} selector={selector} register={register}",
                self.title
            );
            Description::new(text, String::new(), ValueKind::INTEGER_COUNTER, event.clone())
        }))
    }

    fn list_event_names(&self) -> Vec<String> {
        self.events.iter().map(|event| event.name.clone()).collect()
    }

    fn find_preset(&self, name: &str) -> Option<Definition> {
        Some(Definition::new_alias(name, DescribedPmu::find_preset(self, name)?))
    }

    fn create_source(&self) -> Box<dyn Source> {
        Box::new(DescribedSource)
    }
}

/// Events at the same location share a counter.
struct ByLocation(&'static DedicatedEvent);

impl PartialEq for ByLocation {
    fn eq(&self, other: &ByLocation) -> bool {
        self.0.location == other.0.location
    }
}

/// Only checks that the events would fit the counters.
struct DescribedSource;

impl Source for DescribedSource {
    fn configure_events(&mut self, requests: &[Request], settings: &Settings) -> Result<Layout> {
        ensure!(
            !settings.multiplex,
            Unsupported,
            "a described PMU cannot multiplex",
            hint = "plan several passes"
        );
        let (layout, events) = Layout::from_distinct_terms(requests, |term| Ok(ByLocation(term.get_spec())))?;
        check_counter_assignment(&events)?;
        Ok(layout)
    }

    fn start_counting(&self) -> SignalSafeResult {
        Err(CANNOT_COUNT)
    }

    fn read_raw_values(&self, _: usize, _: Selection, _: &mut [u64]) -> SignalSafeResult {
        Err(CANNOT_COUNT)
    }
}

fn check_counter_assignment(events: &[ByLocation]) -> Result {
    let constraints: Vec<_> = events.iter().map(|event| event.0.constraint).collect();
    if counters::assign_counters(&constraints).is_some() {
        return Ok(());
    }
    // Each event has one possible counter, so a conflict is always between two of them.
    let mut pairs = (0..events.len()).rev().flat_map(|later| (0..later).map(move |earlier| [earlier, later]));
    let conflict =
        pairs.find(|pair| counters::assign_counters(&pair.map(|index| constraints[index])).is_none());
    let [earlier, later] = conflict.unwrap_or_default().map(|index| events[index].0);
    let CounterLocation { chip_kind, chip, counter, .. } = later.location;
    let suffix = if earlier.location.chip == chip { "" } else { ", whose selector all such chips share" };
    Err(error!(
        Conflict,
        "{} and {} both need {chip_kind} counter {counter}{suffix}",
        earlier.name,
        later.name,
        hint = "count them in separate passes"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::described::list_pmu_names;

    #[test]
    fn described_pmu_grants_every_domain_that_it_reports() {
        let pmu = list_pmu_names().find_map(DescribedPmu::from_name).unwrap();
        for domain in [pmu.get_capabilities().domains, PAPI_DOM_OTHER] {
            assert_eq!(pmu.grant_domain(domain).unwrap(), domain);
        }
    }
}
