//! An all-reduce among ranks that share a device, first as a call and then fused into a kernel.
//!
//! ```text
//! cargo run --release --example ring_all_reduce
//! ```
//!
//! The work is the end of a tensor-parallel layer. Each rank has a slice of the weights, so its
//! product is a partial sum of every output. The sums are added across the ranks, and each row is
//! then normalised. Fused, a row stays in shared memory from the product, round the ring, to the
//! norm.

use warpsmith::Result;
use warpsmith::collective::{Communicator, Protocol, ReduceOp};
use warpsmith::prelude::*;

const RANKS: usize = 4;
const ROWS: usize = 16;
const WIDTH: usize = 256;
/// How many inputs of a row each rank has.
const DEPTH: usize = 8;

type Row = [f32; WIDTH];

/// This rank's share of one output. A block has a thread for each column.
#[device]
fn partial_sum(inputs: &[f32; DEPTH], weights: &[Row; DEPTH]) -> f32 {
    inputs
        .iter()
        .zip(weights)
        .map(|(input, row)| input * row[block::thread_rank()])
        .sum()
}

#[device]
fn normalised(value: f32) -> f32 {
    value / (block::reduce(value * value, |a, b| a + b) / WIDTH as f32).sqrt()
}

#[kernel]
fn multiply(inputs: &[[f32; DEPTH]], weights: &[Row; DEPTH], output: &mut [f32]) {
    output[global_thread_index()] = partial_sum(&inputs[block::index()], weights);
}

#[kernel]
fn normalise(output: &mut [f32]) {
    output[global_thread_index()] = normalised(output[global_thread_index()]);
}

/// All three in one kernel. Each block is a channel of the ring, and takes every so many rows.
#[kernel]
fn fused(
    ranks: &Communicator,
    inputs: &[[f32; DEPTH]],
    weights: &[Row; DEPTH],
    output: &mut [f32],
) {
    let sums = shared_array::<f32, WIDTH>();
    let column = block::thread_rank();
    ranks.with_channel(Protocol::Flagged, inputs.len() as u64, |channel| {
        for row in (block::index()..inputs.len()).step_by(block::count()) {
            sums[column] = partial_sum(&inputs[row], weights);
            channel.all_reduce(sums, &ReduceOp::Sum)?;
            output[row * WIDTH + column] = normalised(sums[column]);
        }
        Ok(())
    });
}

fn main() -> Result<()> {
    let device = Device::open()?;
    let streams = (0..RANKS)
        .map(|_| device.stream())
        .collect::<Result<Vec<_>>>()?;
    let ranks = Communicator::connect(&streams)?;

    // Small whole numbers, so that the sums are exact in any order.
    let number = |seed: usize| (seed * seed % 11) as f32 - 4.0;
    let mut layers = Vec::new();
    for rank in 0..RANKS {
        let inputs: [[f32; DEPTH]; ROWS] =
            std::array::from_fn(|row| std::array::from_fn(|k| number(row + 3 * k + rank)));
        let weights: [Row; DEPTH] =
            std::array::from_fn(|k| std::array::from_fn(|column| number(column + k * rank)));
        layers.push((
            device.upload(&inputs)?,
            device.upload(&weights)?,
            device.zeros(ROWS * WIDTH)?,
            device.zeros(ROWS * WIDTH)?,
        ));
    }

    let mut layer = |rank: &Communicator| {
        let stream = rank.stream();
        let (inputs, weights, apart, together) = &mut layers[rank.rank()];
        multiply::launch(stream, Grid::new(ROWS, WIDTH), inputs, weights, apart)?;
        rank.all_reduce_in_place(apart, ReduceOp::Sum)?;
        normalise::launch(stream, Grid::new(ROWS, WIDTH), apart)?;
        fused::launch(
            stream,
            Grid::new(ROWS.min(rank.channel_count()), WIDTH),
            rank,
            inputs,
            weights,
            together,
        )
    };
    // Loading a kernel waits for those that are running, and rank 0's would be waiting for the
    // other ranks.
    ranks
        .iter()
        .try_for_each(|rank| rank.stream().rehearse(|| layer(rank)))?;
    ranks.iter().try_for_each(layer)?;

    let first = layers[0].2.to_vec()?;
    for (.., apart, together) in &layers {
        assert!(apart.to_vec()? == first && together.to_vec()? == first);
    }
    println!(
        "{RANKS} ranks on {} agree, fused or not: the first row starts {:.3?}",
        device.properties().name,
        &first[..4]
    );
    Ok(())
}
