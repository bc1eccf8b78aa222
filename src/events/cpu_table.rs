//! Parses the preset tables in `data/cpus/`. `docs/presets.md` specifies the format.
//!
//! The tables are compiled in and the tests parse each one, so a malformed line panics.

use super::syntax::{iter_records, parse_integer, split_first_word};

macro_rules! include_tables {
    ($($name:ident)*) => {
        &[$((stringify!($name), include_str!(concat!("../../data/cpus/", stringify!($name), ".txt")))),*]
    };
}

/// The name and text of each table. The P cores of a hybrid CPU precede its E cores.
const TABLES: &[(&str, &str)] = include_tables! {
    hsw bdw skl skx icl spr adl_glc adl_grt
    zen1 zen2 zen3 zen4 zen5
    cortex_a53 cortex_a57 cortex_a76 neoverse_n1 neoverse_n2 neoverse_v1 neoverse_v2 a64fx
};

/// The bit of fixed counter 0 in [`Event::counters`], as in the kernel's x86 constraints.
pub const FIRST_FIXED_COUNTER: u32 = 32;
const GENERAL_COUNTER_MASK: u64 = (1 << FIRST_FIXED_COUNTER) - 1;

/// The identification registers of a CPU. On Arm, `family` is the implementer and `model` the part number.
#[derive(Clone, Copy, Debug)]
pub struct CpuId {
    /// `intel`, `amd` or `arm`.
    pub vendor: &'static str,
    pub family: u64,
    pub model: u64,
    pub stepping: u64,
}

/// The table of one core microarchitecture, including the lines that it inherits.
#[derive(Debug, Default)]
pub struct CpuTable {
    /// libpfm's PMU names. The first is the default prefix of the events.
    pub pmus: Vec<&'static str>,
    /// The sysfs PMU name of this core type in a hybrid CPU.
    pub core: Option<&'static str>,
    pub general_counters: u32,
    pub fixed_counters: u32,
    pub events: Vec<Event>,
    pub presets: Vec<Preset>,
    /// The presets that differ from upstream's or are deliberately omitted, each with the reason.
    pub differences: Vec<(&'static str, &'static str)>,
}

/// A native event, encoded for `PERF_TYPE_RAW`.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub name: &'static str,
    pub config: u64,
    pub config1: u64,
    /// The mask of usable counters: general ones from bit 0, fixed ones from [`FIRST_FIXED_COUNTER`].
    pub counters: u64,
    /// Whether the event occupies an even counter and the following odd one.
    pub paired: bool,
}

#[derive(Clone, Debug)]
pub struct Preset {
    pub name: &'static str,
    /// Infix notation. Spaces separate all tokens, because an event name can begin with a digit.
    pub formula: &'static str,
    /// Equivalent formulas over other events, for event sets in which `formula` causes a conflict.
    pub alternatives: Vec<&'static str>,
    pub note: Option<&'static str>,
}

impl Preset {
    /// Yields `formula`, then `alternatives`.
    pub fn list_formulas(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.formula).chain(self.alternatives.iter().copied())
    }
}

pub fn list_table_names() -> impl Iterator<Item = &'static str> {
    TABLES.iter().map(|&(name, _)| name)
}

/// Returns the table name and libpfm's spelling of `pmu`. A table name denotes the table's first PMU.
pub fn find_table_by_pmu(pmu: &str) -> Option<(&'static str, &'static str)> {
    iter_header_lines("pmu").find_map(|(table_name, pmus)| {
        let spelling = pmus.split_ascii_whitespace().find(|name| name.eq_ignore_ascii_case(pmu));
        let get_first_pmu = || table_name.eq_ignore_ascii_case(pmu).then(|| split_first_word(pmus).0);
        Some((table_name, spelling.or_else(get_first_pmu)?))
    })
}

/// Yields the table name and libpfm PMU of each core type that `cpu` can have.
pub fn find_table_by_cpu(cpu: CpuId) -> impl Iterator<Item = (&'static str, &'static str)> {
    iter_header_lines("cpu").filter_map(move |(table_name, line)| {
        let mut fields = line.split_ascii_whitespace();
        let pmu = fields.next()?;
        let is_match = fields.next()? == cpu.vendor
            && (fields.zip([cpu.family, cpu.model, cpu.stepping]))
                .all(|(range, value)| parse_range(range).contains(&value));
        is_match.then_some((table_name, pmu))
    })
}

/// `table_name` must come from [`list_table_names`], [`find_table_by_pmu`] or [`find_table_by_cpu`].
pub fn parse_table(table_name: &str) -> CpuTable {
    let mut table = CpuTable::default();
    for (keyword, rest) in iter_records(get_table_text(table_name)) {
        match keyword {
            "pmu" => table.pmus = rest.split_ascii_whitespace().collect(),
            "cpu" => {}
            "core" => table.core = Some(rest),
            "counters" => {
                let (general, fixed) = split_first_word(rest);
                table.general_counters = parse_number(general) as u32;
                table.fixed_counters = parse_number(fixed) as u32;
            }
            _ => table.apply_line(keyword, rest),
        }
    }
    let present_mask =
        ((1 << table.general_counters) - 1) | (((1 << table.fixed_counters) - 1) << FIRST_FIXED_COUNTER);
    for event in &mut table.events {
        event.counters &= present_mask;
    }
    table
}

