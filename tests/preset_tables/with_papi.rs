//! The comparisons with conda-forge's PAPI and its libpfm. They fail if a variable that they need is unset.

use std::collections::{BTreeMap, BTreeSet};

use papi::internal::events::cpu_table::{self, CpuTable};

use crate::reference::{self, encode_events, is_arm};
use crate::tables::{MANUAL, iter_tables};
use crate::upstream;
use crate::weights::{compute_weights, get_preset_weights};

/// Yields each PMU with its table.
fn iter_pmus() -> impl Iterator<Item = (&'static str, CpuTable)> {
    let pmus = iter_tables().flat_map(|(name, table)| table.pmus.into_iter().map(move |pmu| (pmu, name)));
    // libpfm keeps this old name of Zen 1, but rejects it in `LIBPFM_FORCE_PMU`.
    pmus.filter(|&(pmu, _)| pmu != "amd64_fam17h").map(|(pmu, name)| (pmu, cpu_table::parse_table(name)))
}

fn read_upstream_definitions(pmu: &str) -> BTreeMap<String, upstream::Definition> {
    match pmu {
        // PAPI 7.2 lacks these four PMUs. Its later table gives `emr` and `gnr` the presets of `spr`.
        "emr" | "gnr" => upstream::read_definitions("spr"),
        "adl_glc" | "adl_grt" => BTreeMap::new(),
        _ => upstream::read_definitions(pmu),
    }
}

fn check_encodings(is_selected: fn(&str) -> bool) {
    let mut mismatches = Vec::new();
    for (pmu, table) in iter_pmus().filter(|(pmu, _)| is_selected(pmu)) {
        let encodings = encode_events(pmu, table.events.iter().map(|event| event.name));
        for event in &table.events {
            let expected = encodings.get(event.name);
            if expected != Some(&(event.config, event.config1)) {
                mismatches.push(format!("{pmu}::{}: libpfm has {expected:x?}", event.name));
            }
        }
    }
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

fn check_formulas(is_selected: fn(&str) -> bool) {
    let mut mismatches = Vec::new();
    for (pmu, table) in iter_pmus().filter(|(pmu, _)| is_selected(pmu)) {
        let definitions = read_upstream_definitions(pmu);
        let encodings =
            encode_events(pmu, definitions.values().flat_map(|definition| definition.iter_events()));
        let mut unused_differences: BTreeSet<_> = table.differences.iter().map(|&(name, _)| name).collect();
        for (preset, definition) in &definitions {
            let is_encoded = definition.iter_events().all(|name| encodings.contains_key(name));
            let expected =
                is_encoded.then(|| compute_weights(pmu, &definition.to_sum(), |name| encodings[name]));
            let actual = get_preset_weights(pmu, &table, preset);
            let is_equal = actual.is_some() && actual == expected;
            if !is_equal && !unused_differences.remove(preset.as_str()) {
                mismatches.push(format!("{pmu} {preset}: {actual:x?}, upstream {expected:x?}"));
            }
        }
        if !unused_differences.is_empty() {
            mismatches.push(format!("{pmu} needs no `differs` line for {unused_differences:?}"));
        }
    }
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
#[ignore = "needs PAPI_CONDA"]
fn matches_libpfm_encodings_on_x86() {
    check_encodings(|pmu| !is_arm(pmu));
}

#[test]
#[ignore = "needs PAPI_ARM_LIBPFM"]
fn matches_libpfm_encodings_on_arm() {
    check_encodings(is_arm);
}

#[test]
#[ignore = "needs PAPI_CONDA"]
fn matches_upstream_formulas_on_x86() {
    check_formulas(|pmu| !is_arm(pmu));
}

#[test]
#[ignore = "needs PAPI_CONDA and PAPI_ARM_LIBPFM"]
fn matches_upstream_formulas_on_arm() {
    check_formulas(is_arm);
}

/// Only a single-event preset can signal overflows, so the manual lists those that are derived only here.
#[test]
#[ignore = "needs PAPI_CONDA and PAPI_ARM_LIBPFM"]
fn documents_presets_that_are_single_events_only_upstream() {
    let section =
        MANUAL.split("\n## ").find(|section| section.starts_with("Overflows")).expect("the section exists");
    let mut documented = BTreeSet::new();
    for row in section.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<&str> = row.split('|').collect();
        let list_names = |column: usize| cells[column].split('`').skip(1).step_by(2);
        for table in list_names(1) {
            documented.extend(list_names(2).map(|preset| (table, format!("PAPI_{preset}"))));
        }
    }
    let mut derived = BTreeSet::new();
    for (pmu, table) in iter_pmus() {
        for (name, definition) in read_upstream_definitions(pmu) {
            let is_derived =
                table.find_preset(&name).is_some_and(|preset| table.find_event(preset.formula).is_none());
            if is_derived && definition.iter_events().count() == 1 {
                derived.insert((cpu_table::find_table_by_pmu(pmu).unwrap().0, name));
            }
        }
    }
    assert_eq!(derived, documented);
}

#[test]
#[ignore = "needs PAPI_CONDA"]
fn uses_only_upstream_preset_names() {
    let header =
        std::fs::read_to_string(reference::get_papi_prefix().join("include/papiStdEventDefs.h")).unwrap();
    for (name, table) in iter_tables() {
        for preset in &table.presets {
            let is_after_7_2 = matches!(preset.name, "PAPI_HP_OPS" | "PAPI_VEC_HP");
            assert!(
                is_after_7_2 || header.contains(&format!("{}_idx", preset.name)),
                "{name}: {}",
                preset.name
            );
        }
    }
}

/// This test is also the entry point of the child process of [`encode_events`].
#[test]
#[ignore = "needs PAPI_CONDA"]
fn encodes_events_in_child_process() {
    if !reference::print_requested_encodings() {
        let encodings = encode_events("skx", ["L1D:REPLACEMENT", "NO_SUCH_EVENT"].into_iter());
        assert_eq!(encodings, [("L1D:REPLACEMENT".to_owned(), (0x151, 0))].into());
    }
}
