//! Long and large runs, whose data is made and checked on the device.

use super::model::{COPYING, Case, Kind, REDUCING};
use super::{Rng, connect, mix, options};
use crate::waiting;
use warpsmith::Result;
use warpsmith::collective::{Algorithm, Communicator, ReduceOp::Sum};
use warpsmith::prelude::*;

#[device]
fn value(call: u64, rank: usize, index: usize) -> u32 {
    mix(call << 40 | (rank as u64) << 35 | index as u64) as u32
}

#[kernel]
fn fill(input: &mut [u32], call: u64, rank: usize) {
    grid_stride(input.len()).for_each(|i| input[i] = value(call, rank, i));
}

/// Part `p` of the output should be the sum over `summed` ranks from `first + p * step`, at
/// `offset`.
#[kernel]
fn verify(output: &[u32], call: u64, count: usize, [first, step, summed, offset]: [usize; 4]) {
    for i in grid_stride(output.len()) {
        let rank = first + i / count * step;
        let index = offset + i % count;
        assert_eq!(
            output[i],
            (rank..rank + summed)
                .map(|rank| value(call, rank, index))
                .sum(),
            "at {i} in call {call}"
        );
    }
}

fn call(
    rank: &Communicator,
    (number, case): (u64, Case),
    [input, output]: &mut [Buffer<u32>; 2],
    offset: usize,
) -> Result<()> {
    let Case {
        kind, count, root, ..
    } = case;
    let me = rank.rank();
    let ranks = rank.rank_count();
    let ([inputs, outputs], sources) = match kind {
        Kind::AllReduce => ([1, 1], [0, 0, ranks, 0]),
        Kind::ReduceScatter => ([ranks, 1], [0, 0, ranks, me * count]),
        Kind::Reduce => ([1, usize::from(me == root)], [0, 0, ranks, 0]),
        Kind::AllGather => ([1, ranks], [0, 1, 1, 0]),
        Kind::Broadcast => ([1, 1], [root, 0, 1, 0]),
        Kind::AllToAll => ([ranks, ranks], [0, 1, 1, me * count]),
        Kind::Shift => ([1, 1], [(me + ranks - root) % ranks, 0, 1, 0]),
    };
    let input = &mut input.slice_mut(offset..offset + inputs * count)?;
    let output = &mut output.slice_mut(..outputs * count)?;
    let grid = Grid::new(count.div_ceil(2048).clamp(1, 256), 256);
    fill::launch(rank.stream(), grid, input, number, me)?;
    match kind {
        Kind::AllReduce => rank.all_reduce(input, output, Sum),
        Kind::ReduceScatter => rank.reduce_scatter(input, output, Sum),
        Kind::Reduce => rank.reduce(input, output, Sum, root),
        Kind::AllGather => rank.all_gather(input, output),
        Kind::Broadcast => rank.broadcast(input, output, root),
        Kind::AllToAll => rank.all_to_all(input, output),
        Kind::Shift => rank.send_recv(input, (me + root) % ranks, output, sources[0]),
    }?;
    verify::launch(rank.stream(), grid, output, number, count, sources)
}

/// Each rank has a thread, and makes the same calls.
fn run(
    device: Device,
    ranks: usize,
    length: usize,
    cases: impl Iterator<Item = Case> + Clone + Send,
) -> Result<()> {
    let _lock = waiting();
    fill::prepare(&device).and(verify::prepare(&device))?;
    let buffers = (0..ranks)
        .map(|_| Ok([device.zeros(length + 1)?, device.zeros(length)?]))
        .collect::<Result<Vec<_>>>()?;
    let ranks = connect(&device, ranks, options())?;
    std::thread::scope(|scope| {
        let threads = ranks
            .into_iter()
            .zip(buffers)
            .map(|(mut rank, mut buffers)| {
                let cases = cases.clone();
                scope.spawn(move || {
                    for (number, case) in (0..).zip(cases) {
                        rank.set_algorithm(if number % 3 == 1 {
                            Algorithm::Ring
                        } else {
                            Algorithm::Automatic
                        });
                        let offset = usize::from(number as usize % 7 == 1 + rank.rank());
                        call(&rank, (number, case), &mut buffers, offset)?;
                    }
                    rank.stream().synchronize()
                })
            });
        threads
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn ranks_with_a_thread_each_can_run_far_ahead_of_the_device() -> Result<()> {
    let mut rng = Rng(4);
    let kinds = [Kind::AllReduce, Kind::AllGather, Kind::Shift];
    let cases: Vec<_> = (0..200)
        .map(|_| Case::random(&mut rng, &kinds, 3, 40))
        .collect();
    run(crate::device(), 3, 120, cases.into_iter())
}

#[test]
#[ignore = "needs a GPU"]
fn a_hundred_thousand_mixed_calls_in_a_row_are_right() -> Result<()> {
    let mut rng = Rng(3);
    let kinds = [&REDUCING[..], &COPYING].concat();
    let cases: Vec<_> = (0..100_000)
        .map(|call| {
            Case::random(
                &mut rng,
                &kinds,
                5,
                if call % 16 == 0 { 1 << 20 } else { 1 << 13 },
            )
        })
        .collect();
    run(Device::gpu(0)?, 5, 5 << 20, cases.into_iter())
}

#[test]
#[ignore = "needs a GPU"]
fn counts_past_two_to_the_thirty_two_bytes_are_right() -> Result<()> {
    let count = (1 << 30) + 3;
    let kinds = [&REDUCING[..], &COPYING].concat();
    run(
        Device::gpu(0)?,
        2,
        2 * count,
        kinds.into_iter().map(move |kind| Case {
            kind,
            count,
            root: 1,
            in_place: false,
        }),
    )
}
