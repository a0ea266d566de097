//! `c = a bᵀ` in `bf16`, on normal random data. Its speed depends on the card's heat, so it takes
//! short turns with its peer.

use crate::{Times, noise};
use std::io::BufRead;
use std::time::Instant;
use warpsmith::mma::Operand;
use warpsmith::ops::{Gemm, gelu_tanh};
use warpsmith::prelude::*;
use warpsmith::{DeviceFn, Result, approx};

/// By the Box–Muller transform.
#[kernel]
fn fill_normal<T: Operand>(values: &mut [T], seed: u32, deviation: f32) {
    for i in grid_stride(values.len()) {
        let radius = (-2.0 * std::f32::consts::LN_2 * approx::log2(1.0 - noise(seed, i)))
            .abs()
            .sqrt();
        let value = deviation * radius * approx::cos(std::f32::consts::TAU * noise(seed + 1, i));
        values[i] = Fragment::filled(1, value).round()[0];
    }
}

pub fn normal(device: &Device, length: usize, seed: u32) -> Result<Buffer<bf16>> {
    normal_with(device, length, seed, 1.0)
}

pub fn normal_with<T: Operand>(
    device: &Device,
    length: usize,
    seed: u32,
    deviation: f32,
) -> Result<Buffer<T>> {
    let mut values = device.zeros(length)?;
    fill_normal::launch(
        device,
        Grid::cover(length.div_ceil(16)),
        &mut values,
        seed,
        deviation,
    )
    .map(|()| values)
}

#[device]
fn bias_and_gelu(sum: f32, bias: f32) -> f32 {
    gelu_tanh(sum + bias)
}

struct Case {
    sizes: [usize; 3],
    is_fused: bool,
    /// A, B and the bias.
    inputs: [Buffer<bf16>; 3],
    c: Buffer<bf16>,
}

impl Case {
    fn new(device: &Device, sizes @ [m, n, k]: [usize; 3], is_fused: bool) -> Result<Self> {
        let normal = |length, seed| normal(device, length, seed);
        let inputs = [normal(m * k, 1)?, normal(n * k, 3)?, normal(n, 5)?];
        let c = device.upload(&vec![bf16::NAN; m * n])?;
        Ok(Self {
            sizes,
            is_fused,
            inputs,
            c,
        })
    }

    fn launch(&mut self, device: &Device) -> Result<()> {
        let [m, n, k] = self.sizes;
        let [a, b, bias] = &self.inputs;
        let product = Gemm::new(
            a.view(Layout::row_major((m, k)))?,
            b.view(Layout::row_major((n, k)))?.transposed(),
        );
        let c = &mut self.c.view_mut(Layout::row_major((m, n)))?;
        match self.is_fused {
            true => product
                .epilogue_with(
                    DeviceFn::new(bias_and_gelu),
                    [bias.view(Layout::new(n, 1))?],
                )
                .launch(device, c),
            false => product.launch(device, c),
        }
    }

    /// Every element must have been written, and a thousand of them are compared with the same in
    /// `f64`.
    fn check(&self) -> Result<()> {
        let [m, n, k] = self.sizes;
        let [a, b, bias] = &self.inputs;
        let a = a.to_vec()?;
        let b = b.to_vec()?;
        let bias = bias.to_vec()?;
        let c = self.c.to_vec()?;
        assert!(
            c.iter().all(|value| value.is_finite()),
            "an element was not written"
        );
        for sample in 0..1000 {
            let row = (noise(7, sample) * m as f32) as usize % m;
            let column = (noise(8, sample) * n as f32) as usize % n;
            let sum: f64 = a[row * k..][..k]
                .iter()
                .zip(&b[column * k..])
                .map(|(a, b)| a.to_f64() * b.to_f64())
                .sum();
            let x = sum + bias[column].to_f64();
            let activated = 0.5
                * x
                * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh());
            let found = c[row * n + column].to_f64();
            let expected = if self.is_fused { activated } else { sum };
            assert!(
                (found - expected).abs() <= 4e-3 * expected.abs() + 1e-2,
                "({row}, {column}) is {found}, not {expected}"
            );
        }
        Ok(())
    }
}

/// Each line of standard input asks for so many calls, and is answered with the time of one.
pub fn turns(device: &Device, sizes: [usize; 3], is_fused: bool) -> Times {
    let mut case = Case::new(device, sizes, is_fused)?;
    case.launch(device).and_then(|()| case.check())?;
    for line in std::io::stdin().lock().lines() {
        let calls: u32 = line?.trim().parse()?;
        case.launch(device)?;
        let start = device.record()?;
        (0..calls).try_for_each(|_| case.launch(device))?;
        println!(
            "{}",
            (device.record()?.duration_since(&start)? / calls).as_secs_f64()
        );
    }
    Ok(Vec::new())
}

/// From the first launch to its result, in a process that has compiled another kernel.
pub fn compile(device: &Device, is_fused: bool) -> Times {
    let mut case = Case::new(device, [4096; 3], is_fused)?;
    device.synchronize()?;
    let start = Instant::now();
    case.launch(device).and_then(|()| device.synchronize())?;
    let seconds = start.elapsed().as_secs_f64();
    case.check()?;
    Ok(vec![seconds])
}
