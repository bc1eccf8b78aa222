//! The checks of the tables and their parser that need no reference implementation.

use std::collections::BTreeSet;

use papi::internal::events::cpu_table::{self, CpuId, Event, FIRST_FIXED_COUNTER, Preset};

use crate::sum;
use crate::tables::{MANUAL, iter_tables};
use crate::weights::{get_formula_weights, get_preset_weights};

#[test]
fn includes_every_table_file() {
    let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/data/cpus")).unwrap();
    let file_names: BTreeSet<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(file_names, cpu_table::list_table_names().map(|name| format!("{name}.txt").into()).collect());
}

#[test]
fn defines_exactly_the_events_that_formulas_use() {
    for (name, table) in iter_tables() {
        let sums = table.presets.iter().flat_map(Preset::list_formulas).map(sum::evaluate_infix);
        let used: BTreeSet<_> = sums.flat_map(|sum| sum.into_keys()).collect();
        let defined = table.events.iter().map(|event| event.name).collect();
        let mismatches: Vec<_> = used.symmetric_difference(&defined).collect();
        assert!(mismatches.is_empty(), "{name}: unused or undefined: {mismatches:?}");
    }
}

/// Whether backtracking finds a counter outside `used_mask` for each of `events`.
fn is_assignable(events: &[&Event], used_mask: u64) -> bool {
    let Some((event, rest)) = events.split_first() else { return true };
    let (width, bits) = if event.paired { (2, 0b11) } else { (1, 0b1) };
    (0..64).step_by(width).any(|counter| {
        let mask = bits << counter;
        event.counters & !used_mask & mask == mask && is_assignable(rest, used_mask | mask)
    })
}

#[test]
fn assigns_counters_to_every_formula() {
    for (name, table) in iter_tables() {
        for formula in table.presets.iter().flat_map(Preset::list_formulas) {
            let terms = sum::evaluate_infix(formula).into_keys();
            let events: Vec<_> = terms.map(|term| table.find_event(term).unwrap()).collect();
            assert!(is_assignable(&events, 0), "{name}: {formula}");
        }
    }
}

#[test]
fn masks_constraints_with_existing_counters() {
    let table = cpu_table::parse_table("spr");
    let get_mask = |name| table.find_event(name).unwrap().counters;
    let get_fixed_bit = |index: u32| 1u64 << (FIRST_FIXED_COUNTER + index);
    assert_eq!((table.general_counters, table.fixed_counters), (8, 4));
    assert_eq!(get_mask("BR_INST_RETIRED:COND"), 0xff);
    assert_eq!(get_mask("L1D:REPLACEMENT"), 0xf);
    assert_eq!(get_mask("CPU_CLK_UNHALTED:THREAD_P"), 0xff | get_fixed_bit(1));
    assert_eq!(get_mask("UNHALTED_REFERENCE_CYCLES"), get_fixed_bit(2));
}

#[test]
fn pairs_exactly_the_amd_flop_events() {
    for (name, table) in iter_tables() {
        for event in &table.events {
            let is_flop_event = name.starts_with("zen") && event.config & 0xf_0000_00ff == 0x03;
            assert_eq!(event.paired, is_flop_event, "{name}: {}", event.name);
        }
    }
}

#[test]
fn inherits_notes_and_differences_until_overridden() {
    for (table_name, preset_name, expected) in [
        ("zen1", "PAPI_L1_DCM", (true, false)),
        ("bdw", "PAPI_L1_STM", (false, true)),
        ("skl", "PAPI_L1_STM", (false, false)),
        ("skl", "PAPI_DP_OPS", (false, true)),
        ("skx", "PAPI_DP_OPS", (false, false)),
    ] {
        let table = cpu_table::parse_table(table_name);
        let has_note = table.find_preset(preset_name).unwrap().note.is_some();
        let has_difference = table.differences.iter().any(|&(name, _)| name == preset_name);
        assert_eq!((has_note, has_difference), expected, "{table_name}: {preset_name}");
    }
}

