//! Selects alternative formulas for events whose primary formulas cause a counter conflict.
//!
//! A term is an index, and a formula is a sorted list of terms. A beam search ranks the choices by their
//! number of distinct terms; only the caller can test whether a choice fits the counters.

use super::event::Event;
use crate::components::{NativeEvent, get_component};
use crate::error::{Error, ErrorKind, Result};

/// The maximum number of partial choices that the search keeps after each event.
const BEAM_WIDTH: usize = 128;
/// The maximum number of choices that are tried after a conflict.
const MAX_TRIALS: usize = 4;

/// The formulas of one event, the primary one first.
pub type Formulas = Vec<Vec<usize>>;

/// One formula for each event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The index of each event's formula.
    pub indices: Vec<usize>,
    /// The union of those formulas.
    pub terms: Vec<usize>,
}

/// Calls `open` with `events`, and after a conflict with other variants of them.
pub fn open_with_fallback<T>(
    events: &[&Event],
    is_multiplexed: bool,
    mut open: impl FnMut(&[&Event]) -> Result<T>,
) -> Result<T> {
    match open(events) {
        Err(conflict) if conflict.get_kind() == ErrorKind::Conflict => {
            let variants = events.iter().map(|event| event.list_variants()).collect();
            retry_variants(events, variants, is_multiplexed, conflict, open)
        }
        result => result,
    }
}

/// Calls `open` with choices from `variants`, which has a non-empty list for each event of `rejected`.
/// Returns the first result that is not a conflict, or else `conflict`.
pub fn retry_variants<T>(
    rejected: &[&Event],
    mut variants: Vec<Vec<Event>>,
    is_multiplexed: bool,
    conflict: Error,
    mut open: impl FnMut(&[&Event]) -> Result<T>,
) -> Result<T> {
    if variants.iter().all(|variants| variants.len() == 1) {
        return Err(conflict);
    }
    variants.extend(rejected.iter().map(|&event| vec![event.clone()]));
    let (terms, mut formulas) = number_variant_terms(&variants);
    if is_multiplexed {
        // Multiplexed events share no counter, so each gets a separate range of term indices.
        for (index, formulas) in formulas.iter_mut().enumerate() {
            formulas.iter_mut().flatten().for_each(|term| *term += index % rejected.len() * terms.len());
        }
    }
    let (formulas, rejected_formulas) = formulas.split_at(rejected.len());
    let rejected_terms = merge_term_lists(rejected_formulas.iter().map(|formulas| &formulas[0]));
    for choice in rank_choices(&formulas.iter().collect::<Vec<_>>(), &rejected_terms) {
        let events: Vec<&Event> =
            variants.iter().zip(choice.indices).map(|(variants, index)| &variants[index]).collect();
        match open(&events) {
            Err(error) if error.get_kind() == ErrorKind::Conflict => {}
            result => return result,
        }
    }
    Err(conflict)
}

/// Returns the choices to try after `rejected_terms` caused a conflict, the smallest first.
/// None is larger than `rejected_terms`, or a superset of it or of an earlier choice.
pub fn rank_choices(events: &[&Formulas], rejected_terms: &[usize]) -> Vec<Choice> {
    let terms =
        merge_term_lists(events.iter().filter(|formulas| formulas.len() == 1).map(|formulas| &formulas[0]));
    let mut beam = vec![Choice { indices: vec![0; events.len()], terms }];
    for (event, formulas) in events.iter().enumerate().filter(|(_, formulas)| formulas.len() > 1) {
        let mut extensions = Vec::new();
        for choice in &beam {
            let unions = formulas.iter().map(|formula| merge_terms(&choice.terms, formula)).enumerate();
            let candidates = unions.filter(|(_, terms)| terms.len() <= rejected_terms.len());
            extensions.extend(candidates.map(|(index, terms)| (choice, index, terms)));
        }
        // The sort is stable, so earlier formulas take precedence among equal lengths.
        extensions.sort_by_key(|(_, _, terms)| terms.len());
        let mut next_beam: Vec<Choice> = Vec::new();
        for (choice, index, terms) in extensions {
            if next_beam.len() < BEAM_WIDTH
                && !next_beam.iter().any(|other| is_superset(&terms, &other.terms))
            {
                let mut indices = choice.indices.clone();
                indices[event] = index;
                next_beam.push(Choice { indices, terms });
            }
        }
        beam = next_beam;
    }
    beam.retain(|choice| !is_superset(&choice.terms, rejected_terms));
    beam.truncate(MAX_TRIALS);
    beam
}

