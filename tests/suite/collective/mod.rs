//! Collectives, with every rank on one device.

mod failures;
mod fused;
mod model;
mod results;
mod stress;
mod weakening;

use crate::random::{Rng, mix};
use std::time::Duration;
use warpsmith::Result;
use warpsmith::collective::{Communicator, Options, Tuning};
use warpsmith::prelude::*;

/// So small that a few kilobytes go round every FIFO, outgrow the LL buffer and see it wiped.
const TINY: Tuning = Tuning {
    slot_bytes: 2048,
    ll_bytes: 8192,
    wipe_period: 4,
    threads: 32,
    units_per_block: 16,
    one_shot_bytes: 1024,
    staging_bytes: 1024,
};

fn options() -> Options {
    Options::new().timeout(Duration::from_secs(20))
}

fn tiny() -> Options {
    // SAFETY: the sizes are multiples of 2 KiB.
    unsafe { options().channels(2).tuning(TINY) }
}

fn connect(device: &Device, ranks: usize, options: Options) -> Result<Vec<Communicator>> {
    options.connect(
        &(0..ranks)
            .map(|_| device.stream())
            .collect::<Result<Vec<_>>>()?,
    )
}
