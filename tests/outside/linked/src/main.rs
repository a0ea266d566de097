//! Prints what a kernel gets from an exported function, for the test of the disk cache.

use warpsmith::prelude::*;

#[kernel]
fn apply(value: &mut u32) {
    *value = linked::step(*value);
}

fn main() -> warpsmith::Result<()> {
    let device = Device::open()?;
    let mut value = device.upload(&[10])?;
    apply::launch(&device, Grid::new(1, 1), &mut value)?;
    println!("{}", value.to_vec()?[0]);
    Ok(())
}
