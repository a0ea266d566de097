//! The grid barrier, back to back.

use crate::{Times, device_seconds};
use warpsmith::prelude::*;

const ROUNDS: usize = 1000;

/// The bounds leave each thread 32 registers, so that 2,048 fit on an SM.
#[kernel(max_threads = 1024, min_blocks = 2)]
fn phases(barrier: &GlobalBarrier, count: &mut usize, rounds: u32, #[comptime] counts: bool) {
    for round in 0..rounds {
        if counts && global_thread_index() == round as usize * 7919 % global_thread_count() {
            *count += 1;
        }
        barrier.arrive_and_wait();
    }
}

pub fn phase(device: &Device, blocks: u32, threads: u32) -> Times {
    let barrier = GlobalBarrier::new(device)?;
    let mut count = device.zeros(1)?;
    let grid = Grid::new(blocks, threads).cooperative();
    phases::launch(device, grid, &barrier, &mut count, ROUNDS as u32, true)?;
    assert_eq!(count.to_vec()?, [ROUNDS], "the barrier lost an update");
    let times = device_seconds(device, || {
        phases::launch(device, grid, &barrier, &mut count, ROUNDS as u32, false)
    })?;
    Ok(vec![times[0] / ROUNDS as f64])
}
