//! Counter constraints of events, and the assignment of counters by bipartite matching.

use super::cpu_table::FIRST_FIXED_COUNTER;

/// The PMU resources that one native event requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterConstraint {
    /// The index of an independent set of counters, such as one chip's.
    pub bank: usize,
    /// A bit mask of the counters of `bank` that can count the event.
    pub counters: u64,
    /// Whether the event occupies an even counter and the following odd one.
    pub paired: bool,
    pub setting: Option<RegisterSetting>,
}

/// A value that a register must hold while the event counts. Events with equal values share the register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegisterSetting {
    pub register: usize,
    /// The number of interchangeable instances of `register`.
    pub copies: usize,
    pub value: u64,
}

const EVEN_COUNTERS: u64 = 0x5555_5555_5555_5555;

impl CounterConstraint {
    /// The mask of all counters that the event can occupy.
    pub fn get_candidate_mask(&self) -> u64 {
        if self.paired { self.get_start_mask() * 0b11 } else { self.counters }
    }

    /// The number of counters that the event occupies.
    pub fn get_width(&self) -> usize {
        1 + usize::from(self.paired)
    }

    /// The mask of the counters that can be the event's lowest.
    fn get_start_mask(&self) -> u64 {
        if self.paired { self.counters & self.counters >> 1 & EVEN_COUNTERS } else { self.counters }
    }
}

/// Returns a counter index for each of `constraints`, or `None` if no assignment satisfies them all.
pub fn assign_counters(constraints: &[CounterConstraint]) -> Option<Vec<u32>> {
    let mut settings: Vec<_> = constraints.iter().filter_map(|constraint| constraint.setting).collect();
    settings.sort_unstable();
    settings.dedup();
    if settings.chunk_by(|a, b| a.register == b.register).any(|values| values.len() > values[0].copies) {
        return None;
    }
    let mut order: Vec<usize> = (0..constraints.len()).collect();
    order.sort_by_key(|&index| (constraints[index].bank, !constraints[index].paired));
    let mut assignment = vec![0; constraints.len()];
    let mut banks = order.chunk_by(|&a, &b| constraints[a].bank == constraints[b].bank);
    banks.all(|bank| assign_counter_bank(constraints, bank, 0, &mut assignment)).then_some(assignment)
}

/// Backtracks over the paired events, which come first in `pending`, and then matches the others.
fn assign_counter_bank(
    constraints: &[CounterConstraint],
    pending: &[usize],
    used_mask: u64,
    assignment: &mut [u32],
) -> bool {
    let candidate_mask =
        pending.iter().fold(0, |mask, &index| mask | constraints[index].get_candidate_mask());
    let total_width: usize = pending.iter().map(|&index| constraints[index].get_width()).sum();
    if total_width > (candidate_mask & !used_mask).count_ones() as usize {
        return false;
    }
    match *pending {
        [index, ref rest @ ..] if constraints[index].paired => {
            iter_set_bits(constraints[index].get_start_mask() & !used_mask).any(|counter| {
                assignment[index] = counter;
                assign_counter_bank(constraints, rest, used_mask | 0b11 << counter, assignment)
            })
        }
        _ => {
            let mut owners = [None; 64];
            pending.iter().all(|&index| {
                find_augmenting_path(constraints, index, &mut { used_mask }, &mut owners, assignment)
            })
        }
    }
}

/// Assigns event `index` a counter outside `visited_mask`, and reassigns other events if necessary.
fn find_augmenting_path(
    constraints: &[CounterConstraint],
    index: usize,
    visited_mask: &mut u64,
    owners: &mut [Option<usize>; 64],
    assignment: &mut [u32],
) -> bool {
    let candidates = constraints[index].counters & !*visited_mask;
    *visited_mask |= candidates;
    let free_counters = iter_set_bits(candidates).filter(|&counter| owners[counter as usize].is_none());
    // Fixed counters take precedence over general ones.
    let counter = free_counters.min_by_key(|&counter| counter < FIRST_FIXED_COUNTER).or_else(|| {
        iter_set_bits(candidates).find(|&counter| {
            owners[counter as usize].is_some_and(|owner| {
                find_augmenting_path(constraints, owner, visited_mask, owners, assignment)
            })
        })
    });
    let Some(counter) = counter else { return false };
    (owners[counter as usize], assignment[index]) = (Some(index), counter);
    true
}

fn iter_set_bits(mut mask: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lowest = mask.lowest_one()?;
        mask &= mask - 1;
        Some(lowest)
    })
}
