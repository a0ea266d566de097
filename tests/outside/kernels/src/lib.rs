#![no_std]

use warpsmith::prelude::*;

#[device]
pub trait Step {
    fn step(value: u32) -> u32;
}

#[device]
pub struct Grow;

#[device]
impl Step for Grow {
    fn step(value: u32) -> u32 {
        helper(value)
    }
}

const FACTOR: u32 = 2;

#[device]
fn helper(value: u32) -> u32 {
    assert!(value < 1000, "{value} is too large");
    if value == 999 {
        panic!("so is this");
    }
    FACTOR * value + 1
}

#[kernel]
pub fn apply<S: Step>(value: &mut u32) {
    *value = S::step(*value);
}
