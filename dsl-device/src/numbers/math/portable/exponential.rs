//! Powers, and the hyperbolic functions.

use super::super::arithmetic::polynomial;
use super::super::power::with_special_cases;
use super::logarithm::precise_ln;
use super::real::{Real, is_tiny, scale, within};
use super::wide::Wide;
use warpsmith_macros::device;

/// A number as `(1 + fraction) * 2^exponent`, with the first factor between about √½ and √2.
#[device]
struct Power<T> {
    fraction: Wide<T>,
    exponent: i32,
}

#[device]
impl<T: Real> Power<T> {
    /// A power of 2 or of e that is beyond this is zero or infinite.
    fn limit() -> T {
        T::from_i64(i64::from(T::BIAS + 2 * T::PRECISION))
    }

    /// `exp(rest) * 2^exponent`, for a `rest` within ±ln(2)/2.
    fn new(rest: Wide<T>, exponent: i32) -> Self {
        let r = rest.high;
        let half_square = Wide::product(r, r * T::HALF);
        let head = Wide::of(r).plus_smaller(half_square);
        let small = rest.low.mul_add(head.high, rest.low) + head.low;
        let tail = (half_square.high * (r + r)).mul_add(polynomial(r, T::EXP), small);
        Self {
            fraction: Wide::new(head.high, tail),
            exponent,
        }
    }

    /// `exp(x)`. Its low part is ignored beyond the range of the result.
    fn of_e(x: Wide<T>) -> Self {
        let limit = Self::limit() * T::LN_2.high;
        let high = within(x.high, limit);
        let low = if high == x.high { x.low } else { -T::ZERO };
        let (multiple, exponent) = high.nearest_product(T::LOG2_E.high);
        let rest = Wide::ordered_sum(
            multiple.mul_add(-T::LN_2.high, high),
            multiple.mul_add(-T::LN_2.low, low),
        );
        Self::new(rest, exponent)
    }

    fn factor(&self) -> Wide<T> {
        Wide::of(T::ONE).plus_smaller(self.fraction)
    }

    fn rounded(&self) -> T {
        scale(self.factor().rounded(), self.exponent)
    }

    /// The number plus `unit`, which is ±1, over `2^exponent`. The exponent must be above `-BIAS`.
    fn plus(&self, unit: T) -> Wide<T> {
        let unit = T::power_of_two(-self.exponent.min(2 * T::PRECISION)) * unit;
        Wide::sum(T::ONE, unit).plus_smaller(self.fraction)
    }

    /// Half the sum of the number, which is at least 1, and of `unit` over it.
    fn mean_with_inverse(&self, unit: T) -> T {
        let unit = T::power_of_two(-2 * self.exponent.min(T::PRECISION)) * unit;
        let factor = self.factor();
        let sum = factor.plus_smaller(Wide::of(unit) / factor);
        scale(sum.rounded(), self.exponent - 1)
    }
}

#[device]
pub fn exp<T: Real>(x: T) -> T {
    Power::of_e(Wide::of(x)).rounded()
}

#[device]
pub fn exp2<T: Real>(x: T) -> T {
    let x = within(x, Power::<T>::limit());
    let (whole, exponent) = x.nearest_product(T::ONE);
    Power::new(Wide::of(x - whole) * T::LN_2, exponent).rounded()
}

#[device]
pub fn exp_m1<T: Real>(x: T) -> T {
    // From here down the result is -1.
    let least = -T::from_i64(i64::from(T::PRECISION));
    let power = Power::of_e(Wide::of(if x < least { least } else { x }));
    scale(power.plus(-T::ONE).rounded(), power.exponent).copysign(x)
}

#[device]
pub fn powf<T: Real>(x: T, y: T) -> T {
    let size = Power::of_e(precise_ln(x.abs()) * Wide::of(y)).rounded();
    with_special_cases(x, y, size)
}

#[device]
pub fn sinh<T: Real>(x: T) -> T {
    let size = Power::of_e(Wide::of(x.abs())).mean_with_inverse(-T::ONE);
    if is_tiny(x) { x } else { size.copysign(x) }
}

#[device]
pub fn cosh<T: Real>(x: T) -> T {
    Power::of_e(Wide::of(x.abs())).mean_with_inverse(T::ONE)
}

#[device]
pub fn tanh<T: Real>(x: T) -> T {
    let power = Power::of_e(Wide::of(x.abs() * T::TWO));
    let size = (power.plus(-T::ONE) / power.plus(T::ONE)).rounded();
    if is_tiny(x) { x } else { size.copysign(x) }
}
