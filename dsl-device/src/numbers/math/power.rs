//! `powf` and `powi`.

use super::approx;
use super::arithmetic::{ROUNDER, polynomial};
use super::exponential::LOG2_E_LOW;
use super::logarithm::Parts;
use super::portable::Real;
use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use warpsmith_macros::device;

/// `2 * log2(e) * (atanh(s) - s) / s³`, in `s²`, up to `s = (√2 - 1) / (√2 + 1)`.
const ATANH: [f32; 4] = [0.961_796_7, 0.577_078_8, 0.411_927_28, 0.336_489_74];

/// `2^f`, within ±½.
const EXP2: [f32; 7] = [
    1.0,
    LN_2,
    0.240_226_48,
    0.055_503_6,
    0.009_618_506,
    0.001_339_081_2,
    0.000_153_264_98,
];

/// `2^(y * log2(x))`. The power magnifies any error in the product, so that is kept as a sum of two
/// floats.
#[device]
pub fn powf(x: f32, y: f32) -> f32 {
    let (high, low) = wide_log2(x.abs());
    let product = y * high;
    with_special_cases(
        x,
        y,
        wide_exp2(product, y.mul_add(low, y.mul_add(high, -product))),
    )
}

#[device]
pub fn fast_powf(x: f32, y: f32) -> f32 {
    with_special_cases(x, y, approx::exp2(y * approx::log2(x.abs())))
}

/// Turns `|x|^y` into `x^y`. Most of this folds away when `y` is a constant.
#[device]
pub fn with_special_cases<T: Real>(x: T, y: T, size: T) -> T {
    let size = if y == T::ZERO || x.abs() == T::ONE {
        T::ONE
    } else {
        size
    };
    if !x.is_sign_negative() {
        return size;
    }
    // Even numbers leave 0 and odd ones 1. An infinity, which counts as even, leaves NaN.
    let parity = (y * T::HALF).round_ties_even().mul_add(-T::TWO, y).abs();
    if parity == T::ONE {
        -size
    } else if (parity > T::ZERO || y.is_nan()) && x < T::ZERO && x.is_finite() {
        T::NAN
    } else {
        size
    }
}

/// `log2(1 + f)` is `2 * log2(e) * atanh(s)`, where `s = f / (2 + f)`.
#[device]
fn wide_log2(x: f32) -> (f32, f32) {
    const SLOPE: f32 = 2.0 * LOG2_E;
    let parts = Parts::new(x, FRAC_1_SQRT_2);
    let f = parts.fraction;
    let exponent = parts.exponent;
    let inverse = approx::recip(f + 2.0);
    let s = f * inverse;
    let s_low = s.mul_add(-f, s.mul_add(-2.0, f)) * inverse;

    let square = s * s;
    let curve = polynomial(square, &ATANH) * square;
    let head = s.mul_add(SLOPE, exponent);
    let lost = s.mul_add(2.0 * LOG2_E_LOW, s.mul_add(SLOPE, exponent - head));
    let small = s_low.mul_add(curve.mul_add(3.0, SLOPE), lost);
    let high = s.mul_add(curve, head);
    (
        parts.unless_special(high),
        s.mul_add(curve, head - high) + small,
    )
}

#[device]
fn wide_exp2(high: f32, low: f32) -> f32 {
    let rounded = high + ROUNDER;
    let power = polynomial(high - (rounded - ROUNDER) + low, &EXP2);
    // Half of the scale goes into the exponent, and multiplying by the rest rounds a subnormal
    // result or overflows.
    let whole = rounded.to_bits() << 23;
    let half = rounded.to_bits() >> 1 << 23;
    let scale = f32::from_bits(whole.wrapping_sub(half).wrapping_add(1f32.to_bits()));
    let result = f32::from_bits(power.to_bits().wrapping_add(half)) * scale;
    let extreme = approx::exp2(high);
    if high.abs() < 160.0 { result } else { extreme }
}

macro_rules! powi {
    ($name:ident, $float:ty) => {
        /// Squares and multiplies in the order that the host does, for the same bits.
        #[device]
        pub fn $name(x: $float, n: i32) -> $float {
            let mut square = x;
            let mut bits = n.unsigned_abs();
            let mut product = if bits & 1 == 1 { x } else { 1.0 };
            while bits > 1 {
                square *= square;
                bits >>= 1;
                if bits & 1 == 1 {
                    product *= square;
                }
            }
            if n < 0 { 1.0 / product } else { product }
        }
    };
}

powi!(powi_f32, f32);
powi!(powi_f64, f64);
