//! The kernel behind each operation. Those that only move data take it as bytes, and so serve every
//! type.

use super::communicator::Communicator;
use crate::MAX_RANKS;
use crate::device::algorithms::{all_to_all, reduce_alone, share};
use crate::device::call::{Collective, Meeting, Method};
use crate::device::link::{Link, Protocol};
use crate::device::pairs::{Parts, Round};
use crate::device::reduction::Reduction;
use crate::device::session::Session;
use crate::device::span::{Span, unit_len};
use crate::options::MAX_THREADS;
use warpsmith_core::{DeviceType, HostOnly, Pod};
use warpsmith_device::atomic::Release;
use warpsmith_device::{block, grid_stride};
use warpsmith_macros::{device, kernel};
use warpsmith_runtime::{Launch, Resource, Result};

type Attach<'a> = &'a dyn Fn(&mut Launch) -> Result<()>;

/// A call's data.
#[device]
pub struct Job<'a, T: Pod> {
    pub input: Span<T>,
    pub output: Span<T>,
    /// How many elements each rank's part has, or the whole if it has no parts.
    pub count: usize,
    /// How many of those each block of a ring takes.
    pub piece: usize,
    pub root: u32,
    pub meeting: Meeting,
    pub attach: HostOnly<Attach<'a>>,
}

// SAFETY: whoever makes one passes a function that attaches the buffers of both spans.
unsafe impl<T: Pod> Resource for Job<'_, T> {
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        self.attach.0(launch)
    }
}

#[device]
impl<T: Pod> Job<'_, T> {
    /// One rank's part.
    fn part(&self, data: Span<T>, rank: u32) -> Span<T> {
        Parts::Split(data, self.count).of(rank)
    }

    /// This block's piece.
    fn piece(&self, data: Span<T>) -> Span<T> {
        data.part(block::index() * self.piece, self.piece)
    }
}

