//! Reduces a formula to weights of disjoint hardware events, so that equivalent formulas compare equal.

use std::collections::BTreeMap;

use papi::internal::events::cpu_table::CpuTable;

use crate::reference::{Encoding, is_arm};
use crate::sum::{self, Sum};

pub type Weights = BTreeMap<Encoding, i64>;

const UNIT_MASK: u64 = 0xff00;

/// Splits `config` into events whose counts add up to its count.
fn split_config(pmu: &str, config: u64) -> Vec<u64> {
    const L2_REQUESTS: u64 = 0x24;
    const L2_REQUEST_TYPES: u64 = 0x1f00;
    let is_amd = pmu.starts_with("amd64");
    let additive_bits = match config & !UNIT_MASK {
        _ if is_arm(pmu) => 0,
        // Requests to L2, and their outcomes.
        0x60 | 0x64 if is_amd => UNIT_MASK,
        // Floating-point operations. Later cores have a type field in the mask.
        0x03 if pmu == "amd64_fam17h_zen1" => UNIT_MASK,
        // One type of scalar operation, and one of vector operation.
        0x0a if is_amd && config & 0x0f00 != 0 && config & 0xf000 != 0 => {
            return vec![config & !0x0f00, config & !0xf000];
        }
        _ if is_amd => 0,
        // Floating-point arithmetic. Alder Lake retires no 512-bit instruction.
        0xc7 if pmu == "adl_glc" && config & 0xc000 != 0 => return split_config(pmu, config & !0xc000),
        0xc7 | 0xcf => UNIT_MASK,
        // The other bits of the mask select hits and misses.
        L2_REQUESTS => L2_REQUEST_TYPES,
        // Each L3 reference is an L2 miss.
        0x2e if config == 0x4f2e => return split_config(pmu, 0x3f00 | L2_REQUESTS),
        _ => 0,
    };
    if config & additive_bits == 0 {
        return vec![config];
    }
    let bits = (0..16).map(|bit| 1 << bit).filter(|bit| config & additive_bits & bit != 0);
    bits.map(|bit| config & !additive_bits | bit).collect()
}

pub fn compute_weights(pmu: &str, sum: &Sum, get_encoding: impl Fn(&str) -> Encoding) -> Weights {
    let mut weights = Weights::new();
    for (name, weight) in sum {
        let (config, config1) = get_encoding(name);
        for additive_config in split_config(pmu, config) {
            *weights.entry((additive_config, config1)).or_default() += weight;
        }
    }
    weights.retain(|_, weight| *weight != 0);
    weights
}

pub fn get_formula_weights(pmu: &str, table: &CpuTable, formula: &str) -> Weights {
    compute_weights(pmu, &sum::evaluate_infix(formula), |name| {
        let event = table.find_event(name).unwrap();
        (event.config, event.config1)
    })
}

pub fn get_preset_weights(pmu: &str, table: &CpuTable, preset: &str) -> Option<Weights> {
    Some(get_formula_weights(pmu, table, table.find_preset(preset)?.formula))
}
