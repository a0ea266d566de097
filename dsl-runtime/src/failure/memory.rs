//! What the ledger knows of each byte of a device's memory, once all the queued work has run.

use super::cause::{Cause, WorkId};
use super::runs::Runs;
use std::ops::Range;
use std::sync::Arc;

/// Work that reads more spoiled runs than this takes its cause from among so many, so that its cost
/// does not grow with them.
const MAX_COMPARED: usize = 64;

/// Why some memory is spoiled.
#[derive(Clone)]
pub struct Taint {
    pub cause: Arc<Cause>,
    /// The work that wrote it.
    pub by: WorkId,
}

/// Tells apart the groups of launches that share some memory, and so may overlap.
pub type Group = u64;

#[derive(Default)]
pub struct Memory {
    pub spoiled: Runs<Taint>,
    /// The last work that has had it to itself.
    pub writers: Runs<WorkId>,
    /// The launches that have shared it since.
    pub sharers: Runs<Group>,
}

impl Memory {
    /// Notes who has written these addresses alone, if anyone is to be remembered, and whether that
    /// has spoiled them.
    #[inline(always)]
    pub fn write(&mut self, addresses: &Range<u64>, by: Option<WorkId>, taint: Option<Taint>) {
        self.spoiled.set(addresses.clone(), taint);
        self.writers.set(addresses.clone(), by);
        self.sharers.set(addresses.clone(), None);
    }
}

impl Runs<Taint> {
    /// The earliest failure that has spoiled any of these addresses.
    pub fn earliest(&self, addresses: Range<u64>) -> Option<Taint> {
        let taints = self.within(addresses).map(|(_, taint)| taint);
        taints.min_by_key(|taint| taint.cause.order).cloned()
    }

    /// The failure that work inherits by reading these addresses.
    #[inline(always)]
    pub fn inherited(&self, addresses: &Range<u64>) -> Option<&Arc<Cause>> {
        let runs = self.within(addresses.clone()).take(MAX_COMPARED);
        runs.map(|(_, taint)| &taint.cause)
            .min_by_key(|cause| cause.order)
    }

    /// Spoils the bytes of a copy that come from spoiled ones, and no others.
    pub fn copy(&mut self, to: u64, from: &Range<u64>, by: WorkId) {
        let moved = |address: u64| address - from.start + to;
        let runs: Vec<_> = self
            .within(from.clone())
            .map(|(run, taint)| (moved(run.start)..moved(run.end), taint.cause.clone()))
            .collect();
        self.set(to..moved(from.end), None);
        for (run, cause) in runs {
            self.set(run, Some(Taint { cause, by }));
        }
    }
}
