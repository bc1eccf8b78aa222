//! An event set's options, and the defaults of new sets.

use std::ffi::{c_int, c_ulong};
use std::sync::Mutex;

use crate::abi::*;
use crate::components::{self, ComponentId, CountTarget, OwnerThread, Settings};
use crate::error::{Result, ensure, error};
use crate::machine;
use crate::sys::lock_mutex;

#[derive(Clone, Default)]
pub struct Options {
    /// `None` until it is set or the set gets a component, whose default it then takes.
    domain: Option<c_int>,
    granularity: Option<c_int>,
    pub inherit: Option<bool>,
    /// The CPUs that `granularity` selected when it was set.
    granularity_cpus: Vec<u32>,
    pub task: Option<i32>,
    pub cpu: Option<u32>,
    pub multiplex: bool,
}

#[derive(Clone, Copy)]
pub struct Defaults {
    pub domain: c_int,
    pub granularity: c_int,
    pub inherit: bool,
}

const INITIAL_DEFAULTS: [Defaults; ComponentId::COUNT] =
    [Defaults { domain: PAPI_DOM_USER, granularity: PAPI_GRN_THR, inherit: false }; ComponentId::COUNT];
static DEFAULTS: Mutex<[Defaults; ComponentId::COUNT]> = Mutex::new(INITIAL_DEFAULTS);

pub fn get_defaults(component: ComponentId) -> Defaults {
    lock_mutex(&DEFAULTS)[component.to_index()]
}

/// Returns the domain that was granted.
pub fn set_default_domain(component: ComponentId, domain: c_int) -> Result<c_int> {
    let granted = grant_valid_domain(component, domain)?;
    lock_mutex(&DEFAULTS)[component.to_index()].domain = granted;
    Ok(granted)
}

pub fn set_default_granularity(component: ComponentId, granularity: c_int) -> Result {
    let mut options = Options::default();
    options.set_granularity(granularity)?;
    components::get_component(component)
        .check_target(&options.to_settings(OwnerThread::from_current_thread())?)?;
    lock_mutex(&DEFAULTS)[component.to_index()].granularity = granularity;
    Ok(())
}

pub fn set_default_inherit(component: ComponentId, inherit: bool) {
    lock_mutex(&DEFAULTS)[component.to_index()].inherit = inherit;
}

pub fn restore_defaults() {
    *lock_mutex(&DEFAULTS) = INITIAL_DEFAULTS;
}

fn grant_valid_domain(component: ComponentId, domain: c_int) -> Result<c_int> {
    ensure!(
        (PAPI_DOM_MIN..=PAPI_DOM_MAX).contains(&domain),
        InvalidDomain,
        "{domain:#x} is not a domain",
        hint = "add up PAPI_DOM_USER, PAPI_DOM_KERNEL and PAPI_DOM_SUPERVISOR, or use PAPI_DOM_ALL"
    );
    components::get_component(component).grant_domain(domain)
}

/// `PAPI_MAX_CPUS`: 1 + the highest online CPU.
pub fn get_max_cpus() -> Result<u32> {
    Ok(machine::cpus::get_online_cpus()?.last().map_or(1, |highest| highest + 1))
}

impl Options {
    pub fn get_domain(&self, component: ComponentId) -> c_int {
        self.domain.unwrap_or_else(|| get_defaults(component).domain)
    }

    pub fn get_granularity(&self, component: ComponentId) -> c_int {
        self.granularity.unwrap_or_else(|| get_defaults(component).granularity)
    }

    pub fn is_inherited(&self, component: ComponentId) -> bool {
        self.inherit.unwrap_or_else(|| get_defaults(component).inherit)
    }

    /// Returns the domain that was granted.
    pub fn set_domain(&mut self, component: ComponentId, domain: c_int) -> Result<c_int> {
        Ok(*self.domain.insert(grant_valid_domain(component, domain)?))
    }

