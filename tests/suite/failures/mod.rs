//! A failure follows the data, reaches whoever launched it, and leaves other work alone.

mod context;
mod model;
mod overlaps;
mod owners;
mod sharing;
mod spoiling;
mod threads;
mod waits;

use warpsmith::prelude::*;

/// Writes ones. Unless `code` is 0 it panics after the first.
#[kernel]
fn fill(out: &mut [u32], code: u32) {
    for value in out {
        *value = 1;
        assert!(code == 0, "failure {code}.");
    }
}

#[kernel]
fn add_up(values: &[u32], total: &mut u32) {
    *total = values.iter().sum();
}

fn one() -> Grid {
    Grid::new(1, 1)
}
