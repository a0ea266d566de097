use warpsmith::prelude::*;

#[kernel]
fn heap_macro() {
    let _x = vec![1u32];
}

#[device]
fn trait_object(_f: &dyn Fn()) {}

#[device]
fn function_pointer(_f: fn()) {}

macro_rules! one {
    () => {
        1
    };
}

#[kernel]
fn unmarked_macro(x: &mut [u32]) {
    x[0] = one!();
}

macro_rules! double {
    ($value:expr) => {
        2 * $value
    };
}

#[kernel]
fn unmarked_macro_that_takes_an_expression(x: &mut [u32]) {
    x[0] = double!(1);
}

#[device]
macro_rules! here {
    () => {
        line!()
    };
}

#[kernel]
fn line_in_a_macro(x: &mut [u32]) {
    x[0] = here!();
}

#[kernel]
fn hidden_from_a_macro(x: &mut [u32]) {
    let value = 1;
    macro_rules! first {
        () => {
            value
        };
    }
    let r#value = value + 1;
    x[0] = first!() + value;
}

#[kernel]
fn unrolled_while(x: &mut [u32]) {
    #[unroll]
    while x[0] < 4 {
        x[0] += 1;
    }
}

#[kernel]
fn computed_format() {
    println!(concat!("a", file!()));
}

#[device]
macro_rules! first_kind {
    ($first:literal, $second:expr) => {
        1
    };
    ($first:expr, $second:expr) => {
        2
    };
}

macro_rules! forwarding_kernel {
    ($fragment:expr) => {
        #[kernel]
        fn forwards_a_fragment_and_a_variable(x: &mut [u32]) {
            macro_rules! inner {
                () => {
                    first_kind!($fragment, x)
                };
            }
            x[0] = inner!();
        }
    };
}

forwarding_kernel!(-1);

fn main() {}
