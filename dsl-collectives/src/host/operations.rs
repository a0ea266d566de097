//! The calls that the host makes.

use super::communicator::Communicator;
use super::hosts;
use super::operator::Operator;
use super::request::Request;
use crate::device::call::Collective::{
    AllGather, AllReduce, AllToAll, Broadcast, Reduce, ReduceScatter,
};
use crate::device::call::{Call, Collective};
use warpsmith_core::Pod;
use warpsmith_runtime::{DeviceMemory, DeviceMemoryMut, Result};

/// Each gives an `ErrorKind::InvalidArgument`, and queues nothing, if the lengths do not fit or a
/// rank does not exist. Where data has a *part* for each rank, the parts are of one length, and in
/// the order of the ranks.
///
/// Across hosts, `all_to_all`, `send`, `recv`, an operator of your own and reducing 16-bit integers
/// are `ErrorKind::Unsupported`.
impl Communicator {
    /// Reduces all the ranks' `input`, element by element, into every rank's `output`.
    #[doc(alias("ncclAllReduce"))]
    pub fn all_reduce<T: Pod>(
        &self,
        input: &impl DeviceMemory<Element = T>,
        output: &mut impl DeviceMemoryMut<Element = T>,
        operator: impl Operator<T>,
    ) -> Result<()> {
        Request::new(self, AllReduce, input, output).reduce(operator)
    }

    /// Like [`Self::all_reduce`], with `data` as both.
    pub fn all_reduce_in_place<T: Pod>(
        &self,
        data: &mut impl DeviceMemoryMut<Element = T>,
        operator: impl Operator<T>,
    ) -> Result<()> {
        Request::in_place(self, AllReduce, data).reduce(operator)
    }

    /// Reduces all the ranks' `input`, and gives each rank its own part of the result.
    #[doc(alias("ncclReduceScatter"))]
    pub fn reduce_scatter<T: Pod>(
        &self,
        input: &impl DeviceMemory<Element = T>,
        output: &mut impl DeviceMemoryMut<Element = T>,
        operator: impl Operator<T>,
    ) -> Result<()> {
        Request::new(self, ReduceScatter, input, output).reduce(operator)
    }

    /// Like [`Self::reduce_scatter`], into this rank's part of `data`. The other parts stay as they
    /// are.
    pub fn reduce_scatter_in_place<T: Pod>(
        &self,
        data: &mut impl DeviceMemoryMut<Element = T>,
        operator: impl Operator<T>,
    ) -> Result<()> {
        Request::in_place(self, ReduceScatter, data).reduce(operator)
    }

    /// Reduces all the ranks' `input` into the `output` of `root`. On other ranks `output` can have
    /// any length, and stays as it is.
    #[doc(alias("ncclReduce"))]
    pub fn reduce<T: Pod>(
        &self,
        input: &impl DeviceMemory<Element = T>,
        output: &mut impl DeviceMemoryMut<Element = T>,
        operator: impl Operator<T>,
        root: usize,
    ) -> Result<()> {
        Request::new(self, Reduce, input, output)
            .rooted(root)?
            .reduce(operator)
    }

    /// Like [`Self::reduce`], with `data` as both.
    pub fn reduce_in_place<T: Pod>(
        &self,
        data: &mut impl DeviceMemoryMut<Element = T>,
        operator: impl Operator<T>,
        root: usize,
    ) -> Result<()> {
        Request::in_place(self, Reduce, data)
            .rooted(root)?
            .reduce(operator)
    }

    /// Copies each rank's `input` to its part of every rank's `output`.
    #[doc(alias("ncclAllGather"))]
    pub fn all_gather<T: Pod>(
        &self,
        input: &impl DeviceMemory<Element = T>,
        output: &mut impl DeviceMemoryMut<Element = T>,
    ) -> Result<()> {
        Request::new(self, AllGather, input, output).copy()
    }

    /// Like [`Self::all_gather`], from this rank's part of `data`.
    pub fn all_gather_in_place<T: Pod>(
        &self,
        data: &mut impl DeviceMemoryMut<Element = T>,
    ) -> Result<()> {
        Request::in_place(self, AllGather, data).copy()
    }

    /// Copies the `input` of `root` to every rank's `output`. On other ranks `input` can have any
    /// length.
    #[doc(alias("ncclBroadcast"))]
    pub fn broadcast<T: Pod>(
        &self,
        input: &impl DeviceMemory<Element = T>,
        output: &mut impl DeviceMemoryMut<Element = T>,
        root: usize,
    ) -> Result<()> {
        Request::new(self, Broadcast, input, output)
            .rooted(root)?
            .copy()
    }

    /// Like [`Self::broadcast`], with `data` as both.
    pub fn broadcast_in_place<T: Pod>(
        &self,
        data: &mut impl DeviceMemoryMut<Element = T>,
        root: usize,
    ) -> Result<()> {
        Request::in_place(self, Broadcast, data)
            .rooted(root)?
            .copy()
    }

    /// Copies part `j` of rank `i`'s `input` to part `i` of rank `j`'s `output`.
    pub fn all_to_all<T: Pod>(
        &self,
        input: &impl DeviceMemory<Element = T>,
        output: &mut impl DeviceMemoryMut<Element = T>,
    ) -> Result<()> {
        Request::new(self, AllToAll, input, output).copy()
    }

    /// Like [`Self::all_to_all`], with `data` as both.
    pub fn all_to_all_in_place<T: Pod>(
        &self,
        data: &mut impl DeviceMemoryMut<Element = T>,
    ) -> Result<()> {
        Request::in_place(self, AllToAll, data).copy()
    }

    /// Holds this rank's stream until every rank's has got here.
    pub fn barrier(&self) -> Result<()> {
        let call = Call {
            collective: Collective::Barrier as u8,
            ..Call::default()
        };
        if self.hosts().is_some() {
            hosts::barrier(self, call)
        } else {
            self.meet(call)
        }
    }

    /// Sends `data` to another rank. The stream is held until that one has started to receive it,
    /// so two ranks that send to each other need [`Self::send_recv`].
    #[doc(alias("ncclSend"))]
    pub fn send<T: Pod>(&self, data: &impl DeviceMemory<Element = T>, to: usize) -> Result<()> {
        self.transfer(Some((data.as_device_slice(), to)), None)
    }

    /// Receives what another rank sends, which must be as long as `data`.
    #[doc(alias("ncclRecv"))]
    pub fn recv<T: Pod>(
        &self,
        data: &mut impl DeviceMemoryMut<Element = T>,
        from: usize,
    ) -> Result<()> {
        self.transfer(None, Some((data.as_device_slice_mut(), from)))
    }

    /// Does a [`Self::send`] and a [`Self::recv`] at once, as in a group of NCCL's. The two ranks
    /// may be the same, or this one.
    pub fn send_recv<T: Pod>(
        &self,
        input: &impl DeviceMemory<Element = T>,
        to: usize,
        output: &mut impl DeviceMemoryMut<Element = T>,
        from: usize,
    ) -> Result<()> {
        self.transfer(
            Some((input.as_device_slice(), to)),
            Some((output.as_device_slice_mut(), from)),
        )
    }
}
