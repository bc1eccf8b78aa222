//! Parses `data/described_pmus.txt`: PMUs in which each event has one dedicated counter.
//!
//! The file is compiled in and the tests parse all of it, so a malformed line panics.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::counters::{CounterConstraint, RegisterSetting};
use super::cpu_models;
use super::syntax::{iter_records, split_first_word, split_pmu_prefix};
use crate::error::{Result, error};

const TEXT: &str = include_str!("../../data/described_pmus.txt");

#[derive(Debug, Default)]
pub struct DescribedPmu {
    pub name: &'static str,
    pub title: &'static str,
    /// The number of data registers.
    pub register_count: usize,
    pub events: Vec<DedicatedEvent>,
    /// Pairs of a preset name and an event name.
    presets: Vec<(&'static str, &'static str)>,
    /// Indices into `events`, by upper-case name.
    event_indices: HashMap<String, usize>,
}

#[derive(Clone, Debug)]
pub struct DedicatedEvent {
    /// Ends in `@chip` if the PMU has several chips of this kind.
    pub name: String,
    pub location: CounterLocation,
    pub constraint: CounterConstraint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterLocation {
    pub chip_kind: &'static str,
    pub chip: usize,
    pub counter: usize,
    /// The index of the event among those of `counter`.
    pub selector: usize,
    /// The index of the data register that holds the count.
    pub register: usize,
}

pub fn list_pmu_names() -> impl Iterator<Item = &'static str> {
    iter_records(TEXT).filter(|(keyword, _)| *keyword == "pmu").map(|(_, rest)| split_first_word(rest).0)
}

/// The described PMU that `LIBPFM_FORCE_PMU` names, if any.
pub fn get_forced_pmu() -> Option<&'static DescribedPmu> {
    static PMU: LazyLock<Option<DescribedPmu>> =
        LazyLock::new(|| DescribedPmu::from_name(cpu_models::get_forced_pmu()?));
    PMU.as_ref()
}

impl DescribedPmu {
    /// `pmu_name` is case-insensitive.
    pub fn from_name(pmu_name: &str) -> Option<DescribedPmu> {
        let mut records = iter_records(TEXT);
        let (name, title) = (records.by_ref().filter(|(keyword, _)| *keyword == "pmu"))
            .map(|(_, rest)| split_first_word(rest))
            .find(|(name, _)| name.eq_ignore_ascii_case(pmu_name))?;
        let mut pmu = DescribedPmu { name, title, ..DescribedPmu::default() };
        let mut records = records.take_while(|(keyword, _)| *keyword != "pmu").peekable();
        let mut bank_count = 0;
        while let Some((keyword, rest)) = records.next() {
            match (keyword, split_first_word(rest)) {
                ("preset", preset) => pmu.presets.push(preset),
                ("chip", (chip_kind, chip_count)) => {
                    let chip_count: usize = chip_count.parse().expect("a chip line ends in a number");
                    let counters =
                        std::iter::from_fn(|| records.next_if(|(keyword, _)| *keyword == "counter"));
                    let counter_lines: Vec<_> = counters.map(|(_, line)| line).collect();
                    pmu.add_chips(chip_kind, bank_count..bank_count + chip_count, &counter_lines);
                    bank_count += chip_count;
                }
                _ => panic!("the PMU {name} has an unexpected {keyword} line"),
            }
        }
        Some(pmu)
    }

    fn add_chips(&mut self, chip_kind: &'static str, banks: Range<usize>, counter_lines: &[&str]) {
        for (counter, line) in counter_lines.iter().enumerate() {
            let (number, names) = split_first_word(line);
            assert!(number.parse() == Ok(counter) && counter < 64, "expected counter {counter}, below 64");
            let names = names.split_ascii_whitespace().enumerate();
            for (selector, name) in names.filter(|(_, name)| *name != "-") {
                // All chips of a kind share one selector register per counter.
                let register = self.register_count + counter;
                let setting = Some(RegisterSetting { register, copies: 1, value: selector as u64 });
                for (chip, bank) in banks.clone().enumerate() {
                    let name = if banks.len() > 1 { format!("{name}@{chip}") } else { name.to_owned() };
                    let register = register + chip * counter_lines.len();
                    let location = CounterLocation { chip_kind, chip, counter, selector, register };
                    let constraint =
                        CounterConstraint { bank, counters: 1 << counter, paired: false, setting };
                    let index =
                        self.event_indices.entry(name.to_ascii_uppercase()).or_insert(self.events.len());
                    match self.events.get(*index) {
                        Some(first) => {
                            assert_eq!(first.location.register, register, "{name} has two counters")
                        }
                        None => self.events.push(DedicatedEvent { name, location, constraint }),
                    }
                }
            }
        }
        self.register_count += banks.len() * counter_lines.len();
    }

    /// Looks up `[pmu::]NAME[@chip]`, ignoring case. Returns `None` if `NAME` is unknown.
    pub fn find_event(&self, name: &str) -> Option<Result<&DedicatedEvent>> {
        let (pmu, name) = split_pmu_prefix(name);
        let name =
            pmu.is_none_or(|pmu| pmu.eq_ignore_ascii_case(self.name)).then(|| name.to_ascii_uppercase())?;
        let get_event = |name: &str| self.event_indices.get(name).map(|&index| &self.events[index]);
        get_event(&name).map(Ok).or_else(|| {
            let base = name.split(['@', ':']).next()?;
            let chip_count = (0..).take_while(|chip| get_event(&format!("{base}@{chip}")).is_some()).count();
            let spelling = match chip_count {
                0 => get_event(base).map(|_| base.to_owned())?,
                _ => format!("{base}@0 to {base}@{}, for one chip", chip_count - 1),
            };
            Some(Err(error!(
                EventNotFound,
                "the suffix of the name is invalid",
                hint = "write {spelling}, with no mask or qualifier"
            )))
        })
    }

    /// Returns the name of the event that defines the preset `name`.
    pub fn find_preset(&self, name: &str) -> Option<&'static str> {
        self.presets.iter().find(|(preset, _)| preset.eq_ignore_ascii_case(name)).map(|&(_, event)| event)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_every_pmu_and_resolves_its_presets() {
        assert!(list_pmu_names().count() > 0);
        for pmu in list_pmu_names().map(|name| DescribedPmu::from_name(name).unwrap()) {
            assert!(pmu.events.iter().all(|event| event.location.register < pmu.register_count));
            for (preset, event) in &pmu.presets {
                assert!(crate::abi::PRESETS.iter().any(|entry| entry.name == *preset), "{preset}");
                assert!(pmu.find_event(event).is_some_and(|result| result.is_ok()), "{event}");
            }
        }
    }
}
