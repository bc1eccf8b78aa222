//! The event set that counts for one thread's regions.

use crate::abi::{PAPI_GRN_THR, PAPI_LOW_LEVEL_INITED};
use crate::catalog::{self, Event};
use crate::error::{Result, SignalSafeResult, StaticError, static_error};
use crate::eventset::internal_set::InternalSet;
use crate::eventset::table::SharedSet;
use crate::runtime;
use crate::sys::stack::with_sufficient_stack;

const COUNTERS_DESTROYED: &StaticError = static_error!(
    EventSetNotFound,
    "the region's counters were destroyed, so only its times are kept",
    hint = "end regions before PAPI_shutdown and PAPI_unregister_thread"
);

/// Regions keep events by name, because the codes of user events change when the library is reinitialized.
pub fn find_event(name: &str) -> Result<Event> {
    Event::from_code(catalog::find_event_code(name.as_bytes())?)
}

#[derive(Clone, Copy)]
pub struct Counters {
    pub set: InternalSet,
    /// 0 until the set has started.
    pub snapshot_len: usize,
}

impl Counters {
    /// Creates an empty set. It initializes the library if necessary.
    pub fn new(multiplex: bool) -> Result<Counters> {
        runtime::initialize_or_warn(PAPI_LOW_LEVEL_INITED);
        runtime::threads::register_thread();
        let counters = Counters { set: InternalSet::create_set()?, snapshot_len: 0 };
        let result = counters.set.modify_set(|set| {
            set.update_options(|options, _| {
                options.multiplex = multiplex;
                options.set_granularity(PAPI_GRN_THR)
            })
        });
        result.map(|()| counters).inspect_err(|_| counters.destroy_set())
    }

    pub fn add_event(&self, event: Event) -> Result {
        self.set.modify_set(|set| set.add_event(event))
    }

    /// Creates a running set of the events in `names`.
    pub fn open_and_start<'a>(names: impl IntoIterator<Item = &'a str>, multiplex: bool) -> Result<Counters> {
        with_sufficient_stack(|| {
            let counters = Counters::new(multiplex)?;
            let result = names.into_iter().try_for_each(|name| counters.add_event(find_event(name)?));
            result.inspect_err(|_| counters.destroy_set())?;
            counters.start_counting()
        })
    }

    /// Destroys the set if it fails to start.
    pub fn start_counting(self) -> Result<Counters> {
        let snapshot_len = self.lock_set().and_then(|shared| {
            shared.get_set().start_counting().map(|()| shared.get_set().get_snapshot_len())
        });
        Ok(Counters { snapshot_len: snapshot_len.inspect_err(|_| self.destroy_set())?, ..self })
    }

    /// Fails with `EventSetNotFound` if the set has been destroyed or retired.
    #[inline(always)]
    pub fn lock_set(&self) -> SignalSafeResult<SharedSet> {
        self.set.try_lock_shared().filter(|shared| !shared.get_set().is_retired()).ok_or(COUNTERS_DESTROYED)
    }

    pub fn destroy_set(&self) {
        // It fails only if a concurrent shutdown is destroying the set.
        let _ = self.set.destroy_set();
    }
}
