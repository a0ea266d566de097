use warpsmith::prelude::*;

#[device]
#[allow(non_snake_case)]
fn variable_in_capitals(a: Option<u32>) -> u32 {
    if let Some(N) = a { N } else { 0 }
}

fn main() {}
