//! The kernels around NCCL's.

use crate::device::call::{Call, Meeting};
use crate::device::failure::{Cause, Failure};
use crate::device::reduction::Reduction;
use crate::device::session::Session;
use crate::host::communicator::Communicator;
use warpsmith_core::{DeviceType, Pod};
use warpsmith_device::{block, block_idx, grid_dim, has_failed};
use warpsmith_macros::{device, kernel};

#[device]
#[derive(Clone, Copy)]
pub enum Step {
    /// Puts this rank's call among the states, at this host, with the cause if it has failed so
    /// far.
    Enter(usize),
    /// Fails unless every host's state is this call, with no cause.
    Compare,
    /// Fails if NCCL may have been aborted.
    Leave,
}

/// NCCL neither compares calls nor knows of a failed kernel, so the ranks of a rail first gather
/// each other's states.
#[kernel]
pub fn crossing(communicator: &Communicator, states: &mut [Failure], call: Call, step: Step) {
    let session = Session {
        endpoint: &communicator.endpoint,
        meeting: Meeting {
            outgoing: call,
            incoming: call,
            entries: 0,
        },
        number: 0,
        is_transfer: false,
    };
    // If the launch is spoiled, finding that out has the host post the cause.
    let is_spoiled = has_failed();
    let mut own = communicator.endpoint.failure(call);
    let mut failure = communicator.endpoint.told();
    if block::thread_rank() == 0 && !matches!(step, Step::Compare) {
        // SAFETY: it is one thread.
        unsafe { communicator.endpoint.count_crossing() };
    }
    if let Step::Enter(host) = step {
        own.cause = if is_spoiled {
            Cause::KernelFailed as u8
        } else {
            0
        };
        if block::thread_rank() == 0 {
            states[host] = failure.unwrap_or(own);
        }
        return;
    }
    let hosts = if failure.is_none() && matches!(step, Step::Compare) {
        states.len()
    } else {
        0
    };
    let mut all = (block::thread_rank()..hosts)
        .step_by(block::thread_count())
        .map(|host| &states[host]);
    if let Some(theirs) = all.find(|theirs| theirs.cause != 0 || theirs.call != call) {
        (own.names[0], own.names[1], own.rank, own.entry) =
            (communicator.rank() as u16, theirs.culprit(), 0, 1);
        (own.cause, own.theirs) = (Cause::Mismatch as u8, theirs.call);
        failure = Some(if theirs.cause != 0 { *theirs } else { own });
    }
    if let Some(failure) = failure {
        session.fail_with(|| failure);
    }
}

/// Part `p` of the staging buffer has `len` elements, and stands for those of the user's from
/// `order[p] * stride` on. The grid has a row of blocks for each part.
#[device]
#[derive(Clone, Copy)]
pub struct Parts {
    pub len: usize,
    pub stride: usize,
}

#[device]
impl Parts {
    /// This thread's places, in the user's buffer and in the staging buffer.
    fn places(self, order: &[u32]) -> impl Iterator<Item = (usize, usize)> {
        let part = block_idx().y as usize;
        let first = block_idx().x as usize * block::thread_count() + block::thread_rank();
        let start = order[part] as usize * self.stride;
        (first..self.len)
            .step_by(grid_dim().x as usize * block::thread_count())
            .map(move |i| (start + i, part * self.len + i))
    }
}

/// Leaves values as they are.
#[device]
#[derive(Clone, Copy)]
pub struct Unchanged;

#[device]
impl<T: Pod> Reduction<T> for Unchanged {
    type Partial = T;

    fn lift(&self, value: T, _: u32) -> T {
        value
    }

    fn combine(&self, a: T, _: T) -> T {
        a
    }

    fn finish(&self, all: T, _: u32) -> T {
        all
    }
}

/// `order` has every rank of the job.
#[kernel]
pub fn packing<T: Pod, P: Pod, R: Reduction<T, Partial = P> + DeviceType>(
    input: &[T],
    staging: &mut [P],
    order: &[u32],
    parts: Parts,
    #[comptime] reduction: R,
) {
    parts
        .places(order)
        .for_each(|(from, to)| staging[to] = reduction.lift(input[from], order.len() as u32));
}

#[kernel]
pub fn unpacking<T: Pod, P: Pod, R: Reduction<T, Partial = P> + DeviceType>(
    output: &mut [T],
    staging: &[P],
    order: &[u32],
    parts: Parts,
    #[comptime] reduction: R,
) {
    parts
        .places(order)
        .for_each(|(to, from)| output[to] = reduction.finish(staging[from], order.len() as u32));
}
