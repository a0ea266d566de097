//! How the ranks of a job find rank 0, and it admits them.

use super::address::Address;
use super::connection::{Connection, Kind, wait};
use super::door::{Door, Way};
use super::member::{JobId, Member};
use super::rendezvous::{Deadline, Rendezvous, TICK, ended, refuse};
use crate::device::failure::list;
use crate::device::region::Header;
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};
use warpsmith_runtime::{Error, ErrorKind, Result};

/// How long rank 0 stays to tell latecomers why the job has failed.
const LINGER: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(10);

/// It travels as lines of text, so that every version can read another's.
struct Hello {
    job: String,
    version: String,
    rank: usize,
    rank_count: usize,
}

impl Hello {
    fn of(member: &Member) -> Self {
        let version = format!(
            "{} (layout {})",
            env!("CARGO_PKG_VERSION"),
            size_of::<Header>()
        );
        Self {
            job: member.job().name.clone(),
            version,
            rank: member.rank(),
            rank_count: member.rank_count(),
        }
    }

    fn write(&self) -> String {
        format!(
            "{}\n{}\n{}\n{}",
            self.job, self.version, self.rank, self.rank_count
        )
    }

    fn read(body: &[u8]) -> Option<Self> {
        let mut lines = str::from_utf8(body).ok()?.lines();
        let job = lines.next()?.to_owned();
        let version = lines.next()?.to_owned();
        let rank = lines.next()?.parse().ok()?;
        let rank_count = lines.next()?.parse().ok()?;
        (rank < rank_count).then_some(Self {
            job,
            version,
            rank,
            rank_count,
        })
    }
}

struct Lobby {
    job: JobId,
    own: Hello,
    door: Door,
    /// By rank.
    admitted: Vec<Option<Connection>>,
    /// Which ranks have said hello.
    has_come: Vec<bool>,
}

fn unreachable(action: &str, address: &Address, error: &io::Error) -> Error {
    let help = match error.raw_os_error() == Some(rustix::io::Errno::MFILE.raw_os_error()) {
        true => "rank 0 keeps a socket for each rank: raise `ulimit -n`",
        false => "choose another identifier for the job, as with WARPSMITH_JOB",
    };
    Error::new(
        ErrorKind::Network,
        format!("cannot {action} at {address}: {error}"),
    )
    .help(help)
}

impl Lobby {
    /// Waits a little, and gives those of this job that have said hello meanwhile. Whatever else
    /// has come is dropped.
    fn arrivals(&mut self) -> io::Result<Vec<(Hello, Connection)>> {
        wait(
            self.admitted
                .iter()
                .flatten()
                .map(AsFd::as_fd)
                .chain(self.door.descriptors()),
            TICK,
        );
        let mut arrivals = Vec::new();
        for (hello, stranger) in self.door.arrivals()? {
            match Hello::read(&hello) {
                Some(hello) if hello.job == self.own.job => {
                    self.has_come
                        .get_mut(hello.rank)
                        .into_iter()
                        .for_each(|has_come| *has_come = true);
                    arrivals.push((hello, stranger));
                }
                Some(_) => refuse(
                    [&stranger],
                    &Error::new(
                        ErrorKind::Network,
                        "another job listens at this job's address",
                    )
                    .help("choose another port, as with WARPSMITH_JOB"),
                ),
                None => {}
            }
        }
        Ok(arrivals)
    }

    fn check(
        &self,
        Hello {
            version,
            rank,
            rank_count,
            ..
        }: &Hello,
    ) -> Result<()> {
        let (message, help) = if *version != self.own.version {
            (
                format!(
                    "rank {rank} has Warpsmith {version}, and rank 0 has {}",
                    self.own.version
                ),
                "run one build on all",
            )
        } else if *rank_count != self.own.rank_count {
            let message = format!(
                "rank {rank} has a job of {rank_count} ranks, and rank 0 one of {}",
                self.own.rank_count
            );
            (message, "give every rank the same size")
        } else if *rank == 0 || self.admitted[*rank].is_some() {
            (
                format!("two processes claim to be rank {rank}"),
                "give each its own rank, and each job its own identifier",
            )
        } else {
            return Ok(());
        };
        Err(Error::new(
            ErrorKind::RankMismatch,
            format!("the job cannot form: {message}"),
        )
        .help(help))
    }

