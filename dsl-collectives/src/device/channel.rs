//! The ring's steps, in a user's kernel.

use super::algorithms::reduce_alone;
use super::link::Link;
use super::reduction::Reduction;
use super::session::{Broken, Outcome, agree};
use super::span::Span;
use warpsmith_core::Pod;
use warpsmith_device::block;
use warpsmith_device::comptime;
use warpsmith_macros::device;

/// A block's link from the same block of the previous rank, and to that of the next.
///
/// Every thread of the block calls each step with the same slice, of global or shared memory. Each
/// is a block barrier, before and after. A step that receives must have the type, length and
/// reduction of the one that sent, in order.
#[device]
pub struct Channel<'a> {
    pub(crate) link: Link<'a>,
    /// Of all its steps so far.
    pub(crate) outcome: Outcome,
}

#[device]
impl<'a> Channel<'a> {
    /// The most elements that the next step can have with this reduction. With
    /// [`Protocol::Fifo`](crate::Protocol::Fifo) that is 64 KiB of partial results, and with
    /// [`Protocol::Flagged`](crate::Protocol::Flagged) it is what is left of the launch's room.
    pub fn step_len<T: Pod, R: Reduction<T>>(&self, _reduction: &R) -> usize {
        self.link.room::<T, R::Partial>()
    }

    fn take<T: Pod>(
        &mut self,
        data: &[T],
        step: impl FnOnce(&mut Link<'a>, Span<T>) -> Outcome,
    ) -> Outcome {
        comptime::require(
            !comptime::is_local(data.as_ptr()),
            "a channel's steps work on global or shared memory, and this is a thread's own\n  \
             help: gather the block's values in a `shared_array`",
        );
        // SAFETY: it is only used during the step that borrows the slice, and stored to only if
        // that borrow is mutable.
        let data = unsafe { Span::new(data.as_ptr(), data.len()) };
        self.outcome = agree(self.outcome).and_then(|()| step(&mut self.link, data));
        self.outcome
    }

    /// The whole ring algorithm, in place. With [`Protocol::Fifo`](crate::Protocol::Fifo) the slice
    /// can have any length.
    pub fn all_reduce<T: Pod>(
        &mut self,
        data: &mut [T],
        reduction: &impl Reduction<T>,
    ) -> Result<(), Broken> {
        self.take(data, |link, data| {
            if link.session.endpoint.places() > 1 {
                return link.all_reduce(data, data, reduction);
            }
            reduce_alone(
                data,
                data,
                reduction,
                (block::thread_rank()..data.units()).step_by(block::thread_count()),
            );
            agree(Ok(()))
        })
    }

    /// Sends `data` to the next rank. That can hold two steps that it has not received.
    pub fn send<T: Pod>(&mut self, data: &[T]) -> Result<(), Broken> {
        self.take(data, |link, data| link.send(data))
    }

    /// Receives into `data` from the previous rank.
    pub fn recv<T: Pod>(&mut self, data: &mut [T]) -> Result<(), Broken> {
        self.take(data, |link, data| link.recv(data))
    }

    /// Receives into `data`, and sends it on.
    pub fn recv_copy_send<T: Pod>(&mut self, data: &mut [T]) -> Result<(), Broken> {
        self.take(data, |link, data| link.recv_copy_send(data))
    }

    /// Starts a reduction: sends `data` as a partial result.
    pub fn reduce_send<T: Pod>(
        &mut self,
        data: &[T],
        reduction: &impl Reduction<T>,
    ) -> Result<(), Broken> {
        self.take(data, |link, data| link.reduce_send(data, reduction))
    }

    /// Receives a partial result, combines `data` with it, and sends that on.
    pub fn recv_reduce_send<T: Pod>(
        &mut self,
        data: &[T],
        reduction: &impl Reduction<T>,
    ) -> Result<(), Broken> {
        self.take(data, |link, data| link.recv_reduce_send(data, reduction))
    }

    /// Ends a reduction: receives a partial result, combines `data` with it, and leaves the result
    /// in `data`.
    pub fn recv_reduce_copy<T: Pod>(
        &mut self,
        data: &mut [T],
        reduction: &impl Reduction<T>,
    ) -> Result<(), Broken> {
        self.take(data, |link, data| {
            link.recv_reduce_copy(data, data, reduction)
        })
    }

    /// Ends a reduction as [`Self::recv_reduce_copy`] does, and sends the result on, for
    /// [`Self::recv`] or [`Self::recv_copy_send`].
    pub fn recv_reduce_copy_send<T: Pod>(
        &mut self,
        data: &mut [T],
        reduction: &impl Reduction<T>,
    ) -> Result<(), Broken> {
        self.take(data, |link, data| {
            link.recv_reduce_copy_send(data, data, reduction)
        })
    }
}
