//! Encodes events in perf's syntax, `pmu/term,term/`, from the PMU's sysfs directory.

use perf_event_open_sys::bindings::PERF_TYPE_SOFTWARE;

use super::core_types;
use super::perf_event::{Encoding, PerfEvent, Unit};
use super::resolved::{Origin, ResolvedEvent};
use super::syntax::parse_integer;
use crate::error::{Result, ensure, error};
use crate::machine::cpus;
use crate::machine::pmus::{self, Pmu};

const CONFIG_FIELDS: [&str; 3] = ["config", "config1", "config2"];

/// The named events of the uncore PMUs if `is_uncore`, and otherwise those of all other PMUs.
pub fn list_event_names(is_uncore: bool) -> Vec<String> {
    let list_events = |pmu: Pmu| {
        let mut events = pmu.list_event_names();
        if !events.is_empty() && pmu.read_cpumask().is_some() != is_uncore {
            events.clear();
        }
        events.into_iter().map(move |event| format!("{}/{event}/", pmu.name))
    };
    pmus::list_pmus().into_iter().flat_map(list_events).collect()
}

/// Returns `None` if `name` has no slash, or if sysfs has no such PMU.
pub fn parse_name(name: &str) -> Option<Result<ResolvedEvent>> {
    let (pmu, rest) = name.split_once('/')?;
    let pmus = find_matching_pmus(pmu.trim());
    (!pmus.is_empty()).then(|| parse_terms(&pmus, rest))
}

/// As in perf, `imc` matches `uncore_imc_0`, `uncore_imc_1` and so on.
fn find_matching_pmus(name: &str) -> Vec<Pmu> {
    let name = name.to_ascii_lowercase();
    let is_match = |pmu: &Pmu| {
        let full_name = pmu.name.to_ascii_lowercase();
        let stem = full_name.trim_end_matches(|character: char| character.is_ascii_digit());
        let stem = stem.strip_suffix('_').unwrap_or(&full_name);
        let is_alias = |alias: &&str| *alias == name || alias.strip_prefix("uncore_") == Some(&name);
        [&full_name, stem].iter().any(is_alias) && (full_name == name || pmu.read_cpumask().is_some())
    };
    match pmus::find_pmu(&name) {
        Some(pmu) => vec![pmu],
        None => pmus::list_pmus().into_iter().filter(is_match).collect(),
    }
}

/// `rest` is the part of the name after the first slash.
fn parse_terms(pmus: &[Pmu], rest: &str) -> Result<ResolvedEvent> {
    let first_pmu = &pmus[0];
    let pmu_name = &first_pmu.name;
    let (terms, modifiers) =
        rest.split_once('/').filter(|(terms, _)| !terms.trim().is_empty()).ok_or_else(|| {
            error!(
                EventNotFound,
                "the name has no terms between two slashes",
                hint = "write it as {pmu_name}/EVENT/ or {pmu_name}/TERM=VALUE,.../"
            )
        })?;
    let values: Vec<_> = pmus.iter().map(|pmu| TermValues::from_terms(pmu, terms)).collect::<Result<_>>()?;
    let encodings = pmus.iter().zip(&values).map(|(pmu, values)| build_encoding(pmu, values.config));
    let mut event = PerfEvent::new(encodings.collect::<Result<_>>()?);
    event.cpumasks = pmus.iter().map(Pmu::read_cpumask).collect::<Option<_>>().unwrap_or_default();
    event.apply_qualifiers(split_qualifiers(modifiers))?;

    let TermValues { named_event, missing_terms, config } = &values[0];
    let read_property = |property| first_pmu.read_event_property(&named_event.as_ref()?.0, property);
    let description = match named_event {
        Some((name, terms)) => format!("The kernel's event {name} of {pmu_name}: {terms}"),
        None => format!("Event {:#x} of {pmu_name}", config[0]),
    };
    // Counts are integers, so the scale is reported as a part of the units.
    let scale = read_property("scale").filter(|scale| scale.parse() != Ok(1.0));
    let units: Vec<String> = scale.into_iter().chain(read_property("unit")).collect();
    Ok(ResolvedEvent {
        origin: Origin::Sysfs { is_core: first_pmu.is_core() },
        description,
        units: units.join(" "),
        is_gauge: read_property("snapshot").is_some_and(|flag| flag == "1"),
        is_uncore: !event.cpumasks.is_empty(),
        event: missing_terms.first().map_or(Ok(event), |term| {
            Err(error!(
                EventNotFound,
                "the event needs a value for {term}",
                hint = "add {term}=N between the slashes"
            ))
        }),
    })
}

