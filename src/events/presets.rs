//! The built-in definitions of the CPU presets, from a preset table or a generic event.

use std::fmt::Write;

use super::cpu_models::{self, CpuModel};
use super::cpu_table::{FIRST_FIXED_COUNTER, Preset};
use super::definitions::Definition;
use super::formula::Formula;
use super::{core_types, generic};
use crate::sys::SmallVec;

/// Returns the primary definition of the preset `name`, which is upper-case, if the active CPU has one.
pub fn find_definition(name: &str) -> Option<Definition> {
    // Every kernel driver maps these two generic events to the events in the tables.
    if matches!(name, "PAPI_TOT_CYC" | "PAPI_TOT_INS") {
        return find_generic_definition(name);
    }
    build_definition(name, &find_in_tables(name), 0)
}

/// Returns all definitions of the preset `name`, the primary one first. Empty if it has no alternative.
pub fn list_alternatives(name: &str) -> Vec<Definition> {
    let entries = find_in_tables(name);
    match entries.iter().map(|(_, preset)| preset.list_formulas().count()).product() {
        1 => Vec::new(),
        count => (0..count).filter_map(|index| build_definition(name, &entries, index)).collect(),
    }
}

fn find_generic_definition(name: &str) -> Option<Definition> {
    let (_, event) = generic::PRESETS.iter().find(|(preset, _)| *preset == name)?;
    Some(Definition::new_alias(name, event))
}

fn find_in_tables(name: &str) -> Vec<(&'static CpuModel, &'static Preset)> {
    let models = cpu_models::get_active_models().iter();
    models.filter_map(|model| Some((model, model.get_table().find_preset(name)?))).collect()
}

/// The digits of `index`, a mixed-radix number, select one formula from each of `entries`.
fn build_definition(name: &str, entries: &[(&CpuModel, &Preset)], mut index: usize) -> Option<Definition> {
    let Some(&(model, preset)) = entries.first() else {
        return find_generic_definition(name).filter(|_| !cpu_models::is_table_forced());
    };
    // The kernel maps the generic event for reference cycles to the fixed counter.
    if name == "PAPI_REF_CYC" && has_fixed_counter(model, preset) {
        return find_generic_definition(name);
    }
    let mut select_formula = |preset: &Preset| {
        let count = preset.list_formulas().count();
        let formula = preset.list_formulas().nth(index % count);
        index /= count;
        formula
    };
    let formulas: SmallVec<&str> = entries.iter().filter_map(|(_, preset)| select_formula(preset)).collect();
    let is_on_all_core_types = entries.len() == core_types::get_core_types().len();
    if model.get_core_type().is_none()
        || is_on_all_core_types && formulas.iter().all(|&formula| formula == formulas[0])
    {
        return Some(parse_table_formula(name, formulas[0], preset.note));
    }
    if is_on_all_core_types {
        let summands = entries.iter().zip(formulas);
        let summands: Vec<_> =
            summands.map(|((model, _), formula)| prefix_terms(model, formula, "")).collect();
        let note = entries.iter().find_map(|(_, preset)| preset.note);
        return Some(parse_table_formula(name, &summands.join(" + "), note));
    }
    find_generic_definition(name).or_else(|| {
        Some(parse_table_formula(name, &prefix_terms(model, formulas[0], ":confined"), preset.note))
    })
}

fn is_event_name(token: &str) -> bool {
    token.bytes().any(|byte| byte.is_ascii_alphabetic())
}

/// Prefixes each event of `formula` with the PMU of `model`, and appends `qualifier` to it.
fn prefix_terms(model: &CpuModel, formula: &str, qualifier: &str) -> String {
    let prefix_token = |token| {
        if is_event_name(token) { format!("{}::{token}{qualifier}", model.pmu) } else { token.into() }
    };
    formula.split_ascii_whitespace().map(prefix_token).collect::<Vec<String>>().join(" ")
}

fn has_fixed_counter(model: &CpuModel, preset: &Preset) -> bool {
    let event = model.get_table().find_event(preset.formula);
    event.is_some_and(|event| event.counters >> FIRST_FIXED_COUNTER != 0)
}

/// Defines the preset `name` by `formula`, in the syntax of [`Preset::formula`].
pub fn parse_table_formula(name: &str, formula: &str, note: Option<&str>) -> Definition {
    let (mut terms, mut infix, mut other_tokens) = (Vec::<String>::new(), String::new(), Vec::new());
    for token in formula.split_ascii_whitespace() {
        if is_event_name(token) {
            let index = terms.iter().position(|term| term == token).unwrap_or_else(|| {
                terms.push(token.to_owned());
                terms.len() - 1
            });
            let _ = write!(infix, "N{index}");
        } else {
            infix.push_str(token);
            other_tokens.push(token);
        }
    }
    let is_joined_by = |operator| {
        other_tokens.len() + 1 == terms.len() && other_tokens.iter().all(|token| *token == operator)
    };
    let kind = match () {
        () if other_tokens.is_empty() => "NOT_DERIVED",
        () if is_joined_by("+") => "DERIVED_ADD",
        () if is_joined_by("-") => "DERIVED_SUB",
        () => "DERIVED_POSTFIX",
    };
    Definition {
        kind,
        formula: Formula::parse_infix(&infix, terms.len()).expect("the tests parse every built-in formula"),
        terms,
        note: note.map(str::to_owned),
        ..Definition::new_alias(name, "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::cpu_table;

    #[test]
    fn derives_the_kind_from_the_formula() {
        for (formula, expected) in [
            ("128B:A", ("NOT_DERIVED", "N0|", 1)),
            ("A + B + C", ("DERIVED_ADD", "N0|N1|+|N2|+|", 3)),
            ("A - B", ("DERIVED_SUB", "N0|N1|-|", 2)),
            ("A + B - A", ("DERIVED_POSTFIX", "N0|N1|+|N0|-|", 2)),
            ("A + 2 * B", ("DERIVED_POSTFIX", "N0|2|N1|*|+|", 2)),
        ] {
            let Definition { kind, formula, terms, .. } = parse_table_formula("PAPI_X", formula, None);
            assert_eq!((kind, formula.to_string().as_str(), terms.len()), expected);
        }
    }

    #[test]
    fn finds_every_formula_term_in_its_table() {
        for table in cpu_table::list_table_names().map(cpu_table::parse_table) {
            for formula in table.presets.iter().flat_map(Preset::list_formulas) {
                let terms = parse_table_formula("PAPI_X", formula, None).terms;
                assert!(terms.iter().all(|term| table.find_event(term).is_some()), "{formula}");
            }
        }
    }
}
