//! Tiles through a `cp.async` pipeline.

use crate::memory::{LENGTH, random};
use crate::{Times, device_seconds, noise};
use warpsmith::prelude::*;

const THREADS: usize = 256;
/// In vectors of four.
const TILE: usize = 1024;
const STAGES: usize = 3;

/// Adds each tile to its mirror image, so that every thread needs what another copied.
#[kernel(max_threads = THREADS)]
fn mirror_tiles(x: &[f32], y: &mut [f32]) {
    let x = x.as_vectors::<4>().0.as_chunks::<TILE>().0;
    let y = y.as_vectors_mut::<4>().0.as_chunks_mut::<TILE>().0;
    let block = block_idx().x as usize;
    let blocks = grid_dim().x as usize;
    let thread = thread_idx().x as usize % THREADS;
    Pipeline::new(STAGES, TILE).run(
        x.len().saturating_sub(block).div_ceil(blocks),
        |tile, stage| {
            let source = &x[block + tile * blocks];
            #[unroll]
            for step in 0..TILE / THREADS {
                stage.copy(step * THREADS + thread, &source[step * THREADS + thread]);
            }
        },
        |tile, values| {
            let target = &mut y[block + tile * blocks];
            #[unroll]
            for step in 0..TILE / THREADS {
                let i = step * THREADS + thread;
                let a = values[i];
                let b = values[TILE - 1 - i];
                target[i] = std::array::from_fn(|lane| a[lane] + b[lane]);
            }
        },
    );
}

pub fn tiles(device: &Device) -> Times {
    let x = random(device, 5)?;
    let mut y = device.zeros(LENGTH)?;
    let grid = Grid::new(mirror_tiles::max_resident_blocks(device, THREADS)?, THREADS);
    mirror_tiles::launch(device, grid, &x, &mut y)?;
    let wrong = y
        .to_vec()?
        .iter()
        .enumerate()
        .position(|(i, y)| *y != noise(5, i) + noise(5, i ^ ((TILE - 1) * 4)));
    assert_eq!(wrong, None, "the tiles are wrong at this index");
    device_seconds(device, || mirror_tiles::launch(device, grid, &x, &mut y))
}
