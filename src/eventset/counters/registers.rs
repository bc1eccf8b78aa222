//! The fast path: user-space reads (`rdpmc`) of a set whose raw values are all hardware counters.
//!
//! A function that returns false cannot read some counter now, and the caller then reads the source.
//! A hardware counter never decreases, so these deltas need no clamping.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::delta::{Snapshot, ValueSlot, subtract_counter};
use crate::sys::page::{OwnerProof, Page};
use crate::sys::thread::ThreadPointer;

#[derive(Default)]
pub struct Registers {
    /// The thread that can read every raw value from `pages`, if there is one.
    raw_reader: Option<ThreadPointer>,
    /// `raw_reader`, if the deltas are also the events' values.
    value_reader: Option<ThreadPointer>,
    pages: Box<[Arc<Page>]>,
}

impl Registers {
    /// `pages` has one page of the thread `owner` for each raw value, or is empty.
    pub fn new(pages: &[Arc<Page>], owner: ThreadPointer, is_plain: bool) -> Registers {
        let raw_reader = (!pages.is_empty()).then_some(owner);
        Registers { raw_reader, value_reader: raw_reader.filter(|_| is_plain), pages: pages.into() }
    }

    #[inline(always)]
    pub fn has_pages(&self) -> bool {
        self.raw_reader.is_some()
    }

    #[inline(always)]
    pub fn read_snapshot(&self, snapshot: &Snapshot<AtomicU64>) -> bool {
        self.read_page_counts(self.raw_reader, snapshot.iter(), |count, raw_value| {
            raw_value.store(count, Relaxed)
        })
    }

    #[inline(always)]
    pub fn read_deltas(&self, baselines: &Snapshot<AtomicU64>, deltas: &mut [u64]) -> bool {
        self.read_counter_deltas(self.raw_reader, baselines, bytemuck::cast_slice_mut::<_, i64>(deltas))
    }

    #[inline(always)]
    pub fn read_values(&self, baselines: &Snapshot<AtomicU64>, values: &mut [impl ValueSlot]) -> bool {
        self.read_counter_deltas(self.value_reader, baselines, values)
    }

    /// Like [`Registers::read_values`], into the buffer of a set that stops.
    #[inline(always)]
    pub fn read_final_values(&self, baselines: &Snapshot<AtomicU64>, values: &[AtomicU64]) -> bool {
        self.read_page_counts(self.value_reader, values.iter().zip(baselines), |count, (value, baseline)| {
            value.store(subtract_counter(count, baseline).cast_unsigned(), Relaxed);
        })
    }

    /// Adds the deltas between two snapshots to `totals`, however the snapshots were read.
    #[inline(always)]
    pub fn accumulate_values(
        &self,
        earlier: &Snapshot<AtomicU64>,
        later: &Snapshot<AtomicU64>,
        totals: &mut [i64],
    ) -> bool {
        if self.value_reader.is_none() {
            return false;
        }
        for ((total, later), earlier) in totals.iter_mut().zip(later).zip(earlier) {
            *total = total.wrapping_add(subtract_counter(later.load(Relaxed), earlier));
        }
        true
    }

    #[inline(always)]
    fn read_counter_deltas(
        &self,
        reader: Option<ThreadPointer>,
        baselines: &Snapshot<AtomicU64>,
        deltas: &mut [impl ValueSlot],
    ) -> bool {
        // Checking the lengths is cheaper than letting `zip` find the shortest.
        let len = self.pages.len();
        let (Some(deltas), Some(baselines)) = (deltas.get_mut(..len), baselines.get(..len)) else {
            return false;
        };
        self.read_page_counts(reader, deltas.iter_mut().zip(baselines), |count, (delta, baseline)| {
            delta.store_value(subtract_counter(count, baseline));
        })
    }

    /// If the caller is `reader`, calls `consume` with each count and the element of `items` at its index.
    #[inline(always)]
    fn read_page_counts<T>(
        &self,
        reader: Option<ThreadPointer>,
        items: impl Iterator<Item = T>,
        mut consume: impl FnMut(u64, T),
    ) -> bool {
        let Some(proof) = OwnerProof::try_new(reader) else { return false };
        let mut pairs = self.pages.iter().zip(items);
        pairs.all(|(page, item)| page.read_count(proof).map(|count| consume(count, item)).is_some())
    }
}
