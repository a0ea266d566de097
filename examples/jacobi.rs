//! Heat in a square plate by Jacobi's method, as one persistent kernel and as one launch for each
//! step.
//!
//! A step replaces each inner cell by the mean of its neighbours, and must see the whole of the
//! step before. Ending the kernel is one way to wait for that. A grid barrier is another, and for a
//! small plate costs a fraction as much.
//!
//! `cargo run --release --example jacobi [PAIRS OF STEPS]`

use std::num::NonZeroU16;
use std::time::Duration;
use warpsmith::prelude::*;

const THREADS: usize = 1024;

#[device]
fn relax(old: &[f32], cell: usize, side: usize) -> f32 {
    let row = cell / side;
    let column = cell % side;
    if (1..side - 1).contains(&row) && (1..side - 1).contains(&column) {
        0.25 * (old[cell - side] + old[cell - 1] + old[cell + 1] + old[cell + side])
    } else {
        old[cell]
    }
}

#[device]
fn step(old: &[f32], new: &mut [f32], side: usize) {
    for cell in grid_stride(side * side) {
        new[cell] = relax(old, cell, side);
    }
}

#[kernel(max_threads = THREADS)]
fn one_step(old: &[f32], new: &mut [f32], #[comptime] side: usize) {
    step(old, new, side);
}

#[kernel(max_threads = THREADS, min_blocks = 1)]
fn all_steps(
    barrier: &GlobalBarrier,
    plate: &mut [f32],
    spare: &mut [f32],
    pairs: u32,
    #[comptime] side: usize,
) {
    for _ in 0..pairs {
        step(plate, spare, side);
        barrier.arrive_and_wait();
        step(spare, plate, side);
        barrier.arrive_and_wait();
    }
}

/// Solves from `start`, once to warm up and once more on the clock.
fn timed(
    device: &Device,
    start: &[f32],
    solve: impl Fn(&mut Buffer<f32>, &mut Buffer<f32>) -> warpsmith::Result<()>,
) -> warpsmith::Result<(Vec<f32>, Duration)> {
    let mut plate = device.upload(start)?;
    let mut spare = device.zeros(start.len())?;
    solve(&mut plate, &mut spare)?;
    plate.copy_from_slice(start)?;
    let begin = device.record()?;
    solve(&mut plate, &mut spare)?;
    let time = device.record()?.duration_since(&begin)?;
    Ok((plate.to_vec()?, time))
}

fn main() -> warpsmith::Result<()> {
    let device = Device::open()?;
    let (side, pairs) = if device.properties().is_simulator {
        (48, 5)
    } else {
        (360, 2000)
    };
    let given = std::env::args().nth(1).map(|pairs| {
        pairs
            .parse::<NonZeroU16>()
            .expect("expected 1 to 65535 pairs of steps")
    });
    let pairs = given.map_or(pairs, |pairs| pairs.get().into());
    let blocks = usize::div_ceil(side * side, THREADS)
        .min(all_steps::max_resident_blocks(&device, THREADS, side)? as usize);
    let grid = Grid::new(blocks, THREADS);
    let barrier = GlobalBarrier::new(&device)?;
    let hot_edge: Vec<f32> = (0..side * side)
        .map(|cell| if cell < side { 100.0 } else { 0.0 })
        .collect();

    let persistent = timed(&device, &hot_edge, |plate, spare| {
        all_steps::launch(
            &device,
            grid.cooperative(),
            &barrier,
            plate,
            spare,
            pairs,
            side,
        )
    })?;
    let relaunched = timed(&device, &hot_edge, |plate, spare| {
        (0..pairs).try_for_each(|_| {
            one_step::launch(&device, grid, plate, spare, side)?;
            one_step::launch(&device, grid, spare, plate, side)
        })
    })?;

    // The host runs the same function, and gets the same bits.
    let expected = (0..2 * pairs).fold(hot_edge, |old, _| {
        (0..old.len()).map(|cell| relax(&old, cell, side)).collect()
    });
    assert!(persistent.0 == expected && relaunched.0 == expected);
    println!(
        "{} steps on a plate of {side} × {side}, on {}",
        2 * pairs,
        device.properties().name
    );
    if device.properties().is_simulator {
        println!("both ways agree with the host; the simulator's times mean nothing");
    } else {
        println!(
            "one persistent kernel: {:.2?} a step",
            persistent.1 / (2 * pairs)
        );
        println!(
            "one launch a step:     {:.2?} a step",
            relaunched.1 / (2 * pairs)
        );
    }
    Ok(())
}
