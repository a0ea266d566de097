//! What a rank keeps for the stages between hosts.

use super::communicator::Communicator;
use crate::device::failure::Failure;
use crate::job::roster::Roster;
use crate::nccl::rank::Nccl;
use parking_lot::Mutex;
use std::sync::Arc;
use warpsmith_runtime::{Buffer, Error, ErrorKind, Result, Stream};

pub enum Rail {
    Nccl(Arc<Nccl>),
    /// On the simulator, where the hosts are one machine in truth, our own kernels stand in.
    Simulated(Box<Communicator>),
}

impl Rail {
    pub fn nccl(&self) -> Option<Arc<Nccl>> {
        match self {
            Self::Nccl(nccl) => Some(nccl.clone()),
            Self::Simulated(_) => None,
        }
    }
}

pub struct Hosts {
    pub(crate) rail: Rail,
    pub(crate) roster: Roster,
    /// This rank's.
    pub(crate) host: usize,
    /// The ranks of each rail in turn.
    pub(crate) order: Buffer<u32>,
    /// The state of each rank of its rail, and the staging buffer. The lock keeps the stages of a
    /// call together.
    pub(crate) memory: Mutex<(Buffer<Failure>, Buffer<u8>)>,
}

/// `what` is such as "`all_to_all` does".
pub fn unsupported(what: &str) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("{what} not work across hosts"),
    )
    .help("`all_reduce`, `reduce_scatter`, `all_gather`, `broadcast`, `reduce` and `barrier` do")
}

impl Hosts {
    pub fn new(
        stream: &Stream,
        (rank, roster): (usize, Roster),
        rail: Rail,
        staging_bytes: usize,
    ) -> Result<Self> {
        let ranks = (0..roster.hosts[0].len()).flat_map(|place| roster.rail(place));
        let order = stream.upload(&Vec::from_iter(ranks.map(|rank| rank as u32)))?;
        let memory = Mutex::new((
            stream.zeros(roster.hosts.len())?,
            stream.zeros(staging_bytes)?,
        ));
        Ok(Self {
            rail,
            host: roster.find(rank).0,
            roster,
            order,
            memory,
        })
    }

    pub fn memory_bytes(&self) -> usize {
        let (states, staging) = &*self.memory.lock();
        states.len() * size_of::<Failure>() + staging.len() + self.order.len() * size_of::<u32>()
    }
}
