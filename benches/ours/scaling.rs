//! How the time to compile grows with a kernel's length.

use crate::Times;
use std::time::Instant;
use warpsmith::prelude::*;

#[device]
#[derive(Clone, Copy)]
enum Statement {
    Arithmetic,
    Branch,
    CheckedLoad,
}

#[device]
fn chain(table: &[u32], statement: Statement, count: u32) -> u32 {
    let mut value = table[0];
    #[unroll]
    for step in 0..count {
        value = match statement {
            Statement::Arithmetic => value.rotate_left(5).wrapping_mul(2 * step + 3) ^ step,
            Statement::Branch if value.is_multiple_of(2) => (value / 2).wrapping_add(step),
            Statement::Branch => value.wrapping_mul(3).wrapping_add(1),
            Statement::CheckedLoad => value.wrapping_add(table[table[0] as usize + step as usize]),
        };
    }
    value
}

#[kernel]
fn run(table: &[u32], result: &mut u32, #[comptime] statement: Statement, #[comptime] count: u32) {
    *result = chain(table, statement, count);
}

/// The time to PTX for each kind of statement, for 1,000 and then 10,000 of it. Last, the driver's
/// time to load the two arithmetic kernels.
pub fn unrolled(device: &Device) -> Times {
    const COUNTS: [u32; 2] = [1_000, 10_000];
    let mut times = Vec::new();
    run::prepare(device, Statement::Arithmetic, 1)?;
    for statement in [
        Statement::Arithmetic,
        Statement::Branch,
        Statement::CheckedLoad,
    ] {
        for count in COUNTS {
            let start = Instant::now();
            run::compile(device.properties().arch, statement, count)?;
            times.push(start.elapsed().as_secs_f64());
        }
    }
    let seed = device.upload(&[7])?;
    let mut result = device.zeros(1)?;
    for count in COUNTS {
        let start = Instant::now();
        run::prepare(device, Statement::Arithmetic, count)?;
        times.push(start.elapsed().as_secs_f64());
        run::launch(
            device,
            Grid::new(1, 1),
            &seed,
            &mut result,
            Statement::Arithmetic,
            count,
        )?;
        assert_eq!(
            result.to_vec()?,
            [chain(&[7], Statement::Arithmetic, count)]
        );
    }
    Ok(times)
}
