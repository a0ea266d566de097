//! Our side of `benches/compare.py`, which describes the method. `bench CASE` checks one case's result, and then prints
//! its time in seconds. Where the peer is the bare driver, the peer's time follows.

mod compile;
mod driver;
mod launch;
mod memory;
mod scaling;

use std::error::Error;
use warpsmith::prelude::*;

type Times = Result<Vec<f64>, Box<dyn Error>>;

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Seeded values in `0..1`.
#[device]
fn noise(seed: u32, index: usize) -> f32 {
    let mixed = (index as u64).wrapping_add(u64::from(seed) << 40).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 40) as f32 / (1 << 24) as f32
}

fn run(case: &str) -> Times {
    let device = Device::gpu(0)?;
    match case {
        "saxpy" => memory::saxpy(&device),
        "sum" => memory::sum(&device),
        "launch-empty" => launch::empty(&device),
        "launch-buffers" => launch::buffers(&device),
        "scaling" => scaling::unrolled(&device),
        "compile" => compile::softmax(&device),
        _ => Err(format!("there is no case `{case}`; run benches/compare.py instead").into()),
    }
}

fn main() {
    match run(&std::env::args().nth(1).unwrap_or_default()) {
        Ok(times) => times.iter().for_each(|time| println!("{time}")),
        Err(error) => {
            eprintln!("{error}");
            std::process::exit(1);
        }
    }
}
