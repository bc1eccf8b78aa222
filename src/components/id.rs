//! The identifier of a component.

use std::fmt;

/// A valid component index, as the C interface numbers the components. `registry.rs` creates them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ComponentId(pub(super) u8);

impl ComponentId {
    /// `perf_event`. Clients assume that its index is 0.
    pub const CPU: ComponentId = ComponentId(0);

    pub const fn to_index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for ComponentId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
