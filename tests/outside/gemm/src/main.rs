//! A copy of `warpsmith::ops`, built against the public interface alone.

// The copy names the crates that `warpsmith` is made of, and gets only what that exports.
extern crate warpsmith as half;
extern crate warpsmith as warpsmith_core;
extern crate warpsmith as warpsmith_device;
extern crate warpsmith as warpsmith_macros;
extern crate warpsmith as warpsmith_runtime;

#[allow(unused)]
mod ops;

use warpsmith::Autotuner;
use warpsmith::prelude::*;

fn main() -> warpsmith::Result<()> {
    let device = Device::open()?;
    let matrix = Layout::row_major((64, 64));
    let ones = device.upload(&[bf16::ONE; 64 * 64])?;
    let mut product = device.zeros::<f32>(64 * 64)?;
    let factor = ones.view(matrix)?;
    ops::gemm(&device, &factor, &factor, &mut product.view_mut(matrix)?)?;
    assert_eq!(product.to_vec()?, [64.0; 64 * 64]);
    Ok(())
}
