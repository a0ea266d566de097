//! Rounds in which the ranks of a forming job tell each other things, through rank 0. If one fails,
//! all learn why.

use super::connection::{Connection, Kind, MAX_BODY_BYTES, wait};
use super::member::Member;
use crate::device::failure::list;
use bytemuck::Pod;
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};
use warpsmith_runtime::{Error, ErrorKind, Result};

/// How often a wait looks at the time.
pub const TICK: Duration = Duration::from_millis(20);
/// How long a rank waits before stderr says for whom.
const PATIENCE: Duration = Duration::from_secs(15);
/// How long a rank that gives up waits for rank 0 to say who is missing.
const LAST_WORD: Duration = Duration::from_secs(2);
/// The kinds that a refusal can have.
const KINDS: [ErrorKind; 4] = [
    ErrorKind::PeerFailed,
    ErrorKind::Timeout,
    ErrorKind::RankMismatch,
    ErrorKind::Network,
];

pub struct Deadline {
    rank: usize,
    start: Instant,
    pub limit: Duration,
    has_complained: bool,
}

impl Deadline {
    pub fn new(rank: usize, limit: Duration) -> Self {
        Self {
            rank,
            start: Instant::now(),
            limit,
            has_complained: false,
        }
    }

    pub fn is_past(&mut self, awaited: impl FnOnce() -> String) -> bool {
        if self.start.elapsed() >= PATIENCE && !std::mem::replace(&mut self.has_complained, true) {
            eprintln!(
                "warpsmith: rank {} is still waiting for {}",
                self.rank,
                awaited()
            );
        }
        self.start.elapsed() >= self.limit
    }
}

pub fn ended(rank: usize) -> Error {
    Error::new(
        ErrorKind::PeerFailed,
        format!("the process of rank {rank} ended or was cut off while the job was forming"),
    )
}

pub fn refuse<'a>(connections: impl IntoIterator<Item = &'a Connection>, error: &Error) {
    let mut body = vec![
        KINDS
            .iter()
            .position(|kind| *kind == error.kind())
            .unwrap_or(0) as u8,
    ];
    body.extend(error.to_string().bytes().take(MAX_BODY_BYTES - 1));
    connections
        .into_iter()
        .for_each(|connection| _ = connection.socket.send(Kind::Refusal, &body));
}

fn refusal(body: &[u8]) -> Error {
    let (kind, text) = body.split_first().unwrap_or((&0, &[]));
    Error::new(
        KINDS[usize::from(*kind) % KINDS.len()],
        String::from_utf8_lossy(text),
    )
}

pub struct Rendezvous {
    rank: usize,
    rank_count: usize,
    /// Rank 0 has one to each other rank, in order, and they have one to it.
    connections: Vec<Connection>,
    limit: Duration,
    /// On rank 0: what the others have offered for the next round.
    offers: Vec<Option<Vec<u8>>>,
    has_given_up: bool,
    /// What has ended it, if another rank's failure has.
    failure: Option<Error>,
}

impl Rendezvous {
    fn new(rank: usize, rank_count: usize, connections: Vec<Connection>, limit: Duration) -> Self {
        Self {
            rank,
            rank_count,
            connections,
            limit,
            offers: vec![None; rank_count],
            has_given_up: false,
            failure: None,
        }
    }

    pub fn of_first(connections: Vec<Connection>, limit: Duration) -> Self {
        connections
            .iter()
            .for_each(|connection| _ = connection.socket.send(Kind::Answer, &[]));
        Self::new(0, connections.len() + 1, connections, limit)
    }

    /// Waits for rank 0 to say that all are there.
    pub fn of_other(member: &Member, first: Connection, deadline: Deadline) -> Result<Self> {
        let mut rendezvous = Self::new(
            member.rank(),
            member.rank_count(),
            vec![first],
            deadline.limit,
        );
        rendezvous.answer(deadline).map(|_| rendezvous)
    }

    /// Each with the rank at its other end.
    pub fn into_connections(self) -> Vec<(usize, Connection)> {
        (usize::from(self.rank == 0)..)
            .zip(self.connections)
            .collect()
    }

    /// Passes a result through, once every rank has succeeded.
    pub fn agree<Kept>(&mut self, outcome: Result<Kept>) -> Result<Kept> {
        self.gather(outcome.map(|kept| (0u8, kept)))
            .map(|(_, kept)| kept)
    }

