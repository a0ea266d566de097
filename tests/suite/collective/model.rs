//! Random calls, and what they should give, worked out on the host.

use super::Rng;
use std::fmt::Debug;
use warpsmith::Result;
use warpsmith::collective::{Communicator, Operator};
use warpsmith::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    AllReduce,
    ReduceScatter,
    Reduce,
    AllGather,
    Broadcast,
    AllToAll,
    /// Each rank sends to the one `root` places on.
    Shift,
}

pub const REDUCING: [Kind; 3] = [Kind::AllReduce, Kind::ReduceScatter, Kind::Reduce];
pub const COPYING: [Kind; 4] = [
    Kind::AllGather,
    Kind::Broadcast,
    Kind::AllToAll,
    Kind::Shift,
];

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub kind: Kind,
    pub count: usize,
    pub root: usize,
    pub in_place: bool,
}

type Reduce<T> = Box<dyn Fn(&[T]) -> T>;

/// How to make a type's values, and reduce and compare them.
pub struct Model<T, O> {
    pub operator: O,
    pub value: fn(&mut Rng) -> T,
    pub reduce: Reduce<T>,
    pub agrees: fn(T, T) -> bool,
}

/// A call that has its buffers, and has yet to be queued and checked.
pub trait Trial {
    fn queue(&mut self, rank: &Communicator) -> Result<()>;
    fn check(&self) -> Result<()>;
}

struct Buffers<T> {
    input: Buffer<T>,
    output: Buffer<T>,
    /// Where the call's data starts in each.
    offsets: [usize; 2],
    expected: Vec<T>,
}

struct Prepared<T, O> {
    case: Case,
    lengths: [usize; 2],
    operator: O,
    agrees: fn(T, T) -> bool,
    ranks: Vec<Buffers<T>>,
}

impl Case {
    /// It has a count of up to `most`, which is often an awkward one.
    pub fn random(rng: &mut Rng, kinds: &[Kind], ranks: usize, most: usize) -> Self {
        let counts = [
            0,
            1,
            ranks - 1,
            rng.below(most / 16 + 1),
            rng.below(most / 4 + 1),
            rng.below(most),
            most / 2,
            most,
        ];
        Self {
            kind: rng.pick(kinds),
            count: rng.pick(&counts),
            root: rng.below(ranks),
            in_place: rng.below(2) == 0,
        }
    }

    /// The result on one rank, or `None` if its output stays as it is.
    fn result<T: Copy>(
        self,
        inputs: &[Vec<T>],
        rank: usize,
        reduce: &dyn Fn(&[T]) -> T,
    ) -> Option<Vec<T>> {
        let own = rank * self.count..(rank + 1) * self.count;
        let reduced =
            |index: usize| reduce(&inputs.iter().map(|input| input[index]).collect::<Vec<_>>());
        Some(match self.kind {
            Kind::Reduce if rank != self.root => return None,
            Kind::AllReduce | Kind::Reduce => (0..self.count).map(reduced).collect(),
            Kind::ReduceScatter => own.map(reduced).collect(),
            Kind::AllGather => inputs.concat(),
            Kind::Broadcast => inputs[self.root].clone(),
            Kind::AllToAll => inputs
                .iter()
                .flat_map(|input| &input[own.clone()])
                .copied()
                .collect(),
            Kind::Shift => inputs[(rank + inputs.len() - self.root) % inputs.len()].clone(),
        })
    }

    pub fn prepare<T: Pod + Debug, O: Operator<T> + Copy + 'static>(
        mut self,
        (device, ranks): (&Device, usize),
        model: &Model<T, O>,
        rng: &mut Rng,
    ) -> Result<Box<dyn Trial>> {
        self.in_place &= self.kind != Kind::Shift;
        let count = self.count;
        let whole = self.count * ranks;
        let mut lengths = match self.kind {
            Kind::ReduceScatter => [whole, count],
            Kind::AllGather => [count, whole],
            Kind::AllToAll => [whole, whole],
            _ => [count, count],
        };
        let values =
            |rng: &mut Rng, length| (0..length).map(|_| (model.value)(rng)).collect::<Vec<_>>();
        let inputs: Vec<_> = (0..ranks).map(|_| values(rng, lengths[0])).collect();
        let buffers = (0..ranks).map(|rank| {
            let offsets = [(); 2].map(|()| rng.pick(&[0, 0, 0, 1, 2, 3, 4, 5]));
            let own = rank * count;
            let input = [values(rng, offsets[0]), inputs[rank].clone()].concat();
            let mut output = values(rng, offsets[1] + lengths[0].max(lengths[1]) + 20);
            if self.in_place {
                let start = offsets[1] + if self.kind == Kind::AllGather { own } else { 0 };
                output[start..][..lengths[0]].copy_from_slice(&inputs[rank]);
            }
            let mut expected = output.clone();
            if let Some(result) = self.result(&inputs, rank, &model.reduce) {
                let start = offsets[1]
                    + if self.in_place && self.kind == Kind::ReduceScatter {
                        own
                    } else {
                        0
                    };
                expected[start..][..lengths[1]].copy_from_slice(&result);
            }
            Ok(Buffers {
                input: device.upload(&input)?,
                output: device.upload(&output)?,
                offsets,
                expected,
            })
        });
        let ranks = buffers.collect::<Result<_>>()?;
        if self.in_place {
            lengths[1] = lengths[0].max(lengths[1]);
        }
        Ok(Box::new(Prepared {
            case: self,
            lengths,
            operator: model.operator,
            agrees: model.agrees,
            ranks,
        }))
    }
}

