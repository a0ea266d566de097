//! Functions that fail when they run, or that a kernel cannot call.

use warpsmith_link::export;

#[export]
pub fn element(numbers: &[u32], index: usize) -> u32 {
    numbers[index] // out of bounds
}

#[export]
pub fn complain(value: u32) {
    assert!(value == 0, "größe {value:#06x} {:-<400}", "");
}

fn put(cell: &mut u32, value: u32) {
    _ = core::mem::replace(cell, value); // races
}

#[export]
pub fn set_first(numbers: &mut [u32], value: u32) {
    put(&mut numbers[0], value); // leads to the race
}

/// Both layouts have the same size and offsets.
#[export]
#[repr(C)]
pub struct TwoFaced {
    #[cfg(target_arch = "nvptx64")]
    pub value: f32,
    #[cfg(not(target_arch = "nvptx64"))]
    pub value: u32,
}

#[export]
pub fn two_faced(given: &TwoFaced) -> f64 {
    given.value.into()
}

#[cfg(not(target_arch = "nvptx64"))]
#[export]
pub fn only_on_host() {}

#[export]
pub fn process() -> i32 {
    unsafe extern "C" {
        safe fn getpid() -> i32;
    }
    getpid()
}
