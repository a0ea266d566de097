//! Why a communicator is broken, and how the host says it.

use super::call::{Call, Collective};
use crate::MAX_RANKS;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::time::Duration;
use warpsmith_macros::device;
use warpsmith_runtime::{Error, ErrorKind, KernelError};

#[device]
#[derive(Clone, Copy)]
pub enum Cause {
    Mismatch = 1,
    Timeout,
    KernelFailed,
    Left,
    Aborted,
    HostFailed,
    NotQueued,
    /// A rank's process has gone.
    Ended,
    /// A rank on another host has dropped its communicator.
    Departed,
    /// The first `entry` ranks keep other hosts waiting.
    Behind,
    Nccl,
    /// Transfers wait for each other in a cycle.
    Standoff,
}

/// Its ranks are places among `names`.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    /// That of `rank`: to the peer at fault if there is one, and otherwise its outgoing one.
    pub call: Call,
    pub incoming: Call,
    /// The peer's.
    pub theirs: Call,
    pub timeout: u64,
    /// The number that each has in the job.
    pub names: [u16; MAX_RANKS],
    /// For each rank, one more than the rank that it was waiting for, or 0.
    pub waits: [u8; MAX_RANKS],
    /// A bit for each entry whose peer had not made the call. For a kernel that has failed, the key
    /// of its explanation.
    pub absent: u32,
    pub cause: u8,
    /// The rank that failed or aborted, or else the one that found the fault.
    pub rank: u8,
    pub entry: u8,
    padding: u8,
}

#[device]
impl Failure {
    /// It has no cause yet.
    pub fn new(rank: usize, names: [u16; MAX_RANKS], call: Call, timeout: u64) -> Self {
        let rank = rank as u8;
        let waits = [0; MAX_RANKS];
        let incoming = call;
        let theirs = call;
        Self {
            call,
            incoming,
            theirs,
            timeout,
            names,
            waits,
            absent: 0,
            cause: 0,
            rank,
            entry: 0,
            padding: 0,
        }
    }

    /// The job's number for the rank that it is about.
    pub fn culprit(&self) -> u16 {
        self.names[self.rank as usize % MAX_RANKS]
    }
}

/// A [`Failure`] passes through kernels, and has no room for text. It has a key to these, of which
/// the newest are first.
static EXPLANATIONS: Mutex<VecDeque<(u32, String)>> = Mutex::new(VecDeque::new());
const MAX_EXPLANATIONS: usize = 256;

/// How the message of each failure ends.
const OUTLOOK: &str = "this communicator is now broken, but a new one will work";

pub fn is_of_a_communicator(error: &Error) -> bool {
    error.to_string().contains(OUTLOOK)
}

/// What a rank does in an entry.
fn doing(call: &Call, entry: usize) -> String {
    match (call.is(Collective::Transfer), entry < MAX_RANKS) {
        (true, true) => format!("`send` of {} to rank {entry}", call.elements()),
        (true, false) => format!(
            "`recv` of {} from rank {}",
            call.elements(),
            entry - MAX_RANKS
        ),
        (false, _) => call.to_string(),
    }
}

/// Such as "rank 1, rank 2 and rank 5".
pub fn list(ranks: impl Iterator<Item = usize>) -> String {
    const MOST: usize = 8;
    let mut names: Vec<_> = ranks.map(|rank| format!("rank {rank}")).collect();
    if names.len() > MOST {
        names[MOST - 1] = format!("{} more", names.len() - (MOST - 1));
        names.truncate(MOST);
    }
    match &names[..] {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        names => names.concat(),
    }
}

impl Failure {
    /// One that a host has found, and that is about this rank of the job.
    pub fn of(cause: Cause, rank: usize) -> Self {
        Self {
            cause: cause as u8,
            ..Self::new(0, [rank as u16; MAX_RANKS], Call::default(), 0)
        }
    }

    /// The failure of a kernel of this rank of the job, with its first cause.
    pub fn of_kernel(rank: usize, cause: &str) -> Self {
        let key = hash(cause.as_bytes()) as u32 | 1;
        let mut explanations = EXPLANATIONS.lock();
        explanations.truncate(MAX_EXPLANATIONS);
        explanations.push_front((key, cause.to_owned()));
        Self {
            absent: key,
            ..Self::of(Cause::KernelFailed, rank)
        }
    }

    /// That cause, if this process has heard of it.
    pub fn explanation(&self) -> Option<String> {
        let is_it = |(key, _): &&(u32, String)| {
            self.cause == Cause::KernelFailed as u8 && *key == self.absent
        };
        EXPLANATIONS
            .lock()
            .iter()
            .find(is_it)
            .map(|(_, cause)| cause.clone())
    }

    fn name(&self, place: usize) -> usize {
        self.names[place % MAX_RANKS].into()
    }

    fn mismatch(&self) -> String {
        let rank = usize::from(self.rank);
        let entry = usize::from(self.entry);
        let peer = usize::from(self.entry) % MAX_RANKS;
        let their_entry = if entry < MAX_RANKS {
            MAX_RANKS + rank
        } else {
            rank
        };
        let mut sides = [
            (self.name(rank), self.call, entry),
            (self.name(peer), self.theirs, their_entry),
        ];
        sides.sort_by_key(|(rank, ..)| *rank);
        let is_route = Call {
            method: self.call.method,
            blocks: self.call.blocks,
            ..self.theirs
        } == self.call;
        let [first, second] = sides.map(|(rank, call, entry)| {
            let route = if is_route {
                format!(" by {}", call.route())
            } else {
                String::new()
            };
            format!("rank {rank} called {}{route}", doing(&call, entry))
        });
        format!("ranks disagree: {first}, but {second}")
    }

