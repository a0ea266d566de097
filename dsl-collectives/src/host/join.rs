//! Making one rank in each process of a job.

use super::communicator::{Communicator, Seat};
use super::connect::make_ready;
use super::hosts::kernels::crossing;
use super::notice::Notices;
use super::rail::{Hosts, Rail};
use super::watcher::{Crossings, Watcher};
use crate::device::call::learn_usual_tags;
use crate::job::member::Member;
use crate::job::regions::Connections;
use crate::job::rendezvous::Rendezvous;
use crate::job::roster::{Card, Roster};
use crate::job::{lobby, regions};
use crate::nccl::rank::Nccl;
use crate::options::Options;
use std::sync::Arc;
use warpsmith_runtime::{AsStream, Result, Stream};

struct Joining<'a> {
    options: Options,
    member: &'a Member,
    stream: &'a Stream,
    rendezvous: Rendezvous,
    roster: Roster,
    notices: Arc<Notices>,
}

impl Joining<'_> {
    /// A communicator whose kernels meet those of `peers`.
    fn among(&mut self, peers: &[usize]) -> Result<(Communicator, Connections)> {
        let rank = self.member.rank();
        let rank_count = self.member.rank_count();
        let planner = self.options.planner(peers.len(), self.roster.channels);
        let (regions, connections) = regions::share(
            &mut self.rendezvous,
            self.stream,
            (rank, peers),
            planner.geometry.bytes(),
        )?;
        let seat = Seat {
            rank,
            rank_count,
            peers,
            regions,
            notices: self.notices.clone(),
            mailbox: 0,
        };
        Ok((
            Communicator::new(self.stream.clone(), seat, planner),
            connections,
        ))
    }

    fn rail(&mut self) -> Result<Rail> {
        let (host, place) = self.roster.find(self.member.rank());
        let ranks = self.roster.rail(place);
        if self.stream.device().properties().is_simulator {
            return Ok(Rail::Simulated(Box::new(self.among(&ranks)?.0)));
        }
        let (ids, ()) = self
            .rendezvous
            .gather(Nccl::id(self.stream, host == 0).map(|id| (id, ())))?;
        let nccl = Nccl::start(
            self.stream,
            ids[ranks[0]],
            (host, ranks.len()),
            self.options.timeout,
        );
        let nccl = self.rendezvous.agree(nccl)?;
        let connected = nccl.connect(self.stream, self.options.tuning.staging_bytes, || {
            self.rendezvous.check()
        });
        self.rendezvous
            .agree(connected)
            .inspect_err(|_| nccl.abort())?;
        Ok(Rail::Nccl(nccl))
    }

    fn finish(mut self) -> Result<Communicator> {
        let rank = self.member.rank();
        let rank_count = self.member.rank_count();
        let rail = (self.roster.hosts.len() > 1)
            .then(|| self.rail())
            .transpose()?;
        let (mut communicator, mut connections) =
            self.among(&self.roster.hosts[self.roster.find(rank).0].clone())?;
        let crossings = rail
            .as_ref()
            .map(|rail| Crossings::new(rail.nccl(), rank_count));
        if let Some(rail) = rail {
            let hosts = Hosts::new(
                self.stream,
                (rank, self.roster),
                rail,
                self.options.tuning.staging_bytes,
            );
            let hosts = hosts.and_then(|hosts| crossing::prepare(self.stream).map(|_| hosts));
            communicator.host.0.hosts = Some(Box::new(self.rendezvous.agree(hosts)?));
            connections.extend(self.rendezvous.into_connections());
        }
        communicator.host.0.watcher =
            Some(Watcher::start(rank, self.notices, connections, crossings)?);
        communicator.set_timeout(self.options.timeout);
        Ok(communicator)
    }
}

impl Options {
    /// This process's rank of a job, on this stream. It waits for the stream, and until every rank
    /// has called this.
    ///
    /// Ranks on one host map each other's memory, and need peer access. Those on different hosts
    /// need NCCL 2.18 or later, and every host as many ranks, up to 16. A job's processes can make
    /// several communicators, one after another.
    ///
    /// # Errors
    /// If the job can be reached from other hosts and has no secret: `WARPSMITH_SECRET`, or
    /// `~/.config/warpsmith/secret`. If a rank does not come within the timeout, ends meanwhile or
    /// fails to join, if two claim one rank, or if they disagree about the job. Every rank that is
    /// there gets the cause.
    pub fn join(self, on: &impl AsStream, member: &Member) -> Result<Communicator> {
        let stream = on.as_stream();
        if member.rank_count() == 1 {
            return Ok(self.connect(&[stream])?.remove(0));
        }
        learn_usual_tags();
        let mut rendezvous = lobby::assemble(member, self.timeout)?;
        let notices = make_ready(stream).and_then(|()| Notices::new(std::slice::from_ref(stream)));
        let (cards, notices) = rendezvous.gather(
            notices.map(|notices| (Card::new(&self, stream.device().properties()), notices)),
        )?;
        let roster = Roster::new(&cards, &self)?;
        Joining {
            options: self,
            member,
            stream,
            rendezvous,
            roster,
            notices,
        }
        .finish()
    }
}

impl Communicator {
    /// Like [`Options::join`], with the defaults.
    #[doc(alias("ncclCommInitRank"))]
    pub fn join(on: &impl AsStream, member: &Member) -> Result<Self> {
        Options::new().join(on, member)
    }

    /// This process's rank of the job that `torchrun`, `mpirun` or `srun` has started, or with no
    /// launcher the only one.
    ///
    /// ```
    /// use warpsmith::collective::{Communicator, ReduceOp};
    ///
    /// let communicator = Communicator::from_env()?;
    /// let mut ones = communicator.device().upload(&[1u32; 4])?;
    /// communicator.all_reduce_in_place(&mut ones, ReduceOp::Sum)?;
    /// assert_eq!(ones.to_vec()?, [communicator.rank_count() as u32; 4]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    ///
    /// It is [`Member::from_env`], [`Member::open_device`], and [`Self::join`] on that device's own
    /// stream.
    pub fn from_env() -> Result<Self> {
        let member = Member::from_env()?;
        Self::join(&member.open_device()?, &member)
    }
}
