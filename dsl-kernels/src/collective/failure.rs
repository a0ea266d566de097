//! Why a communicator is broken, and how the host says it.

use super::MAX_RANKS;
use super::call::{Call, Collective};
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
}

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
    /// For each rank, one more than the rank that it was waiting for, or 0.
    pub waits: [u8; MAX_RANKS],
    /// A bit for each entry whose peer had not made the call.
    pub absent: u32,
    pub cause: u8,
    /// The rank that failed or aborted, or else the one that found the fault.
    pub rank: u8,
    pub entry: u8,
    padding: u8,
}

#[device]
impl Failure {
    pub fn new(rank: usize, call: Call, timeout: u64) -> Self {
        let (rank, waits) = (rank as u8, [0; MAX_RANKS]);
        Self { call, incoming: call, theirs: call, timeout, waits, absent: 0, cause: 0, rank, entry: 0, padding: 0 }
    }
}

/// One rank's pinned memory.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Mailbox {
    /// From a host. Kernels read it while they wait.
    pub notice: u32,
    /// To the host, once there is a failure.
    pub has_failed: u32,
    pub failure: Failure,
}

/// How the message of each failure ends.
const OUTLOOK: &str = "this communicator is now broken, but a new one will work";

pub fn is_of_a_communicator(error: &Error) -> bool {
    error.to_string().ends_with(OUTLOOK)
}

/// What a host tells running kernels: a cause, and the rank.
pub fn notice(cause: Cause, rank: usize) -> u32 {
    (cause as u32) << 8 | rank as u32
}

pub fn notice_error(notice: u32) -> Error {
    Failure { cause: (notice >> 8) as u8, ..Failure::new(notice as u8 as usize, Call::default(), 0) }.into_error()
}

/// What a rank does in an entry.
fn doing(call: &Call, entry: usize) -> String {
    match (call.is(Collective::Transfer), entry < MAX_RANKS) {
        (true, true) => format!("`send` of {} to rank {entry}", call.elements()),
        (true, false) => format!("`recv` of {} from rank {}", call.elements(), entry - MAX_RANKS),
        (false, _) => call.to_string(),
    }
}

impl Failure {
    fn mismatch(&self) -> String {
        let (rank, entry, peer) =
            (usize::from(self.rank), usize::from(self.entry), usize::from(self.entry) % MAX_RANKS);
        let their_entry = if entry < MAX_RANKS { MAX_RANKS + rank } else { rank };
        let mut sides = [(rank, self.call, entry), (peer, self.theirs, their_entry)];
        sides.sort_by_key(|(rank, ..)| *rank);
        let is_route = Call { method: self.call.method, blocks: self.call.blocks, ..self.theirs } == self.call;
        let [first, second] = sides.map(|(rank, call, entry)| {
            let route = if is_route { format!(" by {}", call.route()) } else { String::new() };
            format!("rank {rank} called {}{route}", doing(&call, entry))
        });
        format!("ranks disagree: {first}, but {second}")
    }

    fn timeout(&self) -> String {
        let (own, limit) = (usize::from(self.rank), Duration::from_nanos(self.timeout));
        let waits = |rank: usize| usize::from(self.waits[rank % MAX_RANKS]).checked_sub(1);
        let is_absent = |rank: usize| self.absent >> rank & (1 | 1 << MAX_RANKS) != 0;
        let entry = |peer: usize| if self.absent >> peer & 1 != 0 { peer } else { MAX_RANKS + peer };
        let call = |peer| doing(if entry(peer) < MAX_RANKS { &self.call } else { &self.incoming }, entry(peer));

        let idle: Vec<_> = (0..MAX_RANKS).filter(|&rank| is_absent(rank) && waits(rank).is_none()).collect();
        if let Some(&first) = idle.first() {
            let names: Vec<_> = idle.iter().map(|rank| format!("rank {rank}")).collect();
            return format!(
                "{} did not arrive within {limit:?}: rank {own} waits in {}",
                names.join(" and "),
                call(first)
            );
        }
        let mut chain = Vec::from_iter((own..MAX_RANKS).chain(0..own).find(|&rank| waits(rank).is_some()));
        while let Some(next) = chain.last().and_then(|&last| waits(last)) {
            let is_cycle = chain.contains(&next);
            chain.push(next);
            if is_cycle {
                break;
            }
        }
        let names: Vec<_> = chain.iter().map(|rank| format!("rank {rank}")).collect();
        match (&names[..], chain.last().and_then(|&last| waits(last))) {
            ([.., waiter, last], _) if waiter == last => {
                format!("{last} waited {limit:?} for itself: every block of a kernel must call `with_channel`")
            }
            ([first, rest @ ..], Some(_)) => {
                format!("ranks waited for each other for {limit:?}: {first} for {}", rest.join(", which waits for "))
            }
            ([.., waiter, last], None) => format!("{last} did not answer within {limit:?}: {waiter} waits for it"),
            _ => format!("a rank gave up waiting after {limit:?}"),
        }
    }
}

impl KernelError for Failure {
    fn into_error(self) -> Error {
        let (rank, entry, is) = (self.rank, usize::from(self.entry), |cause| self.cause == cause as u8);
        let (kind, message, help) = if is(Cause::Mismatch) {
            (ErrorKind::RankMismatch, self.mismatch(), "every rank must make the same calls in the same order; ")
        } else if is(Cause::Timeout) {
            (
                ErrorKind::Timeout,
                self.timeout(),
                "queue a call on every rank before waiting for any, or raise the timeout; ",
            )
        } else if is(Cause::Left) {
            let (peer, call) = (entry % MAX_RANKS, doing(&self.call, entry));
            (
                ErrorKind::PeerFailed,
                format!("rank {peer} dropped its communicator while rank {rank} waits in {call}"),
                "",
            )
        } else if is(Cause::Aborted) {
            (ErrorKind::Aborted, format!("rank {rank} aborted the communicator"), "")
        } else if is(Cause::HostFailed) {
            (ErrorKind::PeerFailed, format!("the host thread of rank {rank} panicked"), "")
        } else if is(Cause::NotQueued) {
            (
                ErrorKind::PeerFailed,
                format!("rank {rank} could not compile or launch a call"),
                "that call gave the cause; ",
            )
        } else {
            let message = format!(
                "a kernel of rank {rank} panicked, or not all its threads went through `with_channel` exactly once"
            );
            (ErrorKind::PeerFailed, message, "that rank's stream gives the cause; ")
        };
        Error::new(kind, message).help(format_args!("{help}{OUTLOOK}"))
    }
}
