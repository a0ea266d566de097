//! Finding out why a call has failed, and telling every rank.
//!
//! A rank that has waited too long knows only its neighbour, which may be waiting too. So it raises
//! the alarm, at which every waiting rank says whom it waits for, and after a pause it reports them
//! all.

use super::failure::{Cause, Failure};
use super::region::{ENTRIES, Header};
use super::session::Session;
use crate::MAX_RANKS;
use warpsmith_device::atomic::{Acquire, Relaxed, Release};
use warpsmith_device::failure::has_aborted;
use warpsmith_device::{clock, exit_thread};
use warpsmith_macros::device;

/// The pause is an eighth of the timeout, within these bounds.
const PAUSE_NANOSECONDS: (u64, u64) = (10_000_000, 200_000_000);
/// Longer than a job takes, after the timeout, to say who is behind.
const VERDICT_NANOSECONDS: u64 = 4_000_000_000;
/// Longer than the host takes to find a panic.
const MESSAGE_NANOSECONDS: u64 = 200_000_000;

#[device]
impl Session<'_> {
    /// Fails the launch. One thread does that for its rank, and the others just end.
    pub fn fail(self) -> ! {
        self.fail_with(|| self.diagnose())
    }

    /// The same, where `find` gives the cause unless a peer has.
    pub fn fail_with(self, find: impl FnOnce() -> Failure) -> ! {
        let is_first = self.endpoint.header().diagnosing.swap(1, Relaxed) == 0;
        let failure = match self.report() {
            Some(failure) => failure,
            None if is_first => self.publish(find()),
            None => exit_thread(),
        };
        if is_first {
            // SAFETY: nothing clears `diagnosing`.
            unsafe { self.endpoint.tell_host(failure) };
        }
        self.endpoint.reporter.fail(failure)
    }

    fn report(self) -> Option<Failure> {
        let reports = &self.endpoint.header().reports;
        let ready = (0..self.endpoint.places())
            .find(|&rank| reports[rank % MAX_RANKS].is_ready.load(Acquire) != 0);
        ready.map(|rank| reports[rank % MAX_RANKS].failure)
    }

    fn tell_all(self, tell: impl Fn(*mut Header)) {
        (0..self.endpoint.geometry.ranks).for_each(|rank| tell(self.endpoint.peer(rank)));
    }

    fn diagnose(self) -> Failure {
        let endpoint = self.endpoint;
        let header = self.endpoint.header();
        let waited_for = header.waited_for.load(Relaxed);
        let mut failure = endpoint.failure(self.meeting.outgoing);
        if let Some(told) = endpoint.told() {
            failure = told;
        } else if has_aborted() {
            failure = self.hear_of_panic(failure);
        } else if let Some((entry, theirs)) = self.find_dissent() {
            failure.cause = if theirs.is_some() {
                Cause::Mismatch as u8
            } else {
                Cause::Left as u8
            };
            (failure.entry, failure.call, failure.theirs) = (
                entry as u8,
                self.call(entry),
                theirs.unwrap_or(failure.call),
            );
        } else if self.is_transfer
            && let Some(entry) = self.find_standoff()
        {
            failure.cause = Cause::Standoff as u8;
            failure.entry = entry as u8;
            failure.call = self.call(entry);
        } else if waited_for == 0 && header.alarm.load(Relaxed) == 0 {
            failure = self.hear_of_panic(failure);
        } else if let Some(told) = self.hear_from_other_hosts() {
            failure = told;
        } else {
            failure = self.survey(waited_for, failure);
        }
        failure
    }

    /// Only the host can format a panic's message, which it is about to post.
    fn hear_of_panic(self, mut failure: Failure) -> Failure {
        let start = clock::nanoseconds();
        while !self.endpoint.has_notice()
            && clock::nanoseconds().saturating_sub(start) < MESSAGE_NANOSECONDS
        {}
        failure.cause = Cause::KernelFailed as u8;
        self.endpoint.told().unwrap_or(failure)
    }

    /// A peer that is in a stage between hosts is only kept waiting itself, and the job is about to
    /// find out by whom.
    fn hear_from_other_hosts(self) -> Option<Failure> {
        let endpoint = self.endpoint;
        let start = clock::nanoseconds();
        // SAFETY: these are the peers' headers.
        let is_crossing = |rank| unsafe { (*endpoint.peer(rank)).crossings.load(Relaxed) } % 2 == 1;
        while (0..endpoint.geometry.ranks).any(is_crossing)
            && clock::nanoseconds().saturating_sub(start) < VERDICT_NANOSECONDS
        {
            if let Some(told) = endpoint.told() {
                return Some(told);
            }
        }
        endpoint.told()
    }

    fn publish(self, failure: Failure) -> Failure {
        let rank = self.endpoint.place();
        // SAFETY: these are the peers' headers, and only this thread ever writes this rank's
        // report.
        self.tell_all(|peer| unsafe {
            (*peer).reports[rank % MAX_RANKS].failure = failure;
            (*peer).reports[rank % MAX_RANKS].is_ready.store(1, Release);
            (*peer).alarm.store(1, Relaxed);
        });
        failure
    }

    /// Asks every rank whom it waits for. If one knows better meanwhile, this gives its report
    /// instead.
    fn survey(self, waited_for: u32, mut failure: Failure) -> Failure {
        let endpoint = self.endpoint;
        let start = clock::nanoseconds();
        // SAFETY: these are the peers' headers.
        self.tell_all(|peer| unsafe {
            (*peer).waits[endpoint.place() % MAX_RANKS].store(waited_for, Relaxed);
            (*peer).alarm.store(1, Relaxed);
        });
        let entries = self.open_entries();
        for entry in (0..ENTRIES).filter(|entry| entries >> entry & 1 != 0) {
            failure.absent |= u32::from(self.posted(entry).is_none()) << entry;
        }
        let pause = (endpoint.timeout / 8).clamp(PAUSE_NANOSECONDS.0, PAUSE_NANOSECONDS.1);
        while clock::nanoseconds().saturating_sub(start) < pause {
            if let Some(report) = self.report() {
                return report;
            }
        }
        (failure.cause, failure.incoming) = (Cause::Timeout as u8, self.meeting.incoming);
        failure.waits =
            std::array::from_fn(|rank| endpoint.header().waits[rank].load(Relaxed) as u8);
        failure
    }
}
