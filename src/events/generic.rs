//! The kernel's generic events, under libpfm's names for them, and raw event codes.

use perf_event_open_sys::bindings::*;

use super::core_types;
use super::perf_event::{Encoding, PerfEvent};
use super::resolved::{Origin, ResolvedEvent};
use super::syntax::split_pmu_prefix;
use crate::error::{Result, ensure};

pub struct GenericEvent {
    /// The kernel's constant, followed by its aliases.
    pub names: &'static [&'static str],
    /// `perf_event_attr.type`.
    pub pmu: u32,
    pub config: u32,
    pub description: &'static str,
}

macro_rules! define_events {
    ($($pmu:ident { $($name:ident $($alias:literal)*: $description:literal,)* })*) => {
        &[$($(GenericEvent {
            names: &[stringify!($name), $($alias),*],
            pmu: $pmu,
            config: $name,
            description: $description,
        },)*)*]
    };
}

pub static EVENTS: &[GenericEvent] = define_events! {
    PERF_TYPE_HARDWARE {
        PERF_COUNT_HW_CPU_CYCLES "CYCLES" "CPU-CYCLES": "Core clock cycles",
        PERF_COUNT_HW_INSTRUCTIONS "INSTRUCTIONS": "Instructions retired",
        PERF_COUNT_HW_CACHE_REFERENCES "CACHE-REFERENCES": "Accesses to a cache, usually the last level",
        PERF_COUNT_HW_CACHE_MISSES "CACHE-MISSES": "Misses in a cache, usually the last level",
        PERF_COUNT_HW_BRANCH_INSTRUCTIONS "BRANCH-INSTRUCTIONS" "BRANCHES": "Branches retired",
        PERF_COUNT_HW_BRANCH_MISSES "BRANCH-MISSES": "Branches that were mispredicted",
        PERF_COUNT_HW_BUS_CYCLES "BUS-CYCLES": "Bus clock cycles",
        PERF_COUNT_HW_STALLED_CYCLES_FRONTEND "STALLED-CYCLES-FRONTEND" "IDLE-CYCLES-FRONTEND":
            "Cycles in which the front end delivered nothing",
        PERF_COUNT_HW_STALLED_CYCLES_BACKEND "STALLED-CYCLES-BACKEND" "IDLE-CYCLES-BACKEND":
            "Cycles in which the back end accepted nothing",
        PERF_COUNT_HW_REF_CPU_CYCLES "REF-CYCLES": "Cycles at a rate that frequency scaling does not change",
    }
    PERF_TYPE_SOFTWARE {
        PERF_COUNT_SW_CPU_CLOCK "CPU-CLOCK": "Nanoseconds on a CPU, by that CPU's clock",
        PERF_COUNT_SW_TASK_CLOCK "TASK-CLOCK": "Nanoseconds on a CPU, by the task's clock",
        PERF_COUNT_SW_PAGE_FAULTS "PAGE-FAULTS" "FAULTS": "Page faults",
        PERF_COUNT_SW_CONTEXT_SWITCHES "CONTEXT-SWITCHES" "CS": "Times that the task left a CPU",
        PERF_COUNT_SW_CPU_MIGRATIONS "CPU-MIGRATIONS" "MIGRATIONS": "Moves from one CPU to another",
        PERF_COUNT_SW_PAGE_FAULTS_MIN "MINOR-FAULTS": "Page faults that needed no I/O",
        PERF_COUNT_SW_PAGE_FAULTS_MAJ "MAJOR-FAULTS": "Page faults that needed I/O",
        PERF_COUNT_SW_ALIGNMENT_FAULTS "ALIGNMENT-FAULTS": "Unaligned accesses that the kernel fixed up",
        PERF_COUNT_SW_EMULATION_FAULTS "EMULATION-FAULTS": "Instructions that the kernel emulated",
        PERF_COUNT_SW_CGROUP_SWITCHES "CGROUP-SWITCHES": "Context switches to a task of another cgroup",
    }
    PERF_TYPE_HW_CACHE {
        PERF_COUNT_HW_CACHE_L1D: "Level 1 data cache",
        PERF_COUNT_HW_CACHE_L1I: "Level 1 instruction cache",
        PERF_COUNT_HW_CACHE_LL: "Last level cache",
        PERF_COUNT_HW_CACHE_DTLB: "Data TLB",
        PERF_COUNT_HW_CACHE_ITLB: "Instruction TLB",
        PERF_COUNT_HW_CACHE_BPU: "Branch predictor",
        PERF_COUNT_HW_CACHE_NODE: "Local memory",
    }
};

