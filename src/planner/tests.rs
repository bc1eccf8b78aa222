//! Compares the search and the counter assignment with brute force.

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::constraints::ConstraintCheck;
use super::search::{FeasibilityCheck, Limit, Packing, pack_terms};
use super::trials::TrialCheck;
use crate::catalog::alternatives::{is_superset, merge_term_lists};
use crate::error::Result;
use crate::events::counters::{CounterConstraint as Constraint, RegisterSetting, assign_counters};

const TERM_COUNT: usize = 12;

/// Tries every counter for every constraint.
fn is_feasible_by_brute_force(constraints: &[Constraint]) -> bool {
    fn assign_remaining_events(constraints: &[Constraint], used_masks: [u64; 2]) -> bool {
        let [constraint, rest @ ..] = constraints else { return true };
        (0..8).filter(|counter| !constraint.paired || counter % 2 == 0).any(|counter| {
            let (mask, mut used_masks) = (if constraint.paired { 0b11 } else { 1 } << counter, used_masks);
            let is_free = constraint.counters & !used_masks[constraint.bank] & mask == mask;
            used_masks[constraint.bank] |= mask;
            is_free && assign_remaining_events(rest, used_masks)
        })
    }
    let is_required = |&value: &u64| {
        constraints.iter().any(|constraint| constraint.setting.is_some_and(|setting| setting.value == value))
    };
    (0..4).filter(is_required).count() <= 2 && assign_remaining_events(constraints, [0; 2])
}

/// Dynamic programming over all subsets of `events`, each represented by a bit mask.
fn count_passes_by_brute_force(events: &[Vec<usize>], constraints: &[Constraint]) -> usize {
    let is_feasible = |&subset: &usize| {
        let members = events.iter().enumerate().filter(|(index, _)| subset >> index & 1 == 1);
        let terms = merge_term_lists(members.map(|(_, event)| event));
        is_feasible_by_brute_force(&select_constraints(&terms, constraints))
    };
    let feasible_subsets: Vec<usize> = (1..1 << events.len()).filter(is_feasible).collect();
    let mut pass_counts = vec![0];
    for set in 1..1usize << events.len() {
        let subsets = feasible_subsets.iter().filter(|&&subset| subset & set == subset);
        pass_counts.push(subsets.map(|subset| 1 + pass_counts[set ^ subset]).min().unwrap());
    }
    pass_counts[pass_counts.len() - 1]
}

fn select_constraints(terms: &[usize], constraints: &[Constraint]) -> Vec<Constraint> {
    terms.iter().map(|&term| constraints[term]).collect()
}

fn build_constraint(counters: u64) -> Constraint {
    Constraint { bank: 0, counters, paired: false, setting: None }
}

fn generate_setting() -> impl Strategy<Value = Option<RegisterSetting>> {
    prop::option::weighted(0.3, (0..4u64).prop_map(|value| RegisterSetting { register: 0, copies: 2, value }))
}

fn generate_constraint() -> impl Strategy<Value = Constraint> {
    (prop::bool::weighted(0.15), 1..16u64, prop::bool::weighted(0.2), generate_setting()).prop_map(
        |(bank, counters, paired, setting)| Constraint { bank: bank.into(), counters, paired, setting },
    )
}

/// The constraints of a PMU that resembles Intel's or AMD's.
fn generate_pmu_constraints() -> impl Strategy<Value = Vec<Constraint>> {
    let intel = prop_oneof![
        prop::sample::select(&[0x0f, 0x0f, 0x03, 0x1f, 0x2f, 0x40]).prop_map(build_constraint),
        generate_setting().prop_map(|setting| Constraint { setting, ..build_constraint(0x0f) }),
    ];
    let amd = any::<bool>().prop_map(|paired| Constraint { paired, ..build_constraint(0x3f) });
    prop_oneof![vec(intel, TERM_COUNT), vec(amd, TERM_COUNT)]
}

fn generate_events() -> impl Strategy<Value = Vec<Vec<usize>>> {
    vec(btree_set(0..TERM_COUNT, 1..4).prop_map(Vec::from_iter), 0..10)
}

/// Packs the feasible ones of `events` and validates the packing. Also returns the optimal number of passes.
fn pack_and_validate(
    mut events: Vec<Vec<usize>>,
    constraints: &[Constraint],
    check: &mut dyn FeasibilityCheck,
) -> (Packing, usize) {
    let is_feasible =
        |terms: &Vec<usize>| is_feasible_by_brute_force(&select_constraints(terms, constraints));
    events.retain(is_feasible);
    let packing = pack_terms(&events, check, None).unwrap();
    assert!(packing.passes.iter().all(is_feasible));
    assert!(events.iter().all(|event| packing.passes.iter().any(|pass| is_superset(pass, event))));
    (packing, count_passes_by_brute_force(&events, constraints))
}

