//! What last wrote each byte of a device's memory.

use super::{Taint, WorkId};
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone)]
pub enum Writer {
    /// Work that is not known to have failed.
    Work(WorkId),
    /// Any of the launches that share the memory, which may overlap. The number tells it from other
    /// such groups.
    Sharers(u64),
    Spoiled(Taint),
}

/// Runs of addresses that do not overlap, by their start, each with its end. Memory that has none
/// is sound.
#[derive(Default)]
pub struct Writers(BTreeMap<u64, (u64, Writer)>);

impl Writers {
    /// The runs that overlap these addresses, cut down to them, from the last to the first.
    #[inline(always)]
    pub fn within(&self, addresses: Range<u64>) -> impl Iterator<Item = (Range<u64>, &Writer)> {
        let Range { start, end } = addresses;
        let mut runs = self.0.range(..end);
        let mut reached = end;
        std::iter::from_fn(move || {
            // Mostly one run covers them all, and the next need not be looked up.
            let run = (reached > start).then(|| runs.next_back())?;
            let (first, (last, writer)) = run.filter(|(_, (last, _))| *last > start)?;
            reached = *first;
            Some((start.max(*first)..end.min(*last), writer))
        })
    }

    /// The earliest failure that has spoiled any of these addresses.
    pub fn taint(&self, addresses: Range<u64>) -> Option<Taint> {
        let taints = self
            .within(addresses)
            .filter_map(|(_, writer)| match writer {
                Writer::Spoiled(taint) => Some(taint),
                _ => None,
            });
        taints.min_by_key(|taint| taint.cause.order).cloned()
    }

    pub fn set(&mut self, addresses: Range<u64>, writer: Option<Writer>) {
        let Range { start, end } = addresses;
        if start >= end {
            return;
        }
        while let Some((&first, (last, old))) = self
            .0
            .range_mut(..end)
            .next_back()
            .filter(|(_, run)| run.0 > start)
        {
            // Launches mostly write the same buffers again and again.
            if (first, *last) == (start, end)
                && let Some(writer) = writer
            {
                *old = writer;
                return;
            }
            let after = (*last > end).then(|| (*last, old.clone()));
            if first < start {
                *last = start;
            } else {
                self.0.remove(&first);
            }
            self.0.extend(after.map(|after| (end, after)));
        }
        self.0.extend(writer.map(|writer| (start, (end, writer))));
    }

    /// Changes the writer of each run within these addresses for which `change` gives `Some`.
    pub fn update(
        &mut self,
        addresses: Range<u64>,
        change: impl Fn(&Writer) -> Option<Option<Writer>>,
    ) {
        let changed: Vec<_> = self
            .within(addresses)
            .filter_map(|(run, old)| Some((run, change(old)?)))
            .collect();
        for (run, writer) in changed {
            self.set(run, writer);
        }
    }
}