/// The prefixes of the short cache event names, indexed by `perf_hw_cache_id`.
const CACHE_PREFIXES: [&str; 7] = ["L1-DCACHE-", "L1-ICACHE-", "LLC-", "DTLB-", "ITLB-", "BRANCH-", "NODE-"];
/// The suffixes of those names, each with its operation and result bits of `config`.
const CACHE_SUFFIXES: [(&str, u64); 6] = [
    ("LOADS", 0),
    ("LOAD-MISSES", MISS),
    ("STORES", WRITE),
    ("STORE-MISSES", WRITE | MISS),
    ("PREFETCHES", PREFETCH),
    ("PREFETCH-MISSES", PREFETCH | MISS),
];
const WRITE: u64 = (PERF_COUNT_HW_CACHE_OP_WRITE as u64) << 8;
const PREFETCH: u64 = (PERF_COUNT_HW_CACHE_OP_PREFETCH as u64) << 8;
const MISS: u64 = (PERF_COUNT_HW_CACHE_RESULT_MISS as u64) << 16;

/// The masks of a cache event: name, description, bit field in `config`, and value.
pub const CACHE_MASKS: [(&str, &str, u64, u64); 5] = [
    ("READ", "reads (the default)", 0xff00, 0),
    ("WRITE", "writes", 0xff00, WRITE),
    ("PREFETCH", "prefetches", 0xff00, PREFETCH),
    ("ACCESS", "all accesses", 0xff_0000, 0),
    ("MISS", "misses (the default)", 0xff_0000, MISS),
];

/// The presets that generic events define on any CPU.
///
/// The meaning of the other generic cache events varies between CPUs: for example, a "load
/// miss" often includes stores.
pub const PRESETS: [(&str, &str); 7] = [
    ("PAPI_TOT_CYC", "perf::PERF_COUNT_HW_CPU_CYCLES"),
    ("PAPI_TOT_INS", "perf::PERF_COUNT_HW_INSTRUCTIONS"),
    ("PAPI_REF_CYC", "perf::PERF_COUNT_HW_REF_CPU_CYCLES"),
    ("PAPI_BR_INS", "perf::PERF_COUNT_HW_BRANCH_INSTRUCTIONS"),
    ("PAPI_BR_MSP", "perf::PERF_COUNT_HW_BRANCH_MISSES"),
    ("PAPI_L1_ICM", "perf::L1-ICACHE-LOAD-MISSES"),
    ("PAPI_TLB_IM", "perf::ITLB-LOAD-MISSES"),
];

/// The names of all generic events, including aliases, without masks.
pub fn list_event_names() -> impl Iterator<Item = String> {
    EVENTS.iter().flat_map(|event| {
        let short_names = (event.get_cache_prefix().into_iter())
            .flat_map(|prefix| CACHE_SUFFIXES.map(|(suffix, _)| format!("perf::{prefix}{suffix}")));
        event.names.iter().map(|name| format!("perf::{name}")).chain(short_names)
    })
}

impl GenericEvent {
    fn get_cache_prefix(&self) -> Option<&'static str> {
        (self.pmu == PERF_TYPE_HW_CACHE).then(|| CACHE_PREFIXES[self.config as usize])
    }
}

