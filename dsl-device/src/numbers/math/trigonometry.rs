//! `sin` and `cos`. Both take away a multiple of π, whole for one and ending in a half for the
//! other, and then share one polynomial for the sine of what is left.

use super::arithmetic::{TWO_TO_23, mul_add_down, polynomial};
use std::f32::consts::{FRAC_1_PI, PI};
use warpsmith_macros::device;

/// `(sin(r) - r) / r³`, in `r²`, up to a little past π/2. The last digits are tuned to keep the
/// sine within ±1.
const SIN: [f32; 4] = [
    -0.166_666_6,
    0.008_333_069,
    -0.000_198_095_45,
    2.604_955_9e-6,
];

/// With `PI`, these add up to the first 72 bits of π, which are enough below [`LARGE`].
const PI_MIDDLE: f32 = -8.742_278e-8;
const PI_LOW: f32 = -3.430_249e-15;
const LARGE: f32 = 131_072.0;

/// 1/π in fixed point, with 8 bits before the point and 248 after it.
const INVERSE_PI_HIGH: u128 = 0x0051_7cc1_b727_220a_94fe_13ab_e8fa_9a6e;
const INVERSE_PI_LOW: u128 = 0xe06d_b14a_cc9e_21c8_20ff_28b1_d5ef_5de2;

const SIGN: u32 = 1 << 31;

#[device]
pub fn sin(x: f32) -> f32 {
    let size = x.abs();
    let rounded = size.mul_add(FRAC_1_PI, TWO_TO_23);
    let (rest, n) = if size >= LARGE {
        reduce_large(size, 0)
    } else {
        (reduce(size, rounded - TWO_TO_23), rounded.to_bits())
    };
    f32::from_bits(sine(rest).to_bits() ^ ((n << 31).wrapping_add(x.to_bits()) & SIGN))
}

#[device]
pub fn cos(x: f32) -> f32 {
    let size = x.abs();
    let rounded = mul_add_down(size, FRAC_1_PI, TWO_TO_23);
    let (rest, n) = if size >= LARGE {
        reduce_large(size, 1 << 62)
    } else {
        (reduce(size, rounded - (TWO_TO_23 - 0.5)), rounded.to_bits())
    };
    f32::from_bits(sine(rest).to_bits() ^ (!n << 31))
}

#[device]
fn sine(r: f32) -> f32 {
    let square = r * r;
    polynomial(square, &SIN).mul_add(square * r, r)
}

/// `x - multiple * π`, by the method of Cody and Waite.
#[device]
fn reduce(x: f32, multiple: f32) -> f32 {
    multiple.mul_add(
        -PI_LOW,
        multiple.mul_add(-PI_MIDDLE, multiple.mul_add(-PI, x)),
    )
}

/// Splits `x - phase * π / 2^63` into a rest and a whole multiple of π, of which it gives the
/// lowest bit.
///
/// This is the method of Payne and Hanek: only 96 bits of 1/π, chosen by the exponent, matter to
/// `x / π` modulo 2.
#[device]
fn reduce_large(x: f32, phase: u64) -> (f32, u32) {
    let significand = x.to_bits() & 0x007f_ffff | 0x0080_0000;
    let skip = (x.to_bits() >> 23).wrapping_sub(143) & 127;
    let window = (INVERSE_PI_HIGH << skip | INVERSE_PI_LOW >> 1 >> (127 - skip)) >> 32;
    let half_turns =
        ((window.wrapping_mul(u128::from(significand)) >> 32) as u64).wrapping_sub(phase);
    let rest =
        (half_turns << 1) as i64 as f64 * (std::f64::consts::PI / 18_446_744_073_709_551_616.0);
    (
        if x.is_finite() { rest as f32 } else { f32::NAN },
        (half_turns.wrapping_add(1 << 62) >> 63) as u32,
    )
}