impl<T: Pod + Debug, O: Operator<T> + Copy> Trial for Prepared<T, O> {
    fn queue(&mut self, rank: &Communicator) -> Result<()> {
        let Case {
            kind,
            root,
            in_place,
            ..
        } = self.case;
        let operator = self.operator;
        let me = rank.rank();
        let ranks = rank.rank_count();
        let Buffers {
            input,
            output,
            offsets: [from, to],
            ..
        } = &mut self.ranks[me];
        let input = &input.slice(*from..)?;
        let output = &mut output.slice_mut(*to..*to + self.lengths[1])?;
        match (kind, in_place) {
            (Kind::AllReduce, false) => rank.all_reduce(input, output, operator),
            (Kind::AllReduce, true) => rank.all_reduce_in_place(output, operator),
            (Kind::ReduceScatter, false) => rank.reduce_scatter(input, output, operator),
            (Kind::ReduceScatter, true) => rank.reduce_scatter_in_place(output, operator),
            (Kind::Reduce, false) => rank.reduce(input, output, operator, root),
            (Kind::Reduce, true) => rank.reduce_in_place(output, operator, root),
            (Kind::AllGather, false) => rank.all_gather(input, output),
            (Kind::AllGather, true) => rank.all_gather_in_place(output),
            (Kind::Broadcast, false) => rank.broadcast(input, output, root),
            (Kind::Broadcast, true) => rank.broadcast_in_place(output, root),
            (Kind::AllToAll, false) => rank.all_to_all(input, output),
            (Kind::AllToAll, true) => rank.all_to_all_in_place(output),
            (Kind::Shift, _) => rank.send_recv(
                input,
                (me + root) % ranks,
                output,
                (me + ranks - root) % ranks,
            ),
        }
    }

    fn check(&self) -> Result<()> {
        let mut results = Vec::new();
        for (
            rank,
            Buffers {
                output,
                offsets,
                expected,
                ..
            },
        ) in self.ranks.iter().enumerate()
        {
            let found = output.to_vec()?;
            let ranks = self.ranks.len();
            let case = self.case;
            if let Some(at) = (0..found.len()).find(|&at| !(self.agrees)(found[at], expected[at])) {
                let name = std::any::type_name::<(T, O)>();
                let found = found[at];
                let expected = expected[at];
                panic!(
                    "{case:?} of {name}: rank {rank} of {ranks} has {found:?} for {expected:?} at {at}, from {offsets:?}"
                );
            }
            results.push(format!(
                "{:?}",
                &found[offsets[1]..][..self.lengths[1].min(1000)]
            ));
        }
        assert!(
            self.case.kind != Kind::AllReduce || results.iter().all(|result| *result == results[0]),
            "ranks differ"
        );
        Ok(())
    }
}

#[kernel]
fn dawdle(nanoseconds: u64) {
    let start = warpsmith::clock::nanoseconds();
    while warpsmith::clock::nanoseconds() - start < nanoseconds {}
}

/// Queues the trials back to back, with the ranks out of step, and then checks them.
pub fn run(ranks: &[Communicator], mut trials: Vec<Box<dyn Trial>>, rng: &mut Rng) -> Result<()> {
    dawdle::prepare(ranks[0].stream())?;
    ranks[0].stream().rehearse(|| {
        trials
            .iter_mut()
            .try_for_each(|trial| trial.queue(&ranks[0]))
    })?;
    let mut queued = vec![0; ranks.len()];
    while let Some(first) = queued.iter().position(|&count| count < trials.len()) {
        let rank = Some(rng.below(ranks.len()))
            .filter(|&rank| queued[rank] < trials.len())
            .unwrap_or(first);
        if rng.below(8) == 0 {
            dawdle::launch(
                ranks[rank].stream(),
                Grid::new(1, 1),
                rng.below(30_000) as u64,
            )?;
        }
        trials[queued[rank]].queue(&ranks[rank])?;
        queued[rank] += 1;
    }
    ranks
        .iter()
        .try_for_each(|rank| rank.stream().synchronize())?;
    trials.iter().try_for_each(|trial| trial.check())
}
