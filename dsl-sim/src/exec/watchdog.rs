//! Tells a deadlock from a slow kernel, and keeps the virtual clock moving while kernels wait.
//!
//! A stall is a time in which nothing makes [progress](super::monitor::Events::progress). Memory is
//! then constant, so each block is a closed system: once its state repeats, it is in that cycle
//! until another block or the host acts.

use super::cycle::Activity;
use super::livelock::Livelock;
use super::world::World;
use super::{Grid, Monitor};
use std::collections::HashSet;
use std::time::{Duration, Instant};

const ROUNDS_PER_REVIEW: u32 = 32;
/// A round is one poll for each thread, and that takes a GPU no less.
const NANOSECONDS_PER_ROUND: u64 = 200;
/// How often each thread must poll for that to count as a deadlock, though no state repeats. With
/// less, it may be a long search that looks at a flag now and then.
const FRUITLESS_ROUNDS: u64 = 1 << 22;
/// With many threads that takes long, so after this much [effort](super::monitor::Events::effort)
/// stderr says why.
const SUSPICIOUS_EFFORT: u64 = 1 << 27;
/// How long the host has to launch a peer on another stream.
const GRACE: Duration = Duration::from_secs(1);
/// When only the clock can end a stall it leaps ahead, further each time, to beyond an hour.
const LEAPS: std::ops::RangeInclusive<u64> = 1 << 10..=1 << 42;

pub enum Verdict {
    Running,
    /// Only the host can change anything, so there is no hurry.
    WaitingForHost,
    /// Threads have long polled in vain, but may yet give up.
    Suspicious,
    Deadlock(&'static str),
}

#[derive(Default)]
pub struct Watchdog {
    rounds: u32,
    /// All the [effort](super::monitor::Events::effort) that it has reviewed.
    pub effort: u64,
    /// Whether pinned memory was read while the evidence of a deadlock was gathered, which voids
    /// it.
    heard_host: bool,
    /// Present while no block is working.
    idle: Option<Idle>,
    livelock: Livelock,
    /// When the threads were first found to be in a livelock.
    livelocked: Option<Instant>,
}

struct Idle {
    since: Instant,
    reviewed: Instant,
    effort: u64,
    rounds: u64,
    leap: u64,
    read_clock: bool,
}

impl Watchdog {
    /// Starts its count of rounds afresh, so that what follows does not depend on how long what
    /// came before took.
    pub fn restart(&mut self, monitor: &mut Monitor) {
        (*self, monitor.polled) = (
            Self {
                effort: self.effort,
                ..Self::default()
            },
            None,
        );
    }

    /// Counts a round, and returns whether a [`review`](Self::review) is due.
    pub fn tick<'a>(
        &mut self,
        grids: impl Iterator<Item = &'a mut Grid>,
        monitor: &mut Monitor,
    ) -> bool {
        self.livelock.sample(grids);
        monitor.advance(NANOSECONDS_PER_ROUND);
        self.rounds = (self.rounds + 1) % ROUNDS_PER_REVIEW;
        self.rounds == 0
    }

    /// Judges all running grids together. `peers` is whether the host has another stream to launch
    /// on.
    pub fn review(&mut self, grids: &mut [&mut Grid], world: &mut World, peers: bool) -> Verdict {
        let World {
            monitor, options, ..
        } = world;
        let events = std::mem::take(&mut monitor.events);
        self.effort += events.effort;
        let livelocked = self.livelock.judge(&events);
        self.livelocked = livelocked.then(|| self.livelocked.unwrap_or_else(Instant::now));
        if events.progress
            && self
                .livelocked
                .is_some_and(|since| !peers || since.elapsed() >= GRACE)
        {
            if options.checks || !grids.iter().any(|grid| grid.can_grow()) {
                return Verdict::Deadlock(
                    "livelock: threads keep changing memory, but only repeat the same steps",
                );
            }
            grids.iter_mut().for_each(|grid| grid.lose_patience());
        }
        if events.progress {
            (self.idle, monitor.polled) = (None, None);
            self.discard_evidence(grids);
            return Verdict::Running;
        }
        monitor.polled.get_or_insert_with(HashSet::new);
        self.heard_host |= events.read_pinned;

        let activity = grids
            .iter_mut()
            .map(|grid| grid.inspect())
            .min()
            .unwrap_or(Activity::Working);
        if activity == Activity::Working || events.new_address {
            self.idle = None;
            return Verdict::Running;
        }
        // With the checks on, a block that waits for one which has not started is a finding. The
        // host may wait for any.
        if (!options.checks || events.read_pinned) && grids.iter().any(|grid| grid.can_grow()) {
            grids.iter_mut().for_each(|grid| grid.lose_patience());
            return Verdict::Running;
        }

        let now = Instant::now();
        let idle = self.idle.get_or_insert(Idle {
            since: now,
            reviewed: now,
            effort: 0,
            rounds: 0,
            leap: *LEAPS.start(),
            read_clock: false,
        });
        idle.read_clock |= events.read_clock;
        let elapsed = now - std::mem::replace(&mut idle.reviewed, now);
        (idle.effort, idle.rounds) = (
            idle.effort + events.effort,
            idle.rounds + u64::from(ROUNDS_PER_REVIEW),
        );
        // A kernel that looks at the host now and then has a deadline that the host is to meet.
        if events.read_pinned
            || (self.heard_host && idle.read_clock)
            || (peers && now - idle.since < GRACE)
        {
            monitor.advance(elapsed.as_nanos() as u64);
            return Verdict::WaitingForHost;
        }
        if events.read_clock && LEAPS.contains(&idle.leap) {
            monitor.advance(idle.leap);
            idle.leap *= 4;
            return Verdict::Running;
        }

        let reason = match activity {
            Activity::Cycling => {
                "deadlock: every thread waits or repeats the same steps, and nothing can change what it reads"
            }
            _ if idle.rounds >= FRUITLESS_ROUNDS => {
                "deadlock: threads have polled millions of times, and nothing has changed"
            }
            _ if (idle.effort - events.effort..idle.effort).contains(&SUSPICIOUS_EFFORT) => {
                return Verdict::Suspicious;
            }
            _ => return Verdict::Running,
        };
        if self.heard_host {
            (idle.effort, idle.rounds) = (0, 0);
            self.discard_evidence(grids);
            return Verdict::Running;
        }
        Verdict::Deadlock(reason)
    }

    fn discard_evidence(&mut self, grids: &mut [&mut Grid]) {
        self.heard_host = false;
        grids.iter_mut().for_each(|grid| grid.forget());
    }
}
