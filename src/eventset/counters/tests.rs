//! The rules of the delta computation, on constructed snapshots.

use super::delta::{Output, compute_plain_values, subtract_snapshot};
use super::multiplex::{Estimator, IfNeverScheduled};
use crate::catalog::{self, Event};
use crate::components::{DataType, Layout, Rotation, ValueIndices, ValueKind};
use crate::error::ErrorKind;

const COUNTER: ValueKind = ValueKind::INTEGER_COUNTER;

fn create_output(indices: &ValueIndices, kinds: &[ValueKind]) -> Output {
    let event = Event::from_code(catalog::find_event_code(b"fake_gpu:::kernel_count").unwrap()).unwrap();
    Output::new(&event, indices, 0, kinds)
}

fn compute_single_value(kind: ValueKind, earlier: u64, later: u64) -> i64 {
    let mut deltas = [later];
    subtract_snapshot(&[kind], &mut deltas, &[earlier]);
    let indices = ValueIndices { terms: [0].into_iter().collect(), times: None };
    create_output(&indices, &[kind]).compute_value(&deltas).unwrap()
}

/// One multiplexed event. Its raw values are the count, the time enabled and the time running.
struct MultiplexedEvent {
    kinds: [ValueKind; 3],
    output: Output,
    estimator: Estimator,
}

impl MultiplexedEvent {
    /// With this rotation, an event is starved after 4 * 2 * 100 ns.
    const ROTATION: Rotation = Rotation { group_count: 2, interval_ns: 100 };

    fn new(kind: ValueKind) -> MultiplexedEvent {
        let indices = ValueIndices { terms: [0].into_iter().collect(), times: Some(1) };
        let kinds = [kind, COUNTER, COUNTER];
        let output = create_output(&indices, &kinds);
        let layout = Layout { raw_kinds: kinds.to_vec(), ..Layout::new(&[], vec![indices], 3) };
        MultiplexedEvent { kinds, output, estimator: Estimator::new([&layout].into_iter(), 1) }
    }

    fn compute_interval(
        &self,
        earlier: [u64; 3],
        mut later: [u64; 3],
        policy: IfNeverScheduled,
    ) -> Result<i64, ErrorKind> {
        subtract_snapshot(&self.kinds, &mut later, &earlier);
        self.estimator.estimate_deltas(
            0,
            &mut later,
            |index| earlier[index],
            |_| Some(Self::ROTATION),
            policy,
        );
        self.output.compute_value(&later).map_err(|error| error.get_kind())
    }
}

#[test]
fn counter_delta_wraps_and_is_clamped_at_zero_on_both_paths() {
    for (earlier, later, expected) in
        [(5, 12, 7), (u64::MAX - 2, 4, 7), ((1 << 63) - 1, 1 << 63, 1), (9, 8, 0)]
    {
        assert_eq!(compute_single_value(COUNTER, earlier, later), expected);
        let mut values = [-1];
        compute_plain_values(&[later], &[earlier], &mut values);
        assert_eq!(values, [expected]);
    }
}

#[test]
fn gauge_keeps_its_later_value_and_sign() {
    assert_eq!(compute_single_value(ValueKind::INTEGER_GAUGE, 50, (-3_i64).cast_unsigned()), -3);
    let bits =
        compute_single_value(ValueKind::Gauge(DataType::Double), 1.0_f64.to_bits(), (-2.5_f64).to_bits());
    assert_eq!(f64::from_bits(bits.cast_unsigned()), -2.5);
}

#[test]
fn double_counter_is_subtracted_as_a_double() {
    let kind = ValueKind::Counter(DataType::Double);
    for (earlier, later, expected) in [(1.25_f64, 4.0_f64, 2.75), (4.0, 1.25, 0.0)] {
        let bits = compute_single_value(kind, earlier.to_bits(), later.to_bits());
        assert_eq!(f64::from_bits(bits.cast_unsigned()), expected);
    }
}

#[test]
fn multiplexed_delta_is_scaled_by_the_times_of_its_own_interval() {
    let event = MultiplexedEvent::new(COUNTER);
    assert_eq!(event.compute_interval([900, 100, 100], [930, 500, 200], IfNeverScheduled::Error), Ok(120));
    assert_eq!(event.output.compute_running_ratio(&[30, 400, 100]), 0.25);
    assert_eq!(event.output.compute_running_ratio(&[0, 0, 0]), 1.0);
}

#[test]
fn unscheduled_interval_is_estimated_from_the_rate_since_the_start() {
    let event = MultiplexedEvent::new(COUNTER);
    assert_eq!(event.compute_interval([300, 200, 100], [300, 250, 100], IfNeverScheduled::Error), Ok(150));
}

#[test]
fn never_scheduled_event_follows_the_policy() {
    let event = MultiplexedEvent::new(COUNTER);
    assert_eq!(event.compute_interval([0; 3], [0, 50, 0], IfNeverScheduled::Zero), Ok(0));
    assert_eq!(event.compute_interval([0; 3], [0, 50, 0], IfNeverScheduled::Error), Err(ErrorKind::Conflict));
}

#[test]
fn starved_event_fails_until_it_is_scheduled_again() {
    let event = MultiplexedEvent::new(COUNTER);
    let compute_since_start = |later| event.compute_interval([0; 3], later, IfNeverScheduled::Zero);
    assert_eq!(compute_since_start([10, 100, 100]), Ok(10));
    assert_eq!(compute_since_start([10, 900, 100]), Ok(90));
    assert_eq!(compute_since_start([10, 901, 100]), Err(ErrorKind::Conflict));
    assert_eq!(compute_since_start([10, 99_900, 100]), Err(ErrorKind::Conflict));
    assert_eq!(compute_since_start([20, 100_000, 200]), Ok(10_000));
}

#[test]
fn unscheduled_gauge_keeps_its_last_reading() {
    let event = MultiplexedEvent::new(ValueKind::INTEGER_GAUGE);
    assert_eq!(event.compute_interval([70, 200, 100], [70, 250, 100], IfNeverScheduled::Error), Ok(70));
}

#[test]
fn starvation_is_detected_after_a_failed_read() {
    let event = MultiplexedEvent::new(COUNTER);
    let compute_since_start = |later| event.compute_interval([0; 3], later, IfNeverScheduled::Error);
    assert_eq!(compute_since_start([10, 100, 100]), Ok(10));
    // A failed read leaves zeros, from which the baselines are subtracted.
    let _ = compute_since_start([5_u64, 20, 20].map(u64::wrapping_neg));
    assert_eq!(compute_since_start([10, 901, 100]), Err(ErrorKind::Conflict));
}
