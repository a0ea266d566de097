//! One block's part in one call: how it starts, waits and ends.
//!
//! Block 0 *posts* its rank's call to every peer that takes part, and before it ends checks theirs
//! against it. That overlaps the work, so it costs little, and no rank can end a call well unless
//! all have made the same one.

use super::call::{Call, Collective, Meeting};
use super::endpoint::Endpoint;
use super::ll;
use super::ll::Pair;
use super::region::{CALL_PAIRS, ENTRIES, Header};
use crate::{MAX_CHANNELS, MAX_RANKS};
use std::fmt;
use warpsmith_device::atomic::{Acquire, Relaxed, Release, System, fence};
use warpsmith_device::failure::has_aborted;
use warpsmith_device::{block, clock, has_failed, sync_threads, sync_threads_count, words};
use warpsmith_macros::device;

const POLLS_PER_CHECK: u32 = 64;
/// How often a long wait reads pinned memory and the peers' calls, which is slow.
const NANOSECONDS_PER_LOOK: u64 = 2_000_000;
/// The bit of `Header::progress` that is set during a call.
const BUSY: u64 = 1;

/// A rank has failed, disagreed or kept this one waiting too long. Pass it on with `?`, and the
/// launch fails with the cause.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Broken(());

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the endpoint is broken")
    }
}

impl std::error::Error for Broken {}

pub type Outcome = Result<(), Broken>;

#[device]
#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub endpoint: &'a Endpoint,
    pub meeting: Meeting,
    /// How many collectives came before.
    pub number: u64,
    /// Whether the kernel is that of `send` and `recv`, which is known when it is compiled.
    pub is_transfer: bool,
}

/// A block barrier that fails for all the threads if it has for any, or if any has ended.
#[device]
pub fn agree(outcome: Outcome) -> Outcome {
    if sync_threads_count(outcome.is_ok()) == block::thread_count() {
        Ok(())
    } else {
        Err(Broken(()))
    }
}

/// The entry that this thread looks after, if any.
#[device]
fn own_entry(meeting: &Meeting) -> Option<usize> {
    let entry = block::thread_rank();
    (block::index() == 0 && entry < ENTRIES && meeting.entries >> entry & 1 != 0).then_some(entry)
}

#[device]
impl<'a> Session<'a> {
    /// Makes a call, with `work` between posting it and checking the peers'. If it fails, so does
    /// the launch.
    pub fn run<R>(
        endpoint: &'a Endpoint,
        meeting: Meeting,
        work: impl FnOnce(Self) -> Result<R, Broken>,
    ) -> R {
        Self::run_as(false, endpoint, meeting, work)
    }

    /// Like [`Self::run`], for a transfer or not.
    pub fn run_as<R>(
        is_transfer: bool,
        endpoint: &'a Endpoint,
        meeting: Meeting,
        work: impl FnOnce(Self) -> Result<R, Broken>,
    ) -> R {
        let (session, opened) = Self::open(endpoint, meeting);
        let session = Self {
            is_transfer,
            ..session
        };
        let result = opened.and_then(|()| {
            session.note_progress(2 * session.number + BUSY);
            work(session)
        });
        match (
            session.close(if result.is_ok() {
                Ok(())
            } else {
                Err(Broken(()))
            }),
            result,
        ) {
            (Ok(()), Ok(result)) => result,
            _ => session.fail(),
        }
    }

    /// Waits until every block of the launch has joined the call. One that did not would lag behind
    /// ever after.
    pub fn muster(self) -> Outcome {
        let progress = &self.endpoint.header().progress;
        let rank = self.endpoint.behind(0);
        for other in (block::thread_rank()..block::count()).step_by(block::thread_count()) {
            let mut wait = self.wait();
            while progress[other % MAX_CHANNELS].load(Relaxed) <= 2 * self.number {
                wait.go_on(rank)?;
            }
        }
        Ok(())
    }

