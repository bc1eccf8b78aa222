//! Switches the presets and user events of a set between their formulas.

use std::mem;

use super::options::Options;
use super::state::{Entry, EventSetState};
use crate::catalog::{Event, alternatives};
use crate::components::ComponentId;
use crate::error::{Error, ErrorKind, Result};

impl Entry {
    /// The formulas that it may have. A counter that signals overflows must be its only term.
    fn list_variants(&self) -> Vec<Event> {
        match &self.overflow {
            Some(config) if config.get_period() != 0 => vec![self.event.clone()],
            _ => self.event.list_variants(),
        }
    }
}

impl EventSetState {
    /// Searches for formulas that fit, after the current ones failed with `conflict`.
    #[cold]
    pub(super) fn reopen_alternatives(
        &mut self,
        options: &Options,
        only_component: Option<ComponentId>,
        conflict: Error,
    ) -> Result {
        self.search_variants(&self.clone_events(), None, options, only_component, conflict)
    }

    /// Gives entry `index` a formula that is one native event, if it has one, so that its counter can
    /// signal overflows. Other entries change their formulas if the events do not fit otherwise.
    pub(super) fn select_single_event_formula(&mut self, index: usize) -> Result {
        let event = &self.entries[index].event;
        let Some(single) = event
            .get_formula()
            .and_then(|_| event.list_variants().into_iter().find(|variant| variant.get_formula().is_none()))
        else {
            return Ok(());
        };
        let (options, only_component) = (self.options.clone(), Some(single.get_component()));
        let mut events = self.clone_events();
        events[index] = single;
        match self.replace_events(events.clone(), &options, only_component) {
            Err(conflict) if conflict.get_kind() == ErrorKind::Conflict => {
                self.search_variants(&events, Some(index), &options, only_component, conflict)
            }
            result => result,
        }
    }

    /// Restores the first formulas, which `PAPI_get_event_info` reports, if they fit.
    pub(super) fn restore_first_formulas(&mut self) {
        let Some(entry) = self.entries.iter().find(|entry| entry.event.is_alternative()) else { return };
        let component = entry.event.get_component();
        let events = self.entries.iter().map(|entry| entry.list_variants().swap_remove(0)).collect();
        // After a failure the alternatives remain in use.
        let _ = self.replace_events(events, &self.options.clone(), Some(component));
    }

    /// Tries variants other than `rejected`, except for the entry at `fixed_index`.
    fn search_variants(
        &mut self,
        rejected: &[Event],
        fixed_index: Option<usize>,
        options: &Options,
        only_component: Option<ComponentId>,
        conflict: Error,
    ) -> Result {
        let list_variants = |(index, entry): (usize, &Entry)| {
            let is_fixed = fixed_index == Some(index)
                || only_component.is_some_and(|component| component != entry.event.get_component());
            if is_fixed { vec![rejected[index].clone()] } else { entry.list_variants() }
        };
        let variants = self.entries.iter().enumerate().map(list_variants).collect();
        let rejected: Vec<&Event> = rejected.iter().collect();
        alternatives::retry_variants(&rejected, variants, options.multiplex, conflict, |events| {
            self.replace_events(events.iter().copied().cloned().collect(), options, only_component)
        })
    }

    fn clone_events(&self) -> Vec<Event> {
        self.entries.iter().map(|entry| entry.event.clone()).collect()
    }

    /// Gives each entry the variant of its event in `events`. A failure changes nothing.
    fn replace_events(
        &mut self,
        mut events: Vec<Event>,
        options: &Options,
        only_component: Option<ComponentId>,
    ) -> Result {
        self.swap_events(&mut events);
        self.reopen_entries(options, only_component).inspect_err(|_| self.swap_events(&mut events))
    }

    fn swap_events(&mut self, events: &mut [Event]) {
        self.entries.iter_mut().zip(events).for_each(|(entry, event)| mem::swap(&mut entry.event, event));
    }
}