fn build_check(constraints: &[Constraint]) -> ConstraintCheck {
    ConstraintCheck::new(constraints.iter().copied().map(Some).collect())
}

/// Exhausts its budget after `budget` calls of `is_feasible`.
struct BudgetedCheck {
    inner: ConstraintCheck,
    budget: usize,
}

impl FeasibilityCheck for BudgetedCheck {
    fn is_feasible(&mut self, terms: &[usize]) -> Result<bool> {
        self.budget = self.budget.saturating_sub(1);
        self.inner.is_feasible(terms)
    }

    fn is_budget_exhausted(&self) -> bool {
        self.budget == 0
    }

    fn find_limits(&mut self, terms: &[usize]) -> Result<Vec<Limit>> {
        self.inner.find_limits(terms)
    }
}

/// First fit merges the first two events, and then needs one pass for each of the others.
#[test]
fn improves_on_first_fit_only_within_the_budget() {
    let constraints = [build_constraint(0x3f); TERM_COUNT];
    let events: Vec<Vec<usize>> = [2..6, 4..8, 0..4, 6..10].map(Vec::from_iter).into();
    for (budget, expected) in [(1000, (2, 2)), (0, (3, 2))] {
        let mut check = BudgetedCheck { inner: build_check(&constraints), budget };
        let packing = pack_terms(&events, &mut check, None).unwrap();
        assert_eq!((packing.passes.len(), packing.lower_bound), expected);
    }
}

#[test]
fn proves_optimum_for_40_events_by_trials() {
    // Four general counters, and three fixed ones that only the first three events can use.
    let get_counters = |term| [0x1f, 0x2f, 0x40].get(term).copied().unwrap_or(0x0f);
    let constraints: Vec<_> = (0..40).map(get_counters).map(build_constraint).collect();
    let events: Vec<_> = (0..constraints.len()).map(|term| vec![term]).collect();
    let mut check = TrialCheck::new(|terms: &[usize]| {
        Ok(assign_counters(&select_constraints(terms, &constraints)).is_some())
    });
    let packing = pack_terms(&events, &mut check, None).unwrap();
    assert_eq!((packing.passes.len(), packing.lower_bound), (10, 10));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn assigns_counters_if_an_assignment_exists(constraints in vec(generate_constraint(), 0..6)) {
        let assignment = assign_counters(&constraints);
        prop_assert_eq!(assignment.is_some(), is_feasible_by_brute_force(&constraints));
        let pin_counter = |(constraint, counter): (&Constraint, u32)| {
            let mask = ((1 << constraint.get_width()) - 1) << counter;
            Constraint { counters: constraint.counters & mask, ..*constraint }
        };
        let pinned: Vec<_> = constraints.iter().zip(assignment.unwrap_or_default()).map(pin_counter).collect();
        prop_assert!(is_feasible_by_brute_force(&pinned));
    }

    #[test]
    fn finds_optimum_from_constraints(
        events in generate_events(),
        constraints in prop_oneof![vec(generate_constraint(), TERM_COUNT), generate_pmu_constraints()],
    ) {
        let (packing, optimum) = pack_and_validate(events, &constraints, &mut build_check(&constraints));
        prop_assert_eq!((packing.passes.len(), packing.lower_bound), (optimum, optimum));
    }

    #[test]
    fn finds_optimum_by_trials(events in generate_events(), constraints in generate_pmu_constraints()) {
        let try_pass = |terms: &[usize]| Ok(is_feasible_by_brute_force(&select_constraints(terms, &constraints)));
        let (packing, optimum) = pack_and_validate(events, &constraints, &mut TrialCheck::new(try_pass));
        prop_assert_eq!((packing.passes.len(), packing.lower_bound), (optimum, optimum));
    }

    #[test]
    fn keeps_lower_bound_valid_in_truncated_search(
        events in generate_events(),
        constraints in generate_pmu_constraints(),
        budget in 0..60usize,
    ) {
        let mut check = BudgetedCheck { inner: build_check(&constraints), budget };
        let (packing, optimum) = pack_and_validate(events, &constraints, &mut check);
        prop_assert!(packing.lower_bound <= optimum);
    }
}
