use warpsmith::prelude::*;

#[kernel]
struct NotAFunction;

#[kernel]
fn returns_a_value() -> u32 {
    1
}

#[kernel]
fn anonymous_type(_x: impl Scalar) {}

#[kernel]
fn known_reference(#[comptime] _x: &[f32]) {}

#[kernel(threads = 32)]
fn unknown_option() {}

#[kernel(min_blocks = 2)]
fn half_of_the_bounds() {}

#[kernel]
fn heap_parameter(_x: Vec<f32>) {}

#[kernel]
fn slice_of_heap_values(_x: &[String]) {}

#[device]
fn known_outside_a_kernel(#[comptime] _n: usize) {}

#[device]
async fn asynchronous() {}

#[device(inline)]
fn unknown_device_option() {}

#[device]
static NOT_MARKABLE: u32 = 0;

#[kernel]
fn reference_inside_a_value(_x: Option<&[f32]>) {}

fn main() {}
