//! `ln` and `log2`. The hardware's logarithm has no relative accuracy near 1, so it only supplies
//! the special values.

use super::approx;
use super::arithmetic::{TWO_TO_23, polynomial};
use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use warpsmith_macros::device;

/// `(ln(1 + f) - f) / f²`, for `1 + f` between 2/3 and 4/3.
const LN: [f32; 9] = [
    -0.5,
    0.333_332_15,
    -0.249_998_06,
    0.200_104_27,
    -0.166_801_96,
    0.140_057_34,
    -0.121_874_8,
    0.139_845_94,
    -0.128_800_33,
];

/// `log2(1 + f) / f - LOG2_E`, for `1 + f` between √½ and √2.
const LOG2: [f32; 10] = [
    1.920_059_1e-8,
    -0.721_347_33,
    0.480_898_23,
    -0.360_698_67,
    0.288_569_54,
    -0.239_565_95,
    0.204_523_6,
    -0.191_440_84,
    0.186_861_11,
    -0.109_843_455,
];

/// A number as `(1 + fraction) * 2^exponent`.
#[device]
pub struct Parts {
    pub fraction: f32,
    pub exponent: f32,
    /// The number, scaled up if it is subnormal.
    normal: f32,
}

#[device]
impl Parts {
    /// Puts `1 + fraction` between `low` and twice that.
    pub fn new(x: f32, low: f32) -> Self {
        let tiny = x < f32::MIN_POSITIVE;
        let normal = if tiny { x * TWO_TO_23 } else { x };
        let field = normal.to_bits().wrapping_sub(low.to_bits()) & 0xff80_0000;
        let fraction = f32::from_bits(normal.to_bits().wrapping_sub(field)) - 1.0;
        let exponent =
            (field as i32 as f32).mul_add(1.0 / TWO_TO_23, if tiny { -23.0 } else { 0.0 });
        Self {
            fraction,
            exponent,
            normal,
        }
    }

    /// `logarithm`, unless the number is zero, negative, infinite or NaN, whose logarithm is the
    /// same to any base.
    pub fn unless_special(&self, logarithm: f32) -> f32 {
        let special = approx::log2(self.normal);
        if special.is_finite() {
            logarithm
        } else {
            special
        }
    }
}

#[device]
pub fn ln(x: f32) -> f32 {
    let parts = Parts::new(x, 2.0 / 3.0);
    let f = parts.fraction;
    parts.unless_special(
        parts
            .exponent
            .mul_add(LN_2, (polynomial(f, &LN) * f).mul_add(f, f)),
    )
}

#[device]
pub fn log2(x: f32) -> f32 {
    let parts = Parts::new(x, FRAC_1_SQRT_2);
    let f = parts.fraction;
    parts.unless_special(parts.exponent + f.mul_add(LOG2_E, polynomial(f, &LOG2) * f))
}

#[device]
pub fn fast_ln(x: f32) -> f32 {
    approx::log2(x) * LN_2
}
