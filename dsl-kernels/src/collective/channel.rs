//! The ring's steps, in a user's kernel.

use super::algorithms::reduce_alone;
use super::call::{Call, Collective, Meeting};
use super::link::{Link, Protocol};
use super::session::{Broken, Session, agree};
use super::span::Span;
use super::{Communicator, Reduction};
use warpsmith_core::Pod;
use warpsmith_device::block;
use warpsmith_macros::device;

/// A block's link from the same block of the previous rank, and to that of the next.
///
/// Every thread of the block calls each step with the same slice, of global or shared memory. Each is a block barrier,
/// before and after. A step that receives must have the type, length and reduction of the one that sent, in order.
#[device]
pub struct Channel<'a>(Link<'a>);

#[device]
impl Communicator {
    /// In a kernel: lends this block its channel of the ring.
    ///
    /// It counts as one collective call, so every thread of the kernel calls it, once, and every rank launches as many
    /// blocks, with the same `protocol` and `tag`. Put in the tag whatever else they must agree on, such as a length.
    /// If they differ, or `steps` gives an error, the launch fails with the cause and this does not return.
    ///
    /// Launch the kernel on [`Self::stream`], with at most [`Self::channels`] blocks of at least 32 threads.
    pub fn with_channel(&self, protocol: Protocol, tag: u64, steps: impl FnOnce(&mut Channel) -> Result<(), Broken>) {
        let (collective, method, blocks) = (Collective::Custom as u8, protocol as u8, block::count() as u8);
        let call = Call { count: tag, collective, method, blocks, ..Call::default() };
        // SAFETY: the session has no other link.
        let work = |session| steps(&mut Channel(unsafe { Link::in_ring(session, protocol) }));
        Session::run(self, Meeting::of_all(call, self.geometry.ranks), work);
    }
}

#[device]
fn span<T: Pod>(data: &[T]) -> Result<Span<T>, Broken> {
    // SAFETY: it is only used during the step that borrows the slice, and stored to only if that borrow is mutable.
    agree(Ok(())).map(|()| unsafe { Span::new(data.as_ptr(), data.len()) })
}

#[device]
impl Channel<'_> {
    /// The most elements that a step can have with this reduction. With [`Protocol::Fifo`] that is 64 KiB of partial results.
    pub fn step_len<T: Pod, R: Reduction<T>>(&self, _reduction: &R) -> usize {
        self.0.step_len::<T, R::Partial>()
    }

    /// The whole ring algorithm, in place, for a slice of any length.
    pub fn all_reduce<T: Pod>(&mut self, data: &mut [T], reduction: &impl Reduction<T>) -> Result<(), Broken> {
        let data = span(data)?;
        if self.0.session.communicator.ranks() > 1 {
            return self.0.all_reduce(data, data, reduction);
        }
        reduce_alone(data, data, reduction, (block::thread_rank()..data.units()).step_by(block::thread_count()));
        agree(Ok(()))
    }

    /// Sends `data` to the next rank. That can hold two steps that it has not received.
    pub fn send<T: Pod>(&mut self, data: &[T]) -> Result<(), Broken> {
        self.0.send(span(data)?)
    }

    /// Receives into `data` from the previous rank.
    pub fn recv<T: Pod>(&mut self, data: &mut [T]) -> Result<(), Broken> {
        self.0.recv(span(data)?)
    }

    /// Receives into `data`, and sends it on.
    pub fn recv_copy_send<T: Pod>(&mut self, data: &mut [T]) -> Result<(), Broken> {
        self.0.recv_copy_send(span(data)?)
    }

    /// Starts a reduction: sends `data` as a partial result.
    pub fn reduce_send<T: Pod>(&mut self, data: &[T], reduction: &impl Reduction<T>) -> Result<(), Broken> {
        self.0.reduce_send(span(data)?, reduction)
    }

    /// Receives a partial result, combines `data` with it, and sends that on.
    pub fn recv_reduce_send<T: Pod>(&mut self, data: &[T], reduction: &impl Reduction<T>) -> Result<(), Broken> {
        self.0.recv_reduce_send(span(data)?, reduction)
    }

    /// Ends a reduction: receives a partial result, combines `data` with it, and leaves the result in `data`.
    pub fn recv_reduce_copy<T: Pod>(&mut self, data: &mut [T], reduction: &impl Reduction<T>) -> Result<(), Broken> {
        let data = span(data)?;
        self.0.recv_reduce_copy(data, data, reduction)
    }

    /// The same, and sends the result on, for [`Self::recv`] or [`Self::recv_copy_send`].
    pub fn recv_reduce_copy_send<T: Pod>(
        &mut self,
        data: &mut [T],
        reduction: &impl Reduction<T>,
    ) -> Result<(), Broken> {
        let data = span(data)?;
        self.0.recv_reduce_copy_send(data, data, reduction)
    }
}