    fn timeout(&self) -> String {
        let own = usize::from(self.rank);
        let limit = Duration::from_nanos(self.timeout);
        let waits = |rank: usize| usize::from(self.waits[rank % MAX_RANKS]).checked_sub(1);
        let is_absent = |rank: usize| self.absent >> rank & (1 | 1 << MAX_RANKS) != 0;
        let entry = |peer: usize| {
            if self.absent >> peer & 1 != 0 {
                peer
            } else {
                MAX_RANKS + peer
            }
        };
        let call = |peer| {
            doing(
                if entry(peer) < MAX_RANKS {
                    &self.call
                } else {
                    &self.incoming
                },
                entry(peer),
            )
        };

        let idle: Vec<_> = (0..MAX_RANKS)
            .filter(|&rank| is_absent(rank) && waits(rank).is_none())
            .collect();
        if let Some(&first) = idle.first() {
            let idle = list(idle.iter().map(|&rank| self.name(rank)));
            let own = self.name(own);
            return format!(
                "{idle} did not arrive within {limit:?}: rank {own} waits in {}",
                call(first)
            );
        }
        let mut chain = Vec::from_iter(
            (own..MAX_RANKS)
                .chain(0..own)
                .find(|&rank| waits(rank).is_some()),
        );
        while let Some(next) = chain.last().and_then(|&last| waits(last)) {
            let is_cycle = chain.contains(&next);
            chain.push(next);
            if is_cycle {
                break;
            }
        }
        let names: Vec<_> = chain
            .iter()
            .map(|&rank| format!("rank {}", self.name(rank)))
            .collect();
        match (&names[..], chain.last().and_then(|&last| waits(last))) {
            ([.., waiter, last], _) if waiter == last => {
                format!(
                    "{last} waited {limit:?} for itself: every block of a kernel must call `with_channel`"
                )
            }
            ([first, rest @ ..], Some(_)) => {
                format!(
                    "ranks waited for each other for {limit:?}: {first} for {}",
                    rest.join(", which waits for ")
                )
            }
            ([.., waiter, last], None) => {
                format!("{last} did not answer within {limit:?}: {waiter} waits for it")
            }
            _ => format!("a rank gave up waiting after {limit:?}"),
        }
    }
}

impl KernelError for Failure {
    fn into_error(self) -> Error {
        let rank = self.culprit();
        let entry = usize::from(self.entry);
        let is = |cause| self.cause == cause as u8;
        let (kind, message, help) = if is(Cause::Mismatch) {
            (
                ErrorKind::RankMismatch,
                self.mismatch(),
                "every rank must make the same calls in the same order; ",
            )
        } else if is(Cause::Timeout) {
            (
                ErrorKind::Timeout,
                self.timeout(),
                "queue a call on every rank before waiting for any, or raise the timeout; ",
            )
        } else if is(Cause::Standoff) {
            let peer = self.name(entry);
            let call = doing(&self.call, entry);
            let message = format!(
                "ranks wait for each other for ever: rank {rank} is in {call}, and rank {peer} waits in another transfer"
            );
            (
                ErrorKind::Deadlock,
                message,
                "ranks that would all send first, or all receive, need `send_recv`; ",
            )
        } else if is(Cause::Left) {
            let peer = self.name(entry);
            let call = doing(&self.call, entry);
            (
                ErrorKind::PeerFailed,
                format!("rank {peer} dropped its communicator while rank {rank} waits in {call}"),
                "",
            )
        } else if is(Cause::Departed) {
            (
                ErrorKind::PeerFailed,
                format!("rank {rank} dropped its communicator while other hosts wait for it"),
                "",
            )
        } else if is(Cause::Ended) {
            let message = format!(
                "the process of rank {rank} was killed or cut off, or exited without dropping its communicator"
            );
            (
                ErrorKind::PeerFailed,
                message,
                "that rank's output may give the cause; ",
            )
        } else if is(Cause::Behind) {
            let behind = list((0..entry).map(|rank| self.name(rank)));
            let limit = Duration::from_nanos(self.timeout);
            let message = format!("{behind} kept another host waiting for {limit:?}");
            (
                ErrorKind::Timeout,
                message,
                "make the call on every rank, or raise the timeout; ",
            )
        } else if is(Cause::Nccl) {
            let message = format!("NCCL failed or stalled on rank {rank}, between hosts");
            (
                ErrorKind::Network,
                message,
                "NCCL_DEBUG=WARN has it print the cause; ",
            )
        } else if is(Cause::Aborted) {
            (
                ErrorKind::Aborted,
                format!("rank {rank} aborted the communicator"),
                "",
            )
        } else if is(Cause::HostFailed) {
            (
                ErrorKind::PeerFailed,
                format!("the host thread of rank {rank} panicked"),
                "",
            )
        } else if is(Cause::NotQueued) {
            (
                ErrorKind::PeerFailed,
                format!("rank {rank} could not compile or launch a call"),
                "that call gave the cause; ",
            )
        } else if let Some(cause) = self.explanation() {
            (
                ErrorKind::PeerFailed,
                format!("a kernel of rank {rank} panicked, or its data is spoiled: {cause}"),
                "",
            )
        } else {
            let message = format!(
                "a kernel of rank {rank} panicked, or not all its threads went through `with_channel` exactly once"
            );
            (
                ErrorKind::PeerFailed,
                message,
                "that rank's stream gives the cause; ",
            )
        };
        Error::new(kind, message).help(format_args!("{help}{OUTLOOK}"))
    }
}

/// It is the same in every process.
pub fn hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
