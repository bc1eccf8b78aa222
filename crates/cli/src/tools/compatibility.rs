//! Checks which events can be counted together with a list of required events.

use anyhow::{Context, Result, ensure};
use papi::internal::catalog::Event;
use papi::internal::components::{ComponentId, Settings};
use papi::internal::events::cpu_models;
use papi::internal::planner::{self, Plan};

use crate::library::resolve_event;

pub struct CompatibilityCheck {
    required: Vec<Event>,
    /// The forced PMU, if the planner has a description of it.
    forced_pmu: Option<&'static str>,
}

impl CompatibilityCheck {
    /// Fails if the events in `names` do not fit in one pass.
    pub fn new(names: &[String]) -> Result<CompatibilityCheck> {
        let required = names.iter().map(|name| resolve_event(name)).collect::<Result<_, _>>()?;
        let forced_pmu = cpu_models::get_forced_pmu().filter(|pmu| planner::plan_for_pmu(pmu, &[]).is_ok());
        let check = CompatibilityCheck { required, forced_pmu };
        if !names.is_empty() {
            let plan = check.plan_passes(&check.required).context("cannot count the given events")?;
            let pass_count = plan.passes.len();
            ensure!(
                pass_count <= 1,
                "the given events need {pass_count} passes; `papi plan` shows how to split them"
            );
        }
        Ok(check)
    }

    pub fn is_required(&self, event: &Event) -> bool {
        self.required.iter().any(|required| required.get_code() == event.get_code())
    }

    /// Whether one pass can count `event` and the required events.
    pub fn is_compatible(&self, event: Event) -> bool {
        if self.required.is_empty() {
            return if event.get_component() == ComponentId::CPU {
                event.is_listed()
            } else {
                event.check_available().is_ok()
            };
        }
        let events = [&self.required[..], &[event]].concat();
        match self.forced_pmu {
            None => planner::is_single_pass_feasible(&events),
            Some(_) => self.plan_passes(&events).is_ok_and(|plan| plan.passes.len() <= 1),
        }
    }

    fn plan_passes(&self, events: &[Event]) -> papi::Result<Plan> {
        let Some(pmu) = self.forced_pmu else {
            return planner::plan_for_host(events, &Settings::for_current_thread());
        };
        // Events of other components run on this machine, and use none of the PMU's counters.
        let (cpu_events, other_events): (Vec<&Event>, Vec<&Event>) =
            events.iter().partition(|event| event.get_component() == ComponentId::CPU);
        other_events.into_iter().try_for_each(Event::check_available)?;
        planner::plan_for_pmu(pmu, &cpu_events.into_iter().map(Event::get_name).collect::<Vec<_>>())
    }
}
