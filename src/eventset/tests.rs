//! An event set on a component with a GPU's properties.

use std::ffi::c_int;

use super::interval_counter::IntervalCounter;
use super::overflow::OverflowAction;
use super::profile::Profile;
use super::{EventSetState, dispatch};
use crate::catalog::{self, Event};
use crate::components::Settings;
use crate::components::fake_gpu::DEVICE;
use crate::error::{Error, ErrorKind, Result, VendorStatus};

const NO_VALUES: Option<&mut [i64]> = None;

fn find_event(name: &str) -> Event {
    Event::from_code(catalog::find_event_code(format!("fake_gpu:::{name}").as_bytes()).unwrap()).unwrap()
}

fn create_set(names: &[&str]) -> EventSetState {
    let mut set = EventSetState::new();
    names.iter().for_each(|name| set.add_event(find_event(name)).unwrap());
    set
}

/// The events are `kernel_count`, `energy` and `temperature`.
fn create_mixed_set() -> EventSetState {
    create_set(&["kernel_count", "energy", "temperature"])
}

fn run_kernels(kernel_count: u64, energy: f64, temperature: f64) {
    DEVICE.with_borrow_mut(|device| {
        device.kernel_count += kernel_count;
        device.energy += energy;
        device.temperature = temperature;
    });
}

fn decode_values([kernel_count, energy, temperature]: [i64; 3]) -> (i64, f64, f64) {
    (kernel_count, bytemuck::cast(energy), bytemuck::cast(temperature))
}

fn read_mixed_set(set: &EventSetState) -> (i64, f64, f64) {
    let mut values = [0; 3];
    set.read_values(&mut values).unwrap();
    decode_values(values)
}

fn assert_vendor_status(error: impl Into<Error>, code: i64) {
    let error = error.into();
    assert_eq!(error.get_kind(), ErrorKind::System);
    assert_eq!(error.get_vendor_status(), Some(VendorStatus { library: "FAKE", code }));
}

fn set_profile_threshold(set: &mut EventSetState, code: c_int) -> Result {
    set.set_threshold(code, 10, true, OverflowAction::Profile(Profile::new(Vec::new(), 0)?))
}

#[test]
fn read_accumulate_and_write_follow_each_value_kind() {
    let set = create_mixed_set();
    run_kernels(100, 8.0, 30.0);
    set.start_counting().unwrap();
    run_kernels(3, 1.5, -4.5);
    assert_eq!(read_mixed_set(&set), (3, 1.5, -4.5));

    let mut totals = [10, bytemuck::cast(0.25_f64), 0];
    set.accumulate_values(&mut totals).unwrap();
    assert_eq!(decode_values(totals), (13, 1.75, -4.5));
    assert_eq!(read_mixed_set(&set), (0, 0.0, -4.5));

    set.write_values(&[7, bytemuck::cast(2.0_f64), 0]).unwrap();
    run_kernels(1, 0.5, 50.0);
    set.stop_counting(NO_VALUES).unwrap();
    run_kernels(9, 9.0, 99.0);
    assert_eq!(read_mixed_set(&set), (8, 2.5, 50.0));
}

#[test]
fn reset_restarts_only_a_running_source() {
    let set = create_mixed_set();
    set.reset_values().unwrap();
    set.start_counting().unwrap();
    set.reset_values().unwrap();
    assert_eq!(DEVICE.with_borrow(|device| device.start_count), 2);
}

#[test]
fn failed_start_reports_the_vendor_status_and_leaves_the_set_stopped() {
    let set = create_mixed_set();
    DEVICE.with_borrow_mut(|device| device.start_status = 35);
    assert_vendor_status(set.start_counting().unwrap_err(), 35);
    assert_eq!(set.stop_counting(NO_VALUES).unwrap_err().get_kind(), ErrorKind::NotRunning);
    DEVICE.with_borrow_mut(|device| device.start_status = 0);
    set.start_counting().unwrap();
}

