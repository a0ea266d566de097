//! From a call's arguments to its launch.

use super::communicator::Communicator;
use super::kernels::{Job, Signal, copying, reducing, signalling, transferring};
use super::plan::Plan;
use super::rail::unsupported;
use crate::device::call::{Call, Collective, Meeting, tag};
use crate::device::failure::Cause;
use crate::device::reduction::Reduction;
use crate::device::span::{QUAD_BYTES, Span};
use crate::device::step::MAX_WIDENING;
use crate::{MAX_ELEMENT_BYTES, MAX_RANKS};
use std::ops::Range;
use warpsmith_core::DeviceType;
use warpsmith_core::{HostOnly, Pod};
use warpsmith_device::warp;
use warpsmith_runtime::{
    DeviceMemory, DeviceMemoryMut, DeviceSlice, DeviceSliceMut, Error, ErrorKind, Grid, Launch,
    Result,
};

pub struct Request<'a, T> {
    pub(super) communicator: &'a Communicator,
    pub(super) collective: Collective,
    /// `None` in place.
    pub(super) input: Option<DeviceSlice<'a, T>>,
    pub(super) output: DeviceSliceMut<'a, T>,
    pub(super) root: usize,
    /// The user's call, if this is only a stage of it among the peers that its kernels meet.
    pub(super) whole: Option<Call>,
}

/// The elements of `T` that a kernel takes as `U`, which is `T` or bytes.
fn span<T, U: Pod>(start: *mut T, elements: Range<usize>) -> Span<U> {
    // SAFETY: the job that it goes into attaches its buffer.
    unsafe {
        Span::new(
            start.wrapping_add(elements.start).cast(),
            elements.len() * size_of::<T>() / size_of::<U>(),
        )
    }
}

impl<'a, T: Pod> Request<'a, T> {
    pub(super) fn new(
        communicator: &'a Communicator,
        collective: Collective,
        input: &'a impl DeviceMemory<Element = T>,
        output: &'a mut impl DeviceMemoryMut<Element = T>,
    ) -> Self {
        Self {
            input: Some(input.as_device_slice()),
            ..Self::in_place(communicator, collective, output)
        }
    }

    pub(super) fn in_place(
        communicator: &'a Communicator,
        collective: Collective,
        data: &'a mut impl DeviceMemoryMut<Element = T>,
    ) -> Self {
        Self {
            communicator,
            collective,
            input: None,
            output: data.as_device_slice_mut(),
            root: 0,
            whole: None,
        }
    }

    pub(super) fn rooted(self, root: usize) -> Result<Self> {
        self.communicator
            .check_rank(root, "the root")
            .map(|()| Self { root, ..self })
    }