/// Splits perf's one-letter modifiers, as in `/uk`, and the colon-separated qualifiers after them.
fn split_qualifiers(modifiers: &str) -> impl Iterator<Item = &str> {
    let (letters, qualifiers) = modifiers.split_once(':').unwrap_or((modifiers, ""));
    letters.trim().split_inclusive(|_| true).chain(qualifiers.split_terminator(':'))
}

fn build_encoding(pmu: &Pmu, config: [u64; 3]) -> Result<Encoding> {
    let pmu_type =
        pmu.read_type().ok_or_else(|| error!(System, "sysfs gives no type for the PMU {}", pmu.name))?;
    let unit = match pmu_type {
        PERF_TYPE_SOFTWARE => Unit::Software,
        _ if pmu.is_core() => core_types::get_pmu_unit(pmu_type),
        _ => Unit::Other(pmu_type),
    };
    Ok(Encoding { unit, pmu: pmu_type, config, cpu: None })
}

/// The result of applying the terms between the slashes to one PMU.
#[derive(Default)]
struct TermValues {
    config: [u64; 3],
    /// The name and terms of the entry of `events/`, if a term names one.
    named_event: Option<(String, String)>,
    /// The terms that `named_event` declares as `?` and that the name does not set.
    missing_terms: Vec<String>,
}

impl TermValues {
    fn from_terms(pmu: &Pmu, terms: &str) -> Result<TermValues> {
        let mut values = TermValues::default();
        // These override the terms of the named event, so they are applied last.
        let mut explicit_terms = Vec::new();
        for term in terms.split(',').map(str::trim) {
            let Some(event) = (!term.contains('=')).then(|| pmu.read_event(term)).flatten() else {
                explicit_terms.push(term);
                continue;
            };
            ensure!(
                values.named_event.is_none(),
                EventNotFound,
                "the name contains two events",
                hint = "add them one by one"
            );
            event.1.split(',').try_for_each(|term| values.apply_term(pmu, term))?;
            values.named_event = Some(event);
        }
        explicit_terms.into_iter().try_for_each(|term| values.apply_term(pmu, term))?;
        Ok(values)
    }

    fn apply_term(&mut self, pmu: &Pmu, term: &str) -> Result {
        let (key, value) = term.split_once('=').unwrap_or((term, "1"));
        let (key, value) = (key.trim().to_ascii_lowercase(), value.trim().to_ascii_lowercase());
        self.missing_terms.retain(|missing| *missing != key);
        let format = match key.as_str() {
            // perf's display label for the event.
            "name" => return Ok(()),
            key if CONFIG_FIELDS.contains(&key) => Some(format!("{key}:0-63")),
            key => pmu.read_format(key),
        };
        let format = format.ok_or_else(|| {
            let terms = [pmu.list_format_names(), vec!["config".to_owned()]].concat().join(", ");
            let events = Some(pmu.list_event_names().join(", ")).filter(|events| !events.is_empty());
            let events = events.map_or_default(|events| format!(", and its events are {events}"));
            error!(
                EventNotFound,
                "{} has no event or term {key:?}",
                pmu.name,
                hint = "its terms are {terms}{events}"
            )
        })?;
        if value == "?" {
            self.missing_terms.push(key);
            return Ok(());
        }
        let number = parse_integer(&value)
            .ok_or_else(|| error!(EventNotFound, "{key} takes a number, not {value:?}"))?;
        deposit_bits(&mut self.config, &format, number).map_err(|error| error.with_subject(&key))
    }
}

/// Writes `value`, lowest bit first, to the bits of `config` that a `format` such as `config:0-7,32-35` lists.
fn deposit_bits(config: &mut [u64; 3], format: &str, value: u64) -> Result {
    let layout = format.split_once(':').and_then(|(field, bits)| {
        let bits = cpus::parse_list(bits).filter(|bits| bits.last() < Some(&64))?;
        Some((CONFIG_FIELDS.iter().position(|name| *name == field)?, bits))
    });
    let (index, bits) = layout.ok_or_else(|| error!(Unsupported, "the format {format} is not supported"))?;
    let is_in_range = value.checked_shr(bits.len() as u32).is_none_or(|high_bits| high_bits == 0);
    ensure!(is_in_range, EventNotFound, "{value:#x} does not fit in its {} bits", bits.len());
    for (source_bit, target_bit) in bits.into_iter().enumerate() {
        config[index] = config[index] & !(1 << target_bit) | (value >> source_bit & 1) << target_bit;
    }
    Ok(())
}
