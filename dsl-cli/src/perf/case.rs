//! One line of the table.

use super::arguments::{Arguments, Collective};
use super::data::{Pattern, Sources, count_wrong, fill, poison};
use super::job::{gather, keep_pace, synchronize};
use std::time::{Duration, Instant};
use warpsmith::Result;
use warpsmith::collective::{Communicator, ReduceOp};
use warpsmith::prelude::*;

#[derive(Clone, Copy)]
pub struct Case {
    pub collective: Collective,
    pub ranks: usize,
    /// In elements, as NCCL counts them.
    pub count: usize,
    pub operator: ReduceOp,
    pub root: usize,
    pub in_place: bool,
}

/// A rank that this process runs.
pub struct Rank<'a, T> {
    communicator: &'a Communicator,
    input: Buffer<T>,
    output: Buffer<T>,
    wrong: Buffer<u64>,
}

impl Collective {
    pub fn has_parts(self) -> bool {
        matches!(self, Self::ReduceScatter | Self::AllGather | Self::AllToAll)
    }

    pub fn reduces(self) -> bool {
        matches!(self, Self::AllReduce | Self::ReduceScatter | Self::Reduce)
    }

    pub fn has_root(self) -> bool {
        matches!(self, Self::Broadcast | Self::Reduce)
    }

    /// What turns the bandwidth of the algorithm into that of the busiest link.
    pub fn bus_factor(self, ranks: usize) -> f64 {
        let others = (ranks - 1) as f64 / ranks as f64;
        match self {
            Self::AllReduce => 2.0 * others,
            _ if self.has_parts() => others,
            _ => 1.0,
        }
    }
}

impl<'a, T: Scalar> Rank<'a, T> {
    pub fn new(communicator: &'a Communicator, length: usize) -> Result<Self> {
        let stream = communicator.stream();
        Ok(Self {
            communicator,
            input: stream.zeros(length)?,
            output: stream.zeros(length)?,
            wrong: stream.zeros(1)?,
        })
    }

    fn call(&mut self, case: Case) -> Result<()> {
        let Case {
            operator,
            root,
            ranks,
            ..
        } = case;
        let rank = self.communicator;
        let [inputs, outputs] = case.lengths();
        let input = &self.input.slice(..inputs)?;
        let me = rank.rank();
        let output = &mut self.output.slice_mut(
            ..if case.in_place {
                case.length()
            } else {
                outputs
            },
        )?;
        match (case.collective, case.in_place) {
            (Collective::AllReduce, false) => rank.all_reduce(input, output, operator),
            (Collective::AllReduce, true) => rank.all_reduce_in_place(output, operator),
            (Collective::ReduceScatter, false) => rank.reduce_scatter(input, output, operator),
            (Collective::ReduceScatter, true) => rank.reduce_scatter_in_place(output, operator),
            (Collective::Reduce, false) => rank.reduce(input, output, operator, root),
            (Collective::Reduce, true) => rank.reduce_in_place(output, operator, root),
            (Collective::AllGather, false) => rank.all_gather(input, output),
            (Collective::AllGather, true) => rank.all_gather_in_place(output),
            (Collective::Broadcast, false) => rank.broadcast(input, output, root),
            (Collective::Broadcast, true) => rank.broadcast_in_place(output, root),
            (Collective::AllToAll, false) => rank.all_to_all(input, output),
            (Collective::AllToAll, true) => rank.all_to_all_in_place(output),
            (Collective::SendRecv, _) => {
                rank.send_recv(input, (me + 1) % ranks, output, (me + ranks - 1) % ranks)
            }
        }
    }

