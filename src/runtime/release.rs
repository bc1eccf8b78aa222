//! Which PAPI release each caller was built against (`docs/moving.md` has the rules).
//!
//! While all registrations agree, no caller is looked up. A registration keeps only its call site,
//! which is attributed to an object at each lookup, so none outlives a `dlclose`.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};

use crate::abi::Release;
use crate::error::{Result, error};
use crate::sys::call_site::{CallSite, Caller};
use crate::sys::{loader, lock_mutex};

/// The lowest and the highest registered version. Before the first registration, neither is a valid version.
static OLDEST_VERSION: AtomicI32 = AtomicI32::new(i32::MAX);
static NEWEST_VERSION: AtomicI32 = AtomicI32::new(0);

struct Registrations {
    /// Each distinct pair once, the latest last.
    list: Vec<(CallSite, Release)>,
    first_release: Option<Release>,
    generation: u64,
}

static REGISTRATIONS: Mutex<Registrations> =
    Mutex::new(Registrations { list: Vec::new(), first_release: None, generation: 0 });
/// A return address above the low byte, which is the index of its release, or 0. It is written
/// under the lock of `REGISTRATIONS`.
static CACHE: [AtomicUsize; 127] = [const { AtomicUsize::new(0) }; _];

/// Records the version that the caller at `site` gave to `PAPI_library_init`.
pub fn register_version(version: c_int, site: CallSite) -> Result {
    let release = Release::from_version(version).ok_or_else(|| {
        let [major, minor, ..] = version.to_be_bytes();
        error!(
            InvalidArgument,
            "the program announces PAPI {major}.{minor} ({version:#x}), but this library serves {} to {}",
            Release::OLDEST,
            Release::NEWEST,
            hint = "pass PAPI_VER_CURRENT, and rebuild if the program is older"
        )
    })?;
    let mut registrations = lock_mutex(&REGISTRATIONS);
    registrations
        .list
        .retain(|entry| (entry.0.get_return_address(), entry.1) != (site.get_return_address(), release));
    registrations.list.push((site, release));
    registrations.first_release.get_or_insert(release);
    registrations.generation += 1;
    OLDEST_VERSION.fetch_min(version, Relaxed);
    NEWEST_VERSION.fetch_max(version, Relaxed);
    if get_sole_release().is_none() {
        CACHE.iter().for_each(|entry| entry.store(0, Relaxed));
    }
    Ok(())
}

/// The release whose error codes every caller knows.
pub fn get_oldest_release() -> Release {
    Release::from_version(OLDEST_VERSION.load(Relaxed)).unwrap_or(Release::HEADER)
}

/// The release that has the error codes of every caller.
#[inline]
pub fn get_newest_release() -> Release {
    Release::from_version(NEWEST_VERSION.load(Relaxed)).unwrap_or(Release::HEADER)
}

/// The release of all callers, unless several are registered.
#[inline]
fn get_sole_release() -> Option<Release> {
    let release = get_newest_release();
    (OLDEST_VERSION.load(Relaxed) >= release.to_version()).then_some(release)
}

#[inline]
fn get_cache_entry(site: CallSite) -> &'static AtomicUsize {
    &CACHE[site.get_return_address() % CACHE.len()]
}

/// The release of the caller at `site`, if that is known without a lock.
#[inline]
pub fn get_cached_release(site: CallSite) -> Option<Release> {
    get_sole_release().or_else(|| {
        let entry = get_cache_entry(site).load(Relaxed);
        (entry >> 8 == site.get_return_address()).then(|| Release::from_index(entry & 0xff))
    })
}

/// The release of the caller at `site`. Call it under a `ForkGuard`, with no lock held.
pub fn resolve_release(site: CallSite) -> Release {
    get_cached_release(site).unwrap_or_else(|| {
        let snapshot = Snapshot::take_snapshot();
        let release = snapshot.choose_release(site.find_caller());
        let registrations = lock_mutex(&REGISTRATIONS);
        if registrations.generation == snapshot.generation {
            get_cache_entry(site).store(site.get_return_address() << 8 | release.to_index(), Relaxed);
        }
        release
    })
}

/// The guaranteed size in bytes of the caller's `PAPI_event_info_t`. It is never cached, because
/// another object may have been loaded at the address of `site`.
pub fn resolve_event_info_len(site: CallSite) -> usize {
    let oldest = Release::from_version(OLDEST_VERSION.load(Relaxed)).unwrap_or(Release::OLDEST);
    let find_caller_size = || {
        let caller = site.find_caller().filter(|caller| caller.is_certain)?;
        let snapshot = Snapshot::take_snapshot();
        let iter_registrations = || snapshot.list_object_registrations(caller.object_id);
        iter_registrations().find(|(caller, _)| caller.is_certain)?;
        iter_registrations().map(|(_, release)| release.get_event_info_size()).min()
    };
    let are_sizes_equal = get_sole_release().is_some()
        || oldest.get_event_info_size() == get_newest_release().get_event_info_size();
    if are_sizes_equal { None } else { find_caller_size() }.unwrap_or(oldest.get_event_info_size())
}

/// The registrations of the objects that are loaded now.
struct Snapshot {
    list: Vec<(Caller, Release)>,
    first_release: Release,
    generation: u64,
}

impl Snapshot {
    fn take_snapshot() -> Snapshot {
        let registrations = lock_mutex(&REGISTRATIONS);
        let Registrations { first_release, generation, .. } = *registrations;
        let sites = registrations.list.clone();
        drop(registrations);
        // Generated code is in no object, and counts as one caller.
        let attribute_to_object =
            |(site, release): (CallSite, _)| (site.find_caller().unwrap_or(NO_OBJECT), release);
        let list = sites.into_iter().map(attribute_to_object).collect();
        Snapshot { list, first_release: first_release.unwrap_or(Release::HEADER), generation }
    }

    fn list_object_registrations(&self, object_id: usize) -> impl Iterator<Item = &(Caller, Release)> {
        self.list.iter().filter(move |(caller, _)| caller.object_id == object_id)
    }

    /// The latest release that the object certainly registered, or else the latest that it may have.
    fn find_release(&self, object_id: usize) -> Option<Release> {
        self.list_object_registrations(object_id)
            .max_by_key(|(caller, _)| caller.is_certain)
            .map(|entry| entry.1)
    }

    /// The latest release that contradicts its object's own, and so came from a tail call in another.
    fn find_unclaimed_release(&self) -> Option<Release> {
        let is_unclaimed = |(caller, release): &&(Caller, Release)| {
            let mut certain_entries = self
                .list_object_registrations(caller.object_id)
                .filter(|(other, _)| other.is_certain)
                .peekable();
            !caller.is_certain
                && certain_entries.peek().is_some()
                && certain_entries.all(|(_, other)| other != release)
        };
        self.list.iter().rfind(is_unclaimed).map(|entry| entry.1)
    }

    fn choose_release(&self, caller: Option<Caller>) -> Release {
        (self.find_release(caller.unwrap_or(NO_OBJECT).object_id))
            .or_else(|| self.find_unclaimed_release())
            .or_else(|| self.find_release(loader::get_program_id()))
            .unwrap_or(self.first_release)
    }
}

const NO_OBJECT: Caller = Caller { object_id: 0, is_certain: false };