/// Applies [`number_terms`] to the `variants` of each event. Aliases of one native event are one term.
pub fn number_variant_terms(variants: &[Vec<Event>]) -> (Vec<&'static NativeEvent>, Vec<Formulas>) {
    let list_terms =
        |variants: &Vec<Event>| variants.iter().map(|variant| variant.get_terms().to_vec()).collect();
    number_terms(variants.iter().map(list_terms), |a, b| {
        a.code == b.code || a.component == b.component && get_component(a.component).is_same_event(a, b)
    })
}

/// Returns the distinct terms of `events`, and each event's formulas as indices into them.
pub fn number_terms<T>(
    events: impl IntoIterator<Item = Vec<Vec<T>>>,
    is_same_term: impl Fn(&T, &T) -> bool,
) -> (Vec<T>, Vec<Formulas>) {
    let mut terms = Vec::new();
    let mut intern_term = |term: T| {
        terms.iter().position(|other| is_same_term(other, &term)).unwrap_or_else(|| {
            terms.push(term);
            terms.len() - 1
        })
    };
    let mut number_formula =
        |formula: Vec<T>| merge_terms(&formula.into_iter().map(&mut intern_term).collect::<Vec<_>>(), &[]);
    let events =
        events.into_iter().map(|formulas| formulas.into_iter().map(&mut number_formula).collect()).collect();
    (terms, events)
}

/// Whether `sorted_terms` contains every term of `subset`.
pub fn is_superset(sorted_terms: &[usize], subset: &[usize]) -> bool {
    subset.iter().all(|term| sorted_terms.binary_search(term).is_ok())
}

/// The sorted union of `first` and `second`.
pub fn merge_terms(first: &[usize], second: &[usize]) -> Vec<usize> {
    let mut terms = [first, second].concat();
    terms.sort();
    terms.dedup();
    terms
}

/// The sorted union of `lists`.
pub fn merge_term_lists(lists: impl IntoIterator<Item: AsRef<[usize]>>) -> Vec<usize> {
    let mut terms = Vec::new();
    lists.into_iter().for_each(|list| terms.extend_from_slice(list.as_ref()));
    terms.sort_unstable();
    terms.dedup();
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank_indices(events: &[Formulas], rejected_terms: &[usize]) -> Vec<Vec<usize>> {
        let choices = rank_choices(&events.iter().collect::<Vec<_>>(), rejected_terms);
        choices.into_iter().map(|choice| choice.indices).collect()
    }

    #[test]
    fn prefers_longer_formulas_that_share_terms() {
        let events = [vec![vec![0, 1], vec![4, 5, 6]], vec![vec![2, 3], vec![4, 5, 6]], vec![vec![4]]];
        assert_eq!(rank_indices(&events, &[0, 1, 2, 3, 4]), [[1, 1, 0]]);
    }

    #[test]
    fn skips_choices_that_cannot_resolve_the_conflict() {
        let events = [vec![vec![0], vec![1, 2]], vec![vec![3]]];
        assert_eq!(rank_indices(&events, &[0, 3]), [[0; 2]; 0]);
        assert_eq!(rank_indices(&events, &[1, 2, 3]), [[0, 0]]);
    }

    #[test]
    fn returns_at_most_max_trials_choices() {
        let events: Vec<Formulas> = (0..64).map(|event| vec![vec![2 * event], vec![2 * event + 1]]).collect();
        let rejected_terms: Vec<usize> = (0..128).step_by(2).collect();
        assert_eq!(rank_indices(&events, &rejected_terms).len(), MAX_TRIALS);
    }
}