    fn admit_all(&mut self, address: &Address, deadline: &mut Deadline) -> Result<()> {
        loop {
            let arrivals = self
                .arrivals()
                .map_err(|error| unreachable("admit a rank", address, &error))?;
            let mut outcome = Ok(());
            for (hello, connection) in arrivals {
                outcome = outcome.and_then(|()| self.check(&hello));
                match &outcome {
                    Ok(()) => self.admitted[hello.rank] = Some(connection),
                    Err(error) => refuse([&connection], error),
                }
            }
            outcome?;
            let missing: Vec<_> = (1..self.admitted.len())
                .filter(|&rank| self.admitted[rank].is_none())
                .collect();
            if missing.is_empty() {
                return Ok(());
            }
            let mut limit = deadline
                .is_past(|| list(missing.iter().copied()))
                .then_some(deadline.limit);
            for (rank, connection) in self.admitted.iter_mut().enumerate() {
                match connection.as_mut().map_or(Ok(None), Connection::receive) {
                    Ok(None) => {}
                    Ok(Some(message)) if message.kind == Kind::GiveUp => {
                        limit = message.read().map(Duration::from_nanos)
                    }
                    _ => return Err(ended(rank)),
                }
            }
            if let Some(limit) = limit {
                return Err(late(&list(missing.into_iter()), &self.job, limit));
            }
        }
    }

    fn explain_to_latecomers(&mut self, error: &Error) {
        refuse(self.admitted.iter().flatten(), error);
        self.admitted.clear();
        let start = Instant::now();
        while error.kind() != ErrorKind::Timeout
            && start.elapsed() < LINGER
            && self.has_come[1..].contains(&false)
        {
            let Ok(arrivals) = self.arrivals() else {
                return;
            };
            refuse(arrivals.iter().map(|(_, connection)| connection), error);
        }
    }
}

fn late(ranks: &str, job: &JobId, limit: Duration) -> Error {
    Error::new(ErrorKind::Timeout, format!("{ranks} did not join the job within {limit:?}")).help(format_args!(
        "every rank must be running, as a member of `{job}` of the same size, and on one host as the same user"
    ))
}

/// Waits until all the ranks of the job are there.
pub fn assemble(member: &Member, limit: Duration) -> Result<Rendezvous> {
    let way = Way::of(member.job())?;
    let address = &way.address;
    let own = Hello::of(member);
    // What else has the address may be another rank 0, which says so at once.
    let is_first = member.rank() == 0;
    let in_use = |error: Error| match error.kind() {
        ErrorKind::Timeout if is_first => {
            unreachable("listen", address, &io::ErrorKind::AddrInUse.into())
        }
        _ => error,
    };
    let mut for_first = Deadline::new(
        member.rank(),
        if is_first { limit.min(LINGER) } else { limit },
    );
    loop {
        match is_first.then(|| way.listen(own.rank_count)) {
            Some(Ok(door)) => {
                let admitted = (0..own.rank_count).map(|_| None).collect();
                let has_come = vec![false; own.rank_count];
                let mut lobby = Lobby {
                    job: member.job().clone(),
                    own,
                    door,
                    admitted,
                    has_come,
                };
                lobby
                    .admit_all(address, &mut Deadline::new(0, limit))
                    .inspect_err(|error| lobby.explain_to_latecomers(error))?;
                // The address is free for the next communicator before any rank can ask for one.
                drop(lobby.door);
                return Ok(Rendezvous::of_first(
                    lobby.admitted.into_iter().flatten().collect(),
                    limit,
                ));
            }
            // If it is in use, whoever has it may be able to say why.
            Some(Err(error)) if error.kind() != io::ErrorKind::AddrInUse => {
                return Err(unreachable("listen", address, &error));
            }
            _ => {}
        }
        match way.knock(own.write().as_bytes()) {
            Ok(first) => return Rendezvous::of_other(member, first, for_first).map_err(in_use),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                let message = format!(
                    "something other than this job listens at {address}, or its rank 0 has another secret"
                );
                return Err(Error::new(ErrorKind::Network, message)
                    .help("give every rank the same WARPSMITH_SECRET, or choose another port, as with WARPSMITH_JOB"));
            }
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(unreachable("join the job", address, &error));
            }
            Err(error) if for_first.is_past(|| format!("rank 0 at {address}: {error}")) => {
                return Err(in_use(late(
                    &format!("rank 0, which is not at {address} ({error}),"),
                    member.job(),
                    limit,
                )));
            }
            Err(_) => std::thread::sleep(RETRY),
        }
    }
}
