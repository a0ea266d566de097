//! The virtual clock, and a record of what running threads have done.

use std::collections::HashSet;

/// What has happened on the whole machine since the watchdog last looked.
#[derive(Default)]
pub struct Events {
    /// A value in memory changed, a thread exited, or a stream moved on.
    pub progress: bool,
    /// One of the last two.
    pub ended: bool,
    pub read_pinned: bool,
    pub read_clock: bool,
    /// A thread polled an address for the first time in this stall, as one does that is scanning
    /// rather than waiting.
    pub new_address: bool,
    /// Turns taken, plus loop iterations in them.
    pub effort: u64,
}

#[derive(Default)]
pub struct Monitor {
    pub events: Events,
    /// How many instructions all threads have executed.
    pub instructions: u64,
    /// In nanoseconds, which are also cycles.
    pub(super) clock: u64,
    /// The addresses polled in this stall, if there is one.
    pub(super) polled: Option<HashSet<u64>>,
    last_polled: u64,
}

impl Monitor {
    /// Notes that a thread or a piece of work has ended.
    pub fn end(&mut self) {
        (self.events.progress, self.events.ended) = (true, true);
    }

    /// During a stall the schedule is regular, so that states can repeat.
    pub(super) fn is_stalled(&self) -> bool {
        self.polled.is_some()
    }

    pub(super) fn poll(&mut self, address: u64) {
        if let Some(polled) = &mut self.polled
            && std::mem::replace(&mut self.last_polled, address) != address
        {
            self.events.new_address |= polled.insert(address);
        }
    }

    pub(super) fn read_clock(&mut self) -> u64 {
        self.events.read_clock = true;
        self.advance(1);
        self.clock
    }

    pub(super) fn advance(&mut self, nanoseconds: u64) {
        self.clock = self.clock.wrapping_add(nanoseconds);
    }
}
