//! Measures two ways of multiplying matrices. Run it with `cargo run --release --example matmul`.

use std::hint::black_box;

use papi::{Event, EventSet};

const SIZE: usize = 512;
const BLOCK_SIZE: usize = SIZE / 16;
const HARDWARE_EVENTS: &[&str] = &["PAPI_TOT_CYC", "PAPI_TOT_INS", "PAPI_L1_DCM", "PAPI_BR_MSP"];
const SOFTWARE_EVENTS: &[&str] = &["perf::TASK-CLOCK", "perf::PAGE-FAULTS"];

type Matrix = Vec<[f64; SIZE]>;

fn multiply_naive(left: &Matrix, right: &Matrix) -> Matrix {
    let mut product = vec![[0.0; SIZE]; SIZE];
    for i in 0..SIZE {
        for j in 0..SIZE {
            product[i][j] = (0..SIZE).map(|k| left[i][k] * right[k][j]).sum();
        }
    }
    product
}

fn multiply_blocked(left: &Matrix, right: &Matrix) -> Matrix {
    let mut product = vec![[0.0; SIZE]; SIZE];
    for first_k in (0..SIZE).step_by(BLOCK_SIZE) {
        for i in 0..SIZE {
            for k in first_k..first_k + BLOCK_SIZE {
                product[i].iter_mut().zip(&right[k]).for_each(|(sum, factor)| *sum += left[i][k] * factor);
            }
        }
    }
    product
}

/// Returns the result of `work`, and the value of each event of `set` over it.
fn count_events(set: &EventSet, work: impl FnOnce() -> Matrix) -> papi::Result<(Matrix, Vec<i64>)> {
    let mut values = vec![0; set.get_event_count()?];
    set.start()?;
    let product = black_box(work());
    set.stop(&mut values)?;
    Ok((product, values))
}

fn main() -> papi::Result {
    let mut candidates = HARDWARE_EVENTS;
    if let Err(error) = Event::from_name(candidates[0]).and_then(|event| event.check_available()) {
        println!("Using software events. {error}.");
        candidates = SOFTWARE_EVENTS;
    }
    let mut set = EventSet::new()?;
    let mut names = Vec::new();
    for name in candidates {
        match Event::from_name(name).and_then(|event| set.add(&event)) {
            Ok(()) => names.push(name),
            Err(error) => println!("Skipping {error}."),
        }
    }

    let matrix: Matrix = (0..SIZE).map(|i| std::array::from_fn(|j| (i + 2 * j) as f64)).collect();
    let (naive_product, naive_values) = count_events(&set, || multiply_naive(black_box(&matrix), &matrix))?;
    let (blocked_product, blocked_values) =
        count_events(&set, || multiply_blocked(black_box(&matrix), &matrix))?;
    assert!(naive_product == blocked_product, "the two products differ");

    println!("\n{SIZE} x {SIZE} product {:>17} {:>14}", "naive", "blocked");
    for ((name, naive), blocked) in names.iter().zip(naive_values).zip(blocked_values) {
        println!("{name:<20} {naive:>14} {blocked:>14}");
    }
    Ok(())
}