    /// Queues a call on fresh data, and the counting of its wrong outputs.
    fn checked_call(&mut self, case: Case, seed: u64) -> Result<()> {
        let Case {
            count,
            operator,
            root,
            ranks,
            ..
        } = case;
        let [inputs, outputs] = case.lengths();
        let stream = self.communicator.stream();
        let me = self.communicator.rank();
        let pattern = Pattern {
            operator,
            ranks,
            seed,
        };
        let grid = Grid::new(case.length().div_ceil(1024).min(1024), 256);
        // In place, the shorter side is this rank's part of the longer.
        let part = |length| {
            if case.in_place && length < case.length() {
                me * count..(me + 1) * count
            } else {
                0..length
            }
        };
        poison::launch(stream, grid, &mut self.output.slice_mut(..case.length())?)?;
        let input = if case.in_place {
            &mut self.output
        } else {
            &mut self.input
        };
        fill::launch(
            stream,
            grid,
            &mut input.slice_mut(part(inputs))?,
            pattern,
            me,
        )?;
        self.call(case)?;

        let [first, step, sources, offset] = match case.collective {
            Collective::Reduce if me != root => return Ok(()),
            Collective::AllReduce | Collective::Reduce => [0, 0, ranks, 0],
            Collective::ReduceScatter => [0, 0, ranks, me * count],
            Collective::AllGather => [0, 1, 1, 0],
            Collective::AllToAll => [0, 1, 1, me * count],
            Collective::Broadcast => [root, 0, 1, 0],
            Collective::SendRecv => [(me + ranks - 1) % ranks, 0, 1, 0],
        };
        let sources = Sources {
            first,
            step,
            count: sources,
            offset,
        };
        count_wrong::launch(
            stream,
            grid,
            &self.output.slice(part(outputs))?,
            count,
            pattern,
            sources,
            &mut self.wrong,
        )
    }
}

impl Case {
    /// Of the input and of the output.
    fn lengths(self) -> [usize; 2] {
        match self.collective {
            Collective::ReduceScatter => [self.length(), self.count],
            Collective::AllGather => [self.count, self.length()],
            _ => [self.length(); 2],
        }
    }

    /// The longer of those.
    pub fn length(self) -> usize {
        if self.collective.has_parts() {
            self.count * self.ranks
        } else {
            self.count
        }
    }

    /// The time of one call, averaged over all the ranks, and how many of their outputs were wrong.
    pub fn measure<T: Scalar>(
        self,
        communicators: &[Communicator],
        ranks: &mut [Rank<T>],
        arguments: &Arguments,
    ) -> Result<(Duration, u64)> {
        let &Arguments {
            iters,
            warmup_iters,
            check,
            cudagraph,
            ..
        } = arguments;
        for rank in &mut *ranks {
            let stream = rank.communicator.stream();
            stream.rehearse(|| rank.checked_call(self, 0))?;
            count_wrong::prepare::<T>(stream)?;
            stream.fill_zero(&mut rank.wrong)?;
        }
        (0..check).try_for_each(|seed| {
            ranks
                .iter_mut()
                .try_for_each(|rank| rank.checked_call(self, seed.into()))
        })?;
        (0..warmup_iters)
            .try_for_each(|_| ranks.iter_mut().try_for_each(|rank| rank.call(self)))?;
        synchronize(communicators)?;

        let capture = |rank: &mut Rank<T>| {
            rank.communicator
                .stream()
                .capture(|| (0..iters).try_for_each(|_| rank.call(self)))
        };
        let graphs = ranks
            .iter_mut()
            .filter(|_| cudagraph > 0)
            .map(capture)
            .collect::<Result<Vec<_>>>()?;
        keep_pace(communicators)?;
        let start = Instant::now();
        match cudagraph {
            0 => (0..iters)
                .try_for_each(|_| ranks.iter_mut().try_for_each(|rank| rank.call(self)))?,
            _ => (0..cudagraph)
                .try_for_each(|_| graphs.iter().try_for_each(|graph| graph.launch()))?,
        }
        synchronize(communicators)?;
        let time = (start.elapsed() / iters / cudagraph.max(1)).as_nanos() as u64;

        let own = ranks
            .iter()
            .map(|rank| Ok([time, rank.wrong.to_vec()?[0]]))
            .collect::<Result<_>>()?;
        let all = gather(communicators, own)?;
        let [time, wrong] = [0, 1].map(|column| all.iter().map(|rank| rank[column]).sum::<u64>());
        Ok((Duration::from_nanos(time / all.len() as u64), wrong))
    }
}