#[test]
fn failed_stop_reports_the_vendor_status_and_keeps_the_values() {
    let set = create_mixed_set();
    set.start_counting().unwrap();
    run_kernels(2, 1.0, 40.0);
    DEVICE.with_borrow_mut(|device| device.stop_status = 26);
    assert_vendor_status(set.stop_counting(NO_VALUES).unwrap_err(), 26);
    assert_eq!(set.stop_counting(NO_VALUES).unwrap_err().get_kind(), ErrorKind::NotRunning);
    assert_eq!(read_mixed_set(&set), (2, 1.0, 40.0));
}

#[test]
fn failed_read_reports_the_vendor_status() {
    let set = create_mixed_set();
    set.start_counting().unwrap();
    DEVICE.with_borrow_mut(|device| device.read_status = 999);
    assert_vendor_status(set.read_values(&mut [0; 3]).unwrap_err(), 999);
}

#[test]
fn unreadable_frozen_source_fails_a_reset_only_if_it_has_counters() {
    for (name, can_reset) in [("temperature", true), ("energy", false)] {
        let mut set = create_set(&[name]);
        set.start_counting().unwrap();
        DEVICE.with_borrow_mut(|device| device.read_status = 999);
        set.counters.store_final_values();
        DEVICE.take();
        assert_eq!(set.reset_values().is_ok(), can_reset, "{name}");
        assert_vendor_status(set.read_values(&mut [0]).unwrap_err(), 999);
    }
}

#[test]
fn reads_regions_and_intervals_give_the_same_deltas() {
    let set = create_mixed_set();
    let events = ["kernel_count", "energy", "temperature"].map(find_event);
    let mut counter =
        IntervalCounter::open_events(&events.each_ref(), &Settings::for_current_thread()).unwrap();
    let [mut earlier, mut later] = [(); 2].map(|()| vec![0; set.get_snapshot_len()]);
    let fail_test = |index, error| panic!("event {index}: {error}");

    DEVICE.with_borrow_mut(|device| device.kernel_count = u64::MAX - 1);
    set.start_counting().unwrap();
    counter.start_counting().unwrap();
    set.take_snapshot(&mut earlier, fail_test).unwrap();
    DEVICE
        .with_borrow_mut(|device| (device.kernel_count, device.energy, device.temperature) = (3, 0.5, 61.5));
    set.take_snapshot(&mut later, fail_test).unwrap();

    let expected = (5, 0.5, 61.5);
    assert_eq!(read_mixed_set(&set), expected);
    let mut values = [0; 3];
    set.compute_interval_values(&earlier, &later, &[2], &mut values, -1);
    assert_eq!(decode_values(values), expected);
    let interval = counter.read_interval();
    assert_eq!(decode_values([0, 1, 2].map(|index| interval[index][0].unwrap().value)), expected);
}

#[test]
fn threshold_and_signal_unsafe_source_exclude_each_other() {
    let code = find_event("launch_count").get_code();
    let mut set = create_set(&["launch_count", "kernel_count"]);
    assert_eq!(set_profile_threshold(&mut set, code).unwrap_err().get_kind(), ErrorKind::InvalidCombination);

    let mut set = create_set(&["launch_count"]);
    set_profile_threshold(&mut set, code).unwrap();
    assert_eq!(set.add_event(find_event("energy")).unwrap_err().get_kind(), ErrorKind::InvalidCombination);
    assert!(set.iter_event_codes().eq([code]));
}

#[test]
fn overflow_signal_is_blocked_only_in_a_signal_unsafe_source() {
    dispatch::install_dispatcher().unwrap();
    for (name, is_blocked) in [("kernel_count", true), ("launch_count", false)] {
        let set = create_set(&[name]);
        set.start_counting().unwrap();
        set.reset_values().unwrap();
        set.stop_counting(NO_VALUES).unwrap();
        let calls = DEVICE.take().was_signal_blocked;
        assert_eq!(calls, [is_blocked; 6], "{name}");
    }
}
