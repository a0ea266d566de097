//! A sum of `f32` among ranks that share the GPU, replayed from graphs.

use crate::{Times, median, noise};
use std::time::Instant;
use warpsmith::Result;
use warpsmith::collective::{Algorithm, Communicator, ReduceOp};
use warpsmith::prelude::*;

const SIZES: [usize; 5] = [1 << 10, 64 << 10, 1 << 20, 16 << 20, 256 << 20];
const CALLS: u32 = 20;

#[kernel]
fn fill(x: &mut [f32], seed: u32) {
    grid_stride(x.len()).for_each(|i| x[i] = noise(seed, i));
}

#[kernel]
fn verify(sums: &[f32], ranks: u32) {
    grid_stride(sums.len()).for_each(|i| {
        assert!((sums[i] - (0..ranks).map(|rank| noise(rank, i)).sum::<f32>()).abs() < 1e-5)
    });
}

/// From the first graph's launch until the last has ended, for each call.
fn seconds(device: &Device, ranks: &[Communicator], bytes: usize) -> Result<f64> {
    let mut outputs = Vec::new();
    let mut graphs = Vec::new();
    let grid = Grid::new(1024, 256);
    for (seed, rank) in (0..).zip(ranks) {
        let mut input = device.zeros(bytes / 4)?;
        let mut output = device.zeros(bytes / 4)?;
        fill::launch(device, grid, &mut input, seed)?;
        graphs.push(rank.stream().capture(|| {
            (0..CALLS).try_for_each(|_| rank.all_reduce(&input, &mut output, ReduceOp::Sum))
        })?);
        outputs.push(output);
    }
    let replay = || {
        device.synchronize()?;
        let start = Instant::now();
        graphs.iter().try_for_each(|graph| graph.launch())?;
        ranks
            .iter()
            .try_for_each(|rank| rank.stream().synchronize())?;
        Ok((start.elapsed() / CALLS).as_secs_f64())
    };
    replay()?;
    outputs
        .iter()
        .try_for_each(|output| verify::launch(device, grid, output, ranks.len() as u32))?;
    (0..15).map(|_| replay()).collect::<Result<_>>().map(median)
}

/// The time of a call at each size round the ring, then the same by the automatic choice, and last
/// that of connecting.
pub fn sum(device: &Device, ranks: usize) -> Times {
    let streams = (0..ranks)
        .map(|_| device.stream())
        .collect::<Result<Vec<_>>>()?;
    let mut ranks = Communicator::connect(&streams)?;
    let mut times = Vec::new();
    assert!(ranks.len() * ranks[0].channel_count() <= 128);
    for algorithm in [Algorithm::Ring, Algorithm::Automatic] {
        ranks
            .iter_mut()
            .for_each(|rank| rank.set_algorithm(algorithm));
        times.extend(
            SIZES
                .into_iter()
                .map(|bytes| seconds(device, &ranks, bytes))
                .collect::<Result<Vec<_>>>()?,
        );
    }
    let connect = |_| {
        let start = Instant::now();
        Communicator::connect(&streams).map(|_ranks| start.elapsed().as_secs_f64())
    };
    times.push(median((0..5).map(connect).collect::<Result<_>>()?));
    Ok(times)
}
