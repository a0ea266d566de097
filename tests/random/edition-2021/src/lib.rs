//! The random programs of edition 2021, and what those of both editions call.
#![allow(missing_docs, reason = "only generated code uses it")]

pub mod support;

use support::Input;
use warpsmith::prelude::*;

/// A program that has been built, for the host and for the device.
pub struct Built {
    pub seed: u64,
    pub on_host: fn(Input, &mut u64) -> Option<u8>,
    pub on_device: fn(&Stream, Grid, &Buffer<Input>, &mut Buffer<u64>) -> warpsmith::Result<()>,
}

/// In this edition the second note outlasts the `else`, even if the pattern is known to fail.
#[kernel]
pub fn temporary_of_a_failed_if_let(hashes: &mut [u64]) {
    let hash = hashes.as_mut_ptr();
    if let Some(_note) = (support::note(hash, 1), support::note(hash, 2))
        .0
        .unless(true)
    {
        hashes[0] = 0;
    } else {
        support::note(hash, 3);
    }
}

/// An `if` of this edition, for a condition of another.
#[device]
#[macro_export]
macro_rules! if_of_2021 {
    ($($rest:tt)*) => { if $($rest)* };
}

/// In this edition a block's value keeps its temporaries until after the variables. None of these
/// blocks has a value, so each drops its second note first.
#[device]
#[allow(
    unused_macros,
    dead_code,
    clippy::match_single_binding,
    reason = "they are the subject"
)]
pub fn statements_before_nothing(hash: *mut u64) {
    macro_rules! nothing {
        () => {};
    }
    {
        let _first = support::note(hash, 1);
        match &support::note(hash, 2) {
            _ => {}
        }
        nothing!();
    }
    {
        let _first = support::note(hash, 3);
        match &support::note(hash, 4) {
            _ => {}
        }
        macro_rules! unused {
            () => {};
        }
    }
    let _first = support::note(hash, 5);
    match &support::note(hash, 6) {
        _ => {}
    }
    fn item() {}
}

#[kernel]
pub fn run_statements_before_nothing(hash: &mut u64) {
    statements_before_nothing(hash);
}

#[allow(warnings, clippy::all, arithmetic_overflow)]
pub mod programs {
    use crate::support::*;
    use crate::Built;

    include!(concat!(env!("OUT_DIR"), "/programs.rs"));
}
