//! Changes of the events and options of a stopped event set.

use std::ffi::c_int;

use super::options::Options;
use super::state::{Entry, EventSetState};
use super::thresholds::OverflowState;
use crate::catalog::{self, Event, component_status};
use crate::components::{self, ComponentId, CountTarget, MAX_EVENTS, OwnerThread};
use crate::error::{ErrorKind, Result, StaticError, ensure, error, static_error};

pub const NOT_SIGNAL_SAFE: &StaticError = static_error!(
    InvalidCombination,
    "an event set cannot have both a threshold and an event that a signal handler cannot read",
    hint = "put them in separate event sets"
);

pub fn uses_options(component: ComponentId) -> bool {
    components::get_component(component).get_metadata().scope.uses_options()
}

impl EventSetState {
    pub fn assign_component(&mut self, component: ComponentId) -> Result {
        ensure!(
            self.component.is_none(),
            InvalidArgument,
            "the event set already has a component",
            hint = "call PAPI_cleanup_eventset first"
        );
        component_status::check_enabled(component)?;
        self.options = self.options.with_defaults_of(component)?;
        (self.component, self.is_assigned) = (Some(component), true);
        Ok(())
    }

    pub fn add_event(&mut self, event: Event) -> Result {
        let (name, code, component) = (event.get_name(), event.get_code(), event.get_component());
        ensure!(self.find_event_index(code).is_none(), Conflict, "{name} is already in the event set");
        ensure!(
            self.entries.len() < MAX_EVENTS,
            LimitExceeded,
            "an event set holds at most {MAX_EVENTS} events",
            hint = "use a second one"
        );
        if let Some(assigned) = self.component.filter(|&assigned| self.is_assigned && assigned != component) {
            let [assigned, other] = [assigned, component].map(ComponentId::get_name);
            return Err(error!(
                InvalidArgument,
                "{name} is an event of {other}, but the set was assigned to {assigned}",
                hint = "do not assign it"
            ));
        }
        // CPU events that are added after a sensor's must count as they would in a set of their own.
        let first = self.component.unwrap_or(component);
        let default_component =
            if self.is_assigned || uses_options(first) { first } else { ComponentId::CPU };
        let options = self.options.with_defaults_of(default_component)?;
        if self.entries.is_empty() {
            self.owner = OwnerThread::from_current_thread();
        }
        self.entries.push(Entry { event, overflow: None });
        if let Err(error) = self.rebuild_counters(options, Some(component)) {
            return Err(self.entries.pop().expect("the entry was just pushed").event.add_context(error));
        }
        // Only a configured source knows whether it is signal-safe.
        if self.overflow.is_armed && self.counters.sources.is_signal_unsafe {
            self.remove_event(code)?;
            return Err(NOT_SIGNAL_SAFE.into());
        }
        self.component.get_or_insert(component);
        Ok(())
    }

    pub fn remove_event(&mut self, code: c_int) -> Result {
        let index = self.find_event_index(code);
        let index = index.ok_or_else(|| {
            let name = catalog::get_event_name(code).unwrap_or_else(|_| format!("{code:#x}").into());
            error!(InvalidArgument, "{name} is not in the event set")
        })?;
        let entry = self.entries.remove(index);
        let result = self.rebuild_counters(self.options.clone(), Some(entry.event.get_component()));
        match result {
            Ok(()) => self.restore_first_formulas(),
            Err(_) => self.entries.insert(index, entry),
        }
        result
    }

    /// Removes every event and option.
    pub fn clear_state(&mut self) {
        *self = EventSetState { handle: self.handle, creator_tid: self.creator_tid, ..EventSetState::new() };
    }

    /// Lets `update` change the options, also of a set that has events or has no component yet. Its
    /// second argument is the component that the options apply to.
    pub fn update_options(&mut self, update: impl FnOnce(&mut Options, ComponentId) -> Result) -> Result {
        let mut options = self.options.clone();
        let component = self.find_component_with_options().or(self.component).unwrap_or(ComponentId::CPU);
        update(&mut options, component)?;
        if self.entries.is_empty() {
            components::get_component(component).check_target(&options.to_settings(self.owner)?)?;
        }
        self.rebuild_counters(options, None)
    }

    /// The component of the first event whose scope uses the set's options.
    fn find_component_with_options(&self) -> Option<ComponentId> {
        self.entries
            .iter()
            .map(|entry| entry.event.get_component())
            .find(|&component| uses_options(component))
    }

    /// Makes the open events match `entries` and `options`, with alternative formulas if necessary.
    /// After a failure the set counts as before.
    pub(super) fn rebuild_counters(
        &mut self,
        options: Options,
        only_component: Option<ComponentId>,
    ) -> Result {
        match self.reopen_entries(&options, only_component) {
            Err(conflict) if conflict.get_kind() == ErrorKind::Conflict => {
                self.reopen_alternatives(&options, only_component, conflict)
            }
            result => result,
        }?;
        self.options = options;
        Ok(())
    }

    /// Called when the owner thread exits. A set that counts only that thread keeps its last values and
    /// releases its kernel resources.
    pub(super) fn retire_counters(&mut self) {
        let counts_only_owner = (self.options.to_settings(self.owner))
            .is_ok_and(|settings| settings.target == CountTarget::OwnerThread && !settings.inherit);
        if !counts_only_owner || self.find_component_with_options().is_none() {
            return;
        }
        self.counters.store_final_values();
        self.overflow = OverflowState::default();
        self.entries.iter_mut().for_each(|entry| entry.overflow = None);
        self.is_retired = true;
    }
}
