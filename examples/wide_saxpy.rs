//! `y += a * x` at the speed of memory.
//!
//! With 4 bytes to a thread, too few loads are in flight to fill the bus. So each thread takes a
//! vector of four floats, which is one 16-byte access. The buffers must start on a 16-byte
//! boundary, as whole ones do.
//!
//! `cargo run --release --example wide_saxpy`

use warpsmith::prelude::*;

#[kernel]
fn wide_saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let (x, x_rest) = x.as_vectors::<4>();
    let (y, y_rest) = y.as_vectors_mut::<4>();
    let i = global_thread_index();
    if i < y.len() {
        let from = x[i];
        let to = y[i];
        y[i] = std::array::from_fn(|lane| a.mul_add(from[lane], to[lane]));
    }
    if i < y_rest.len() {
        y_rest[i] = a.mul_add(x_rest[i], y_rest[i]);
    }
}

/// Queues `y += a * x`.
pub fn saxpy(
    device: &Device,
    a: f32,
    x: &Buffer<f32>,
    y: &mut Buffer<f32>,
) -> warpsmith::Result<()> {
    wide_saxpy::launch(device, Grid::cover(y.len().div_ceil(4)), a, x, y)
}

fn main() -> warpsmith::Result<()> {
    let device = Device::open()?;
    let values: Vec<f32> = (0..10_003u16).map(f32::from).collect();
    let x = device.upload(&values)?;
    let mut y = device.upload(&values)?;
    saxpy(&device, 2.0, &x, &mut y)?;
    assert!(y.to_vec()?.iter().zip(&values).all(|(y, x)| *y == 3.0 * x));
    println!("all {} elements are right", y.len());
    Ok(())
}
