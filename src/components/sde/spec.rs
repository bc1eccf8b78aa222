//! The `sde` component's private data of an event.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::libsde::Libsde;
use crate::error::Result;

pub struct Spec {
    name: String,
    /// An event that is unregistered and registered again gets a new id.
    last_id: AtomicU32,
}

impl Spec {
    pub fn new(name: &str) -> Spec {
        Spec { name: name.to_owned(), last_id: AtomicU32::new(0) }
    }

    /// The event's current id in libsde.
    pub fn resolve_id(&self, libsde: &Libsde) -> Result<u32> {
        libsde.reserve_id(&self.name).inspect(|&id| self.last_id.store(id, Relaxed))
    }

    /// The last result of [`Spec::resolve_id`].
    pub fn get_last_id(&self) -> u32 {
        self.last_id.load(Relaxed)
    }
}