    pub(super) fn source(&self, range: Range<usize>) -> Result<DeviceSlice<'_, T>> {
        self.input.map_or_else(
            || self.output.slice(range.clone()),
            |input| input.slice(range.clone()),
        )
    }

    /// The count, and which elements of the input and the output this rank uses.
    pub(super) fn extents(&self) -> Result<(usize, Range<usize>, Range<usize>)> {
        let communicator = self.communicator;
        let output = self.output.len();
        let (rank, ranks) = match self.whole {
            Some(_) => (communicator.place(), communicator.places()),
            None => (communicator.rank(), communicator.rank_count()),
        };
        let input = self.input.map_or(output, |input| input.len());
        let is_root = rank == self.root;
        let own = |count| {
            if self.input.is_none() {
                rank * count..(rank + 1) * count
            } else {
                0..count
            }
        };
        let (count, used, written) = match self.collective {
            Collective::ReduceScatter => {
                (input / ranks, 0..input / ranks * ranks, own(input / ranks))
            }
            Collective::AllGather => (
                output / ranks,
                own(output / ranks),
                0..output / ranks * ranks,
            ),
            Collective::AllToAll => (
                input / ranks,
                0..input / ranks * ranks,
                0..input / ranks * ranks,
            ),
            Collective::Broadcast if !is_root => return Ok((output, 0..0, 0..output)),
            Collective::Reduce if !is_root => return Ok((input, 0..input, 0..0)),
            _ => (input, 0..input, 0..input),
        };
        let name = self.collective.name();
        let rule = match self.collective {
            Collective::ReduceScatter => format!("an input {ranks} times as long as its output"),
            Collective::AllGather => format!("an output {ranks} times as long as its input"),
            Collective::AllToAll => {
                format!("an input and an output of one length, which is a multiple of {ranks}")
            }
            _ => "an input and an output of one length".to_owned(),
        };
        let message = match self.input {
            Some(_) if (used.len(), written.len()) != (input, output) => {
                format!(
                    "`{name}` on rank {rank} of {ranks} needs {rule}, but they have {input} and {output} elements"
                )
            }
            None if used.len().max(written.len()) != output => {
                format!(
                    "`{name}_in_place` on rank {rank} needs a part for each of {ranks} ranks, but has {output} elements"
                )
            }
            _ => return Ok((count, used, written)),
        };
        Err(Error::new(ErrorKind::InvalidArgument, message))
    }

    /// `operator` is the tag of its name, or 0.
    pub(super) fn call(&self, count: usize, operator: u32) -> Call {
        Call {
            operator,
            root: self.root as u16,
            ..Call::new::<T>(self.collective, count)
        }
    }

    /// Calls `launch` with the job, in elements of `U`, whose partial results are `Partial`.
    fn run<U: Pod, Partial>(
        self,
        operator: u32,
        launch: impl FnOnce(Grid, &Job<U>, Plan) -> Result<()>,
    ) -> Result<()> {
        let Self {
            communicator,
            collective,
            input,
            output,
            root,
            whole,
        } = &self;
        let (count, used, written) = self.extents()?;
        let scaled = count * size_of::<T>() / size_of::<U>();
        let plan = communicator
            .host
            .0
            .planner
            .plan::<U, Partial>(*collective, scaled);
        let method = plan.method as u8;
        let blocks = plan.blocks as u8;
        let call = Call {
            method,
            blocks,
            ..self.call(count, operator)
        };
        let source = self.source(used.clone())?;
        let target = output.slice(written.clone())?;
        let attach = |launch: &mut Launch| {
            launch
                .read(&source)
                .and_then(|()| launch.overwrite(&target))
        };
        let job = Job {
            input: span(
                input.map_or(output.as_device_ptr(), |input| input.as_device_ptr()),
                used,
            ),
            output: span(output.as_device_ptr(), written),
            count: scaled,
            piece: plan.piece,
            root: *root as u32,
            meeting: Meeting::of_all(
                Call {
                    method,
                    blocks,
                    ..whole.unwrap_or(call)
                },
                communicator.endpoint.geometry.ranks,
            ),
            attach: HostOnly(&attach),
        };
        communicator.announced(&call, job.meeting, || {
            launch(Grid::new(plan.blocks, plan.threads), &job, plan)
        })
    }

    pub(super) fn reduce_here<R>(self, name: &str, reduction: R) -> Result<()>
    where
        R: Reduction<T> + DeviceType + Copy + 'static,
    {
        let communicator = self.communicator;
        let collective = self.collective;
        let sizes = [size_of::<T>(), size_of::<R::Partial>()];
        if let Some(size) = sizes
            .into_iter()
            .find(|size| !(1..=MAX_ELEMENT_BYTES.min(MAX_WIDENING * sizes[0])).contains(size))
        {
            let message = format!(
                "cannot reduce values of {size} bytes: an element takes 1 to {MAX_ELEMENT_BYTES}, as does a partial result, \
                 and that at most {MAX_WIDENING} times as many"
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        self.run::<T, R::Partial>(tag(name), |grid, job, plan| {
            reducing::launch(
                communicator.stream(),
                grid,
                communicator,
                job,
                collective,
                plan.method,
                reduction,
            )
        })
    }

    pub(super) fn copy_here(mut self) -> Result<()> {
        let communicator = self.communicator;
        let collective = self.collective;
        if communicator.places() == 1 {
            communicator.status().and(self.extents())?;
            return self.input.map_or(Ok(()), |input| {
                communicator.stream().copy(&mut self.output, &input)
            });
        }
        self.run::<u8, u8>(0, |grid, job, plan| {
            copying::launch(
                communicator.stream(),
                grid,
                communicator,
                job,
                collective,
                plan.method,
            )
        })
    }
}

impl Communicator {
    fn check_rank(&self, rank: usize, role: &str) -> Result<()> {
        if rank < self.rank_count() {
            return Ok(());
        }
        let message = format!(
            "{role} is rank {rank}, but the communicator's ranks are 0 to {}",
            self.rank_count() - 1
        );
        Err(Error::new(ErrorKind::InvalidArgument, message))
    }

    /// Loading a kernel waits for those that are running. If a peer is waiting in another call, it
    /// must first be shown this one, so that it ends with the mismatch.
    fn announced(
        &self,
        call: &Call,
        meeting: Meeting,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if !self.is_first(call) || self.stream().is_capturing() {
            return launch();
        }
        self.signal(Signal::Announce(meeting))?;
        launch().inspect_err(|_| self.default_on_call(Cause::NotQueued))
    }

    /// Makes a call that moves no data, among the peers that its kernels meet.
    pub(super) fn meet(&self, call: Call) -> Result<()> {
        self.signal(Signal::Meet(Meeting::of_all(
            call,
            self.endpoint.geometry.ranks,
        )))
    }

    pub(super) fn transfer<T: Pod>(
        &self,
        send: Option<(DeviceSlice<T>, usize)>,
        recv: Option<(DeviceSliceMut<T>, usize)>,
    ) -> Result<()> {
        if self.hosts().is_some() {
            return Err(unsupported("`send` and `recv` do"));
        }
        let to = send.as_ref().map(|send| send.1);
        let from = recv.as_ref().map(|recv| recv.1);
        to.map_or(Ok(()), |to| self.check_rank(to, "the receiver"))?;
        from.map_or(Ok(()), |from| self.check_rank(from, "the sender"))?;
        if (to == Some(self.rank())) != (from == Some(self.rank())) {
            let message = format!("rank {} would wait for itself", self.rank());
            return Err(Error::new(ErrorKind::InvalidArgument, message)
                .help("only `send_recv` can name this rank, on both sides"));
        }
        let planner = &self.host.0.planner;
        let side = |data: Option<(*mut T, usize)>| {
            let (start, count) = data.unwrap_or((std::ptr::null_mut(), 0));
            let blocks = data.map_or(0, |_| planner.transfer_blocks(count * size_of::<T>()));
            let units = (count * size_of::<T>()).div_ceil(QUAD_BYTES * blocks.max(1));
            (
                span(start, 0..count),
                Call {
                    blocks: blocks as u8,
                    ..Call::new::<T>(Collective::Transfer, count)
                },
                units,
            )
        };
        let (input, outgoing, sent) = side(
            send.as_ref()
                .map(|(data, _)| (data.as_device_ptr(), data.len())),
        );
        let (output, incoming, received) = side(
            recv.as_ref()
                .map(|(data, _)| (data.as_device_ptr(), data.len())),
        );
        let entries = to.map_or(0, |to| 1 << to) | from.map_or(0, |from| 1 << (MAX_RANKS + from));
        let attach = |launch: &mut Launch| {
            send.iter().try_for_each(|(data, _)| launch.read(data))?;
            recv.iter().try_for_each(|(data, _)| launch.overwrite(data))
        };
        let meeting = Meeting {
            outgoing,
            incoming,
            entries,
        };
        let grid = Grid::new(
            u32::from(outgoing.blocks + incoming.blocks),
            planner.fifo_threads(sent.max(received)),
        );
        transferring::launch(
            self.stream(),
            grid,
            self,
            &Job {
                input,
                output,
                count: 0,
                piece: 0,
                root: 0,
                meeting,
                attach: HostOnly(&attach),
            },
        )
    }
}

impl Communicator {
    pub(super) fn signal(&self, signal: Signal) -> Result<()> {
        signalling::launch(self.stream(), Grid::new(1, warp::SIZE), self, signal)
    }
}
