//! The description of a perf event group before it is opened.

use std::ffi::c_int;

use crate::abi::{PAPI_DOM_KERNEL, PAPI_DOM_SUPERVISOR, PAPI_DOM_USER};
use crate::components::NativeEvent;
use crate::events::perf_event::{Encoding, SoftwareEventKind, Unit};
use crate::sys::perf::{Attr, Target};

/// How the owner thread reads a count. Other threads always use `read(2)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadMethod {
    /// The hardware counter, in user space.
    Rdpmc,
    /// The result of the last `read(2)`, plus the time since.
    CachedClock,
    /// The result of the last `read(2)`.
    CachedCount,
    Syscall,
}

#[derive(Clone)]
pub struct MemberPlan {
    pub attr: Attr,
    pub event: &'static NativeEvent,
    pub unit: Unit,
    pub read_method: ReadMethod,
    /// The index of the raw value that its count is added to.
    pub value_index: usize,
    /// The index of the request whose overflows it signals.
    pub overflow_request: Option<usize>,
    /// Whether its ring buffer is mapped, to detect the records that the kernel writes.
    pub has_ring_buffer: bool,
    /// Whether it overflows in kernel mode although the domain excludes that. It may then overflow during
    /// an exec, so its signal must be one that the new program ignores by default.
    pub is_relayed: bool,
}

impl MemberPlan {
    /// The kernel limits the rate of the overflows that interrupts deliver.
    pub fn can_be_throttled(&self) -> bool {
        self.overflow_request.is_some()
            && !self.is_relayed
            && (self.unit != Unit::Software || self.get_clock().is_some())
    }

    /// Its config, if it is a software clock. Inside the kernel, each clock is a separate PMU.
    pub fn get_clock(&self) -> Option<u64> {
        let config = self.attr.config[0];
        let kind = Encoding::new(self.attr.pmu, config).get_software_kind();
        (kind == SoftwareEventKind::Clock).then_some(config)
    }
}

/// Events that the kernel schedules and reads together.
#[derive(Clone)]
pub struct GroupPlan {
    pub target: Target,
    /// The first is the leader.
    pub members: Vec<MemberPlan>,
    /// If it is multiplexed, the index of the raw value for its time enabled. Its time running follows.
    pub times_index: Option<usize>,
    /// Whether its time enabled is added to that value. The groups of all core types are enabled for the
    /// same time and run for disjoint parts of it, so only one of them adds it.
    pub adds_time_enabled: bool,
}

/// Builds an attribute that counts in `domain`, a mask of `PAPI_DOM_*`.
pub fn build_domain_attr(domain: c_int) -> Attr {
    Attr {
        exclude_user: domain & PAPI_DOM_USER == 0,
        exclude_kernel: domain & PAPI_DOM_KERNEL == 0,
        exclude_hypervisor: domain & PAPI_DOM_SUPERVISOR == 0,
        exclude_guest: true,
        ..Attr::default()
    }
}
