//! Rust's `%` on floats, which is exact.
//!
//! For a whole `q`, a fused `a - q * b` that lands in `0..b` is the remainder, with no rounding. So
//! the common path guesses `q` and checks the outcome, and `fast_math` cannot make it wrong.

use super::approx;
use warpsmith_macros::device;

#[device]
pub fn rem_f32(x: f32, y: f32) -> f32 {
    let a = x.abs();
    let b = y.abs();
    let nearest = (a * approx::recip(b)).round_ties_even();
    let quotient = if nearest.mul_add(-b, a) < 0.0 {
        nearest - 1.0
    } else {
        nearest
    };
    let rest = quotient.mul_add(-b, a);
    let rest = if rest >= 0.0 && rest < b {
        rest
    } else {
        long_division(f64::from(a), f64::from(b)) as f32
    };
    rest.copysign(x)
}

#[device]
pub fn rem_f64(x: f64, y: f64) -> f64 {
    let a = x.abs();
    let b = y.abs();
    let nearest = (a / b).round_ties_even();
    let quotient = if nearest.mul_add(-b, a) < 0.0 {
        nearest - 1.0
    } else {
        nearest
    };
    let rest = quotient.mul_add(-b, a);
    let rest = if rest >= 0.0 && rest < b {
        rest
    } else {
        long_division(a, b)
    };
    rest.copysign(x)
}

/// The remainder of any two numbers that are not negative, 48 bits of the quotient at a time.
#[device]
fn long_division(a: f64, b: f64) -> f64 {
    if a < b {
        return a;
    }
    if !(a.is_finite() && b > 0.0) {
        return f64::NAN;
    }
    let (mut rest, high) = split(a);
    let (divisor, low) = split(b);
    let inverse = 1.0 / divisor;
    let mut gap = high.wrapping_sub(low);
    loop {
        rest = (rest * inverse).round_ties_even().mul_add(-divisor, rest);
        if gap == 0 && rest.abs() < divisor {
            break;
        }
        let step = gap.min(48);
        rest *= from_exponent(1023 + step);
        gap -= step;
    }
    (if rest < 0.0 { rest + divisor } else { rest }) * from_exponent(low)
}

/// A significand below 2 and a biased exponent.
#[device]
fn split(x: f64) -> (f64, u32) {
    let exponent = ((x.to_bits() >> 52) as u32).max(1);
    let significand = x.to_bits() - (u64::from(exponent - 1) << 52);
    (significand as f64 * f64::EPSILON, exponent)
}

#[device]
fn from_exponent(biased: u32) -> f64 {
    f64::from_bits(u64::from(biased) << 52)
}