    /// The same, and gives every rank's value.
    pub fn gather<T: Pod, Kept>(&mut self, outcome: Result<(T, Kept)>) -> Result<(Vec<T>, Kept)> {
        self.failure.take().map_or(Ok(()), Err)?;
        let (own, kept) = outcome.inspect_err(|error| {
            let message = format!("rank {} could not join the job: {error}", self.rank);
            refuse(
                &self.connections,
                &Error::new(ErrorKind::PeerFailed, message),
            );
        })?;
        let own = bytemuck::bytes_of(&own);
        let deadline = Deadline::new(self.rank, self.limit);
        let all = if self.rank == 0 {
            let all = self
                .collect(own, deadline)
                .inspect_err(|error| refuse(&self.connections, error))?;
            self.connections
                .iter()
                .for_each(|connection| _ = connection.socket.send(Kind::Answer, &all));
            all
        } else {
            // If rank 0 has gone, it may have left word of why.
            _ = self.connections[0].socket.send(Kind::Offer, own);
            self.answer(deadline)?
        };
        if all.len() != self.rank_count * own.len() {
            return Err(garbled(0));
        }
        Ok((
            all.chunks(own.len())
                .map(bytemuck::pod_read_unaligned)
                .collect(),
            kept,
        ))
    }

    /// Between rounds: fails if another rank has. The next round then gives that error.
    pub fn check(&mut self) -> Result<()> {
        let outcome = if self.rank == 0 {
            self.take_offers()
        } else {
            self.take_answer().map(drop)
        };
        outcome.inspect_err(|error| {
            refuse(&self.connections, error);
            self.failure = Some(error.clone());
        })
    }

    fn take_offers(&mut self) -> Result<()> {
        for (rank, connection) in (1..).zip(&mut self.connections) {
            let Some(message) = connection.receive().map_err(|_| ended(rank))? else {
                continue;
            };
            match message.kind {
                Kind::Offer => self.offers[rank] = Some(message.body),
                Kind::Refusal => return Err(refusal(&message.body)),
                Kind::GiveUp => self.has_given_up = true,
                _ => return Err(garbled(rank)),
            }
        }
        Ok(())
    }

    fn collect(&mut self, own: &[u8], mut deadline: Deadline) -> Result<Vec<u8>> {
        self.offers[0] = Some(own.to_vec());
        loop {
            self.take_offers()?;
            let missing = || list((0..self.rank_count).filter(|&rank| self.offers[rank].is_none()));
            if !self.offers.contains(&None) {
                return Ok(self
                    .offers
                    .iter_mut()
                    .filter_map(Option::take)
                    .flatten()
                    .collect());
            } else if self.has_given_up || deadline.is_past(missing) {
                return Err(silent(&missing(), self.limit));
            }
            wait(self.connections.iter().map(AsFd::as_fd), TICK);
        }
    }

    fn take_answer(&mut self) -> Result<Option<Vec<u8>>> {
        match self.connections[0].receive() {
            Ok(Some(message)) if message.kind == Kind::Answer => Ok(Some(message.body)),
            Ok(Some(message)) if message.kind == Kind::Refusal => Err(refusal(&message.body)),
            Ok(None) => Ok(None),
            Err(error) if error.kind() != io::ErrorKind::InvalidData => Err(ended(0)),
            _ => Err(garbled(0)),
        }
    }

    fn answer(&mut self, mut deadline: Deadline) -> Result<Vec<u8>> {
        let mut gave_up = None;
        loop {
            if let Some(answer) = self.take_answer()? {
                return Ok(answer);
            }
            let first = &self.connections[0];
            if gave_up.is_some_and(|at: Instant| at.elapsed() >= LAST_WORD) {
                return Err(silent("rank 0", self.limit));
            } else if gave_up.is_none()
                && deadline.is_past(|| "the other ranks, which rank 0 names".to_owned())
            {
                _ = first
                    .socket
                    .send(Kind::GiveUp, &(self.limit.as_nanos() as u64).to_ne_bytes());
                gave_up = Some(Instant::now());
            }
            wait([first.as_fd()].into_iter(), TICK);
        }
    }
}

fn silent(ranks: &str, limit: Duration) -> Error {
    Error::new(
        ErrorKind::Timeout,
        format!("{ranks} did not answer within {limit:?} while the job was forming"),
    )
}

fn garbled(rank: usize) -> Error {
    Error::new(
        ErrorKind::Internal,
        format!("rank {rank} sent something that makes no sense"),
    )
}
