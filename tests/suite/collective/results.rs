//! Every operation gives what the host works out.

use super::model::{COPYING, Case, Kind, Model, REDUCING, Trial, run};
use super::{Rng, connect, options, tiny};
use crate::{device, waiting};
use warpsmith::Result;
use warpsmith::collective::{Algorithm, InF32, Options, ReduceOp};
use warpsmith::prelude::*;

const OPERATORS: [ReduceOp; 5] = [
    ReduceOp::Sum,
    ReduceOp::Product,
    ReduceOp::Min,
    ReduceOp::Max,
    ReduceOp::Average,
];

/// Any bits for integers. Floats get values whose sums and products are exact in any order.
pub fn numbers<T: Scalar>(operator: ReduceOp) -> Model<T, ReduceOp> {
    let is_float = T::from_f32(0.5) != T::ZERO;
    let value: fn(&mut Rng) -> T = match operator {
        _ if !is_float => |rng| T::from_u64(rng.below(usize::MAX) as u64),
        ReduceOp::Product => |rng| T::from_f32(rng.pick(&[1.0, -1.0, 1.0, 2.0, 0.5])),
        _ => |rng| T::from_i64(rng.below(17) as i64 - 8),
    };
    let reduce = move |values: &[T]| {
        let ranks = T::from_u64(values.len() as u64);
        let all = values.iter().copied();
        match operator {
            ReduceOp::Sum => all.fold(T::ZERO, |a, b| {
                wrapping(a, b, |a, b| a.wrapping_add(b), |a, b| a + b)
            }),
            ReduceOp::Product => all.fold(T::ONE, |a, b| {
                wrapping(a, b, |a, b| a.wrapping_mul(b), |a, b| a * b)
            }),
            ReduceOp::Min => all.fold(T::MAX, |a, b| a.min(b)),
            ReduceOp::Max => all.fold(T::MIN, |a, b| a.max(b)),
            ReduceOp::Average if is_float => all.fold(T::ZERO, |a, b| a + b) / ranks,
            ReduceOp::Average => {
                let widened = |value: T| {
                    if value < T::ZERO {
                        value.cast::<i64>().into()
                    } else {
                        i128::from(value.cast::<u64>())
                    }
                };
                T::from_u64((all.map(widened).sum::<i128>() / values.len() as i128) as u64)
            }
            _ => unreachable!(),
        }
    };
    // An average of floats is rounded at each step.
    let close = |a: T, b: T| {
        (a.cast::<f64>() - b.cast::<f64>()).abs() <= if size_of::<T>() == 2 { 0.2 } else { 1e-5 }
    };
    Model {
        operator,
        value,
        reduce: Box::new(reduce),
        agrees: if is_float && operator == ReduceOp::Average {
            close
        } else {
            |a, b| a == b
        },
    }
}

fn wrapping<T: Scalar>(a: T, b: T, integers: fn(u64, u64) -> u64, floats: fn(T, T) -> T) -> T {
    if T::from_f32(0.5) == T::ZERO {
        T::from_u64(integers(a.cast(), b.cast()))
    } else {
        floats(a, b)
    }
}

/// Sums that a `bf16` could not keep on the way.
fn widened() -> Model<bf16, InF32> {
    Model {
        operator: ReduceOp::Sum.in_f32(),
        value: |rng| bf16::from_f32(rng.pick(&[1024.0, -1024.0, 1.0, 0.25, -3.0])),
        reduce: Box::new(|values| bf16::from_f32(values.iter().map(|value| value.to_f32()).sum())),
        agrees: |a, b| a == b,
    }
}

/// Its 12 bytes do not divide a vector.
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Best {
    score: f32,
    place: [u32; 2],
}

#[device]
fn arg_max(a: Best, b: Best) -> Best {
    assert!(
        a.place[1] == 7 && b.place[1] == 7,
        "an operator sees only real elements"
    );
    if (b.score, a.place[0]) > (a.score, b.place[0]) {
        b
    } else {
        a
    }
}

fn bests() -> Model<Best, impl Fn(Best, Best) -> Best + Copy> {
    Model {
        operator: arg_max,
        value: |rng| Best {
            score: rng.below(5) as f32,
            place: [rng.below(1000) as u32, 7],
        },
        reduce: Box::new(|values| values.iter().copied().reduce(arg_max).unwrap()),
        agrees: |a, b| a == b,
    }
}

#[device]
fn or(a: u16, b: u16) -> u16 {
    assert!(a != 0 && b != 0, "an operator sees only real elements");
    a | b
}

fn masks() -> Model<u16, impl Fn(u16, u16) -> u16 + Copy> {
    let reduce = Box::new(|values: &[u16]| values.iter().copied().reduce(or).unwrap());
    Model {
        operator: or,
        value: |rng| 1 << rng.below(16),
        reduce,
        agrees: |a, b| a == b,
    }
}