    /// Posts the call, unless the communicator is broken. Doing that twice does no harm.
    pub fn open(endpoint: &'a Endpoint, meeting: Meeting) -> (Self, Outcome) {
        let header = endpoint.header();
        let progress = header.progress[block::index() % MAX_CHANNELS].load(Relaxed);
        let entry = own_entry(&meeting);
        let session = Self {
            endpoint,
            meeting,
            number: progress / 2,
            is_transfer: false,
        };
        let count = entry.map(|entry| session.count(entry));
        // If the last call is still busy, its threads have died.
        let is_broken = (progress & BUSY != 0) | (header.alarm.load(Relaxed) != 0) | has_failed();
        let outcome = agree(if is_broken { Err(Broken(())) } else { Ok(()) });
        if outcome.is_ok() && block::index() == 0 {
            session.wipe_if_due();
            if let (Some(entry), Some(count)) = (entry, count) {
                session.post(entry, count);
            }
        }
        (session, outcome)
    }

    /// In block 0, waits for the peers' calls and compares them with this one.
    pub fn check_peers(self) -> Outcome {
        own_entry(&self.meeting).map_or(Ok(()), |entry| self.check(entry))
    }

    fn close(self, outcome: Outcome) -> Outcome {
        let entry = own_entry(&self.meeting);
        agree(outcome.and_then(|()| self.check_peers()))?;
        let header = self.endpoint.header();
        let steps = 2 * u64::from(self.is_collective());
        self.note_progress(2 * self.number + steps);
        if let Some(entry) = entry {
            header.met[entry].red_add(1, Relaxed);
        }
        if block::index() == 0 {
            for idle in (block::count() + block::thread_rank()..self.endpoint.channel_count())
                .step_by(block::thread_count())
            {
                header.progress[idle % MAX_CHANNELS].red_add(steps, Relaxed);
            }
        }
        Ok(())
    }

    fn note_progress(self, progress: u64) {
        if block::thread_rank() == 0 {
            self.endpoint.header().progress[block::index() % MAX_CHANNELS].store(progress, Relaxed);
        }
    }

    /// The entries that block 0 has yet to find in agreement. Once it has, [`Self::posted`] looks
    /// for the next call.
    pub fn open_entries(self) -> u32 {
        if self.endpoint.header().progress[0].load(Relaxed) & BUSY != 0 {
            self.meeting.entries
        } else {
            0
        }
    }

    fn is_collective(self) -> bool {
        self.meeting.outgoing.collective != Collective::Transfer as u8
    }

    /// What this collective's words in the LL buffer carry. It is never 0.
    pub fn flag(self) -> u32 {
        (self.number as u32 & (2 * self.endpoint.geometry.wipe_period - 1)) + 1
    }

    /// This collective's half of a rank's LL buffer.
    pub fn ll_half(self, region: *mut Header) -> *mut Pair {
        self.endpoint
            .geometry
            .ll_half(region, self.number as u32 % 2)
    }

    /// Wipes the next collective's half. No peer writes there until it has acquired this call.
    fn wipe_if_due(self) {
        let geometry = self.endpoint.geometry;
        let header = self.endpoint.region();
        let next = self.number + 1;
        let is_due =
            next >= geometry.wipe_period.into() && next as u32 & (geometry.wipe_period - 1) < 2;
        // SAFETY: only block 0 uses `wiped`, with a barrier between, and the half is in the region.
        unsafe {
            if is_due && self.is_collective() && (*header).wiped != next {
                let half = geometry.ll_half(header, next as u32 % 2);
                for pair in (block::thread_rank()..geometry.ll_pairs as usize)
                    .step_by(block::thread_count())
                {
                    ll::store(half.add(pair), [0; 2], 0);
                }
                sync_threads();
                fence(Release, System);
                if block::thread_rank() == 0 {
                    (*header).wiped = next;
                }
            }
        }
    }

    pub fn call(self, entry: usize) -> Call {
        if entry < MAX_RANKS {
            self.meeting.outgoing
        } else {
            self.meeting.incoming
        }
    }

    /// Which call this is between the two, from 1.
    pub fn count(self, entry: usize) -> u32 {
        self.endpoint.header().met[entry % ENTRIES]
            .load(Relaxed)
            .wrapping_add(1)
    }

