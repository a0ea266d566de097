//! The steps that a call across hosts is made of.

use super::kernels::{Step, crossing};
use crate::device::call::{Call, Collective};
use crate::device::failure::{Cause, Failure};
use crate::device::reduction::ReduceOp;
use crate::host::communicator::Communicator;
use crate::host::rail::{Hosts, Rail};
use crate::host::request::Request;
use crate::nccl::rank::Operation;
use std::cell::RefCell;
use warpsmith_device::{Scalar, warp};
use warpsmith_runtime::{Buffer, DeviceSliceMut, ErrorKind, Grid, Result};

/// The steps that one of the user's calls is made of.
pub struct Steps<'a> {
    pub(crate) communicator: &'a Communicator,
    pub(crate) hosts: &'a Hosts,
    pub(crate) call: Call,
    pub(crate) states: RefCell<&'a mut Buffer<Failure>>,
}

impl Steps<'_> {
    /// Calls `work` with the staging buffer. Its first step must be within the host, where a
    /// mismatch then shows at once.
    pub fn run(
        communicator: &Communicator,
        call: Call,
        work: impl FnOnce(&Steps, &mut Buffer<u8>) -> Result<()>,
    ) -> Result<()> {
        let hosts = communicator.hosts().expect("it has several hosts");
        let (states, staging) = &mut *hosts.memory.lock();
        let steps = Steps {
            communicator,
            hosts,
            call,
            states: RefCell::new(states),
        };
        communicator.status()?;
        let outcome = match call.count {
            0 => communicator
                .meet(call)
                .and_then(|()| steps.cross(|| Ok(()))),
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
    pub fn share<'a, T: Scalar>(
        &self,
        data: &'a mut DeviceSliceMut<T>,
    ) -> Result<DeviceSliceMut<'a, T>> {
        let place = self.communicator.place();
        let len = data.len() / self.communicator.places();
        data.slice_mut(place * len..(place + 1) * len)
    }

    /// A step within the host, or with a simulated rail on that.
    pub fn reduce_among<T: Scalar>(&self, request: Request<T>, operator: ReduceOp) -> Result<()> {
        let request = Request {
            whole: Some(self.call),
            ..request
        };
        if request.communicator.places() == 1 {
            request.copy_here()
        } else {
            request.reduce_here(operator.name(), operator)
        }
    }

    pub fn copy_among(&self, request: Request<u8>) -> Result<()> {
        Request {
            whole: Some(self.call),
            ..request
        }
        .copy_here()
    }

    pub fn gather_shares<T: Scalar>(&self, data: &mut DeviceSliceMut<T>) -> Result<()> {
        self.copy_among(Request::in_place(
            self.communicator,
            Collective::AllGather,
            &mut data.cast_mut()?,
        ))
    }

    pub fn on_rail<T: Scalar>(
        &self,
        operation: Operation,
        mut data: DeviceSliceMut<T>,
    ) -> Result<()> {
        let rail = match &self.hosts.rail {
            _ if data.is_empty() => return Ok(()),
            Rail::Nccl(nccl) => return nccl.queue(self.communicator.stream(), operation, data),
            Rail::Simulated(rail) => rail,
        };
        let (collective, root) = match operation {
            Operation::AllReduce(how) => {
                return self.reduce_among(
                    Request::in_place(rail, Collective::AllReduce, &mut data),
                    how,
                );
            }
            Operation::ReduceScatter(how) => {
                return self.reduce_among(
                    Request::in_place(rail, Collective::ReduceScatter, &mut data),
                    how,
                );
            }
            Operation::AllGather => (Collective::AllGather, 0),
            Operation::Broadcast(root) => (Collective::Broadcast, root),
        };
        self.copy_among(Request {
            root,
            ..Request::in_place(rail, collective, &mut data.cast_mut()?)
        })
    }

    /// `work` is the steps on the rail.
    pub fn cross(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let communicator = self.communicator;
        let states = &mut **self.states.borrow_mut();
        let step = |states: &mut Buffer<Failure>, step| {
            crossing::launch(
                communicator.stream(),
                Grid::new(1, warp::SIZE),
                communicator,
                states,
                self.call,
                step,
            )
        };
        step(states, Step::Enter(self.hosts.host))?;
        self.on_rail(Operation::AllGather, states.cast_mut::<u8>()?)?;
        step(states, Step::Compare)?;
        work()?;
        step(states, Step::Leave)
    }
}
