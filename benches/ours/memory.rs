//! Kernels that are bound by memory: those of the examples.

#[allow(dead_code, reason = "its `main` is the example's")]
#[path = "../../examples/sum.rs"]
mod sum;
#[allow(dead_code, reason = "its `main` is the example's")]
#[path = "../../examples/wide_saxpy.rs"]
mod wide_saxpy;

use crate::{Times, device_seconds, noise};
use warpsmith::prelude::*;

pub const LENGTH: usize = 1 << 28;

#[kernel]
fn fill(seed: u32, values: &mut [f32]) {
    for i in grid_stride(values.len()) {
        values[i] = noise(seed, i);
    }
}

pub fn random(device: &Device, seed: u32) -> warpsmith::Result<Buffer<f32>> {
    let mut values = device.zeros(LENGTH)?;
    fill::launch(device, Grid::cover(LENGTH / 16), seed, &mut values).map(|()| values)
}

pub fn saxpy(device: &Device) -> Times {
    let x = random(device, 1)?;
    let mut y = random(device, 2)?;
    wide_saxpy::saxpy(device, 1.5, &x, &mut y)?;
    let wrong =
        y.to_vec()?.iter().enumerate().position(|(i, y)| {
            *y != (1.5 * f64::from(noise(1, i)) + f64::from(noise(2, i))) as f32
        });
    assert_eq!(wrong, None, "saxpy is wrong at this index");
    device_seconds(device, || wide_saxpy::saxpy(device, 1.5, &x, &mut y))
}

pub fn sum(device: &Device) -> Times {
    let x = random(device, 3)?;
    let mut sum = sum::Sum::new(device, LENGTH)?;
    sum.run(device, &x)?;
    let found = f64::from(sum.total.to_vec()?[0]);
    let exact = (0..LENGTH).map(|i| f64::from(noise(3, i))).sum::<f64>();
    assert!(
        (found / exact - 1.0).abs() < 1e-6,
        "the sum is {found}, not {exact}"
    );
    device_seconds(device, || sum.run(device, &x))
}
