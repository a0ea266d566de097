//! How the time to compile grows with a kernel's length.

use crate::Times;
use std::time::Instant;
use warpsmith::prelude::*;

#[kernel]
fn mix(values: &mut [u32], #[comptime] statements: u32) {
    let mut value = values[global_thread_index()];
    #[unroll]
    for step in 0..statements {
        value = value.rotate_left(5).wrapping_mul(2 * step + 3) ^ step;
    }
    values[global_thread_index()] = value;
}

/// For 1,000 and then 10,000 statements: the time to PTX, and the driver's time to load that.
pub fn unrolled(device: &Device) -> Times {
    mix::prepare(device, 1)?;
    let mut times = Vec::new();
    for statements in [1_000, 10_000] {
        let start = Instant::now();
        mix::compile(device.properties().arch, statements)?;
        let compiled = Instant::now();
        mix::prepare(device, statements)?;
        times.extend([compiled - start, compiled.elapsed()].map(|time| time.as_secs_f64()));

        let mut values = device.upload(&[7u32])?;
        mix::launch(device, Grid::new(1, 1), &mut values, statements)?;
        let expected = (0..statements).fold(7u32, |value, step| value.rotate_left(5).wrapping_mul(2 * step + 3) ^ step);
        assert_eq!(values.to_vec()?, [expected]);
    }
    Ok(times)
}
