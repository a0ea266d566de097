//! `cbrt` and `hypot`.

use super::super::approx;
use super::real::{Real, normalised};
use super::wide::Wide;
use warpsmith_macros::device;

/// Refines the hardware's estimate by Newton's method, which gains about 20 bits a step.
#[device]
pub fn cbrt<T: Real>(x: T) -> T {
    let (normal, shift) = normalised(x.abs());
    let (factor, exponent) = normal.split();
    let third = (exponent + shift) / 3;
    let cube = factor * T::power_of_two(exponent + shift - 3 * third);

    let inverse_square = T::from_f32(approx::exp2(approx::log2(cube.cast()) * (-2.0 / 3.0)));
    let gain = inverse_square * T::from_f64(-1.0 / 3.0);
    let mut root = cube * inverse_square;
    #[unroll]
    for _ in 0..T::PRECISION / 20 {
        let square = Wide::product(root, root);
        let excess = square.low.mul_add(root, square.high.mul_add(root, -cube));
        root = excess.mul_add(gain, root);
    }
    if x == T::ZERO || !x.is_finite() {
        x
    } else {
        (root * T::power_of_two(third)).copysign(x)
    }
}

#[device]
pub fn hypot<T: Real>(x: T, y: T) -> T {
    // The greater is scaled to near 1, where its square neither overflows nor underflows.
    let exponent = x
        .abs()
        .max(y.abs())
        .exponent()
        .max(1 - T::BIAS)
        .min(T::BIAS - 1);
    let a = x * T::power_of_two(-exponent);
    let b = y * T::power_of_two(-exponent);
    let length = (Wide::product(a, a) + Wide::product(b, b)).square_root();
    if x.abs() == T::INFINITY || y.abs() == T::INFINITY {
        T::INFINITY
    } else {
        length.rounded() * T::power_of_two(exponent)
    }
}
