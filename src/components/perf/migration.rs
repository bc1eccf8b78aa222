//! Detects that a task has run on a core type that cannot count one of its events.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use perf_event_open_sys::bindings::{PERF_COUNT_HW_INSTRUCTIONS, PERF_TYPE_HARDWARE};

use super::diagnosis;
use super::hybrid::build_user_mode_attr;
use crate::error::{Result, SignalSafeResult, StaticError, static_error};
use crate::events::core_types;
use crate::events::perf_event::Encoding;
use crate::sys::page::Page;
use crate::sys::perf::{Attr, Counter, Target};

const MIGRATED: &StaticError = static_error!(
    CountersLost,
    "the thread has run on a core type that cannot count one of these events",
    hint = "keep it on one core type with taskset or sched_setaffinity"
);

/// Counts a task's instructions on a core type on which it must not run.
pub struct MigrationDetector {
    counter: Counter,
    /// `None` for an inherited event, which cannot be mapped.
    page: Option<Page>,
    /// The count and the page's sequence number at the start.
    start_count: AtomicU64,
    start_sequence: AtomicU32,
}

impl MigrationDetector {
    /// `member_attr` is that of any event in the set, and selects which tasks inherit the detector.
    pub fn open(core_type: usize, target: Target, member_attr: &Attr) -> Result<MigrationDetector> {
        let instructions = Encoding::new(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS.into());
        let attr = Attr {
            pinned: true,
            exclude_guest: true,
            inherit: member_attr.inherit,
            inherit_thread: member_attr.inherit_thread,
            ..build_user_mode_attr(&core_types::encode_for_core_type(instructions, core_type))
        };
        let counter = Counter::open(&attr, target, None)
            .map_err(|errno| diagnosis::diagnose_open_error(errno, &attr, target, false))?;
        let page = Some(Page::default()).filter(|page| page.map_counter(&counter));
        Ok(MigrationDetector {
            counter,
            page,
            start_count: AtomicU64::new(0),
            start_sequence: AtomicU32::new(0),
        })
    }

    #[cold]
    pub fn start_detection(&self) -> SignalSafeResult {
        // A pinned event that could not be scheduled stays unreadable until it is enabled again.
        let previous_count = self.read_count()?;
        self.counter.enable_group().map_err(diagnosis::to_static_error)?;
        self.start_count.store(previous_count.or(self.read_count()?).ok_or(MIGRATED)?, Relaxed);
        self.start_sequence.store(self.get_page_sequence().unwrap_or(0), Relaxed);
        self.check_no_migration()
    }

    /// The sequence number changes whenever the event is scheduled, so without a migration this makes no
    /// system call.
    #[inline]
    pub fn check_migration(&self) -> SignalSafeResult {
        if self.get_page_sequence() == Some(self.start_sequence.load(Relaxed)) {
            Ok(())
        } else {
            self.check_no_migration()
        }
    }

    pub fn stop_detection(&self) {
        // It fails only if the program closed the descriptor, which the next start reports.
        let _ = self.counter.disable_event();
    }

    fn get_page_sequence(&self) -> Option<u32> {
        self.page.as_ref().map(Page::read_sequence)
    }

    fn check_no_migration(&self) -> SignalSafeResult {
        if self.read_count()? == Some(self.start_count.load(Relaxed)) { Ok(()) } else { Err(MIGRATED) }
    }

    fn read_count(&self) -> SignalSafeResult<Option<u64>> {
        Ok(self.counter.read_values().map_err(diagnosis::to_static_error)?.map(|[count]| count))
    }
}
