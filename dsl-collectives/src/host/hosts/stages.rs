//! Each collective, as steps within the hosts and on the rails.
//!
//! Data goes through the staging buffer, a piece at a time, where it must be converted, padded to a
//! share for each place, or put in the order of the rails.

use super::kernels::{Parts, Unchanged, packing, unpacking};
use super::steps::Steps;
use crate::device::call::{Call, Collective, tag};
use crate::device::reduction::{ReduceOp, Reduction};
use crate::device::span::QUAD_BYTES;
use crate::host::communicator::Communicator;
use crate::host::rail::unsupported;
use crate::host::request::Request;
use crate::nccl::rank::{Operation, data_type};
use std::any::{TypeId, type_name};
use std::ops::Range;
use warpsmith_core::{DeviceType, Pod};
use warpsmith_device::Scalar;
use warpsmith_runtime::{Buffer, DeviceSlice, DeviceSliceMut, Error, ErrorKind, Grid, Result};

const THREADS: usize = 256;
const MAX_BLOCKS: usize = 2048;

/// Ranges of at most `len` that cover `range`.
fn pieces(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    range
        .clone()
        .step_by(len)
        .map(move |start| start..range.end.min(start + len))
}

fn grid(parts: Parts, count: usize) -> Grid {
    Grid::new(
        (parts.len.div_ceil(THREADS).min(MAX_BLOCKS / count), count),
        THREADS,
    )
}

impl<T: Pod> Request<'_, T> {
    /// Calls `work` with the steps of this call and the staging buffer.
    ///
    /// Not every step has the data, and NCCL's cannot fail. So all are made to depend on the input,
    /// and the output on all.
    fn in_steps(
        mut self,
        call: Call,
        work: impl FnOnce(&mut Self, &Steps, &mut Buffer<u8>) -> Result<()>,
    ) -> Result<()> {
        let (_, used, written) = self.extents()?;
        let communicator = self.communicator;
        Steps::run(communicator, call, |steps, staging| {
            let output = self.output.slice(written.clone())?.cast()?;
            communicator.stream().note_flow(
                &[self.source(used)?.cast()?],
                &[output, steps.states.borrow().cast()?],
            )?;
            work(&mut self, steps, staging)?;
            let output = self.output.slice(written)?.cast()?;
            communicator
                .stream()
                .note_flow(&[output, steps.states.borrow().cast()?], &[output])
        })
    }
}

pub fn barrier(communicator: &Communicator, call: Call) -> Result<()> {
    Steps::run(communicator, call, |_, _| Ok(()))
}

/// The operator's partial results are made of numbers of the type `N`, which `how` combines one by
/// one.
pub fn reduce<T: Scalar, N: Scalar, O>(
    request: Request<T>,
    name: &str,
    operator: O,
    how: ReduceOp,
) -> Result<()>
where
    O: Reduction<T> + DeviceType + Copy + 'static,
{
    let (count, _, written) = request.extents()?;
    if data_type::<N>().is_none() {
        let message = format!(
            "cannot reduce `{}` across hosts: NCCL has no such type",
            type_name::<T>()
        );
        return Err(Error::new(ErrorKind::Unsupported, message).help("use 32-bit integers"));
    }
    let is_plain = how != ReduceOp::Average && TypeId::of::<T>() == TypeId::of::<O::Partial>();
    let how = if how == ReduceOp::Average {
        ReduceOp::Sum
    } else {
        how
    };
    let communicator = request.communicator;
    let collective = request.collective;
    let stream = communicator.stream();
    let places = communicator.places();

    let call = request.call(count, tag(name));
    request.in_steps(call, |request, steps, staging| {
        let direct = if is_plain && collective == Collective::AllReduce {
            count - count % places
        } else {
            0
        };
        if direct > 0 {
            let input = request
                .input
                .map(|input| input.slice(..direct))
                .transpose()?;
            steps.all_reduce(input, &mut request.output.slice_mut(..direct)?, how)?;
        }
        let order = &steps.hosts.order;
        let mut staging = staging.cast_mut::<O::Partial>()?;
        let part_count = if collective == Collective::ReduceScatter {
            communicator.rank_count()
        } else {
            1
        };
        for piece in pieces(direct..count, staging.len() / places * places / part_count) {
            let parts = Parts {
                len: piece.len(),
                stride: if part_count > 1 { count } else { 0 },
            };
            let mut staged =
                staging.slice_mut(..(part_count * parts.len).next_multiple_of(places))?;
            let input = request.source(piece.start..piece.end + (part_count - 1) * count)?;
            packing::launch(
                stream,
                grid(parts, part_count),
                &input,
                &mut staged,
                order,
                parts,
                operator,
            )?;
            let mut numbers = staged.cast_mut::<N>()?;
            let result = match collective {
                Collective::ReduceScatter => steps.reduce_scatter(&mut numbers, how)?,
                _ => steps.all_reduce(None, &mut numbers, how).map(|()| 0)?,
            };
            if !written.is_empty() {
                let mut output = request
                    .output
                    .slice_mut(written.start + piece.start..written.start + piece.end)?;
                let parts = Parts { stride: 0, ..parts };
                let result = staged.slice(result * size_of::<N>() / size_of::<O::Partial>()..)?;
                unpacking::launch(
                    stream,
                    grid(parts, 1),
                    &mut output,
                    &result,
                    order,
                    parts,
                    operator,
                )?;
            }
        }
        Ok(())
    })
}