type Maker<'a> = &'a dyn Fn(Case, (&Device, usize), &mut Rng) -> Result<Box<dyn Trial>>;

/// For each number of ranks, a batch of random calls under each algorithm.
fn batches(
    options: Options,
    ranks: &[usize],
    (calls, most): (usize, usize),
    kinds: &[Kind],
    make: Maker,
) -> Result<()> {
    let _lock = waiting();
    let device = device();
    let mut rng = Rng(most as u64);
    for &count in ranks
        .iter()
        .filter(|&&count| count <= device.properties().hardware_queues as usize)
    {
        let mut ranks = connect(&device, count, options)?;
        for algorithm in [Algorithm::Automatic, Algorithm::Ring] {
            ranks
                .iter_mut()
                .for_each(|rank| rank.set_algorithm(algorithm));
            let trials = (0..calls).map(|_| {
                make(
                    Case::random(&mut rng, kinds, count, most),
                    (&device, count),
                    &mut rng,
                )
            });
            run(&ranks, trials.collect::<Result<_>>()?, &mut rng)?;
        }
    }
    Ok(())
}

#[test]
fn every_collective_is_right_for_any_ranks_count_and_offset() -> Result<()> {
    let kinds = [&REDUCING[..], &COPYING].concat();
    let make = |case: Case, on: (&Device, usize), rng: &mut Rng| {
        case.prepare(on, &numbers::<u32>(ReduceOp::Sum), rng)
    };
    batches(tiny(), &[1, 2, 3, 4, 7], (24, 6000), &kinds, &make)?;
    batches(tiny(), &[16], (8, 800), &kinds, &make)?;
    batches(options(), &[2, 5], (8, 3000), &kinds, &make)
}

#[test]
fn data_of_any_size_and_alignment_is_copied() -> Result<()> {
    batches(
        tiny(),
        &[2, 3],
        (20, 15_000),
        &COPYING,
        &|case, on, rng| match rng.below(3) {
            0 => Case {
                count: case.count / 12,
                ..case
            }
            .prepare(on, &bests(), rng),
            _ => case.prepare(on, &numbers::<u8>(ReduceOp::Sum), rng),
        },
    )
}

/// Makes a trial of each type in turn, with the operator that `choose` gives for the turn.
fn in_turn(
    choose: fn(usize) -> usize,
) -> impl Fn(Case, (&Device, usize), &mut Rng) -> Result<Box<dyn Trial>> {
    macro_rules! among {
        ($($ty:ty),*) => {
            [$((|case, on, operator, rng| Case::prepare(case, on, &numbers::<$ty>(operator), rng))
                as fn(Case, (&Device, usize), ReduceOp, &mut Rng) -> _),*]
        };
    }
    let turn = std::cell::Cell::new(0);
    move |case, on, rng| {
        let turn = turn.replace(turn.get() + 1);
        let count = case.count + 37;
        let prepare = among!(i8, u8, i32, u32, i64, u64, f16, bf16, f32, f64)[turn % 10];
        prepare(Case { count, ..case }, on, OPERATORS[choose(turn) % 5], rng)
    }
}

#[test]
fn each_type_and_each_operator_reduces() -> Result<()> {
    batches(
        tiny(),
        &[3],
        (10, 2000),
        &[Kind::AllReduce],
        &in_turn(|turn| turn / 2 + turn / 10 * 3),
    )
}

#[test]
#[ignore = "needs a GPU: it moves too much for the simulator"]
fn every_type_reduces_with_every_operator_at_every_size() -> Result<()> {
    batches(
        options(),
        &[3],
        (25, 3 << 18),
        &REDUCING,
        &in_turn(|turn| turn / 10),
    )
}

#[test]
fn halves_can_be_accumulated_in_f32() -> Result<()> {
    batches(tiny(), &[5], (10, 9000), &REDUCING, &|case, on, rng| {
        case.prepare(on, &widened(), rng)
    })
}

#[test]
fn a_function_of_the_users_can_be_the_operator() -> Result<()> {
    batches(
        tiny(),
        &[1, 3],
        (8, 1500),
        &[Kind::AllReduce],
        &|case, on, rng| match rng.below(2) {
            0 => case.prepare(on, &bests(), rng),
            _ => case.prepare(on, &masks(), rng),
        },
    )
}

