//! Checks the feasibility of passes against known counter constraints.

use std::collections::{BTreeMap, BTreeSet};

use super::search::{FeasibilityCheck, Limit};
use crate::error::Result;
use crate::events::counters::{self, CounterConstraint};

/// The budget of one plan: the number of terms, summed over all checked passes.
const MAX_CHECKED_TERMS: usize = 5_000_000;

pub struct ConstraintCheck {
    /// By term. `None` for a software event.
    constraints: Vec<Option<CounterConstraint>>,
    checked_term_count: usize,
}

impl ConstraintCheck {
    pub fn new(constraints: Vec<Option<CounterConstraint>>) -> ConstraintCheck {
        ConstraintCheck { constraints, checked_term_count: 0 }
    }

    /// Returns a counter index for each of `terms` that has a constraint.
    pub fn assign_counters(&self, terms: &[usize]) -> Option<Vec<u32>> {
        counters::assign_counters(
            &terms.iter().filter_map(|&term| self.constraints[term]).collect::<Vec<_>>(),
        )
    }
}

impl FeasibilityCheck for ConstraintCheck {
    fn is_feasible(&mut self, terms: &[usize]) -> Result<bool> {
        self.checked_term_count += terms.len();
        Ok(self.assign_counters(terms).is_some())
    }

    fn is_budget_exhausted(&self) -> bool {
        self.checked_term_count > MAX_CHECKED_TERMS
    }

    fn find_limits(&mut self, terms: &[usize]) -> Result<Vec<Limit>> {
        let constraints: Vec<(usize, CounterConstraint)> =
            terms.iter().filter_map(|&term| Some((term, self.constraints[term]?))).collect();
        // The bank and mask of each counter set that can be exhausted: unions of overlapping candidate masks.
        let mut counter_sets: BTreeSet<(usize, u64)> = BTreeSet::new();
        // For each register, one representative term per required value.
        let mut registers: BTreeMap<_, BTreeMap<u64, usize>> = BTreeMap::new();
        for &(term, constraint) in &constraints {
            let (bank, candidates) = (constraint.bank, constraint.get_candidate_mask());
            let overlapping =
                counter_sets.range((bank, 0)..=(bank, u64::MAX)).filter(|(_, mask)| mask & candidates != 0);
            let unions: Vec<_> = overlapping.map(|&(_, mask)| (bank, mask | candidates)).collect();
            counter_sets.extend(unions.into_iter().chain([(bank, candidates)]));
            if let Some(setting) = constraint.setting {
                let values = registers.entry((setting.register, setting.copies)).or_default();
                values.entry(setting.value).or_insert(term);
            }
        }
        let counter_limits = counter_sets.into_iter().map(|(bank, mask)| {
            let weights = (constraints.iter())
                .filter(|(_, constraint)| {
                    constraint.bank == bank && constraint.get_candidate_mask() & !mask == 0
                })
                .map(|(term, constraint)| (*term, constraint.get_width()));
            Limit { weights: weights.collect(), capacity: mask.count_ones() as usize }
        });
        let register_limits = registers.into_iter().map(|((_, copies), values)| Limit {
            weights: values.into_values().map(|term| (term, 1)).collect(),
            capacity: copies,
        });
        Ok(counter_limits.chain(register_limits).collect())
    }
}