pub fn copy<T: Pod>(request: Request<T>) -> Result<()> {
    if request.collective == Collective::AllToAll {
        return Err(unsupported("`all_to_all` does"));
    }
    let (count, used, _) = request.extents()?;
    let Request {
        communicator,
        collective,
        root,
        ..
    } = request;
    let call = request.call(count, 0);
    request.in_steps(call, |request, steps, staging| {
        let input = request.input.map(|input| input.cast()).transpose()?;
        let mut output = request.output.cast_mut()?;
        let request = Request {
            input,
            root,
            ..Request::in_place(communicator, collective, &mut output)
        };
        match collective {
            Collective::Broadcast => steps.broadcast(request),
            _ => steps.all_gather(request, used.start * size_of::<T>(), staging),
        }
    })
}

impl Steps<'_> {
    /// The length is a multiple of the number of places.
    fn all_reduce<T: Scalar>(
        &self,
        input: Option<DeviceSlice<T>>,
        output: &mut DeviceSliceMut<T>,
        how: ReduceOp,
    ) -> Result<()> {
        let communicator = self.communicator;
        let collective = Collective::ReduceScatter;
        match input {
            Some(input) => self.reduce_among(
                Request::new(communicator, collective, &input, &mut self.share(output)?),
                how,
            ),
            None => self.reduce_among(Request::in_place(communicator, collective, output), how),
        }?;
        self.cross(|| self.on_rail(Operation::AllReduce(how), self.share(output)?))?;
        self.gather_shares(output)
    }

    /// `data` has a part for each rank, in the order of the rails. This gives where its own starts.
    fn reduce_scatter<T: Scalar>(
        &self,
        data: &mut DeviceSliceMut<T>,
        how: ReduceOp,
    ) -> Result<usize> {
        self.reduce_among(
            Request::in_place(self.communicator, Collective::ReduceScatter, data),
            how,
        )?;
        self.cross(|| self.on_rail(Operation::ReduceScatter(how), self.share(data)?))?;
        Ok(self.own_part(data.len()).start)
    }

    fn own_part(&self, len: usize) -> Range<usize> {
        let index = self.communicator.place() * self.communicator.host_count() + self.hosts.host;
        let part = len / self.communicator.rank_count();
        index * part..(index + 1) * part
    }

    /// This rank's data is at `start` of the source.
    fn all_gather(
        &self,
        mut request: Request<u8>,
        start: usize,
        staging: &mut Buffer<u8>,
    ) -> Result<()> {
        let stream = self.communicator.stream();
        let ranks = self.communicator.rank_count();
        let order = &self.hosts.order;
        let count = request.output.len() / ranks;
        self.communicator.meet(self.call)?;
        for piece in pieces(0..count, staging.len() / ranks / QUAD_BYTES * QUAD_BYTES) {
            let mut staged = staging.slice_mut(..ranks * piece.len())?;
            let own = self.own_part(ranks * piece.len());
            stream.copy(
                &mut staged.slice_mut(own)?,
                &request.source(start + piece.start..start + piece.end)?,
            )?;
            self.cross(|| self.on_rail(Operation::AllGather, self.share(&mut staged)?))?;
            self.gather_shares(&mut staged)?;

            let mut output = request
                .output
                .slice_mut(piece.start..piece.end + (ranks - 1) * count)?;
            let parts = |size| Parts {
                len: piece.len() / size,
                stride: count / size,
            };
            match output
                .cast_mut::<u32>()
                .ok()
                .filter(|_| count.is_multiple_of(4))
            {
                Some(mut words) => unpacking::launch(
                    stream,
                    grid(parts(4), ranks),
                    &mut words,
                    &staged.cast::<u32>()?,
                    order,
                    parts(4),
                    Unchanged,
                ),
                None => unpacking::launch(
                    stream,
                    grid(parts(1), ranks),
                    &mut output,
                    &staged,
                    order,
                    parts(1),
                    Unchanged,
                ),
            }?;
        }
        Ok(())
    }

    /// All of the root's host gets the data, and each rail then carries its share, and the few
    /// bytes that are left over.
    fn broadcast(&self, mut request: Request<u8>) -> Result<()> {
        let communicator = self.communicator;
        let (host, place) = self.hosts.roster.find(request.root);
        if host == self.hosts.host {
            let input = request.input;
            let output = &mut request.output;
            self.copy_among(Request {
                input,
                root: place,
                ..Request::in_place(communicator, Collective::Broadcast, output)
            })?;
        } else {
            communicator.meet(self.call)?;
        }
        let len = request.output.len();
        let unit = communicator.places() * QUAD_BYTES;
        let (mut shared, rest) = request.output.split_at_mut(len - len % unit)?;
        self.cross(|| {
            self.on_rail(Operation::Broadcast(host), self.share(&mut shared)?)?;
            self.on_rail(Operation::Broadcast(host), rest)
        })?;
        self.gather_shares(&mut shared)
    }
}
