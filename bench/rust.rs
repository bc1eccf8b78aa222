//! The cost of calls from Rust. With the path of a libpapi as its argument, it measures that library's
//! C entry points instead, which is the least that a Rust binding of it can cost.

use std::ffi::{c_char, c_int};
use std::time::Instant;

use libloading::Library;
use papi::{Event, EventSet, Region};

const BATCH_COUNT: usize = 15;
const CALL_COUNT: u32 = 2000;
const PAPI_VERSION: c_int = 7 << 24 | 2 << 16;

/// Prints the nanoseconds for one `call` in the fastest batch.
fn print_cost(label: &str, mut call: impl FnMut()) {
    let time_batch = |_| {
        let start = Instant::now();
        (0..CALL_COUNT).for_each(|_| call());
        start.elapsed()
    };
    let duration = (0..BATCH_COUNT).map(time_batch).min().unwrap_or_default();
    println!("ns\tRust {label}\t{:.1}\t0", duration.as_nanos() as f64 / f64::from(CALL_COUNT));
}

fn measure_rust_api() -> papi::Result {
    let mut values = [0];
    for (name, label) in [("perf::TASK-CLOCK", "task clock"), ("perf::PAGE-FAULTS", "page faults")] {
        let mut set = EventSet::new()?;
        set.add(&Event::from_name(name)?)?;
        print_cost(&format!("start and stop, {label}"), || {
            set.start().and_then(|()| set.stop(&mut values)).unwrap()
        });
        set.start()?;
        print_cost(&format!("read, {label}"), || set.read(&mut values).unwrap());
    }
    print_cost("name to event", || drop(Event::from_name("perf::PAGE-FAULTS").unwrap()));
    print_cost("region begin and end", || Region::begin("solve").and_then(Region::end).unwrap());
    Ok(())
}

/// # Safety
/// `library` is a libpapi of release 7.2.
unsafe fn measure_c_library(library: &Library) -> Result<(), libloading::Error> {
    // SAFETY: these are the signatures of papi.h, and each pointer is valid.
    unsafe {
        let [initialize, start] = ["PAPI_library_init", "PAPI_start"]
            .map(|name| library.get::<extern "C" fn(c_int) -> c_int>(name));
        let [read, stop] = ["PAPI_read", "PAPI_stop"]
            .map(|name| library.get::<extern "C" fn(c_int, &mut i64) -> c_int>(name));
        let [begin, end] = ["PAPI_hl_region_begin", "PAPI_hl_region_end"]
            .map(|name| library.get::<extern "C" fn(*const c_char) -> c_int>(name));
        let (start, read, stop, begin, end) = (start?, read?, stop?, begin?, end?);
        let create = library.get::<extern "C" fn(&mut c_int) -> c_int>("PAPI_create_eventset")?;
        let add = library.get::<extern "C" fn(c_int, *const c_char) -> c_int>("PAPI_add_named_event")?;
        let find =
            library.get::<extern "C" fn(*const c_char, &mut c_int) -> c_int>("PAPI_event_name_to_code")?;
        assert_eq!(initialize?(PAPI_VERSION), PAPI_VERSION);
        let mut value = 0;
        for (name, label) in [(c"perf::TASK-CLOCK", "task clock"), (c"perf::PAGE-FAULTS", "page faults")] {
            let mut set = -1;
            assert_eq!(create(&mut set) | add(set, name.as_ptr()), 0);
            print_cost(&format!("start and stop, {label}"), || {
                assert_eq!(start(set) | stop(set, &mut value), 0)
            });
            assert_eq!(start(set), 0);
            print_cost(&format!("read, {label}"), || assert_eq!(read(set, &mut value), 0));
            assert_eq!(stop(set, &mut value), 0);
        }
        print_cost("name to event", || assert_eq!(find(c"perf::PAGE-FAULTS".as_ptr(), &mut 0), 0));
        print_cost("region begin and end", || {
            assert_eq!(begin(c"solve".as_ptr()) | end(c"solve".as_ptr()), 0)
        });
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // SAFETY: the process has one thread.
    unsafe { std::env::set_var("PAPI_EVENTS", "perf::TASK-CLOCK,perf::PAGE-FAULTS") };
    match std::env::args_os().nth(1) {
        // SAFETY: `bench/run` passes the peer's libpapi. It is never unloaded, since it has exit handlers.
        Some(path) => unsafe { measure_c_library(Box::leak(Box::new(Library::new(path)?)))? },
        None => measure_rust_api()?,
    }
    Ok(())
}
