//! The `perf_event_open` encoding of an event, and the qualifiers that all such events accept.

use std::ffi::c_int;

use perf_event_open_sys::bindings::*;

use super::syntax::parse_integer;
use crate::abi::{PAPI_DOM_KERNEL, PAPI_DOM_SUPERVISOR, PAPI_DOM_USER};
use crate::error::{Result, ensure, error};
use crate::sys::arch;

/// The PMU that counts an event. It determines which events can share a group, and the read method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    /// The core PMU of a homogeneous CPU.
    Core,
    /// The PMU of one core type of a hybrid CPU, by its index in `core_types::get_core_types`.
    CoreType(usize),
    /// Any other PMU, by its `perf_event_attr.type`. Few of them distinguish user from kernel mode.
    Other(u32),
    /// `PERF_TYPE_SOFTWARE`.
    Software,
}

/// The configuration of one counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub unit: Unit,
    /// `perf_event_attr.type`.
    pub pmu: u32,
    /// `perf_event_attr.config`, `config1` and `config2`.
    pub config: [u64; 3],
    /// Restricts counting to this CPU.
    pub cpu: Option<u32>,
}

/// How the count of a software event changes between two context switches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SoftwareEventKind {
    /// It increases by the elapsed time.
    Clock,
    /// It is constant: only the scheduler increments it, in kernel mode.
    SchedulerEvent,
    Other,
}

impl Encoding {
    pub fn new(pmu: u32, config: u64) -> Encoding {
        let unit = if pmu == PERF_TYPE_SOFTWARE { Unit::Software } else { Unit::Core };
        Encoding { unit, pmu, config: [config, 0, 0], cpu: None }
    }

    /// Intel's top-down events share one register of ratios, which only the kernel converts to counts.
    pub fn is_topdown(&self) -> bool {
        let is_raw = !matches!(self.pmu, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE);
        arch::IS_X86 && is_raw && matches!(self.config[0].to_le_bytes(), [0, 4..=255, ..])
    }

