//! The types that the tensor cores multiply, and those in which they sum.

use crate::numbers::packed::cast_pair;
use crate::sealed::Sealed;
use crate::{F8E4M3, F8E5M2, Scalar};
use half::{bf16, f16};
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::device;

/// What the tensor cores sum their products in: `f32`, `i32` or `f64`.
#[device(__unconfirmed)]
pub trait Accumulator: Scalar + Sealed {
    /// Its name in PTX.
    #[doc(hidden)]
    const NAME: &'static str;

    /// `self + a * b`. A float is rounded once, and an integer wraps.
    fn add_product(self, a: Self, b: Self) -> Self;
}

macro_rules! accumulators {
    ($($ty:ty = $name:literal, |$sum:ident, $a:ident, $b:ident| $result:expr;)*) => {$(
        #[device]
        impl Accumulator for $ty {
            const NAME: &'static str = $name;

            fn add_product(self, $a: Self, $b: Self) -> Self {
                let $sum = self;
                $result
            }
        }
    )*};
}

accumulators! {
    f32 = "f32", |sum, a, b| a.mul_add(b, sum);
    f64 = "f64", |sum, a, b| a.mul_add(b, sum);
    i32 = "s32", |sum, a, b| sum.wrapping_add(a.wrapping_mul(b));
}

/// What the tensor cores multiply: `f16`, `bf16`, `f32`, [`F8E4M3`], [`F8E5M2`], `i8` or `f64`.
///
/// They take an `f32` as TF32, which ignores the lowest 13 bits of its fraction.
#[device(__unconfirmed)]
pub trait Operand: Pod + Send + Sync + Sealed {
    /// The type of its accumulators: `i32` for `i8`, `f64` for `f64`, and otherwise `f32`.
    type Sum: Accumulator;
    /// The accumulators with which a warp takes all its bits. For `f32` they are `f64`, at the speed
    /// of that type.
    type ExactSum: Accumulator;
    /// Its name in PTX.
    #[doc(hidden)]
    const NAME: &'static str;

    #[doc(hidden)]
    fn round_pair(pair: [f32; 2]) -> [Self; 2];
    #[doc(hidden)]
    fn widen_pair(pair: [Self; 2]) -> [f32; 2];
}

#[device]
fn nearest_integers(pair: [f32; 2]) -> [i8; 2] {
    pair.map(|value| value.round_ties_even() as i8)
}

macro_rules! operands {
    ($($ty:ty = $name:literal in $sum:ty | $exact:ty, $round:path, $widen:path;)*) => {$(
        #[device]
        impl Operand for $ty {
            type Sum = $sum;
            type ExactSum = $exact;
            const NAME: &'static str = $name;

            fn round_pair(pair: [f32; 2]) -> [Self; 2] {
                $round(pair)
            }

            fn widen_pair(pair: [Self; 2]) -> [f32; 2] {
                $widen(pair)
            }
        }
    )*};
}

operands! {
    f16 = "f16" in f32 | f32, cast_pair, cast_pair;
    bf16 = "bf16" in f32 | f32, cast_pair, cast_pair;
    f32 = "tf32" in f32 | f64, cast_pair, cast_pair;
    F8E4M3 = "e4m3" in f32 | f32, F8E4M3::from_f32_pair, F8E4M3::to_f32_pair;
    F8E5M2 = "e5m2" in f32 | f32, F8E5M2::from_f32_pair, F8E5M2::to_f32_pair;
    i8 = "s8" in i32 | i32, nearest_integers, cast_pair;
    f64 = "f64" in f64 | f64, cast_pair, cast_pair;
}

impl Sealed for i8 {}
impl Sealed for F8E4M3 {}
impl Sealed for F8E5M2 {}

/// The K of one MMA instruction, which is always 32 bytes of elements.
#[device]
pub fn depth<T: Operand>() -> usize {
    32 / size_of::<T>()
}

/// Refuses factors that no instruction multiplies together, or into these accumulators.
#[device]
pub(super) fn require_types<A: Operand, B: Operand, S: Accumulator>(_accumulators: &[S]) {
    let sums = [<A::Sum>::NAME, <B::Sum>::NAME];
    intrinsics::check_early(|| {
        assert!(
            A::NAME == B::NAME || size_of::<A>() * size_of::<B>() == 1 && sums[0] == sums[1],
            "the tensor cores cannot multiply {} by {}: only the floats of 8 bits can be mixed",
            A::NAME,
            B::NAME
        );
        assert!(
            S::NAME == sums[0],
            "the tensor cores sum products of {} in {}, and these accumulators are {}\n  \
             help: start from `zeros_of::<T::Sum>()`",
            A::NAME,
            sums[0],
            S::NAME
        );
    });
}
