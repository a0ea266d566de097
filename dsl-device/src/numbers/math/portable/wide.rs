//! Numbers of twice a float's precision.

use super::Real;
use std::ops::{Add, Div, Mul, Neg};
use warpsmith_macros::device;

/// The sum of two floats, of which `low` is much the smaller. An operation that overflows gives
/// NaN.
#[device]
#[derive(Clone, Copy)]
pub struct Wide<T> {
    pub high: T,
    pub low: T,
}

#[device]
impl<T: Real> Wide<T> {
    pub fn new(high: T, low: T) -> Self {
        Self { high, low }
    }

    /// A float as it is. Adding a negative zero changes nothing, so LLVM leaves that out.
    pub fn of(x: T) -> Self {
        Self::new(x, -T::ZERO)
    }

    /// The exact sum of any two floats.
    pub fn sum(a: T, b: T) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self::new(high, (a - (high - from_b)) + (b - from_b))
    }

    /// The exact sum of two floats, of which the first is zero or has no smaller an exponent.
    pub fn ordered_sum(large: T, small: T) -> Self {
        let high = large + small;
        Self::new(high, (large - high) + small)
    }

    /// The exact product of two floats.
    pub fn product(a: T, b: T) -> Self {
        let high = a * b;
        Self::new(high, a.mul_add(b, -high))
    }

    /// A faster `+`, where this is zero or has no smaller an exponent.
    pub fn plus_smaller(self, small: Self) -> Self {
        let sum = Self::ordered_sum(self.high, small.high);
        Self::new(sum.high, sum.low + (self.low + small.low))
    }

    /// Multiplies it by a power of two or its negation, which is exact.
    pub fn scaled(self, factor: T) -> Self {
        Self::new(self.high * factor, self.low * factor)
    }

    /// The same number, with all that `high` can hold of it moved there.
    pub fn carried(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    pub fn rounded(self) -> T {
        self.high + self.low
    }

    pub fn square_root(self) -> Self {
        let root = self.high.sqrt();
        let excess = root.mul_add(-root, self.high) + self.low;
        Self::new(root, excess / (root + root).max(T::MIN_POSITIVE))
    }
}

#[device]
impl<T: Real> Neg for Wide<T> {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.high, -self.low)
    }
}

#[device]
impl<T: Real> Add for Wide<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = Self::sum(self.high, other.high);
        Self::new(sum.high, sum.low + (self.low + other.low))
    }
}

#[device]
impl<T: Real> Mul for Wide<T> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = Self::product(self.high, other.high);
        let low = self.low.mul_add(other.high, product.low);
        Self::new(product.high, self.high.mul_add(other.low, low))
    }
}

#[device]
impl<T: Real> Div for Wide<T> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        let inverse = divisor.rounded().recip();
        let quotient = self.rounded() * inverse;
        let excess = quotient.mul_add(-divisor.high, self.high) + self.low;
        Self::new(quotient, quotient.mul_add(-divisor.low, excess) * inverse)
    }
}
