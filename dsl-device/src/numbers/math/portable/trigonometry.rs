//! `sin`, `cos` and `tan`, from what is left of an angle beyond a whole number of quarter turns.

use super::super::arithmetic::polynomial;
use super::constants::{Constants, TWO_OVER_PI};
use super::real::{Real, is_tiny};
use super::wide::Wide;
use std::f64::consts::FRAC_2_PI;
use warpsmith_macros::device;

/// An angle as `quarters * π/2 + rest`, with the rest within about ±π/4.
#[device]
struct Angle<T> {
    /// Only its two low bits matter.
    quarters: i32,
    rest: Wide<T>,
}

#[device]
impl<T: Real> Angle<T> {
    /// `x` must not be negative. Up to 2^16 for `f32` and 2^35 for `f64`, this takes away a
    /// multiple of π/2 in three parts, by the method of Cody and Waite.
    fn new(x: T) -> Self {
        if x >= T::power_of_two(T::PRECISION * 2 / 3) {
            return Self::large(x.cast());
        }
        let (multiple, quarters) = x.nearest_product(T::from_f64(FRAC_2_PI));
        let first = multiple.mul_add(-T::FRAC_PI_2.high, x);
        let second = Wide::product(multiple, -T::FRAC_PI_2.low);
        let sum = Wide::sum(first, second.high);
        let low = multiple.mul_add(-T::FRAC_PI_2_REST, sum.low + second.low);
        Self {
            quarters,
            rest: Wide::new(sum.high, low),
        }
    }

    /// The method of Payne and Hanek: only 192 bits of 2/π, chosen by the exponent, matter to
    /// `x * 2/π` modulo 4.
    fn large(x: f64) -> Self {
        const SIGNIFICAND: u64 = (1 << 53) - 1;
        let significand = u128::from(x.to_bits() & SIGNIFICAND | 1 << 52);
        // The window starts at the bit whose product with the significand's last is 2.
        let start = (x.exponent() + 10) as usize;
        let first = (start / 64).min(TWO_OVER_PI.len() - 4);
        let product = |word: usize| {
            let high = u128::from(TWO_OVER_PI[first + word]);
            let low = u128::from(TWO_OVER_PI[first + word + 1]);
            ((high << 64 | low) << (start % 64) >> 64) * significand
        };
        // It has 2 bits before the point. What follows is taken as a signed fraction.
        let turns = (product(0) << 64).wrapping_add(product(1) + (product(2) >> 64));
        let fraction = (turns << 2) as i128;

        let head = Wide::ordered_sum(
            (fraction >> 75) as i64 as f64 * f64::power_of_two(-53),
            ((fraction >> 22) as u64 & SIGNIFICAND) as f64 * f64::power_of_two(-106),
        );
        let tail = f64::from(fraction as u32 & ((1 << 22) - 1)) * f64::power_of_two(-128);
        let rest = Wide::ordered_sum(head.high, head.low + tail) * <f64 as Constants>::FRAC_PI_2;
        let high = T::from_f64(rest.high);
        let low = T::from_f64(rest.high - high.cast::<f64>() + rest.low);
        Self {
            quarters: (turns.wrapping_add(1 << 125) >> 126) as i32,
            rest: Wide::new(if x.is_finite() { high } else { T::NAN }, low),
        }
    }

    fn sine_of_rest(&self) -> Wide<T> {
        let Wide { high: r, low } = self.rest;
        let square = Wide::product(r, r);
        let curve = polynomial(square.high, T::SIN);
        let small = square.high.mul_add(-T::HALF * low, low);
        let cube = square.high.mul_add(r, square.low * r);
        Wide::new(r, cube.mul_add(curve, small))
    }

    fn cosine_of_rest(&self) -> Wide<T> {
        let Wide { high: r, low } = self.rest;
        let square = Wide::product(r, r);
        let head = Wide::of(T::ONE).plus_smaller(square.scaled(-T::HALF));
        let curve = polynomial(square.high, T::COS);
        let tail = (square.high * square.high).mul_add(curve, r.mul_add(-low, head.low));
        Wide::new(head.high, tail)
    }

    /// The sine of the angle that is so many quarter turns further on.
    fn sine_after(&self, quarters: i32) -> T {
        let quarters = self.quarters.wrapping_add(quarters);
        let size = if quarters & 1 == 0 {
            self.sine_of_rest().rounded()
        } else {
            self.cosine_of_rest().rounded()
        };
        if quarters & 2 == 0 { size } else { -size }
    }
}

#[device]
pub fn sin<T: Real>(x: T) -> T {
    let sine = Angle::new(x.abs()).sine_after(0);
    if x.is_sign_negative() { -sine } else { sine }
}

#[device]
pub fn cos<T: Real>(x: T) -> T {
    Angle::new(x.abs()).sine_after(1)
}

#[device]
pub fn tan<T: Real>(x: T) -> T {
    let angle = Angle::new(x.abs());
    let sine = angle.sine_of_rest().carried();
    let cosine = angle.cosine_of_rest().carried();
    let (above, below) = if angle.quarters & 1 == 0 {
        (sine, cosine)
    } else {
        (-cosine, sine)
    };
    let tangent = (above / below).rounded();
    if is_tiny(x) {
        x
    } else if x < T::ZERO {
        -tangent
    } else {
        tangent
    }
}
