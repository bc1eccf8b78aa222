//! The public API, against known counts of page faults.

use std::process::Command;
use std::{env, fs, mem, ptr, thread};

use papi::{ErrorKind, Event, EventSet, Hint, Region};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Faults that the test's own first use of code and stack pages may add.
const MAX_EXTRA_FAULTS: i64 = 60;

fn cause_page_faults(count: usize) {
    let page_size = rustix::param::page_size();
    // SAFETY: every write is inside the new mapping.
    unsafe {
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        let pages =
            mmap_anonymous(ptr::null_mut(), count * page_size, protection, MapFlags::PRIVATE).unwrap();
        let _ = madvise(pages, count * page_size, Advice::LinuxNoHugepage);
        (0..count).for_each(|index| pages.cast::<u8>().add(index * page_size).write_volatile(1));
    }
}

#[track_caller]
fn assert_fault_count(actual: i64, expected: i64) {
    assert!(
        (expected..=expected + MAX_EXTRA_FAULTS).contains(&actual),
        "counted {actual}, expected {expected}"
    );
}

fn create_set(names: &[&str]) -> EventSet {
    let mut set = EventSet::new().unwrap();
    names.iter().for_each(|name| set.add(&Event::from_name(name).unwrap()).unwrap());
    set
}

/// Runs `body` in a new process that runs only the calling test, and returns that process's working
/// directory. Returns `None` in the new process.
fn run_in_subprocess(body: impl FnOnce()) -> Option<tempfile::TempDir> {
    if env::var_os("IS_SUBPROCESS").is_some() {
        body();
        return None;
    }
    let directory = tempfile::tempdir().unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .envs([("IS_SUBPROCESS", "1"), ("PAPI_EVENTS", "perf::PAGE-FAULTS")])
        .current_dir(&directory)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    Some(directory)
}

/// The first thread's regions, from the only report in `directory`.
fn read_regions(directory: &tempfile::TempDir) -> Vec<serde_json::Value> {
    let mut files = fs::read_dir(directory.path().join("papi_hl_output")).unwrap();
    let report: serde_json::Value =
        serde_json::from_slice(&fs::read(files.next().unwrap().unwrap().path()).unwrap()).unwrap();
    report["threads"]["0"]["regions"].as_object().unwrap().values().cloned().collect()
}

#[test]
fn read_accumulate_reset_and_stop_return_known_counts() {
    let set = create_set(&["perf::TASK-CLOCK", "perf::page-faults"]);
    let (mut values, mut totals) = ([0; 2], [0, 5000]);
    set.start().unwrap();
    cause_page_faults(1000);
    set.read(&mut values).unwrap();
    assert_fault_count(values[1], 1000);
    set.accumulate(&mut totals).unwrap();
    assert_fault_count(totals[1], 6000);
    cause_page_faults(300);
    set.reset().unwrap();
    cause_page_faults(200);
    set.stop(&mut values).unwrap();
    assert_fault_count(values[1], 200);
    assert!(values[0] > 0);
}

#[test]
fn another_thread_reads_the_counted_thread() {
    let set = create_set(&["perf::PAGE-FAULTS"]);
    set.start().unwrap();
    cause_page_faults(400);
    let mut values = [0];
    thread::scope(|scope| {
        scope.spawn(|| {
            cause_page_faults(1000);
            set.read(&mut values).unwrap();
        });
    });
    assert_fault_count(values[0], 400);
}

#[test]
fn short_buffer_is_rejected_and_the_set_keeps_running() {
    let set = create_set(&["perf::TASK-CLOCK", "perf::PAGE-FAULTS"]);
    set.start().unwrap();
    for call in [EventSet::read, EventSet::stop, EventSet::accumulate] {
        assert_eq!(call(&set, &mut [0]).unwrap_err().get_kind(), ErrorKind::BufferTooSmall);
    }
    let mut values = [-1; 3];
    set.stop(&mut values).unwrap();
    assert!(values[0] > 0 && values[2] == -1);
}

#[test]
fn calls_in_invalid_state_return_matching_error_kind() {
    let mut set = create_set(&["perf::TASK-CLOCK"]);
    let event = Event::from_name("perf::PAGE-FAULTS").unwrap();
    assert_eq!(set.stop(&mut [0]).unwrap_err().get_kind(), ErrorKind::NotRunning);
    set.start().unwrap();
    assert_eq!(set.start().unwrap_err().get_kind(), ErrorKind::AlreadyRunning);
    assert_eq!(set.add(&event).unwrap_err().get_kind(), ErrorKind::AlreadyRunning);
    set.stop(&mut [0]).unwrap();
    set.add(&event).unwrap();
    assert_eq!(set.add(&event).unwrap_err().get_kind(), ErrorKind::Conflict);
    set.remove(&event).unwrap();
    assert_eq!(set.get_event_count().unwrap(), 1);
    set.clear().unwrap();
    assert_eq!(set.get_event_count().unwrap(), 0);
}

