use warpsmith::Result;
use warpsmith::prelude::*;

#[kernel]
fn scale(a: f32, x: &[f32], y: &mut [f32]) {
    y[0] = a * x[0];
}

fn wrong_element_type(device: &Device, x: Buffer<u32>, mut y: Buffer<f32>) -> Result<()> {
    scale::launch(device, Grid::cover(1), 2.0, &x, &mut y)
}

fn host_memory(device: &Device, x: Buffer<f32>, mut y: Vec<f32>) -> Result<()> {
    scale::launch(device, Grid::cover(1), 2.0, &x, &mut y)
}

fn host_slice(device: &Device, x: &[f32], mut y: Buffer<f32>) -> Result<()> {
    scale::launch(device, Grid::cover(1), 2.0, x, &mut y)
}

fn shared_for_mutable(device: &Device, x: Buffer<f32>, y: Buffer<f32>) -> Result<()> {
    scale::launch(device, Grid::cover(1), 2.0, &x, &y)
}

fn wrong_scalar(device: &Device, a: f64, x: Buffer<f32>, mut y: Buffer<f32>) -> Result<()> {
    scale::launch(device, Grid::cover(1), a, &x, &mut y)
}

fn one_buffer_as_both(device: &Device, mut y: Buffer<f32>) -> Result<()> {
    scale::launch(device, Grid::cover(1), 2.0, &y, &mut y)
}

fn dropped_under_a_slice(device: &Device, x: Buffer<f32>, mut y: Buffer<f32>) -> Result<()> {
    let part = x.slice(..1)?;
    drop(x);
    scale::launch(device, Grid::cover(1), 2.0, &part, &mut y)
}

fn read_under_a_mutable_slice(device: &Device, x: Buffer<f32>, mut y: Buffer<f32>) -> Result<()> {
    let mut part = y.slice_mut(..1)?;
    y.to_vec()?;
    scale::launch(device, Grid::cover(1), 2.0, &x, &mut part)
}

fn main() {}
