//! Changes of the events of a stopped [`CounterState`].

use std::ffi::c_int;

use super::baselines::Baselines;
use super::multiplex::Estimator;
use super::registers::Registers;
use super::sources::{EventRequest, SourceSet};
use super::state::CounterState;
use crate::components::{ComponentId, Settings, ValueKind};
use crate::error::Result;
use crate::sys::MAX_SCRATCH_LEN;

impl CounterState {
    /// Reopens the events of `only_component`, or all. The events that remain keep their last values.
    pub fn reopen_events(
        &mut self,
        events: &[EventRequest],
        settings: &Settings,
        value_offsets: Vec<usize>,
        only_component: Option<ComponentId>,
    ) -> Result {
        let last_values = self.read_last_values();
        self.sources.reopen_events(events, settings, only_component, MAX_SCRATCH_LEN)?;
        self.value_offsets = if events.is_empty() { Vec::new() } else { value_offsets };
        self.value_count = self.value_offsets.last().map_or(0, |offset| offset + events.len());
        self.is_plain = self.value_offsets == [0] && is_plain(&self.sources);

        let (sources, cpu_count) = (&self.sources.sources, self.value_offsets.len());
        let pages = if let [sole] = &sources[..] { &sole.layout.pages[..] } else { &[] };
        self.registers = Registers::new(pages, settings.owner.thread_pointer, self.is_plain);
        self.estimator = Estimator::new(sources.iter().map(|open| &open.layout), cpu_count);
        self.baselines = Baselines::new(cpu_count * (self.sources.get_raw_count() + events.len()));

        if !last_values.is_empty() && self.value_offsets == [0] {
            let find_value = |code| last_values.iter().find(|last| last.0 == code).map_or(0, |last| last.1);
            let values: Vec<_> = self.sources.outputs.iter().map(|output| find_value(output.code)).collect();
            self.write_values(&values)?;
        }
        Ok(())
    }

    /// Closes the sources. Reads continue to give their last values.
    pub fn store_final_values(&mut self) {
        self.sources.freeze_sources(self.value_offsets.len());
        self.registers = Registers::default();
    }

    /// The code and the value of each event. Empty if there are no values, or one for each CPU.
    fn read_last_values(&self) -> Vec<(c_int, i64)> {
        if self.baselines.load_sequence().is_initial() || self.value_offsets != [0] {
            return Vec::new();
        }
        let mut values = vec![0; self.value_count];
        let has_values = self.read_values(&mut values).is_ok();
        self.sources.outputs.iter().map(|output| output.code).zip(values).filter(|_| has_values).collect()
    }
}

fn is_plain(set: &SourceSet) -> bool {
    matches!(&set.sources[..], [sole] if sole.component == ComponentId::CPU && sole.layout.is_signal_safe)
        && set.raw_kinds.iter().all(|&kind| kind == ValueKind::INTEGER_COUNTER)
        && set.outputs.iter().map(|output| output.get_direct_index()).eq((0..set.get_raw_count()).map(Some))
}
