//! From a short FlashAttention to the library's, in three steps.
//!
//! Each computes `softmax(q kᵀ / √128) v` in `bf16`, for tensors of (length, 128, heads) of any
//! length. Read the files in order. The library's own kernel goes on from the last: its blocks stay
//! on their SMs, and most of its tiles need no maximum.
//!
//! `cargo run --release --example attention`. Steps 2 and 3 need Hopper, or the simulator, whose
//! times mean nothing.

mod step1_tiles;
mod step2_hopper;
mod step3_overlap;

use warpsmith::prelude::*;
use warpsmith::{Result, TensorView, TensorViewMut, Timer, ops};

/// How many elements a head has.
const SIZE: usize = 128;

type Step = fn(&Device, [TensorView<bf16>; 3], TensorViewMut<bf16>) -> Result<()>;

/// Each with whether it needs Hopper.
const STEPS: [(&str, Step, bool); 4] = [
    ("1: tiles and an online softmax", step1_tiles::launch, false),
    ("2: TMA, wgmma and a producer", step2_hopper::launch, true),
    (
        "3: the softmax under the products",
        step3_overlap::launch,
        true,
    ),
    ("ops::attention", library, false),
];

fn library(
    device: &Device,
    inputs: [TensorView<bf16>; 3],
    mut output: TensorViewMut<bf16>,
) -> Result<()> {
    let layout = Layout::from_modes(&[2, 0, 1].map(|mode| output.layout().mode(mode)));
    let [q, k, v] = inputs.map(|input| input.with_layout(layout));
    ops::attention(device, &q?, &k?, &v?, &mut output.with_layout(layout)?)
}

/// A block for each so many queries of each head.
fn blocks(output: &TensorViewMut<bf16>, queries: usize) -> (usize, usize) {
    let layout = output.layout();
    (
        layout.mode(0).size().div_ceil(queries),
        layout.mode(2).size(),
    )
}

/// Seeded values from -2 to 2.
fn noise(index: usize) -> bf16 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bf16::from_f32((mixed >> 40) as f32 / (1 << 22) as f32 - 2.0)
}

/// One query's output, in `f64`.
fn expected(query: &[bf16], keys: &[bf16], values: &[bf16]) -> Vec<f64> {
    let dot = |key: &[bf16]| {
        query
            .iter()
            .zip(key)
            .map(|(a, b)| a.to_f64() * b.to_f64())
            .sum::<f64>()
    };
    let weights = Vec::from_iter(
        keys.chunks(SIZE)
            .map(|key| (dot(key) / (SIZE as f64).sqrt()).exp()),
    );
    let sum = |column: usize| {
        weights
            .iter()
            .zip(values.chunks(SIZE))
            .map(|(weight, value)| weight * value[column].to_f64())
            .sum::<f64>()
    };
    Vec::from_iter((0..SIZE).map(|column| sum(column) / weights.iter().sum::<f64>()))
}

fn main() -> Result<()> {
    let device = Device::open()?;
    let is_simulator = device.properties().is_simulator;
    let is_hopper = device.properties().arch == Arch::SM_90;
    let (length, heads) = if is_simulator { (140, 1) } else { (4096, 64) };
    let head = length * SIZE;
    let layout = Layout::new((length, SIZE, heads), (SIZE, 1, head));
    let [q, k, v] = [0, 1, 2]
        .map(|which| Vec::from_iter((0..heads * head).map(|index| noise(3 * index + which))));
    let inputs = [device.upload(&q)?, device.upload(&k)?, device.upload(&v)?];
    let inputs = [
        inputs[0].view(layout)?,
        inputs[1].view(layout)?,
        inputs[2].view(layout)?,
    ];

    for (name, step, _) in STEPS
        .into_iter()
        .filter(|(.., needs_hopper)| is_hopper || !needs_hopper)
    {
        let mut output = device.upload(&vec![bf16::NAN; heads * head])?;
        step(&device, inputs, output.view_mut(layout)?)?;
        let found = output.to_vec()?;
        for row in [0, heads * length / 2, heads * length - 1] {
            let own = row / length * head..(row / length + 1) * head;
            let expected = expected(&q[row * SIZE..][..SIZE], &k[own.clone()], &v[own]);
            let mut pairs = found[row * SIZE..].iter().zip(expected);
            assert!(
                pairs.all(|(found, expected)| (found.to_f64() - expected).abs() < 0.01),
                "step {name} is wrong"
            );
        }
        if is_simulator {
            println!("{name:36}is right");
            continue;
        }
        let timing = Timer::new()
            .calls(20)
            .flush_l2(false)
            .measure(&device, || step(&device, inputs, output.view_mut(layout)?))?;
        println!(
            "{name:36}{:6.1} TFLOP/s",
            4e-12 * (heads * head * length) as f64 / timing.median.as_secs_f64()
        );
    }
    Ok(())
}
