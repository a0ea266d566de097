//! `exp`, `exp2` and `tanh`, on the hardware's power of two.

use super::approx;
use super::arithmetic::{ROUNDER, mul_add_down, polynomial};
use std::f32::consts::LOG2_E;
use warpsmith_macros::{device, ptx};

/// What rounding to `f32` takes from log2(e).
pub const LOG2_E_LOW: f32 = (std::f64::consts::LOG2_E - LOG2_E as f64) as f32;

/// `(tanh(x) - x) / x³`, in `x²`, up to [`TANH_LIMIT`].
const TANH: [f32; 5] = [
    -0.333_331_9,
    0.133_291_32,
    -0.053_559_966,
    0.020_094_356,
    -0.005_140_49,
];
const TANH_LIMIT: f32 = 0.7;

#[device]
pub fn exp2(x: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from another.
    unsafe {
        ptx!("ex2.approx.f32 {}, {};", out(reg) result, in(reg) x, options(pure, nomem, divergent))
    };
    result
}

/// `2^n * 2^fraction`. Since `n` stops at the ends of the normal range, the product underflows and
/// overflows by itself.
#[device]
pub fn exp(x: f32) -> f32 {
    // Saturation is a clamp that costs nothing: 0 stands for the exponent -126, and 1 for 127.
    let position = saturating_mul_add(x, LOG2_E / 253.0, 126.0 / 253.0);
    let biased = mul_add_down(position, 253.0, ROUNDER + 1.0);
    let minus_n = (ROUNDER + 127.0) - biased;
    let fraction = x.mul_add(LOG2_E_LOW, x.mul_add(LOG2_E, minus_n));
    approx::exp2(fraction) * f32::from_bits(biased.to_bits() << 23)
}

/// `1 - 2 / (exp(2x) + 1)`, or a polynomial where that would cancel.
#[device]
pub fn tanh(x: f32) -> f32 {
    let size = x.abs();
    let far = approx::recip(approx::exp2(size * (2.0 * LOG2_E)) + 1.0).mul_add(-2.0, 1.0);
    let square = x * x;
    let near = (polynomial(square, &TANH) * square).mul_add(size, size);
    (if size < TANH_LIMIT { near } else { far }).copysign(x)
}

#[device]
pub fn fast_exp(x: f32) -> f32 {
    approx::exp2(x * LOG2_E)
}

/// `a * b + c`, clamped between 0 and 1.
#[device]
fn saturating_mul_add(a: f32, b: f32, c: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from others.
    unsafe {
        ptx!(
            "fma.rn.sat.f32 {}, {}, {}, {};",
            out(reg) result, in(reg) a, in(reg) b, in(reg) c,
            options(pure, nomem, divergent),
        );
    }
    result
}
