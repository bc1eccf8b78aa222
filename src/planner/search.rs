//! Bin packing of events into passes, by first fit and branch and bound. The PMU is abstracted by a
//! [`FeasibilityCheck`].
//!
//! A term is an index. An event or a pass is a sorted list of terms.

use std::cmp::Reverse;

use crate::catalog::alternatives::{is_superset, merge_term_lists, merge_terms};
use crate::error::Result;

/// The maximum number of event-pass pairs that one search evaluates.
const MAX_STEPS: usize = 10_000_000;
/// The maximum number of events for branch and bound, which recurses once per event.
const MAX_SEARCH_DEPTH: usize = 512;

/// Decides which terms can be counted simultaneously. Every subset of a feasible set must be feasible.
pub trait FeasibilityCheck {
    fn is_feasible(&mut self, terms: &[usize]) -> Result<bool>;

    /// Whether the checks so far exceed the budget of one plan.
    fn is_budget_exhausted(&self) -> bool;

    /// Returns capacity limits on `terms`, from which the search derives lower bounds.
    fn find_limits(&mut self, terms: &[usize]) -> Result<Vec<Limit>>;
}

/// In any feasible pass, the sum of `weights` over its terms is at most `capacity`.
pub struct Limit {
    /// Pairs of a term and its weight.
    pub weights: Vec<(usize, usize)>,
    pub capacity: usize,
}

pub struct Packing {
    /// The terms of each pass.
    pub passes: Vec<Vec<usize>>,
    /// A lower bound on the number of passes of any packing.
    pub lower_bound: usize,
}

/// Each of `events` must be feasible by itself. The result has no more passes than `initial_passes`,
/// which must be a valid packing.
pub fn pack_terms(
    events: &[Vec<usize>],
    check: &mut dyn FeasibilityCheck,
    initial_passes: Option<Vec<Vec<usize>>>,
) -> Result<Packing> {
    let mut sorted_events: Vec<&[usize]> = events.iter().map(Vec::as_slice).collect();
    sorted_events.sort_by_key(|event| Reverse(event.len()));
    // An event that is a subset of another is counted in that event's pass at no cost.
    let mut events: Vec<&[usize]> = Vec::new();
    for event in sorted_events {
        if !events.iter().any(|larger| is_superset(larger, event)) {
            events.push(event);
        }
    }
    let best = pack_first_fit(&events, check)?;
    let best = initial_passes.filter(|passes| passes.len() < best.len()).unwrap_or(best);
    // First fit opens a second pass only if one is infeasible, so two passes are optimal.
    if best.len() <= 2 {
        return Ok(Packing { lower_bound: best.len(), passes: best });
    }
    let terms = merge_term_lists(&best);
    let limits = check.find_limits(&terms)?;
    let mut weights = vec![Vec::new(); terms.last().map_or(0, |last| last + 1)];
    for (index, limit) in limits.iter().enumerate() {
        limit.weights.iter().for_each(|&(term, weight)| weights[term].push((index, weight)));
    }
    let capacities = limits.iter().map(|limit| limit.capacity).collect();
    let is_truncated = events.len() > MAX_SEARCH_DEPTH;
    let mut search = Search { check, weights, capacities, best, lower_bound: 2, step_count: 0, is_truncated };
    search.lower_bound = search.count_passes(&search.compute_load(&terms)).max(2);
    if !is_truncated {
        let pending: Vec<_> =
            events.iter().map(|terms| PendingEvent { terms, candidates: Vec::new() }).collect();
        search.explore_branch(&mut Vec::new(), &pending)?;
    }
    let lower_bound = if search.is_truncated { search.lower_bound } else { search.best.len() };
    Ok(Packing { passes: search.best, lower_bound })
}

/// For each of `passes`, returns the indices of the `events` that no earlier pass contains.
pub fn assign_events(events: &[Vec<usize>], passes: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut remaining: Vec<usize> = (0..events.len()).collect();
    let take_events = |pass: &Vec<usize>| {
        remaining.extract_if(.., |&mut index| is_superset(pass, &events[index])).collect::<Vec<_>>()
    };
    passes.iter().map(take_events).filter(|indices| !indices.is_empty()).collect()
}

fn pack_first_fit(events: &[&[usize]], check: &mut dyn FeasibilityCheck) -> Result<Vec<Vec<usize>>> {
    let mut passes: Vec<Vec<usize>> = Vec::new();
    'events: for event in events {
        for pass in &mut passes {
            let merged = merge_terms(pass, event);
            if check.is_feasible(&merged)? {
                *pass = merged;
                continue 'events;
            }
        }
        passes.push(event.to_vec());
    }
    Ok(passes)
}

/// An event that is not assigned to a pass yet.
struct PendingEvent<'a> {
    terms: &'a [usize],
    /// The indices of the passes that stay feasible if the event is added.
    candidates: Vec<usize>,
}

