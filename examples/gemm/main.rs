//! From a naive matrix product to one as fast as cuBLAS's, in five steps with one idea each.
//!
//! Each computes `c = a bᵀ` in `bf16`, for row-major matrices of any size whose rows are multiples
//! of 16 bytes. Read the files in order. The last step, in which pairs of blocks share their loads,
//! gives the library's own kernel.
//!
//! `cargo run --release --example gemm`. Steps 2 to 4 need Hopper, or the simulator, whose times
//! mean nothing.

mod step0_naive;
mod step1_tensor_cores;
mod step2_hopper;
mod step3_producer;
mod step4_persistent;

use warpsmith::prelude::*;
use warpsmith::{Result, TensorView, TensorViewMut, ops};

type Step = fn(&Device, TensorView<bf16>, TensorView<bf16>, TensorViewMut<bf16>) -> Result<()>;

/// Each with whether it needs Hopper.
const STEPS: [(&str, Step, bool); 6] = [
    ("0: a thread for each element", step0_naive::launch, false),
    (
        "1: tiles on the tensor cores",
        step1_tensor_cores::launch,
        false,
    ),
    ("2: TMA and wgmma", step2_hopper::launch, true),
    ("3: a producer warpgroup", step3_producer::launch, true),
    ("4: persistent blocks", step4_persistent::launch, true),
    (
        "5: multicast, in ops::gemm",
        |device, a, b, mut c| ops::gemm(device, &a, &b.transposed(), &mut c),
        false,
    ),
];

/// How many tiles of this shape an output has, down and across.
fn tiles(c: &TensorViewMut<bf16>, (rows, columns): (usize, usize)) -> (usize, usize) {
    (
        c.layout().mode(0).size().div_ceil(rows),
        c.layout().mode(1).size().div_ceil(columns),
    )
}

/// Nearly normal, as the sum of four seeded bytes is. Zeros would draw less power, and so run
/// faster.
fn noise(index: usize) -> bf16 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let bytes =
        (((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32) as u32).to_le_bytes();
    bf16::from_f32((bytes.map(f32::from).iter().sum::<f32>() - 510.0) / 148.0)
}

/// The time of one of so many calls.
fn seconds(device: &Device, calls: u32, launch: impl FnMut() -> Result<()>) -> Result<f64> {
    let timer = warpsmith::Timer::new()
        .warm_up(0)
        .samples(1)
        .calls(calls)
        .flush_l2(false);
    Ok(timer.measure(device, launch)?.median.as_secs_f64())
}

fn main() -> Result<()> {
    let device = Device::open()?;
    let is_simulator = device.properties().is_simulator;
    let is_hopper = device.properties().arch == Arch::SM_90;
    let side = if is_simulator { 72 } else { 4096 };
    let layout = Layout::row_major((side, side));
    let values = Vec::from_iter((0..2 * side * side).map(noise));
    let (a, b) = values.split_at(side * side);
    let inputs = (device.upload(a)?, device.upload(b)?);
    let mut c = device.zeros(side * side)?;
    let launch = |step: Step, c: &mut Buffer<_>| {
        step(
            &device,
            inputs.0.view(layout)?,
            inputs.1.view(layout)?,
            c.view_mut(layout)?,
        )
    };
    let steps = Vec::from_iter(
        STEPS
            .into_iter()
            .filter(|(.., needs_hopper)| is_hopper || !needs_hopper),
    );

    for &(name, step, _) in &steps {
        c.copy_from_slice(&vec![bf16::NAN; side * side])?;
        launch(step, &mut c)?;
        for (at, found) in c.to_vec()?.iter().enumerate().step_by(side + 5) {
            let products = a[at / side * side..][..side]
                .iter()
                .zip(&b[at % side * side..]);
            let expected: f64 = products.map(|(a, b)| a.to_f64() * b.to_f64()).sum();
            assert!(
                (found.to_f64() - expected).abs() <= 4e-3 * expected.abs() + 1e-2,
                "step {name} is wrong"
            );
        }
    }
    if is_simulator {
        println!("all {} kernels are right", steps.len());
        return Ok(());
    }
    // The card's clock follows its heat, so they take turns. The first is so slow that one will do.
    let mut times = vec![Vec::new(); steps.len()];
    times[0].push(seconds(&device, 1, || launch(steps[0].1, &mut c))?);
    for turn in (0..31).flat_map(|_| 1..steps.len()) {
        times[turn].push(seconds(&device, 50, || launch(steps[turn].1, &mut c))?);
    }
    for ((name, ..), mut times) in steps.into_iter().zip(times) {
        times.sort_by(f64::total_cmp);
        println!(
            "{name:32}{:6.1} TFLOP/s",
            2e-12 * side.pow(3) as f64 / times[times.len() / 2]
        );
    }
    Ok(())
}
