//! The smallest whole program: `y += a * x`, one thread for each element.
//!
//! `cargo run --example saxpy`

use warpsmith::prelude::*;

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_thread_index();
    if i < y.len() {
        y[i] += a * x[i];
    }
}

fn main() -> warpsmith::Result<()> {
    let device = Device::open()?; // the GPU, or the simulator where there is none
    let x = device.upload(&[1.0f32, 2.0, 3.0])?;
    let mut y = device.zeros::<f32>(3)?;
    saxpy::launch(&device, Grid::cover(3), 2.0, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
    println!("y = {:?}, on {}", y.to_vec()?, device.properties().name);
    Ok(())
}
