//! Collectives, with every rank on one device.

mod failures;
mod fused;
mod model;
mod results;
mod stress;
mod weakening;

use std::time::Duration;
use warpsmith::Result;
use warpsmith::collective::{Communicator, Options, Tuning};
use warpsmith::prelude::*;

/// So small that a few kilobytes go round every FIFO, outgrow the flagged area and see it wiped.
const TINY: Tuning = Tuning {
    slot_bytes: 2048,
    flagged_bytes: 8192,
    wipe_period: 4,
    threads: 32,
    units_per_block: 16,
    one_shot_bytes: 1024,
};

fn options() -> Options {
    Options::new().timeout(Duration::from_secs(20))
}

fn tiny() -> Options {
    // SAFETY: the sizes are multiples of 2 KiB.
    unsafe { options().channels(2).tuning(TINY) }
}

fn connect(device: &Device, ranks: usize, options: Options) -> Result<Vec<Communicator>> {
    options.connect(&(0..ranks).map(|_| device.stream()).collect::<Result<Vec<_>>>()?)
}

/// SplitMix64.
#[device]
fn mix(seed: u64) -> u64 {
    let seed = seed.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let seed = (seed ^ seed >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let seed = (seed ^ seed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    seed ^ seed >> 31
}

#[derive(Clone)]
struct Rng(u64);

impl Rng {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = mix(self.0);
        self.0 as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
