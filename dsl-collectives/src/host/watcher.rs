//! The thread that follows the other processes of a job.
//!
//! On one host each process is connected to every other, and across hosts to rank 0. A connection
//! that ends without a goodbye means that its process has gone. Each process passes on the first
//! failure that it hears of.

use super::notice::Notices;
use crate::MAX_RANKS;
use crate::device::failure::{Cause, Failure};
use crate::job::connection::{Connection, Kind, Message, wait};
use crate::job::regions::Connections;
use crate::job::rendezvous::TICK;
use crate::nccl::rank::Nccl;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{io, thread};
use warpsmith_runtime::{Error, ErrorKind, Result, Stream};

/// How often a rank tells rank 0 how far it has got.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// A stage between hosts gets this much longer than the timeout, since a host can tell better who
/// keeps it waiting.
const GRACE: Duration = Duration::from_secs(1);
/// How long an error of NCCL's is held back, in case it is about a process that has gone.
const NCCL_GRACE: Duration = Duration::from_millis(300);
/// How long a failure has to spread before NCCL is aborted, whose kernels then pass on wrong data.
const ABORT_DELAY: Duration = Duration::from_millis(100);

pub struct Watcher {
    rank: usize,
    notices: Arc<Notices>,
    /// In nanoseconds.
    timeout: Arc<AtomicU64>,
    /// Closing it ends the thread.
    leash: UnixStream,
    thread: JoinHandle<()>,
}

/// NCCL has no deadlines and names no ranks, so the thread looks after the stages between hosts.
pub struct Crossings {
    /// `None` on the simulator.
    nccl: Option<Arc<Nccl>>,
    /// Each rank's count of crossings, and when that was last heard of. Only rank 0 hears of all.
    counts: Vec<(u64, Instant)>,
    /// When its own last changed.
    moved: Instant,
    /// Of those that have said goodbye: the lowest count, and whose it is.
    departure: Option<[u64; 2]>,
    nccl_failed: Option<Instant>,
    broken: Option<Instant>,
}

impl Crossings {
    pub fn new(nccl: Option<Arc<Nccl>>, rank_count: usize) -> Self {
        let moved = Instant::now();
        let counts = vec![(0, Instant::now()); rank_count];
        Self {
            nccl,
            counts,
            moved,
            departure: None,
            nccl_failed: None,
            broken: None,
        }
    }

    /// On rank 0: why a rank has not got beyond this count.
    fn blame(&self, stuck: usize, count: u64, timeout: u64) -> Failure {
        let is_behind =
            |rank: &usize| self.counts[*rank].0 < count || self.counts[*rank].1.elapsed() > GRACE;
        let mut failure = Failure::of(Cause::Behind, stuck);
        for (name, rank) in failure
            .names
            .iter_mut()
            .zip((0..self.counts.len()).filter(is_behind).take(MAX_RANKS))
        {
            (*name, failure.entry, failure.timeout) = (rank as u16, failure.entry + 1, timeout);
        }
        if failure.entry > 0 {
            failure
        } else {
            Failure::of(Cause::Nccl, stuck)
        }
    }
}

struct Watch {
    rank: usize,
    notices: Arc<Notices>,
    timeout: Arc<AtomicU64>,
    crossings: Option<Crossings>,
}

impl Watch {
    fn run(mut self, mut connections: Connections, mut leash: Connection) {
        while leash.receive().is_ok() {
            connections.retain_mut(|(rank, connection)| self.listen(*rank, connection));
            self.check_crossings();
            let pause = if self.crossings.is_some() {
                TICK
            } else {
                Duration::MAX
            };
            wait(
                connections
                    .iter()
                    .map(|(_, connection)| connection.as_fd())
                    .chain([leash.as_fd()]),
                pause,
            );
        }
        if self.notices.failure(0).is_some() {
            self.crossings
                .into_iter()
                .flat_map(|crossings| crossings.nccl)
                .for_each(|nccl| nccl.abort());
        }
    }

    /// Tells whether there is more to come.
    fn listen(&mut self, rank: usize, connection: &mut Connection) -> bool {
        loop {
            match connection.receive() {
                Ok(None) => return true,
                Ok(Some(message)) => {
                    self.hear(rank, &message);
                    if message.kind == Kind::Goodbye {
                        return false;
                    }
                }
                Err(_) => {
                    self.notices.post(Failure::of(Cause::Ended, rank));
                    return false;
                }
            }
        }
    }