impl CpuTable {
    pub fn find_event(&self, name: &str) -> Option<&Event> {
        self.events.iter().find(|event| event.name == name)
    }

    pub fn find_preset(&self, name: &str) -> Option<&Preset> {
        self.presets.iter().find(|preset| preset.name == name)
    }

    /// Applies a line of one of the kinds that `like` inherits.
    fn apply_line(&mut self, keyword: &str, line: &'static str) {
        let (name, rest) = split_first_word(line);
        match keyword {
            "like" => iter_records(get_table_text(name))
                .filter(|(keyword, _)| !matches!(*keyword, "pmu" | "cpu" | "core" | "counters"))
                .for_each(|(keyword, line)| self.apply_line(keyword, line)),
            "without" => line.split_ascii_whitespace().for_each(|name| {
                remove_entry_by_name(&mut self.events, name, |event| event.name);
                self.remove_preset(name);
            }),
            "event" => {
                remove_entry_by_name(&mut self.events, name, |event| event.name);
                self.events.push(parse_event(name, rest));
            }
            "preset" => {
                self.remove_preset(name);
                let formula = parse_formula(rest);
                self.presets.push(Preset { name, formula, alternatives: Vec::new(), note: None });
            }
            "alternative" => self.get_preset_mut(name).alternatives.push(parse_formula(rest)),
            "note" => self.get_preset_mut(name).note = Some(rest),
            "differs" => {
                self.remove_difference(name);
                self.differences.push((name, rest));
            }
            "agrees" => line.split_ascii_whitespace().for_each(|name| self.remove_difference(name)),
            _ => panic!("a CPU table has the unknown keyword {keyword}"),
        }
    }

    fn get_preset_mut(&mut self, name: &str) -> &mut Preset {
        let preset = self.presets.iter_mut().rfind(|preset| preset.name == name);
        preset.unwrap_or_else(|| panic!("a CPU table refers to {name} before its preset line"))
    }

    fn remove_preset(&mut self, name: &str) {
        remove_entry_by_name(&mut self.presets, name, |preset| preset.name);
        self.remove_difference(name);
    }

    fn remove_difference(&mut self, name: &str) {
        remove_entry_by_name(&mut self.differences, name, |&(preset, _)| preset);
    }
}

fn remove_entry_by_name<T>(items: &mut Vec<T>, name: &str, get_name: impl Fn(&T) -> &str) {
    // Many names share a length and a prefix, so comparing the last byte first avoids most `memcmp` calls.
    let is_match = |other: &str| other.as_bytes().last() == name.as_bytes().last() && other == name;
    if let Some(index) = items.iter().position(|item| is_match(get_name(item))) {
        items.remove(index);
    }
}

fn parse_formula(text: &'static str) -> &'static str {
    text.strip_prefix('=').expect("= follows a preset's name").trim_ascii_start()
}

fn parse_event(name: &'static str, line: &'static str) -> Event {
    let (config, options) = split_first_word(line);
    let config = parse_number(config);
    let mut event = Event { name, config, config1: 0, counters: GENERAL_COUNTER_MASK, paired: false };
    for option in options.split_ascii_whitespace() {
        match option.split_once('=') {
            Some(("config1", value)) => event.config1 = parse_number(value),
            Some(("on", list)) => event.counters = list.split(',').map(parse_counter_mask).sum(),
            None if option == "paired" => event.paired = true,
            _ => panic!("the event {name} has the unknown option {option}"),
        }
    }
    event
}

fn parse_counter_mask(counters: &str) -> u64 {
    match counters.strip_prefix("fixed") {
        Some(index) => 1 << FIRST_FIXED_COUNTER << parse_number(index),
        None if counters == "any" => GENERAL_COUNTER_MASK,
        None => parse_range(counters).map(|index| 1 << index).sum(),
    }
}

/// Yields the `pmu` or `cpu` lines of all tables. They start each file, so the other pages are not faulted in.
fn iter_header_lines(selected_keyword: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLES.iter().flat_map(move |&(table_name, text)| {
        iter_records(text)
            .take_while(|(keyword, _)| matches!(*keyword, "pmu" | "cpu"))
            .filter_map(move |(keyword, rest)| (keyword == selected_keyword).then_some((table_name, rest)))
    })
}

fn get_table_text(table_name: &str) -> &'static str {
    let entry = TABLES.iter().find(|&&(name, _)| name == table_name);
    entry.unwrap_or_else(|| panic!("no CPU table is named {table_name}")).1
}

fn parse_range(text: &str) -> std::ops::RangeInclusive<u64> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    parse_number(first)..=parse_number(last)
}

fn parse_number(text: &str) -> u64 {
    parse_integer(text).unwrap_or_else(|| panic!("expected a number in a CPU table, found {text:?}"))
}