    pub fn get_software_kind(&self) -> SoftwareEventKind {
        match u32::try_from(self.config[0]) {
            _ if self.pmu != PERF_TYPE_SOFTWARE => SoftwareEventKind::Other,
            Ok(PERF_COUNT_SW_CPU_CLOCK | PERF_COUNT_SW_TASK_CLOCK) => SoftwareEventKind::Clock,
            Ok(
                PERF_COUNT_SW_CONTEXT_SWITCHES | PERF_COUNT_SW_CPU_MIGRATIONS | PERF_COUNT_SW_CGROUP_SWITCHES,
            ) => SoftwareEventKind::SchedulerEvent,
            _ => SoftwareEventKind::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PerfEvent {
    /// The counters whose sum is the count of the event.
    pub encodings: Vec<Encoding>,
    /// The `PAPI_DOM_*` bits from the qualifiers, which override the domain of the event set.
    pub domain: Option<c_int>,
    pub in_guest: bool,
    pub in_host: bool,
    /// Whether the event belongs to another CPU model, so that its encoding is invalid on the host.
    pub is_foreign: bool,
    /// Whether the thread's affinity must exclude the core types that have no entry in `encodings`.
    pub is_confined: bool,
    /// For an uncore event, the `cpumask` of each encoding: one CPU per instance of the PMU.
    pub cpumasks: Vec<Vec<u32>>,
    /// `perf_event_attr.precise_ip`, used if the event is sampled.
    pub precise_level: u8,
}

/// The qualifiers that enumeration lists, each with its description.
pub const QUALIFIERS: [(&str, &str); 6] = [
    ("u=0", "count in user mode"),
    ("k=0", "count in kernel mode"),
    ("h=0", "count in the hypervisor"),
    ("mg=0", "count while a guest runs"),
    ("mh=0", "count while the host runs"),
    ("cpu=0", "count only on this CPU"),
];

/// Whether `modifier`, a field after an event name, is an input of [`PerfEvent::apply_qualifiers`].
pub fn is_qualifier(modifier: &str) -> bool {
    const KEYS: [&str; 12] =
        ["u", "k", "h", "mg", "mh", "confined", "period", "freq", "precise", "hw_smpl", "excl", "pinned"];
    let key = modifier.split_once('=').map_or(modifier, |(key, _)| key).trim();
    // `CPU` without a value is a unit mask of some events.
    KEYS.iter().any(|candidate| candidate.eq_ignore_ascii_case(key))
        || key.eq_ignore_ascii_case("cpu") && modifier.contains('=')
}

impl PerfEvent {
    pub fn new(encodings: Vec<Encoding>) -> PerfEvent {
        PerfEvent {
            encodings,
            domain: None,
            in_guest: false,
            in_host: true,
            is_foreign: false,
            is_confined: false,
            cpumasks: Vec::new(),
            precise_level: 0,
        }
    }

    /// The indices of the core types that count the event, on a hybrid CPU.
    pub fn iter_core_types(&self) -> impl Iterator<Item = usize> {
        self.encodings.iter().filter_map(|encoding| match encoding.unit {
            Unit::CoreType(index) => Some(index),
            _ => None,
        })
    }

    /// Applies `qualifiers` such as `u`, `k=0` and `cpu=3`.
    ///
    /// If any mode is enabled, only the enabled modes are counted. If modes are only disabled, the
    /// remaining one of user and kernel mode is counted.
    pub fn apply_qualifiers<'a>(&mut self, qualifiers: impl Iterator<Item = &'a str>) -> Result {
        const GUEST: c_int = 1 << 8;
        const HOST: c_int = 1 << 9;
        const DEFAULT_MODES: c_int = PAPI_DOM_USER | PAPI_DOM_KERNEL;
        const ALL_MODES: c_int = DEFAULT_MODES | PAPI_DOM_SUPERVISOR;
        let (mut enabled, mut disabled) = (0, 0);
        for qualifier in qualifiers {
            let (key, value) = qualifier.split_once('=').unwrap_or((qualifier, "1"));
            let key = key.trim().to_ascii_lowercase();
            let build_value_error = || error!(EventNotFound, "the qualifier {key} cannot be {value:?}");
            let value = match value.trim().to_ascii_lowercase().as_str() {
                "y" | "t" => 1,
                "n" | "f" => 0,
                text => parse_integer(text).ok_or_else(build_value_error)?,
            };
            let bit = match key.as_str() {
                "u" => PAPI_DOM_USER,
                "k" => PAPI_DOM_KERNEL,
                "h" => PAPI_DOM_SUPERVISOR,
                "mg" => GUEST,
                "mh" => HOST,
                "cpu" if qualifier.contains('=') && i32::try_from(value).is_ok() => {
                    self.encodings.iter_mut().for_each(|encoding| encoding.cpu = Some(value as u32));
                    continue;
                }
                // Accepted and ignored: `PAPI_overflow` sets the period, and the library schedules the counters.
                "period" | "freq" => continue,
                "excl" | "pinned" if value <= 1 => continue,
                "precise" | "hw_smpl" if value <= if key == "precise" { 3 } else { 1 } => {
                    self.precise_level = self.precise_level.max(value as u8);
                    continue;
                }
                "excl" | "pinned" | "precise" | "hw_smpl" => return Err(build_value_error()),
                "confined" if value == 1 => {
                    self.is_confined = true;
                    continue;
                }
                _ => {
                    return Err(error!(
                        EventNotFound,
                        "the event has no mask or qualifier {qualifier:?}",
                        hint = "the qualifiers are u, k, h, mg, mh, cpu=N, confined, precise=N, hw_smpl, \
                                period=N, freq=N, excl and pinned"
                    ));
                }
            };
            match value {
                0 => disabled |= bit,
                1 => enabled |= bit,
                _ => return Err(build_value_error()),
            }
        }
        let select_bits = |group: c_int, default: c_int| match enabled & group {
            0 => default & !disabled,
            requested => requested,
        };
        if enabled & ALL_MODES != 0 || disabled & DEFAULT_MODES != 0 {
            self.domain = Some(select_bits(ALL_MODES, DEFAULT_MODES));
        }
        ensure!(self.domain != Some(0), EventNotFound, "u=0 and k=0 together leave nothing to count");
        let contexts = select_bits(GUEST | HOST, if disabled & HOST == 0 { HOST } else { GUEST });
        ensure!(contexts != 0, EventNotFound, "mg=0 and mh=0 together leave nothing to count");
        (self.in_guest, self.in_host) = (contexts & GUEST != 0, contexts & HOST != 0);
        Ok(())
    }
}
