//! How rank 0 and another process learn that they may talk.
//!
//! On one host Linux tells each that the other is its own user. Over TCP each sends a nonce, and
//! from then on every message has a tag that takes the job's [secret](super::secret) to make. Until
//! its hello has come, a stranger changes nothing.

use super::address::{Address, Listener};
use super::connection::{Connection, Kind, Message, wait};
use super::member::{JobId, random};
use super::rendezvous::TICK;
use super::secret::{self, Secret};
use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};
use warpsmith_runtime::Result;

/// How many connections that have not said hello are kept, beyond one for each rank.
const MAX_STRANGERS: usize = 64;
/// How long a rank waits for each answer to its knock, before it tries again.
const PATIENCE: Duration = Duration::from_secs(2);

/// Where a job's rank 0 is, and what it takes to be let in.
pub struct Way {
    pub address: Address,
    /// For a job at a loopback address: where its own user needs no secret.
    side_door: Option<Address>,
    secret: Option<Secret>,
}

impl Way {
    pub fn of(job: &JobId) -> Result<Self> {
        let address = Address::of(job);
        let side_door = address.side_door();
        let secret = if let Address::Network(_) = address {
            Secret::find(job)?
        } else {
            None
        };
        if matches!(address, Address::Network(_)) && side_door.is_none() && secret.is_none() {
            return Err(secret::missing(job));
        }
        Ok(Self {
            address,
            side_door,
            secret,
        })
    }

    pub fn listen(&self, rank_count: usize) -> io::Result<Door> {
        let listeners = [&self.address]
            .into_iter()
            .chain(&self.side_door)
            .map(Address::listen)
            .collect::<io::Result<_>>()?;
        Ok(Door {
            listeners,
            secret: self.secret.clone(),
            strangers: VecDeque::new(),
            room: MAX_STRANGERS + rank_count,
        })
    }

    /// Connects, and says hello. It fails with `InvalidData` if what listens there does not know
    /// the secret.
    pub fn knock(&self, hello: &[u8]) -> io::Result<Connection> {
        let mut connection = match (&self.secret, &self.side_door) {
            (None, Some(side_door)) => side_door.connect()?,
            _ => self.address.connect()?,
        };
        if let Some(secret) = &self.secret {
            let nonce = random();
            connection.socket.send(Kind::Nonce, &nonce)?;
            let theirs = answer(&mut connection, Kind::Nonce)?
                .read()
                .ok_or(io::ErrorKind::InvalidData)?;
            connection.seal(
                secret.seal([nonce, theirs], true),
                secret.seal([nonce, theirs], false),
            );
        }
        connection.socket.send(Kind::Hello, hello)?;
        answer(&mut connection, Kind::Hello).map(|_| connection)
    }
}

fn answer(connection: &mut Connection, kind: Kind) -> io::Result<Message> {
    let start = Instant::now();
    loop {
        match connection.receive()? {
            Some(message) if message.kind == kind => return Ok(message),
            Some(_) => return Err(io::ErrorKind::InvalidData.into()),
            None if start.elapsed() >= PATIENCE => return Err(io::ErrorKind::TimedOut.into()),
            None => wait([connection.as_fd()].into_iter(), TICK),
        }
    }
}

struct Stranger {
    connection: Connection,
    /// Whether its messages can only be from the user or from someone who knows the secret.
    is_trusted: bool,
}

/// Rank 0's end.
pub struct Door {
    listeners: Vec<Listener>,
    secret: Option<Secret>,
    strangers: VecDeque<Stranger>,
    room: usize,
}

impl Door {
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.listeners.iter().map(AsFd::as_fd).chain(
            self.strangers
                .iter()
                .map(|stranger| stranger.connection.as_fd()),
        )
    }

    /// Those that have said hello since the last call, each with what it said. Whatever else has
    /// come is dropped.
    pub fn arrivals(&mut self) -> io::Result<Vec<(Vec<u8>, Connection)>> {
        for listener in &self.listeners {
            for _ in 0..MAX_STRANGERS {
                let Some(connection) = listener.accept()? else {
                    break;
                };
                self.strangers.push_back(Stranger {
                    connection,
                    is_trusted: listener.is_local,
                });
            }
        }
        let mut arrivals = Vec::new();
        for mut stranger in std::mem::take(&mut self.strangers) {
            let received = stranger.connection.receive();
            match (received, &self.secret) {
                (Ok(None), _) => self.strangers.push_back(stranger),
                (Ok(Some(hello)), _) if hello.kind == Kind::Hello && stranger.is_trusted => {
                    if stranger.connection.socket.send(Kind::Hello, &[]).is_ok() {
                        arrivals.push((hello.body, stranger.connection));
                    }
                }
                (Ok(Some(message)), Some(secret))
                    if message.kind == Kind::Nonce
                        && !stranger.is_trusted
                        && let Some(theirs) = message.read() =>
                {
                    let nonces = [theirs, random()];
                    _ = stranger.connection.socket.send(Kind::Nonce, &nonces[1]);
                    stranger
                        .connection
                        .seal(secret.seal(nonces, false), secret.seal(nonces, true));
                    self.strangers.push_back(Stranger {
                        is_trusted: true,
                        ..stranger
                    });
                }
                _ => stranger.connection.turn_away(),
            }
        }
        self.strangers
            .drain(..self.strangers.len().saturating_sub(self.room));
        Ok(arrivals)
    }
}