/// The state of branch and bound. It branches on the event with the fewest candidate passes.
struct Search<'a> {
    check: &'a mut dyn FeasibilityCheck,
    /// For each term, pairs of a limit index and the term's weight in that limit.
    weights: Vec<Vec<(usize, usize)>>,
    /// By limit index.
    capacities: Vec<usize>,
    best: Vec<Vec<usize>>,
    lower_bound: usize,
    step_count: usize,
    is_truncated: bool,
}

impl Search<'_> {
    fn explore_branch(&mut self, passes: &mut Vec<Vec<usize>>, pending: &[PendingEvent]) -> Result {
        let Some(event) = pending.iter().min_by_key(|event| event.candidates.len()) else {
            self.best.clone_from(passes);
            return Ok(());
        };
        let lower_bound = self.compute_lower_bound(passes, pending).max(self.lower_bound);
        let mut candidates = event.candidates.clone();
        candidates
            .sort_by_key(|&index| event.terms.iter().filter(|term| !passes[index].contains(term)).count());
        for index in candidates.into_iter().chain([passes.len()]) {
            if lower_bound.max(index + 1) >= self.best.len() {
                break;
            }
            self.step_count += pending.len() * (passes.len() + 1);
            if self.step_count > MAX_STEPS || self.check.is_budget_exhausted() {
                self.is_truncated = true;
                break;
            }
            if index == passes.len() {
                passes.push(Vec::new());
            }
            let merged = merge_terms(&passes[index], event.terms);
            let previous = std::mem::replace(&mut passes[index], merged);
            let remaining =
                self.update_pending_events(pending, &passes[index], index, previous.is_empty())?;
            self.explore_branch(passes, &remaining)?;
            passes[index] = previous;
            passes.pop_if(|pass| pass.is_empty());
        }
        Ok(())
    }

    /// Returns the events that are still pending after `pass`, at `pass_index`, has been extended.
    fn update_pending_events<'e>(
        &mut self,
        pending: &[PendingEvent<'e>],
        pass: &[usize],
        pass_index: usize,
        is_new_pass: bool,
    ) -> Result<Vec<PendingEvent<'e>>> {
        let mut remaining = Vec::new();
        for event in pending.iter().filter(|event| !is_superset(pass, event.terms)) {
            let mut candidates: Vec<usize> =
                event.candidates.iter().copied().filter(|&index| index != pass_index).collect();
            let was_candidate = is_new_pass || candidates.len() < event.candidates.len();
            if was_candidate && self.check.is_feasible(&merge_terms(pass, event.terms))? {
                candidates.push(pass_index);
            }
            remaining.push(PendingEvent { terms: event.terms, candidates });
        }
        Ok(remaining)
    }

    /// A lower bound on the number of passes after all `pending` events are assigned.
    fn compute_lower_bound(&self, passes: &[Vec<usize>], pending: &[PendingEvent]) -> usize {
        let collect_terms = |is_selected: &dyn Fn(&PendingEvent) -> bool| {
            merge_term_lists(pending.iter().filter(|event| is_selected(event)).map(|event| event.terms))
        };
        // A term consumes capacity unless a candidate pass of one of its events already contains it.
        let mut unassigned_terms = collect_terms(&|_| true);
        let new_pass_terms = collect_terms(&|event| event.candidates.is_empty());
        let mut free_capacities = vec![0; self.capacities.len()];
        for (index, pass) in passes.iter().enumerate() {
            let mut addable_terms = collect_terms(&|event| event.candidates.contains(&index));
            unassigned_terms.retain(|term| !(pass.contains(term) && addable_terms.contains(term)));
            addable_terms.retain(|term| !pass.contains(term) && !new_pass_terms.contains(term));
            let (load, addable_load) = (self.compute_load(pass), self.compute_load(&addable_terms));
            for (limit, free_capacity) in free_capacities.iter_mut().enumerate() {
                *free_capacity += self.capacities[limit].saturating_sub(load[limit]).min(addable_load[limit]);
            }
        }
        unassigned_terms.retain(|term| !new_pass_terms.contains(term));
        let (unassigned_load, mut new_pass_load) =
            (self.compute_load(&unassigned_terms), self.compute_load(&new_pass_terms));
        for (limit, load) in new_pass_load.iter_mut().enumerate() {
            *load += unassigned_load[limit].saturating_sub(free_capacities[limit]);
        }
        passes.len() + self.count_passes(&new_pass_load).max(usize::from(!new_pass_terms.is_empty()))
    }

    /// The total weight of `terms` in each limit.
    fn compute_load(&self, terms: &[usize]) -> Vec<usize> {
        let mut load = vec![0; self.capacities.len()];
        for &(limit, weight) in terms.iter().flat_map(|&term| &self.weights[term]) {
            load[limit] += weight;
        }
        load
    }

    /// The minimum number of passes whose capacities cover `load`.
    fn count_passes(&self, load: &[usize]) -> usize {
        load.iter().zip(&self.capacities).map(|(load, &capacity)| load.div_ceil(capacity)).max().unwrap_or(0)
    }
}