#[test]
fn misspelled_name_returns_subject_and_similar_name() {
    let error = Event::from_name("PAPI_TOT_CYK").unwrap_err();
    assert_eq!(error.get_kind(), ErrorKind::EventNotFound);
    assert!(error.get_subjects()[0].contains("PAPI_TOT_CYK"));
    assert!(matches!(&error.get_hints()[..], [Hint::SimilarName { name, .. }] if name == "PAPI_TOT_CYC"));
}

#[test]
fn dropping_a_running_set_closes_its_descriptors() {
    let count_descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
    run_in_subprocess(|| {
        let start_and_drop = || create_set(&["perf::TASK-CLOCK", "perf::PAGE-FAULTS"]).start().unwrap();
        start_and_drop();
        let initial_count = count_descriptors();
        (0..50).for_each(|_| start_and_drop());
        assert_eq!(count_descriptors(), initial_count);
    });
}

#[test]
fn stale_set_cannot_access_reused_handle() {
    run_in_subprocess(|| {
        let stale_set = create_set(&["perf::PAGE-FAULTS"]);
        papi::internal::runtime::shut_down_library();
        let new_set = create_set(&["perf::PAGE-FAULTS"]);
        assert_eq!(stale_set.get_handle(), new_set.get_handle());
        assert_eq!(stale_set.start().unwrap_err().get_kind(), ErrorKind::EventSetNotFound);
        drop(stale_set);
        new_set.start().unwrap();
    });
}

#[test]
fn regions_end_on_drop_and_are_written_at_exit() {
    let Some(directory) = run_in_subprocess(|| {
        let outer = Region::begin("outer").unwrap();
        cause_page_faults(1000);
        {
            let _inner = Region::begin("inner").unwrap();
            cause_page_faults(500);
        }
        outer.end().unwrap();
    }) else {
        return;
    };
    let regions = read_regions(&directory);
    for (name, expected) in [("outer", 1500), ("inner", 500)] {
        let region = regions.iter().find(|region| region["name"] == name).unwrap();
        assert_fault_count(region["perf::PAGE-FAULTS"].as_str().unwrap().parse().unwrap(), expected);
    }
}

#[test]
fn begin_whose_counters_fail_leaves_no_region_open() {
    let Some(directory) = run_in_subprocess(|| {
        Region::begin("before").unwrap().end().unwrap();
        papi::internal::regions::stop_counting().unwrap();
        let limit = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..limit }).unwrap();
        let result = Region::begin("failed");
        setrlimit(Resource::Nofile, limit).unwrap();
        assert_eq!(result.unwrap_err().get_kind(), ErrorKind::LimitExceeded);
        Region::begin("after").unwrap().end().unwrap();
    }) else {
        return;
    };
    let regions = read_regions(&directory);
    assert_eq!(Vec::from_iter(regions.iter().map(|region| &region["name"])), ["before", "after"]);
    assert_eq!(regions[1]["parent_region_id"], "-1");
}

#[test]
fn begin_beyond_the_depth_limit_needs_no_end() {
    const MAX_DEPTH: usize = 65_536;
    run_in_subprocess(|| {
        (1..MAX_DEPTH).for_each(|_| mem::forget(Region::begin("outer").unwrap()));
        let innermost = Region::begin("innermost").unwrap();
        assert_eq!(Region::begin("rejected").unwrap_err().get_kind(), ErrorKind::LimitExceeded);
        innermost.record_values().unwrap();
        innermost.end().unwrap();
    });
}

#[test]
fn region_dropped_out_of_order_ends_with_its_inner_regions() {
    let Some(directory) = run_in_subprocess(|| {
        for _ in 0..2 {
            let regions = ["outer", "middle", "inner"].map(|name| Region::begin(name).unwrap());
            cause_page_faults(500);
            drop(regions);
        }
        let (outer, inner) = (Region::begin("outer").unwrap(), Region::begin("inner").unwrap());
        assert_eq!(outer.end().unwrap_err().get_kind(), ErrorKind::InvalidArgument);
        cause_page_faults(500);
        inner.end().unwrap();
    }) else {
        return;
    };
    let regions = read_regions(&directory);
    let names: Vec<_> = regions.iter().map(|region| region["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["outer", "middle", "inner", "outer", "middle", "inner", "outer", "inner"]);
    for region in &regions {
        assert_eq!(region["name"] == "outer", region["parent_region_id"] == "-1");
        assert_fault_count(region["perf::PAGE-FAULTS"].as_str().unwrap().parse().unwrap(), 500);
    }
}
