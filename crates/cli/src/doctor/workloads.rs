//! Workloads with known counts, measured through the public API.

use std::hint::black_box;
use std::num::NonZeroU64;
use std::ops::RangeInclusive;

use memmap2::{Advice, MmapMut};
use papi::internal::sys::{arch, clock};
use papi::{Event, EventSet, Result};

const PAGE_COUNT: usize = 1000;
const LOOP_ITERATIONS: NonZeroU64 = NonZeroU64::new(5_000_000).unwrap();

pub struct Measurement {
    pub actual: u64,
    pub expected: RangeInclusive<u64>,
}

impl Measurement {
    fn with_one_percent_tolerance(actual: u64, expected: u64) -> Measurement {
        Measurement { actual, expected: expected - expected / 100..=expected + expected / 100 }
    }

    pub fn is_in_range(&self) -> bool {
        self.expected.contains(&self.actual)
    }
}

pub type Workload = fn(&Event) -> Result<Measurement>;

/// Each event's name, and the workload that checks it.
pub const WORKLOADS: [(&str, Workload); 4] = [
    ("perf::PAGE-FAULTS", measure_page_faults),
    ("perf::TASK-CLOCK", measure_task_clock),
    ("PAPI_TOT_INS", |event| measure_loop(event, 2)),
    ("PAPI_BR_INS", |event| measure_loop(event, 1)),
];

fn count_event(event: &Event, workload: impl FnOnce()) -> Result<u64> {
    let (mut set, mut values) = (EventSet::new()?, [0]);
    set.add(event)?;
    set.start()?;
    workload();
    set.stop(&mut values)?;
    Ok(values[0].cast_unsigned())
}

/// Runs a loop of two instructions, one of which is a branch.
fn measure_loop(event: &Event, count_per_iteration: u64) -> Result<Measurement> {
    let actual = count_event(event, || arch::run_branch_loop(LOOP_ITERATIONS))?;
    Ok(Measurement::with_one_percent_tolerance(actual, count_per_iteration * LOOP_ITERATIONS.get()))
}

fn measure_page_faults(event: &Event) -> Result<Measurement> {
    let page_size = rustix::param::page_size();
    let mut memory = MmapMut::map_anon(PAGE_COUNT * page_size)?;
    // This fails only on a kernel without huge pages.
    let _ = memory.advise(Advice::NoHugePage);
    let actual = count_event(event, || memory.chunks_mut(page_size).for_each(|page| black_box(page)[0] = 1))?;
    Ok(Measurement::with_one_percent_tolerance(actual, PAGE_COUNT as u64))
}

/// The task clock lies between the thread's CPU time, which excludes steal time, and the wall-clock time.
fn measure_task_clock(event: &Event) -> Result<Measurement> {
    let (wall_start_ns, mut cpu_ns) = (clock::read_monotonic_ns(), 0);
    let actual = count_event(event, || {
        let cpu_start_ns = clock::read_thread_cpu_ns();
        arch::run_branch_loop(LOOP_ITERATIONS);
        cpu_ns = clock::read_thread_cpu_ns() - cpu_start_ns;
    })?;
    let wall_ns = clock::read_monotonic_ns() - wall_start_ns;
    Ok(Measurement { actual, expected: cpu_ns - cpu_ns / 20..=wall_ns + wall_ns / 20 })
}
