//! The inverse trigonometric functions.

use super::super::arithmetic::polynomial;
use super::real::{Real, within};
use super::wide::Wide;
use std::f64::consts::SQRT_2;
use warpsmith_macros::device;

/// `quarters * π/2 + rest`. The number of quarter turns is 0, ½, 1 or 2, and they are the
/// greater part.
#[device]
fn turned<T: Real>(quarters: T, rest: Wide<T>) -> Wide<T> {
    T::FRAC_PI_2.scaled(quarters).plus_smaller(rest)
}

/// The angle of a point in the first quadrant, whose coordinates are far from overflow.
#[device]
fn angle<T: Real>(y: T, x: T) -> Wide<T> {
    // The point is turned back to within π/8 of the axis.
    let edge = T::from_f64(SQRT_2 - 1.0);
    let (quarters, above, below) = if y <= x * edge {
        (T::ZERO, Wide::of(y), Wide::of(x))
    } else if x <= y * edge {
        (T::ONE, Wide::of(-x), Wide::of(y))
    } else {
        (T::HALF, Wide::sum(y, -x), Wide::sum(y, x))
    };
    let Wide { high: t, low } = above / below;
    let square = t * t;
    let tail = (square * t).mul_add(polynomial(square, T::ATAN), square.mul_add(-low, low));
    turned(quarters, Wide::new(t, tail))
}

#[device]
pub fn atan<T: Real>(x: T) -> T {
    let size = within(x, T::power_of_two(2 * T::PRECISION)).abs();
    angle(size, T::ONE).rounded().copysign(x)
}

#[device]
pub fn atan2<T: Real>(y: T, x: T) -> T {
    let greater = x.abs().max(y.abs());
    // Scaled to near `2^PRECISION`, the lesser underflows only if the result does. An infinity then
    // stands for a number beside which any finite one is zero.
    let factor = T::power_of_two((T::PRECISION - greater.exponent()).min(T::BIAS));
    let scaled = |side: T| {
        if side.abs() == T::INFINITY {
            T::ONE
        } else if greater == T::INFINITY {
            side.abs() * T::ZERO
        } else {
            side.abs() * factor
        }
    };
    let is_origin = x == T::ZERO && y == T::ZERO;
    let mut size = angle(scaled(y), if is_origin { T::ONE } else { scaled(x) });
    if x.is_sign_negative() {
        size = turned(T::TWO, -size);
    }
    size.rounded().copysign(y)
}

/// The arcsine of `size` if that is at most ½, and otherwise its arccosine, which is twice the
/// arcsine of `√((1 - size) / 2)`.
#[device]
fn lesser_angle<T: Real>(size: T) -> Wide<T> {
    let (square, sine, factor) = if size <= T::HALF {
        (size * size, Wide::of(size), T::ONE)
    } else {
        let square = size.mul_add(-T::HALF, T::HALF);
        (square, Wide::of(square).square_root(), T::TWO)
    };
    let small = square.mul_add(sine.low * T::HALF, sine.low);
    let tail = (square * sine.high).mul_add(polynomial(square, T::ASIN), small);
    Wide::new(sine.high, tail).scaled(factor)
}

#[device]
pub fn asin<T: Real>(x: T) -> T {
    let mut size = lesser_angle(x.abs());
    if x.abs() > T::HALF {
        size = turned(T::ONE, -size);
    }
    size.rounded().copysign(x)
}

#[device]
pub fn acos<T: Real>(x: T) -> T {
    let lesser = lesser_angle(x.abs()).scaled(T::ONE.copysign(x));
    let (quarters, rest) = if x.abs() <= T::HALF {
        (T::ONE, -lesser)
    } else if x < T::ZERO {
        (T::TWO, lesser)
    } else {
        (T::ZERO, lesser)
    };
    turned(quarters, rest).rounded()
}