    /// A rank can be one call ahead of its peer and no more, so two places are enough.
    fn post(self, entry: usize, count: u32) {
        let peer = self.endpoint.peer(entry as u32 % MAX_RANKS as u32);
        let words = words::of(self.call(entry));
        let theirs =
            self.endpoint.place() % MAX_RANKS + if entry < MAX_RANKS { MAX_RANKS } else { 0 };
        #[unroll]
        for pair in 0..CALL_PAIRS {
            // SAFETY: it is in the peer's header.
            unsafe {
                let target = &raw mut (*peer).postings[theirs][count as usize % 2][pair];
                ll::store(target, [words[2 * pair], words[2 * pair + 1]], count);
            }
        }
    }

    /// The peer's call, once it has arrived.
    pub fn posted(self, entry: usize) -> Option<Call> {
        let count = self.count(entry);
        let words = words::zeroed::<Call>();
        let mut is_whole = true;
        #[unroll]
        for pair in 0..CALL_PAIRS {
            let source =
                &self.endpoint.header().postings[entry % ENTRIES][count as usize % 2][pair];
            // SAFETY: it is in the header.
            let ([low, high], is_there) =
                unsafe { ll::load(source, count, pair == CALL_PAIRS - 1) };
            (words[2 * pair], words[2 * pair + 1], is_whole) = (low, high, is_whole & is_there);
        }
        is_whole.then_some(words::read(words))
    }

    fn check(self, entry: usize) -> Outcome {
        let mut wait = self.wait();
        let theirs = loop {
            match self.posted(entry) {
                Some(theirs) => break theirs,
                None => wait.go_on((entry % MAX_RANKS) as u32)?,
            }
        };
        if theirs == self.call(entry) {
            Ok(())
        } else {
            Err(Broken(()))
        }
    }

    /// The first entry whose peer has made another call, with that call, or has left without making
    /// any.
    pub fn find_dissent(self) -> Option<(usize, Option<Call>)> {
        let mut entries = self.open_entries();
        while entries != 0 {
            let entry = entries.trailing_zeros() as usize;
            let has_left = self.endpoint.header().left[entry % MAX_RANKS].load(Acquire) != 0;
            let theirs = self.posted(entry);
            if theirs.map_or(has_left, |theirs| theirs != self.call(entry)) {
                return Some((entry, theirs));
            }
            entries &= entries - 1;
        }
        None
    }

    /// Starts to wait for a peer.
    pub fn wait(self) -> Wait<'a> {
        Wait {
            session: self,
            polls: 0,
            times: None,
        }
    }

    /// `times` are when the wait was first checked, and when it last took a close look.
    fn is_hopeless(self, times: &mut Option<(u64, u64)>) -> bool {
        let endpoint = self.endpoint;
        let now = clock::nanoseconds();
        let (start, looked) = times.unwrap_or((now, now));
        let looks = now.saturating_sub(looked) >= NANOSECONDS_PER_LOOK;
        *times = Some((start, if looks { now } else { looked }));
        has_aborted()
            || endpoint.header().alarm.load(Relaxed) != 0
            || now.saturating_sub(start) > endpoint.timeout
            || looks && (endpoint.has_notice() || block::index() == 0 && self.is_doomed())
    }

    fn is_doomed(self) -> bool {
        self.find_dissent().is_some() || self.is_transfer && self.find_standoff().is_some()
    }
}

/// The state of a loop that polls for what a peer writes.
#[device]
pub struct Wait<'a> {
    session: Session<'a>,
    polls: u32,
    times: Option<(u64, u64)>,
}

#[device]
impl Wait<'_> {
    /// Counts a poll that has found nothing from `peer`, and fails if nothing can come any more.
    pub fn go_on(&mut self, peer: u32) -> Outcome {
        self.polls = (self.polls + 1) % POLLS_PER_CHECK;
        if self.polls == 0 && self.session.is_hopeless(&mut self.times) {
            let header = self.session.endpoint.header();
            header.waited_for.store(peer + 1, Relaxed);
            return Err(Broken(()));
        }
        Ok(())
    }
}
