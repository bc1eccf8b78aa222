//! Selects the formulas of the events separately for each pass.
//!
//! The search sees an event with several formulas as one placeholder term, numbered after the native terms.

use foldhash::HashMap;

use super::search::{self, FeasibilityCheck, Limit};
use crate::catalog::alternatives::{Formulas, merge_term_lists, rank_choices};
use crate::error::Result;

/// The budget of one plan: the number of distinct passes with placeholders.
const MAX_SELECTIONS: usize = 50_000;

pub struct PackedPass {
    /// Indices into the events.
    pub events: Vec<usize>,
    /// The native terms of the selected formulas.
    pub terms: Vec<usize>,
}

/// Returns the best packing that was found, and a lower bound on the number of passes.
pub fn pack_events(
    formulas: &[Formulas],
    check: &mut impl FeasibilityCheck,
) -> Result<(Vec<PackedPass>, usize)> {
    let (mut check, events) = FormulaCheck::new(formulas, check);
    let merge_events = |indices: &Vec<usize>| merge_term_lists(indices.iter().map(|&index| &events[index]));
    // Placeholders weaken the bounds, so the search starts from the best packing with fixed formulas.
    let mut initial_passes = None;
    if !check.formulas.is_empty() {
        let fixed_events: Vec<_> =
            events.iter().map(|event| Ok(check.select_terms(event)?.0)).collect::<Result<_>>()?;
        let passes = search::pack_terms(&fixed_events, &mut check, None)?.passes;
        initial_passes =
            Some(search::assign_events(&fixed_events, &passes).iter().map(merge_events).collect());
    }
    let packing = search::pack_terms(&events, &mut check, initial_passes)?;
    let build_pass = |indices: Vec<usize>| {
        Ok(PackedPass { terms: check.select_terms(&merge_events(&indices))?.0, events: indices })
    };
    let passes = search::assign_events(&events, &packing.passes).into_iter().map(build_pass);
    Ok((passes.collect::<Result<_>>()?, packing.lower_bound))
}

struct FormulaCheck<'a, C> {
    /// Checks passes of native terms.
    inner: &'a mut C,
    first_placeholder: usize,
    /// By placeholder.
    formulas: Vec<&'a Formulas>,
    cache: HashMap<Vec<usize>, bool>,
}

impl<'a, C: FeasibilityCheck> FormulaCheck<'a, C> {
    /// Also returns the terms that represent each of `events` in the search.
    fn new(events: &'a [Formulas], inner: &'a mut C) -> (Self, Vec<Vec<usize>>) {
        let first_placeholder = events.iter().flatten().flatten().max().map_or(0, |last| last + 1);
        let mut formulas: Vec<&Formulas> = Vec::new();
        let get_terms = |event: &'a Formulas| {
            if let [formula] = event.as_slice() {
                return formula.clone();
            }
            let index = formulas.iter().position(|&other| other == event).unwrap_or_else(|| {
                formulas.push(event);
                formulas.len() - 1
            });
            vec![first_placeholder + index]
        };
        let events = events.iter().map(get_terms).collect();
        (FormulaCheck { inner, first_placeholder, formulas, cache: HashMap::default() }, events)
    }

    /// Returns the native terms of `pass`, selected as an event set selects them, and whether they are feasible.
    fn select_terms(&mut self, pass: &[usize]) -> Result<(Vec<usize>, bool)> {
        let (native_terms, mut events) = self.split_placeholders(pass);
        let fixed_event = vec![native_terms.to_vec()];
        events.push(&fixed_event);
        let primary_terms = merge_term_lists(events.iter().map(|formulas| &formulas[0]));
        if self.inner.is_feasible(&primary_terms)? {
            return Ok((primary_terms, true));
        }
        for choice in rank_choices(&events, &primary_terms) {
            if self.inner.is_feasible(&choice.terms)? {
                return Ok((choice.terms, true));
            }
        }
        Ok((primary_terms, false))
    }

    /// Returns the native terms of the sorted list `terms`, and the formulas of its placeholders.
    fn split_placeholders<'t>(&self, terms: &'t [usize]) -> (&'t [usize], Vec<&'a Formulas>) {
        let (native_terms, placeholders) =
            terms.split_at(terms.partition_point(|&term| term < self.first_placeholder));
        (native_terms, placeholders.iter().map(|term| self.formulas[term - self.first_placeholder]).collect())
    }
}

impl<C: FeasibilityCheck> FeasibilityCheck for FormulaCheck<'_, C> {
    fn is_feasible(&mut self, terms: &[usize]) -> Result<bool> {
        if terms.last().is_none_or(|&last| last < self.first_placeholder) {
            return self.inner.is_feasible(terms);
        }
        if let Some(&is_feasible) = self.cache.get(terms) {
            return Ok(is_feasible);
        }
        let is_feasible = self.select_terms(terms)?.1;
        self.cache.insert(terms.to_vec(), is_feasible);
        Ok(is_feasible)
    }

    fn is_budget_exhausted(&self) -> bool {
        self.inner.is_budget_exhausted() || self.cache.len() > MAX_SELECTIONS
    }

    /// The weight of a placeholder is the minimum weight of its formulas. A term that a limit already
    /// includes has weight 0 in a formula, so that no counter is counted twice.
    fn find_limits(&mut self, terms: &[usize]) -> Result<Vec<Limit>> {
        let (native_terms, events) = self.split_placeholders(terms);
        let formulas = events.iter().copied().flatten().map(Vec::as_slice);
        let mut limits = self.inner.find_limits(&merge_term_lists(formulas.chain([native_terms])))?;
        for limit in &mut limits {
            let mut unassigned: Vec<(usize, usize)> =
                limit.weights.extract_if(.., |(term, _)| !native_terms.contains(term)).collect();
            for (&placeholder, formulas) in terms[native_terms.len()..].iter().zip(&events) {
                let get_weight = |formula: &Vec<usize>| {
                    let weights = unassigned.iter().filter(|(term, _)| formula.contains(term));
                    weights.map(|(_, weight)| weight).sum()
                };
                if let Some(weight @ 1..) = formulas.iter().map(get_weight).min() {
                    limit.weights.push((placeholder, weight));
                    unassigned.retain(|(term, _)| !formulas.iter().any(|formula| formula.contains(term)));
                }
            }
        }
        Ok(limits)
    }
}
