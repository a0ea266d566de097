//! The parts of `core` beyond everyday numbers and iterators.
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each is the subject of its test"
)]

mod atomics;
mod borrows;
mod hashing;
mod memory;
mod numbers;
mod operators;
mod slices;
mod text;

use warpsmith::prelude::*;

/// A number that depends on each item and on their order.
#[device]
fn digest(items: impl Iterator<Item = u64>) -> u64 {
    items.fold(1, |sum, item| sum.wrapping_mul(1_000_003) ^ item)
}

#[device]
fn digest_of(bytes: &[u8]) -> u64 {
    digest(bytes.iter().map(|byte| *byte as u64))
}