#[test]
fn inexact_sums_have_the_same_bits_on_every_rank_and_in_every_run() -> Result<()> {
    let _lock = waiting();
    let mut rng = Rng(5);
    for count in [50, 400, 3000] {
        let mut values = || {
            (0..count)
                .map(|_| rng.below(1 << 20) as f32 / 7.0 - 1e5)
                .collect::<Vec<_>>()
        };
        let inputs = [values(), values(), values()];
        let mut results = Vec::new();
        for device in [device(), Simulator::new().seed(9).open()?] {
            let mut buffers = inputs
                .iter()
                .map(|input| device.upload(input))
                .collect::<Result<Vec<_>>>()?;
            for (rank, buffer) in connect(&device, 3, tiny())?.iter().zip(&mut buffers) {
                rank.all_reduce_in_place(buffer, ReduceOp::Sum)?;
            }
            results.extend(
                buffers
                    .iter()
                    .map(Buffer::to_vec)
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        assert!(results.iter().all(|result| *result == results[0]));
    }
    Ok(())
}

#[test]
fn an_old_word_is_not_taken_for_a_new_one_when_the_flags_come_round() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let mut rng = Rng(1);
    let ranks = connect(&device, 2, tiny())?;
    let model = numbers::<u32>(ReduceOp::Sum);
    // Flags repeat after 8 calls, and only one call in 8 reaches the end of the area.
    let case = |call| Case {
        kind: Kind::AllGather,
        count: if call % 8 == 3 { 500 } else { 1 },
        root: 0,
        in_place: false,
    };
    let trials = (0..40)
        .map(|call| case(call).prepare((&device, 2), &model, &mut rng))
        .collect::<Result<_>>()?;
    run(&ranks, trials, &mut rng)
}

#[test]
fn a_graph_of_collectives_stays_right_when_it_is_replayed_among_other_calls() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let ranks = connect(&device, 3, tiny())?;
    let mut buffers = (0..3)
        .map(|_| device.upload(&[1u32; 4000]))
        .collect::<Result<Vec<_>>>()?;
    let calls = |rank: usize, buffer: &mut Buffer<u32>| {
        [10, 300, 4000].into_iter().try_for_each(|count| {
            ranks[rank].all_reduce_in_place(&mut buffer.slice_mut(..count)?, ReduceOp::Sum)
        })
    };
    let mut graph = |rank: usize| {
        ranks[rank]
            .stream()
            .capture(|| calls(rank, &mut buffers[rank]))
    };
    let graphs = [graph(0)?, graph(1)?];
    for _ in 0..5 {
        graphs.iter().try_for_each(|graph| graph.launch())?;
        calls(2, &mut buffers[2])?;
        ranks.iter().try_for_each(|rank| rank.barrier())?;
    }
    let expected: Vec<_> = (0..4000)
        .map(|i| 3u32.pow(5 * [10, 300, 4000].iter().filter(|count| i < **count).count() as u32))
        .collect();
    buffers
        .iter()
        .try_for_each(|buffer| buffer.to_vec().map(|found| assert!(found == expected)))
}

#[test]
fn a_send_matches_a_receive_whether_or_not_they_are_grouped() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let ranks = connect(&device, 3, tiny())?;
    let (long, short): (Vec<u32>, _) = ((0..9000).collect(), vec![7u32; 5000]);
    let there = device.upload(&long)?;
    let back = device.upload(&short)?;
    let mut got = device.zeros::<u32>(9000)?;
    let mut returned = device.zeros::<u32>(5000)?;
    ranks[0].send_recv(&there, 2, &mut returned, 2)?;
    ranks[2].send(&back, 0)?;
    ranks[2].recv(&mut got, 0)?;
    assert!(got.to_vec()? == long && returned.to_vec()? == short);
    Ok(())
}

#[test]
fn ranks_can_take_turns_along_one_buffer() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let ranks = connect(&device, 2, tiny())?;
    let mut arena = device.upload(&[1u32; 40])?;
    let mut parts = arena.chunks_mut(1)?;
    for _ in 0..2 {
        let mut turns = parts.iter_mut().zip(ranks.iter().cycle());
        turns.try_for_each(|(part, rank)| rank.all_reduce_in_place(part, ReduceOp::Sum))?;
    }
    assert_eq!(arena.to_vec()?, [4; 40]);
    Ok(())
}

#[test]
fn an_average_fits_where_the_sum_does_not() -> Result<()> {
    fn check<T: Scalar + std::fmt::Debug>(device: &Device, value: T) -> Result<()> {
        let ranks = connect(device, 3, options())?;
        let mut buffers = ranks
            .iter()
            .map(|_| device.upload(&[value; 5]))
            .collect::<Result<Vec<_>>>()?;
        ranks
            .iter()
            .zip(&mut buffers)
            .try_for_each(|(rank, x)| rank.all_reduce_in_place(x, ReduceOp::Average))?;
        assert_eq!(buffers[0].to_vec()?, [value; 5]);
        Ok(())
    }
    let _lock = waiting();
    let device = device();
    check(&device, 200u8)?;
    check(&device, i32::MIN)?;
    check(&device, u64::MAX)?;
    check(&device, f16::from_bits(1))?;
    check(&device, f16::MAX)
}
