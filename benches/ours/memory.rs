//! Kernels that are bound by memory: those of the examples.

#[allow(dead_code, reason = "its `main` is the example's")]
#[path = "../../examples/sum.rs"]
mod sum;
#[allow(dead_code, reason = "its `main` is the example's")]
#[path = "../../examples/wide_saxpy.rs"]
mod wide_saxpy;

use crate::{Times, median, noise};
use warpsmith::prelude::*;

const LENGTH: usize = 1 << 28;

#[kernel]
fn fill(seed: u32, values: &mut [f32]) {
    for i in grid_stride(values.len()) {
        values[i] = noise(seed, i);
    }
}

fn random(device: &Device, seed: u32) -> warpsmith::Result<Buffer<f32>> {
    let mut values = device.zeros(LENGTH)?;
    fill::launch(device, Grid::cover(LENGTH / 16), seed, &mut values).map(|()| values)
}

/// The same method as `device_seconds` in compare.py.
fn device_seconds(device: &Device, mut work: impl FnMut() -> warpsmith::Result<()>) -> Times {
    const CALLS: u32 = 10;
    let mut batch = || {
        work()?;
        let start = device.as_stream().record()?;
        (0..CALLS).try_for_each(|_| work())?;
        Ok((device.as_stream().record()?.duration_since(&start)? / CALLS).as_secs_f64())
    };
    Ok(vec![median((0..15).map(|_| batch()).collect::<warpsmith::Result<_>>()?)])
}

pub fn saxpy(device: &Device) -> Times {
    let (x, mut y) = (random(device, 1)?, random(device, 2)?);
    wide_saxpy::saxpy(device, 1.5, &x, &mut y)?;
    let wrong = y
        .to_vec()?
        .iter()
        .enumerate()
        .position(|(i, y)| *y != (1.5 * f64::from(noise(1, i)) + f64::from(noise(2, i))) as f32);
    assert_eq!(wrong, None, "saxpy is wrong at this index");
    device_seconds(device, || wide_saxpy::saxpy(device, 1.5, &x, &mut y))
}

pub fn sum(device: &Device) -> Times {
    let (x, mut sum) = (random(device, 3)?, sum::Sum::new(device, LENGTH)?);
    sum.run(device, &x)?;
    let (found, exact) = (f64::from(sum.total.to_vec()?[0]), (0..LENGTH).map(|i| f64::from(noise(3, i))).sum::<f64>());
    assert!((found / exact - 1.0).abs() < 1e-6, "the sum is {found}, not {exact}");
    device_seconds(device, || sum.run(device, &x))
}
