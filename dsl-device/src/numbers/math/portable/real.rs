//! What the functions need of a float's format.

use super::constants::Constants;
use crate::Float;
use warpsmith_macros::device;

/// `f32` or `f64`.
#[device(__unconfirmed)]
pub trait Real: Float + Constants {
    const HALF: Self;
    const TWO: Self;
    const MIN_POSITIVE: Self;
    /// How many bits the significand has.
    const PRECISION: i32;
    /// The exponent of the greatest power of two. That of the least normal one is `1 - BIAS`.
    const BIAS: i32;

    /// `2^n`, which must be normal.
    fn power_of_two(n: i32) -> Self;
    /// The exponent of a number that is not negative. A subnormal one has `-BIAS`.
    fn exponent(self) -> i32;
    /// Splits a positive, normal number into a factor between √½ and √2, and a power of two.
    fn split(self) -> (Self, i32);
    /// The integer that is nearest to `self * factor`, and its low bits. It must be below
    /// `2^(PRECISION - 2)`.
    fn nearest_product(self, factor: Self) -> (Self, i32);
    fn round_ties_even(self) -> Self;
    fn is_sign_negative(self) -> bool;
}

macro_rules! reals {
    ($($float:ident: $bits:ident, $signed:ident;)*) => {$(
        #[device]
        #[allow(clippy::unnecessary_cast)]
        impl Real for $float {
            const HALF: Self = 0.5;
            const TWO: Self = 2.0;
            const MIN_POSITIVE: Self = $float::MIN_POSITIVE;
            const PRECISION: i32 = $float::MANTISSA_DIGITS as i32;
            const BIAS: i32 = $float::MAX_EXP - 1;

            fn power_of_two(n: i32) -> Self {
                $float::from_bits((n.wrapping_add(Self::BIAS) as $bits) << (Self::PRECISION - 1))
            }

            fn exponent(self) -> i32 {
                (self.to_bits() >> (Self::PRECISION - 1)) as i32 - Self::BIAS
            }

            fn split(self) -> (Self, i32) {
                let least = std::$float::consts::FRAC_1_SQRT_2.to_bits();
                let exponent = self.to_bits().wrapping_sub(least) as $signed >> (Self::PRECISION - 1);
                let factor = self.to_bits().wrapping_sub((exponent as $bits) << (Self::PRECISION - 1));
                ($float::from_bits(factor), exponent as i32)
            }

            fn nearest_product(self, factor: Self) -> (Self, i32) {
                // A sum of this size has no bits for a fraction.
                let rounder = 1.5 / $float::EPSILON;
                let sum = self.mul_add(factor, rounder);
                (sum - rounder, sum.to_bits().wrapping_sub(rounder.to_bits()) as i32)
            }

            fn round_ties_even(self) -> Self {
                $float::round_ties_even(self)
            }

            fn is_sign_negative(self) -> bool {
                $float::is_sign_negative(self)
            }
        }
    )*};
}

reals! {
    f32: u32, i32;
    f64: u64, i64;
}

/// `x * 2^n`, for up to twice the exponents that a float has. Only the last step can round or
/// overflow.
#[device]
pub fn scale<T: Real>(x: T, n: i32) -> T {
    x * T::power_of_two(n >> 1) * T::power_of_two(n - (n >> 1))
}

/// A positive number as one that is normal, and the power of two that it is then to be multiplied
/// by.
#[device]
pub fn normalised<T: Real>(x: T) -> (T, i32) {
    if x < T::MIN_POSITIVE {
        (x * T::power_of_two(T::PRECISION), -T::PRECISION)
    } else {
        (x, 0)
    }
}

/// `x`, or if it is beyond `±limit` then that. NaN stays.
#[device]
pub fn within<T: Real>(x: T, limit: T) -> T {
    if x.abs() > limit {
        limit.copysign(x)
    } else {
        x
    }
}

/// Whether `x²` is lost beside 1, so that an odd function with a slope of 1 rounds to `x`.
#[device]
pub fn is_tiny<T: Real>(x: T) -> bool {
    x.abs() < T::power_of_two(-T::PRECISION / 2 - 1)
}
