use warpsmith::prelude::*;

#[device]
struct Counter(u32);

impl Counter {
    fn value(&self) -> u32 {
        self.0
    }
}

#[kernel]
fn unmarked_method(counter: Counter, x: &mut [u32]) {
    x[0] = counter.value();
}

#[kernel]
fn unsupported_method(x: &mut [u32]) {
    x.sort();
}

#[kernel]
fn heap(x: &mut [u32]) {
    x[0] = *Box::new(1);
    let _copy = x.to_vec();
    let _squares: Vec<u32> = x.iter().map(|value| value * value).collect();
    let _empty = Vec::<u32>::new();
}

struct Unmarked(u32);

#[kernel]
fn unmarked_struct(x: &mut [u32]) {
    x[0] = Unmarked(1).0;
}

#[device]
fn double(x: u32) -> u32 {
    2 * x
}

#[kernel]
fn too_many_arguments(x: &mut [u32]) {
    x[0] = double(1, 2);
}

fn main() {}
