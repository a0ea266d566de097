//! What the approximations share. Their coefficients are minimax fits of the relative error,
//! rounded one at a time.

use crate::Float;
use warpsmith_macros::{device, ptx};

/// Added to a smaller positive number, this rounds it to an integer, which is then in the low bits
/// of the sum.
pub const TWO_TO_23: f32 = 8_388_608.0;

/// The same for a number of either sign, within ±2^22.
pub const ROUNDER: f32 = 1.5 * TWO_TO_23;

/// Horner's rule. The constant term is first.
#[device]
pub fn polynomial<T: Float>(x: T, coefficients: &[T]) -> T {
    let count = coefficients.len();
    let mut sum = coefficients[count - 1];
    #[unroll]
    for i in 2..count + 1 {
        sum = sum.mul_add(x, coefficients[count - i]);
    }
    sum
}

/// `a * b + c`, rounded towards minus infinity.
#[device]
pub fn mul_add_down(a: f32, b: f32, c: f32) -> f32 {
    let result: f32;
    // SAFETY: it only computes a register from others.
    unsafe {
        ptx!(
            "fma.rm.f32 {}, {}, {}, {};",
            out(reg) result, in(reg) a, in(reg) b, in(reg) c,
            options(pure, nomem, divergent),
        );
    }
    result
}
