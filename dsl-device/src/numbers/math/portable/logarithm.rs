//! Logarithms, and the inverse hyperbolic functions.
//!
//! `ln(1 + f)` is `2 * atanh(s)`, where `s = f / (2 + f)`.

use super::super::arithmetic::polynomial;
use super::real::{Real, normalised};
use super::roots::hypot;
use super::wide::Wide;
use warpsmith_macros::device;

/// A number as `(1 + fraction) * 2^exponent`, with the first factor between √½ and √2.
#[device]
struct Parts<T> {
    fraction: T,
    exponent: T,
}

#[device]
impl<T: Real> Parts<T> {
    fn new(x: T) -> Self {
        let (normal, shift) = normalised(x);
        let (factor, exponent) = normal.split();
        Self {
            fraction: factor - T::ONE,
            exponent: T::from_i64(i64::from(exponent + shift)),
        }
    }

    /// The `s` of the series.
    fn ratio(&self) -> Wide<T> {
        let inverse = (self.fraction + T::TWO).recip();
        let s = self.fraction * inverse;
        let excess = s.mul_add(-self.fraction, s.mul_add(-T::TWO, self.fraction));
        Wide::new(s, excess * inverse)
    }

    /// The logarithm of the whole, from that of the first factor.
    fn complete(&self, series: Wide<T>) -> Wide<T> {
        (Wide::of(self.exponent) * T::LN_2).plus_smaller(series)
    }

    fn ln(&self) -> Wide<T> {
        let s = self.ratio();
        let square = s.high * s.high;
        let curve = square.mul_add(polynomial(square, T::ATANH), T::TWO_THIRDS.high);
        let slope = square.mul_add(T::TWO, T::TWO);
        let tail = (square * s.high).mul_add(curve, s.low * slope);
        self.complete(Wide::new(s.high * T::TWO, tail))
    }
}

/// `logarithm`, unless `x` is zero, negative, infinite or NaN, whose logarithm is the same to any
/// base.
#[device]
fn unless_special<T: Real>(x: T, logarithm: T) -> T {
    if x == T::ZERO {
        T::NEG_INFINITY
    } else if x < T::ZERO {
        T::NAN
    } else if x.is_finite() {
        logarithm
    } else {
        x
    }
}

/// The natural logarithm with a dozen more bits than a float has, since a power magnifies its
/// error.
#[device]
pub(super) fn precise_ln<T: Real>(x: T) -> Wide<T> {
    let parts = Parts::new(x);
    let s = parts.ratio();
    let square = s * s;
    let rest = Wide::of(square.rounded() * polynomial(square.high, T::ATANH));
    let tail = square * s * T::TWO_THIRDS.plus_smaller(rest);
    let whole = parts.complete(s.scaled(T::TWO).plus_smaller(tail));
    Wide::new(unless_special(x, whole.high), whole.low)
}

#[device]
pub fn ln<T: Real>(x: T) -> T {
    unless_special(x, Parts::new(x).ln().rounded())
}

#[device]
pub fn log2<T: Real>(x: T) -> T {
    unless_special(x, (Parts::new(x).ln().carried() * T::LOG2_E).rounded())
}

#[device]
pub fn log10<T: Real>(x: T) -> T {
    unless_special(x, (Parts::new(x).ln().carried() * T::LOG10_E).rounded())
}

#[device]
pub fn ln_1p<T: Real>(x: T) -> T {
    let sum = Wide::sum(x, T::ONE);
    let mut parts = Parts::new(sum.high);
    let mut lost = sum.low / sum.high;
    if parts.exponent == T::ZERO {
        parts.fraction = x;
        lost = T::ZERO;
    }
    let logarithm = parts.ln();
    if x.abs() < T::EPSILON * T::HALF * T::HALF {
        x
    } else {
        unless_special(sum.high, logarithm.high + (logarithm.low + lost))
    }
}

// The host has no C function for the next three. It computes them in these steps, whose roundings
// show in the result, so the device takes the same.

#[device]
pub fn asinh<T: Real>(x: T) -> T {
    let size = x.abs();
    let inverse = size.recip();
    ln_1p(size + size / (hypot(T::ONE, inverse) + inverse)).copysign(x)
}

#[device]
pub fn acosh<T: Real>(x: T) -> T {
    ln(x + (x - T::ONE).sqrt() * (x + T::ONE).sqrt())
}

#[device]
pub fn atanh<T: Real>(x: T) -> T {
    ln_1p((x + x) / (T::ONE - x)) * T::HALF
}
