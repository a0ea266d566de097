//! The time from a kernel's first launch to its result.

use crate::{Times, driver, noise};
use std::time::Instant;
use warpsmith::prelude::*;

const THREADS: usize = 128;
/// One 16-byte access.
const LANES: usize = 8;

/// Like Triton's: one block of 128 threads holds a row in registers, with approximate maths.
#[kernel(max_threads = THREADS, fast_math)]
fn softmax_rows(x: &[bf16], y: &mut [bf16], #[comptime] columns: usize) {
    let vectors = columns / LANES;
    let thread = thread_idx().x as usize % THREADS;
    let this_row = block_idx().x as usize * vectors..(block_idx().x as usize + 1) * vectors;
    let x = &x.as_vectors::<LANES>().0[this_row.clone()];
    let y = &mut y.as_vectors_mut::<LANES>().0[this_row];
    let row = register_slice([0.0f32; LANES], vectors / THREADS);

    let mut largest = f32::NEG_INFINITY;
    let mut total = 0.0;
    #[unroll]
    for (step, part) in row.iter_mut().enumerate() {
        *part = x[thread + step * THREADS].map(bf16::to_f32);
        largest = part.iter().copied().fold(largest, f32::max);
    }
    let largest = block::reduce(largest, f32::max);
    #[unroll]
    for part in row.iter_mut() {
        *part = part.map(|value| (value - largest).exp());
        total += part.iter().sum::<f32>();
    }
    let total = block::reduce(total, |a, b| a + b);
    #[unroll]
    for (step, part) in row.iter().enumerate() {
        y[thread + step * THREADS] = part.map(|value| bf16::from_f32(value / total));
    }
}

/// The process's first kernel, which also opens LLVM, and then another specialisation.
pub fn softmax(device: &Device) -> Times {
    driver::load(driver::EMPTY, "empty")?;
    let times = [1024, 4096].into_iter().map(|columns| {
        let values: Vec<_> = (0..columns)
            .map(|i| bf16::from_f32(4.0 * noise(4, i)))
            .collect();
        let x = device.upload(&values)?;
        let mut y = device.zeros::<bf16>(columns)?;
        let start = Instant::now();
        softmax_rows::launch(device, Grid::new(1, THREADS), &x, &mut y, columns)?;
        device.synchronize()?;
        let seconds = start.elapsed().as_secs_f64();

        let total: f64 = values.iter().map(|value| value.to_f64().exp()).sum();
        let close = |(found, value): (&bf16, &bf16)| {
            (found.to_f64() * total / value.to_f64().exp() - 1.0).abs() < 1e-2
        };
        assert!(
            y.to_vec()?.iter().zip(&values).all(close),
            "the softmax is wrong"
        );
        Ok(seconds)
    });
    times.collect()
}
