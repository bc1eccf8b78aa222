//! Looks up events and their counter constraints in the model of a PMU, which need not be the host's.

use std::fmt;

use perf_event_open_sys::bindings::{PERF_TYPE_RAW, PERF_TYPE_SOFTWARE};

use crate::catalog::{self, Code, Event};
use crate::error::{Result, error};
use crate::events::counters::{CounterConstraint, RegisterSetting};
use crate::events::cpu_table::{self, CpuTable, FIRST_FIXED_COUNTER};
use crate::events::described::{self, CounterLocation, DescribedPmu};
use crate::events::generic;
use crate::events::perf_event::{PerfEvent, is_qualifier};

/// Intel cores have two registers for the `config1` of off-core events.
const OFF_CORE_REGISTER_COUNT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    General(u32),
    /// The general counter with this index, and the next one.
    Pair(u32),
    Fixed(u32),
    Dedicated(CounterLocation),
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Counter::General(index) => write!(f, "counter {index}"),
            Counter::Pair(index) => write!(f, "counters {index} and {}", index + 1),
            Counter::Fixed(index) => write!(f, "fixed counter {index}"),
            Counter::Dedicated(CounterLocation { chip_kind, chip, counter, register, .. }) => {
                write!(f, "{chip_kind} chip {chip} counter {counter} (register {register})")
            }
        }
    }
}

pub enum PmuModel {
    Cpu(CpuTable),
    Described(DescribedPmu),
}

/// A native event of a model. `name` is canonical, so aliases of one event have equal names.
#[derive(Clone)]
pub struct Term {
    pub name: String,
    pub constraint: Option<CounterConstraint>,
    location: Option<CounterLocation>,
}

impl Term {
    /// Describes the counter at `index` in the term's bank.
    pub fn get_counter(&self, index: u32) -> Counter {
        match (self.location, index.checked_sub(FIRST_FIXED_COUNTER)) {
            (Some(location), _) => Counter::Dedicated(location),
            (None, Some(fixed_index)) => Counter::Fixed(fixed_index),
            _ if self.constraint.is_some_and(|constraint| constraint.paired) => Counter::Pair(index),
            _ => Counter::General(index),
        }
    }
}

impl PmuModel {
    pub fn from_name(name: &str) -> Result<PmuModel> {
        let find_cpu = || {
            cpu_table::find_table_by_pmu(name).map(|(table, _)| PmuModel::Cpu(cpu_table::parse_table(table)))
        };
        DescribedPmu::from_name(name).map(PmuModel::Described).or_else(find_cpu).ok_or_else(|| {
            let cpu_pmus = cpu_table::list_table_names().flat_map(|table| cpu_table::parse_table(table).pmus);
            let names = cpu_pmus.chain(described::list_pmu_names()).collect::<Vec<_>>().join(", ");
            error!(InvalidArgument, "no PMU {name:?} is described", hint = "there are {names}")
        })
    }

    /// Returns the terms of each formula of the preset, user event or native event `name`.
    pub fn list_formulas(&self, name: &str) -> Result<Vec<Vec<Term>>> {
        let find_terms = |names: Vec<&str>| names.into_iter().map(|name| self.find_term(name)).collect();
        if let Some(formulas) = self.find_preset(name) {
            return formulas.into_iter().map(find_terms).collect();
        }
        match catalog::find_defined_code(name.as_bytes()) {
            Some(Code::Preset(_)) => {
                Err(error!(EventNotFound, "the PMU does not define such a preset").with_subject(name))
            }
            Some(code) => {
                let variants = Event::from_code(code.to_raw())?.list_variants();
                let mut formulas = (variants.iter()).map(|variant| {
                    variant.get_terms().iter().map(|term| self.find_term(&term.name)).collect()
                });
                // The alternatives are the host's, so the model may lack their events.
                formulas.next().into_iter().chain(formulas.filter(Result::is_ok)).collect()
            }
            None => Ok(vec![vec![self.find_term(name)?]]),
        }
    }

    fn find_preset(&self, name: &str) -> Option<Vec<Vec<&'static str>>> {
        match self {
            PmuModel::Described(pmu) => Some(vec![vec![pmu.find_preset(name)?]]),
            PmuModel::Cpu(table) => {
                let is_event = |token: &&str| table.find_event(token).is_some();
                let formulas = table.find_preset(&name.to_ascii_uppercase())?.list_formulas();
                Some(formulas.map(|text| text.split_ascii_whitespace().filter(is_event).collect()).collect())
            }
        }
    }

    fn find_term(&self, name: &str) -> Result<Term> {
        let result = match self {
            PmuModel::Described(pmu) => pmu.find_event(name).map(|result| {
                let event = result?.clone();
                Ok(Term {
                    name: event.name,
                    constraint: Some(event.constraint),
                    location: Some(event.location),
                })
            }),
            PmuModel::Cpu(table) => find_cpu_term(table, name).map(Ok),
        };
        let result = result.unwrap_or_else(|| {
            Err(error!(
                EventNotFound,
                "the PMU's description lacks this event, so its counters are unknown",
                hint = "plan on a machine that has the PMU"
            ))
        });
        result.map_err(|error| error.with_subject(name))
    }
}

/// Finds an event of `table` by its name, raw code or generic name, or else a software event.
fn find_cpu_term(table: &CpuTable, name: &str) -> Option<Term> {
    let is_table_pmu = |pmu: &str| table.pmus.iter().any(|other| other.eq_ignore_ascii_case(pmu));
    let unprefixed =
        name.split_once("::").filter(|(pmu, _)| is_table_pmu(pmu)).map_or(name, |(_, rest)| rest);
    let (qualifiers, fields): (Vec<&str>, Vec<&str>) =
        unprefixed.split(':').partition(|field| is_qualifier(field));
    let base_name = fields.join(":");
    let event = match table.events.iter().find(|event| event.name.eq_ignore_ascii_case(&base_name)) {
        Some(event) => event,
        None => {
            let parse_generic = |name: &str| generic::parse_name(name)?.ok()?.event.ok();
            let requested = parse_generic(&base_name)?;
            match requested.encodings[0].pmu {
                PERF_TYPE_SOFTWARE => {
                    return Some(Term { name: name.to_owned(), constraint: None, location: None });
                }
                PERF_TYPE_RAW => (table.events.iter())
                    .find(|event| [event.config, event.config1, 0] == requested.encodings[0].config)?,
                _ => {
                    let (preset, _) = (generic::PRESETS.iter())
                        .find(|(_, event)| parse_generic(event).as_ref() == Some(&requested))?;
                    table.find_event(table.find_preset(preset)?.formula)?
                }
            }
        }
    };
    let setting = RegisterSetting { register: 0, copies: OFF_CORE_REGISTER_COUNT, value: event.config1 };
    let setting = (event.config1 != 0).then_some(setting);
    let constraint = CounterConstraint { bank: 0, counters: event.counters, paired: event.paired, setting };
    PerfEvent::new(Vec::new()).apply_qualifiers(qualifiers.iter().copied()).ok()?;
    // The qualifiers are a part of the name, because each privilege mode needs a separate counter.
    let name = (qualifiers.iter())
        .fold(event.name.to_owned(), |name, qualifier| name + ":" + &qualifier.to_ascii_lowercase());
    Some(Term { name, constraint: Some(constraint), location: None })
}