    pub fn set_granularity(&mut self, granularity: c_int) -> Result {
        self.granularity_cpus = match granularity {
            PAPI_GRN_THR | PAPI_GRN_PROC => Vec::new(),
            PAPI_GRN_SYS => vec![rustix::thread::sched_getcpu() as u32],
            PAPI_GRN_SYS_CPU => machine::cpus::get_online_cpus()?,
            _ => {
                return Err(error!(
                    InvalidArgument,
                    "the granularities that Linux can count are PAPI_GRN_THR, PAPI_GRN_PROC, PAPI_GRN_SYS and PAPI_GRN_SYS_CPU"
                ));
            }
        };
        self.granularity = Some(granularity);
        Ok(())
    }

    pub fn attach_task(&mut self, tid: c_ulong) -> Result {
        ensure!(
            self.task.is_none(),
            InvalidArgument,
            "the event set is already attached",
            hint = "call PAPI_detach first"
        );
        let tid = i32::try_from(tid).ok().filter(|&tid| tid > 0);
        self.task = Some(tid.ok_or_else(|| {
            error!(InvalidArgument, "attach takes a process id or a thread id from gettid, not a pthread_t")
        })?);
        Ok(())
    }

    pub fn detach_task(&mut self) -> Result {
        self.task.take().is_some().ok_or_else(|| error!(InvalidArgument, "the event set is not attached"))
    }

    pub fn attach_cpu(&mut self, cpu: u32) -> Result {
        ensure!(
            machine::cpus::get_online_cpus()?.contains(&cpu),
            InvalidArgument,
            "CPU {cpu} is not online",
            hint = "lscpu lists those that are"
        );
        self.cpu = Some(cpu);
        Ok(())
    }

    /// These options, with the defaults of `component` for those that are unset.
    pub(super) fn with_defaults_of(&self, component: ComponentId) -> Result<Options> {
        let mut options = self.clone();
        options.domain = Some(self.get_domain(component));
        options.inherit = Some(self.is_inherited(component));
        if self.granularity.is_none() {
            options.set_granularity(self.get_granularity(component))?;
        }
        Ok(options)
    }

    pub(super) fn to_settings(&self, owner: OwnerThread) -> Result<Settings> {
        let granularity = self.granularity.unwrap_or(PAPI_GRN_THR);
        let target = match (self.task, granularity) {
            (None, PAPI_GRN_THR) => CountTarget::OwnerThread,
            (None, PAPI_GRN_PROC) => CountTarget::Process,
            (None, _) => CountTarget::AllTasks,
            (Some(tid), PAPI_GRN_THR) => CountTarget::Task(tid),
            (Some(_), _) => {
                return Err(error!(
                    InvalidCombination,
                    "an attached event set counts one thread, so it needs PAPI_GRN_THR"
                ));
            }
        };
        ensure!(
            self.cpu.is_none() || granularity != PAPI_GRN_SYS_CPU,
            InvalidCombination,
            "PAPI_GRN_SYS_CPU counts on every CPU",
            hint = "to count on one, use PAPI_GRN_SYS"
        );
        Ok(Settings {
            handle: None,
            owner,
            target,
            cpus: self.cpu.map_or_else(|| self.granularity_cpus.clone(), |cpu| vec![cpu]),
            domain: self.domain.unwrap_or(PAPI_DOM_USER),
            inherit: self.inherit == Some(true) && target != CountTarget::AllTasks,
            multiplex: self.multiplex,
            from_exec: false,
        })
    }

    /// For each CPU index of `settings`, the index of its first value in the caller's array.
    pub(super) fn compute_value_offsets(
        &self,
        settings: &Settings,
        event_count: usize,
    ) -> Result<Vec<usize>> {
        if self.granularity != Some(PAPI_GRN_SYS_CPU) || event_count == 0 {
            return Ok(vec![0]);
        }
        let stride = components::get_counter_count(ComponentId::CPU)?;
        ensure!(
            event_count <= stride,
            LimitExceeded,
            "with PAPI_GRN_SYS_CPU each CPU has room for PAPI_MAX_HWCTRS values, {stride} here",
            hint = "use a second event set"
        );
        Ok(settings.cpus.iter().map(|&cpu| cpu as usize * stride).collect())
    }
}