#[test]
fn finds_table_by_pmu_name() {
    for (name, table) in iter_tables() {
        for pmu in table.pmus {
            assert_eq!(cpu_table::find_table_by_pmu(&pmu.to_uppercase()), Some((name, pmu)));
        }
    }
    assert_eq!(cpu_table::find_table_by_pmu("sk"), None);
}

fn find_tables(
    vendor: &'static str,
    family: u64,
    model: u64,
    stepping: u64,
) -> Vec<(&'static str, &'static str)> {
    cpu_table::find_table_by_cpu(CpuId { vendor, family, model, stepping }).collect()
}

#[test]
fn finds_tables_by_cpu_id() {
    assert_eq!(find_tables("intel", 6, 0x55, 4), [("skx", "skx")]);
    assert_eq!(find_tables("intel", 6, 0x55, 7), [("skx", "clx")]);
    assert_eq!(find_tables("intel", 6, 0xad, 1), [("spr", "gnr")]);
    assert_eq!(find_tables("intel", 6, 0xbe, 0), [("adl_grt", "adl_grt")]);
    assert_eq!(find_tables("intel", 6, 0xb7, 1), [("adl_glc", "adl_glc"), ("adl_grt", "adl_grt")]);
    assert_eq!(find_tables("amd", 0x19, 0x01, 1), [("zen3", "amd64_fam19h_zen3")]);
    assert_eq!(find_tables("amd", 0x19, 0x11, 1), [("zen4", "amd64_fam19h_zen4")]);
    assert_eq!(find_tables("arm", 0x41, 0xd08, 0), [("cortex_a57", "arm_ac72")]);
    assert_eq!(find_tables("amd", 6, 0x55, 4), []);
    assert_eq!(find_tables("amd", 0x1a, 0x50, 0), [], "Zen 6 must not match Zen 5");
}

#[test]
fn finds_several_tables_only_for_hybrid_cpus() {
    for (vendor, family) in [("intel", 6), ("amd", 23), ("amd", 25), ("amd", 26)] {
        for model in 0..=255 {
            let mut core_types = Vec::new();
            for (name, pmu) in find_tables(vendor, family, model, 0) {
                let table = cpu_table::parse_table(name);
                assert!(table.pmus.contains(&pmu), "{name}: {pmu}");
                core_types.push(table.core);
            }
            let is_hybrid = core_types == [Some("cpu_core"), Some("cpu_atom")];
            assert!(core_types.len() < 2 || is_hybrid, "{vendor} {family} {model}");
        }
    }
}

/// Upstream has no `PAPI_FP_OPS` to compare with for most of these PMUs.
#[test]
fn defines_intel_flops_as_single_plus_double_precision() {
    for pmu in ["bdw", "skl", "skx", "icl", "spr", "adl_glc"] {
        let table = cpu_table::parse_table(pmu);
        let get_weights = |preset| get_preset_weights(pmu, &table, preset).unwrap();
        let expected = get_weights("PAPI_SP_OPS").into_iter().chain(get_weights("PAPI_DP_OPS"));
        assert_eq!(get_weights("PAPI_FP_OPS"), expected.collect(), "{pmu}");
    }
}

#[test]
fn defines_alternatives_equal_to_primary_formula() {
    let mut alternative_count = 0;
    for (name, table) in iter_tables() {
        let get_weights = |formula| get_formula_weights(table.pmus[0], &table, formula);
        for preset in &table.presets {
            for alternative in &preset.alternatives {
                assert_eq!(get_weights(alternative), get_weights(preset.formula), "{name}: {alternative}");
                alternative_count += 1;
            }
        }
    }
    assert!(alternative_count > 0);
}

/// The manual is the only record of the preset counts of upstream's newest table.
#[test]
fn matches_documented_preset_counts() {
    for (name, table) in iter_tables() {
        let row_prefix = format!("| `{name}` |");
        let row = MANUAL.lines().find(|line| line.starts_with(&row_prefix)).expect(&row_prefix);
        let counts: Vec<usize> = row.split('|').filter_map(|cell| cell.trim().parse().ok()).collect();
        assert_eq!(table.presets.len(), counts[0], "{name}");
        assert!(counts[0] >= counts[1], "{name} has fewer presets than upstream");
    }
}
