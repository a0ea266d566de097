//! Collectives across hosts: our kernels within each host, and NCCL between them.
//!
//! The ranks that have the same place on their hosts make a *rail*, which is one NCCL communicator. Each rail carries its
//! share of the data, so every GPU's network card is used. The stage on a rail is a *crossing*.

mod kernels;
mod library;
mod nccl;
mod stages;

use super::call::{Call, Collective};
use super::failure::{Cause, Failure};
use super::job::Roster;
use super::request::Request;
use super::{Communicator, ReduceOp};
use kernels::{Step, crossing};
pub use library::locate_nccl;
pub use nccl::Nccl;
use nccl::Operation;
use parking_lot::Mutex;
pub use stages::{barrier, copy, reduce};
use std::cell::RefCell;
use std::sync::Arc;
use warpsmith_device::{Scalar, warp};
use warpsmith_runtime::{Buffer, DeviceSliceMut, Error, ErrorKind, Grid, Result, Stream};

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
    rail: Rail,
    roster: Roster,
    /// This rank's.
    host: usize,
    /// The ranks of each rail in turn.
    order: Buffer<u32>,
    /// The state of each rank of its rail, and the staging buffer. The lock keeps the stages of a call together.
    memory: Mutex<(Buffer<Failure>, Buffer<u8>)>,
}

/// `what` is such as "`all_to_all` does".
pub fn unsupported(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{what} not work across hosts"))
        .help("`all_reduce`, `reduce_scatter`, `all_gather`, `broadcast`, `reduce` and `barrier` do")
}

impl Hosts {
    pub fn new(stream: &Stream, (rank, roster): (usize, Roster), rail: Rail, staging_bytes: usize) -> Result<Self> {
        let ranks = (0..roster.hosts[0].len()).flat_map(|place| roster.rail(place));
        let order = stream.upload(&Vec::from_iter(ranks.map(|rank| rank as u32)))?;
        let memory = Mutex::new((stream.zeros(roster.hosts.len())?, stream.zeros(staging_bytes)?));
        crossing::prepare(stream)?;
        Ok(Self { rail, host: roster.find(rank).0, roster, order, memory })
    }

    pub fn memory_bytes(&self) -> usize {
        let (states, staging) = &*self.memory.lock();
        states.len() * size_of::<Failure>() + staging.len() + self.order.len() * size_of::<u32>()
    }
}

/// The steps that one of the user's calls is made of.
struct Steps<'a> {
    communicator: &'a Communicator,
    hosts: &'a Hosts,
    call: Call,
    states: RefCell<&'a mut Buffer<Failure>>,
}

impl Steps<'_> {
    /// Calls `work` with the staging buffer. Its first step must be within the host, where a mismatch then shows at once.
    fn run(
        communicator: &Communicator,
        call: Call,
        work: impl FnOnce(&Steps, &mut Buffer<u8>) -> Result<()>,
    ) -> Result<()> {
        let hosts = communicator.hosts().expect("it has several hosts");
        let (states, staging) = &mut *hosts.memory.lock();
        let steps = Steps { communicator, hosts, call, states: RefCell::new(states) };
        communicator.status()?;
        let outcome = match call.count {
            0 => communicator.meet(call).and_then(|()| steps.cross(|| Ok(()))),
            _ => work(&steps, staging),
        };
        outcome.or_else(|error| {
            communicator.status()?;
            if !communicator.stream().is_capturing() {
                communicator.default_on_call(if error.kind() == ErrorKind::Network {
                    Cause::Nccl
                } else {
                    Cause::NotQueued
                });
            }
            Err(error)
        })
    }

    /// This rank's share of data that has one for each place.
    fn share<'a, T: Scalar>(&self, data: &'a mut DeviceSliceMut<T>) -> Result<DeviceSliceMut<'a, T>> {
        let (place, len) = (self.communicator.place(), data.len() / self.communicator.places());
        data.slice_mut(place * len..(place + 1) * len)
    }

    /// A step within the host, or with a simulated rail on that.
    fn reduce_among<T: Scalar>(&self, request: Request<T>, operator: ReduceOp) -> Result<()> {
        let request = Request { whole: Some(self.call), ..request };
        if request.communicator.places() == 1 { request.copy_here() } else { request.reduce_here(operator) }
    }

    fn copy_among(&self, request: Request<u8>) -> Result<()> {
        Request { whole: Some(self.call), ..request }.copy_here()
    }

    fn gather_shares<T: Scalar>(&self, data: &mut DeviceSliceMut<T>) -> Result<()> {
        self.copy_among(Request::in_place(self.communicator, Collective::AllGather, &mut data.cast_mut()?))
    }

    fn on_rail<T: Scalar>(&self, operation: Operation, mut data: DeviceSliceMut<T>) -> Result<()> {
        let rail = match &self.hosts.rail {
            _ if data.is_empty() => return Ok(()),
            Rail::Nccl(nccl) => return nccl.queue(self.communicator.stream(), operation, data),
            Rail::Simulated(rail) => rail,
        };
        let (collective, root) = match operation {
            Operation::AllReduce(how) => {
                return self.reduce_among(Request::in_place(rail, Collective::AllReduce, &mut data), how);
            }
            Operation::ReduceScatter(how) => {
                return self.reduce_among(Request::in_place(rail, Collective::ReduceScatter, &mut data), how);
            }
            Operation::AllGather => (Collective::AllGather, 0),
            Operation::Broadcast(root) => (Collective::Broadcast, root),
        };
        self.copy_among(Request { root, ..Request::in_place(rail, collective, &mut data.cast_mut()?) })
    }

    /// `work` is the steps on the rail.
    fn cross(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let (communicator, states) = (self.communicator, &mut **self.states.borrow_mut());
        let step = |states: &mut Buffer<Failure>, step| {
            crossing::launch(communicator.stream(), Grid::new(1, warp::SIZE), communicator, states, self.call, step)
        };
        step(states, Step::Enter(self.hosts.host))?;
        self.on_rail(Operation::AllGather, states.cast_mut::<u8>()?)?;
        step(states, Step::Compare)?;
        work()?;
        step(states, Step::Leave)
    }
}