/// An event before its masks and qualifiers are applied.
struct BaseEvent {
    encoding: Encoding,
    description: String,
    takes_cache_masks: bool,
}

/// Parses `[perf::]EVENT[:MASK][:QUALIFIER]` or `[perf_raw::]rHEX[:QUALIFIER]`, ignoring case.
/// Returns `None` if `name` has neither form.
pub fn parse_name(name: &str) -> Option<Result<ResolvedEvent>> {
    let (pmu, rest) = split_pmu_prefix(name);
    let is_pmu = |expected| pmu.is_none_or(|pmu| pmu.eq_ignore_ascii_case(expected));
    let mut fields = rest.split(':').map(str::trim);
    let base_name = fields.next()?;
    let base = (is_pmu("perf").then(|| find_event_by_name(base_name)).flatten())
        .or_else(|| is_pmu("perf_raw").then(|| parse_raw_name(base_name)).flatten())?;
    Some(apply_modifiers(base, fields.collect()))
}

fn apply_modifiers(base: BaseEvent, mut modifiers: Vec<&str>) -> Result<ResolvedEvent> {
    let BaseEvent { mut encoding, mut description, takes_cache_masks } = base;
    if takes_cache_masks {
        encoding.config[0] |= take_cache_masks(&mut modifiers)?;
    }
    if encoding.pmu == PERF_TYPE_HW_CACHE {
        let mask_bits = encoding.config[0] & !0xff;
        let (suffix, _) =
            CACHE_SUFFIXES.iter().find(|(_, bits)| *bits == mask_bits).unwrap_or(&CACHE_SUFFIXES[0]);
        description = format!("{description}: {}", suffix.to_ascii_lowercase().replace('-', " "));
    }
    let mut event = PerfEvent::new(core_types::encode_for_all_core_types(encoding));
    event.apply_qualifiers(modifiers.into_iter())?;
    Ok(ResolvedEvent::new(Origin::Generic { takes_cache_masks }, description, Ok(event)))
}

fn find_event_by_name(name: &str) -> Option<BaseEvent> {
    EVENTS.iter().find_map(|event| {
        let build_base = |mask_bits, takes_cache_masks| BaseEvent {
            encoding: Encoding::new(event.pmu, u64::from(event.config) | mask_bits),
            description: event.description.to_owned(),
            takes_cache_masks,
        };
        if event.names.iter().any(|alias| alias.eq_ignore_ascii_case(name)) {
            return Some(build_base(0, event.pmu == PERF_TYPE_HW_CACHE));
        }
        let prefix = event.get_cache_prefix()?;
        let (start, end) = name.split_at_checked(prefix.len())?;
        let (_, mask_bits) = CACHE_SUFFIXES.iter().find(|(suffix, _)| suffix.eq_ignore_ascii_case(end))?;
        start.eq_ignore_ascii_case(prefix).then(|| build_base(*mask_bits, false))
    })
}

fn parse_raw_name(name: &str) -> Option<BaseEvent> {
    let digits = name.strip_prefix(['r', 'R'])?.trim_prefix("0x");
    let config = u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
    let description = format!("Raw event code {config:#x}");
    Some(BaseEvent { encoding: Encoding::new(PERF_TYPE_RAW, config), description, takes_cache_masks: false })
}

/// Removes the cache masks from `modifiers`, and returns their bits of `config`.
fn take_cache_masks(modifiers: &mut Vec<&str>) -> Result<u64> {
    let (mut config, mut assigned_fields) = (MISS, 0);
    for (name, _, field, value) in CACHE_MASKS {
        if modifiers.extract_if(.., |modifier| modifier.eq_ignore_ascii_case(name)).count() > 0 {
            ensure!(
                assigned_fields & field == 0,
                EventNotFound,
                "a cache event takes one of READ, WRITE and PREFETCH, and one of ACCESS and MISS"
            );
            assigned_fields |= field;
            config = config & !field | value;
        }
    }
    Ok(config)
}