    fn hear(&mut self, rank: usize, message: &Message) -> Option<()> {
        match (message.kind, &mut self.crossings) {
            (Kind::Notice, _) => self.notices.relay(&message.body)?,
            (Kind::Goodbye | Kind::Departure, Some(crossings)) => {
                let departure = message.read::<[u64; 2]>()?;
                if crossings
                    .departure
                    .is_none_or(|[count, _]| departure[0] < count)
                {
                    crossings.departure = Some(departure);
                    self.notices.send(Kind::Departure, &message.body);
                }
            }
            (Kind::Progress, Some(crossings)) => {
                crossings.counts[rank] = (message.read()?, Instant::now())
            }
            (Kind::Stuck, Some(crossings)) if self.rank == 0 => {
                let [count, timeout] = message.read()?;
                self.notices.post(crossings.blame(rank, count, timeout));
            }
            _ => {}
        }
        Some(())
    }

    fn check_crossings(&mut self) {
        let (
            Self {
                rank,
                notices,
                timeout,
                crossings: Some(crossings),
            },
            now,
        ) = (self, Instant::now())
        else {
            return;
        };
        if let Some(failure) = notices.failure(0) {
            notices.post(failure);
            if crossings.broken.get_or_insert(now).elapsed() >= ABORT_DELAY {
                crossings.nccl.iter().for_each(|nccl| nccl.abort());
            }
            return;
        }
        let count = notices.crossings();
        let timeout = timeout.load(Relaxed);
        let (known, heard) = &mut crossings.counts[*rank];
        if std::mem::replace(known, count) != count {
            crossings.moved = now;
        }
        let is_due = now - *heard >= HEARTBEAT;
        if is_due {
            *heard = now;
        }
        if is_due && *rank != 0 {
            notices.send(Kind::Progress, bytemuck::bytes_of(&count));
        }
        let overdue = (now - crossings.moved).saturating_sub(Duration::from_nanos(timeout));
        if let Some([_, departed]) = crossings.departure.filter(|[last, _]| count > *last) {
            notices.post(Failure::of(Cause::Departed, departed as usize));
        } else if count % 2 == 0 {
            // It is not in a stage between hosts.
        } else if crossings
            .nccl
            .as_ref()
            .is_some_and(|nccl| nccl.has_failed())
        {
            if crossings.nccl_failed.get_or_insert(now).elapsed() >= NCCL_GRACE {
                notices.post(Failure::of(Cause::Nccl, *rank));
            }
        } else if overdue >= GRACE && *rank == 0 {
            notices.post(crossings.blame(0, count, timeout));
        } else if overdue >= 3 * GRACE {
            let mut failure = Failure::of(Cause::Behind, 0);
            (failure.entry, failure.timeout) = (1, timeout);
            notices.post(failure);
        } else if overdue >= GRACE && is_due {
            notices.send(Kind::Stuck, bytemuck::bytes_of(&[count, timeout]));
        }
    }
}

impl Watcher {
    pub fn start(
        rank: usize,
        notices: Arc<Notices>,
        connections: Connections,
        crossings: Option<Crossings>,
    ) -> Result<Self> {
        notices.processes.get_or_init(|| {
            connections
                .iter()
                .map(|(_, connection)| connection.socket.clone())
                .collect()
        });
        let start = || {
            let (leash, collar) = UnixStream::pair()?;
            let timeout = Arc::new(AtomicU64::new(u64::MAX));
            let collar = Connection::new(collar)?;
            let watch = Watch {
                rank,
                notices: notices.clone(),
                timeout: timeout.clone(),
                crossings,
            };
            let thread = thread::Builder::new()
                .name("warpsmith-job".into())
                .spawn(|| watch.run(connections, collar))?;
            Ok(Self {
                rank,
                notices,
                timeout,
                leash,
                thread,
            })
        };
        start().map_err(|error: io::Error| {
            Error::new(
                ErrorKind::Network,
                format!("cannot start to follow the job's other ranks: {error}"),
            )
        })
    }

    pub fn set_timeout(&self, nanoseconds: u64) {
        self.timeout.store(nanoseconds, Relaxed);
    }

    /// Waits for the stream, leaving its failure to be reported, and says goodbye. A graph may yet
    /// make more calls.
    pub fn leave(self, stream: &Stream, is_captured: bool) {
        if let Ok(end) = stream.record() {
            while end.is_complete().is_ok_and(|is_complete| !is_complete) {
                thread::sleep(Duration::from_micros(200));
            }
        }
        self.notices
            .failure(0)
            .into_iter()
            .for_each(|failure| self.notices.post(failure));
        let count = if is_captured {
            u64::MAX
        } else {
            self.notices.crossings()
        };
        self.notices.send(
            Kind::Goodbye,
            bytemuck::bytes_of(&[count, self.rank as u64]),
        );
        // A child that was forked may have a copy of it.
        _ = self.leash.shutdown(std::net::Shutdown::Both);
        _ = self.thread.join();
    }
}