#[device]
fn ring(session: Session<'_>, method: Method) -> Link<'_> {
    // SAFETY: each kernel makes one link.
    unsafe {
        Link::in_ring(
            session,
            if matches!(method, Method::Ll) {
                Protocol::Flagged
            } else {
                Protocol::Fifo
            },
        )
    }
}

#[kernel(max_threads = MAX_THREADS, min_blocks = 1, allow_spills)]
pub fn reducing<T: Pod, R: Reduction<T> + DeviceType>(
    communicator: &Communicator,
    job: &Job<'_, T>,
    #[comptime] collective: Collective,
    #[comptime] method: Method,
    #[comptime] reduction: R,
) {
    let input = job.input;
    let output = job.output;
    let all = 0..communicator.endpoint.geometry.ranks;
    let root = job.root;
    let round =
        |session, len: usize, number| Round::new(session, len.div_ceil(unit_len::<T>()), number);
    Session::run(&communicator.endpoint, job.meeting, |session| {
        match (collective, method) {
            (_, Method::Alone) => {
                reduce_alone(input, output, &reduction, grid_stride(output.units()));
                Ok(())
            }
            (_, Method::TwoShot) => {
                let len = share::<T>(job.count, communicator.places());
                let first = round(session, len, 0);
                let second = round(session, len, 1);
                let own = Parts::Split(output, len).of(communicator.endpoint.behind(0));
                first.scatter(all.start..all.end, Parts::Split(input, len))?;
                first.reduce(own, &reduction)?;
                second.scatter(all.start..all.end, Parts::Whole(own))?;
                second.gather(all, Parts::Split(output, len))
            }
            (_, Method::OneShot) => {
                let round = round(session, job.count, 0);
                match collective {
                    Collective::ReduceScatter => {
                        round.scatter(all, Parts::Split(input, job.count))?
                    }
                    Collective::Reduce => round.scatter(root..root + 1, Parts::Whole(input))?,
                    _ => round.scatter(all, Parts::Whole(input))?,
                }
                round.reduce(output, &reduction)
            }
            (Collective::ReduceScatter, _) => ring(session, method).reduce_scatter(
                |rank| job.piece(job.part(input, rank)),
                job.piece(output),
                &reduction,
            ),
            (Collective::Reduce, _) => {
                ring(session, method).reduce(job.piece(input), job.piece(output), root, &reduction)
            }
            _ => ring(session, method).all_reduce(job.piece(input), job.piece(output), &reduction),
        }
    });
}

#[kernel(max_threads = MAX_THREADS, min_blocks = 1, allow_spills)]
pub fn copying(
    communicator: &Communicator,
    job: &Job<'_, u8>,
    #[comptime] collective: Collective,
    #[comptime] method: Method,
) {
    let input = job.input;
    let output = job.output;
    let all = 0..communicator.endpoint.geometry.ranks;
    let root = job.root;
    Session::run(&communicator.endpoint, job.meeting, |session| {
        match (collective, method) {
            (Collective::Broadcast, Method::OneShot) => {
                let round = Round::new(session, output.units(), 0);
                round.scatter(
                    if communicator.endpoint.behind(0) == root {
                        all
                    } else {
                        0..0
                    },
                    Parts::Whole(input),
                )?;
                round.gather(root..root + 1, Parts::Whole(output))
            }
            (_, Method::OneShot) => {
                let round = Round::new(session, job.part(output, 0).units(), 0);
                let parts = match collective {
                    Collective::AllToAll => Parts::Split(input, job.count),
                    _ => Parts::Whole(input),
                };
                round.scatter(all.start..all.end, parts)?;
                round.gather(all, Parts::Split(output, job.count))
            }
            // SAFETY: the block makes no other link.
            (Collective::AllToAll, _) => unsafe {
                all_to_all(session, |rank| {
                    (
                        job.piece(job.part(input, rank)),
                        job.piece(job.part(output, rank)),
                    )
                })
            },
            (Collective::Broadcast, _) => {
                ring(session, method).broadcast(job.piece(input), job.piece(output), root)
            }
            _ => ring(session, method)
                .all_gather(job.piece(input), |rank| job.piece(job.part(output, rank))),
        }
    });
}

/// The first blocks send and the rest receive, so that neither waits for the other.
#[kernel(max_threads = MAX_THREADS, min_blocks = 1, allow_spills)]
pub fn transferring(communicator: &Communicator, job: &Job<'_, u8>) {
    let Meeting {
        outgoing,
        incoming,
        entries,
    } = job.meeting;
    let senders = usize::from(outgoing.blocks);
    let receivers = usize::from(incoming.blocks);
    let piece = |data: Span<u8>, channel: usize, channels| {
        let len = share::<u8>(data.len, channels);
        data.part(channel * len, len)
    };
    let sends = block::index() < senders;
    let none = job.input.part(0, 0);
    let (channel, peers, input, output) = match sends {
        true => (
            block::index(),
            (None, Some(entries.trailing_zeros())),
            piece(job.input, block::index(), senders),
            none,
        ),
        false => {
            let channel = block::index() - senders;
            let from = (entries >> MAX_RANKS).trailing_zeros();
            (
                channel,
                (Some(from), None),
                none,
                piece(job.output, channel, receivers),
            )
        }
    };
    Session::run_as(true, &communicator.endpoint, job.meeting, |session| {
        // SAFETY: each block has one channel, in one direction.
        unsafe { Link::new(session, Protocol::Fifo, channel, peers) }.exchange(input, output)
    });
}

#[device]
#[derive(Clone, Copy)]
pub enum Signal {
    /// Make a call that moves no data.
    Meet(Meeting),
    /// Show the peers a call that is yet to come.
    Announce(Meeting),
    Leave,
}

/// It is loaded with the communicator, so it can be launched at any time.
#[kernel]
pub fn signalling(communicator: &Communicator, signal: Signal) {
    match signal {
        Signal::Meet(meeting) => Session::run(&communicator.endpoint, meeting, |_| Ok(())),
        Signal::Announce(meeting) => _ = Session::open(&communicator.endpoint, meeting),
        Signal::Leave if block::thread_rank() < communicator.places() => {
            // SAFETY: it is a peer's header.
            let peer = unsafe { &*communicator.endpoint.peer(block::thread_rank() as u32) };
            peer.left[communicator.place()].store(1, Release);
        }
        Signal::Leave => {}
    }
}
