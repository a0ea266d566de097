//! Traits for kernels that are generic over their number type.

use half::{bf16, f16};
use std::fmt::{Debug, Display};
use std::iter::{Product, Sum};
use std::ops::{
    Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign,
};
use warpsmith_core::Pod;
use warpsmith_macros::device;

/// The `min` and `max` of a [`Scalar`]. A bound brings them into reach without this trait being in
/// scope, where they would clash with those of `Ord`.
#[device(__unconfirmed)]
pub trait Extremes: crate::sealed::Number {
    /// As [`Ord::min`] or [`f32::min`].
    fn min(self, other: Self) -> Self;
    /// As [`Ord::max`] or [`f32::max`].
    fn max(self, other: Self) -> Self;
}

macro_rules! extremes {
    ($($($ty:ident)* => $via:tt, $is_integer:literal;)*) => {$($(
        impl crate::sealed::Number for $ty {
            const IS_INTEGER: bool = $is_integer;
        }

        #[device]
        impl Extremes for $ty {
            fn min(self, other: Self) -> Self {
                $via::min(self, other)
            }

            fn max(self, other: Self) -> Self {
                $via::max(self, other)
            }
        }
    )*)*};
}

extremes! {
    i8 i16 i32 i64 isize u8 u16 u32 u64 usize => Ord, true;
    f32 f64 f16 bf16 => Self, false;
}

/// An integer of up to 64 bits, or a [`Float`]. Besides the methods below it has `min` and `max`.
#[device(__unconfirmed)]
pub trait Scalar:
    Pod
    + Default
    + PartialOrd
    + Debug
    + Display
    + Send
    + Sync
    + Extremes
    + Sum
    + Product
    + for<'a> Sum<&'a Self>
    + for<'a> Product<&'a Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
{
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// The lowest finite value.
    const MIN: Self;
    /// The highest finite value.
    const MAX: Self;

    /// The magnitude. The lowest value of a signed integer wraps to itself.
    fn abs(self) -> Self;

    /// `self as U`. `f16` and `bf16` convert through `f32`.
    fn cast<U: Scalar>(self) -> U;

    /// `value as Self`.
    fn from_i64(value: i64) -> Self;
    /// `value as Self`.
    fn from_u64(value: u64) -> Self;
    /// `value as Self`.
    fn from_f32(value: f32) -> Self;
    /// `value as Self`. `f16` and `bf16` convert through `f32`.
    fn from_f64(value: f64) -> Self;
}

macro_rules! scalars {
    ($(
        $ty:ident: $zero:expr, $one:expr, |$value:ident| $narrow:expr, |$this:ident| $from:ident($wide:expr), $abs:expr;
    )*) => {$(
        #[device]
        #[allow(clippy::unnecessary_cast)]
        impl Scalar for $ty {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const MIN: Self = $ty::MIN;
            const MAX: Self = $ty::MAX;

            fn abs(self) -> Self {
                let $this = self;
                $abs
            }

            fn cast<U: Scalar>(self) -> U {
                let $this = self;
                U::$from($wide)
            }

            fn from_i64($value: i64) -> Self {
                $narrow
            }

            fn from_u64($value: u64) -> Self {
                $narrow
            }

            fn from_f32($value: f32) -> Self {
                $narrow
            }

            fn from_f64($value: f64) -> Self {
                $narrow
            }
        }
    )*};
    ($($ty:ident)* => $from:ident($wide:ident), |$this:ident| $abs:expr) => {
        scalars!($($ty: 0 as $ty, 1 as $ty, |value| value as $ty, |$this| $from($this as $wide), $abs;)*);
    };
}

scalars!(i8 i16 i32 i64 isize => from_i64(i64), |this| this.wrapping_abs());
scalars!(u8 u16 u32 u64 usize => from_u64(u64), |this| this);
scalars!(f32 => from_f32(f32), |this| this.abs());
scalars!(f64 => from_f64(f64), |this| this.abs());
scalars! {
    f16: f16::ZERO, f16::ONE, |value| f16::from_f32(value as f32), |this| from_f32(this.to_f32()),
        this.copysign(f16::ONE);
    bf16: bf16::ZERO, bf16::ONE, |value| bf16::from_f32(value as f32), |this| from_f32(this.to_f32()),
        this.copysign(bf16::ONE);
}

macro_rules! floats {
    ($methods:tt; $($ty:ident in $wide:ident),*) => {
        floats!(@declare $methods);
        $(floats!(@implement $ty $wide $methods);)*
    };
    (@declare [$($name:ident($($argument:ident),*))*]) => {
        /// `f32`, `f64`, `f16` or `bf16`. The last two compute in `f32` and round the result.
        #[device(__unconfirmed)]
        pub trait Float: Scalar + Neg<Output = Self> {
            /// +∞.
            const INFINITY: Self;
            /// -∞.
            const NEG_INFINITY: Self;
            /// Not a number.
            const NAN: Self;
            /// The gap between 1 and the next value.
            const EPSILON: Self;

            /// As [`f32::is_nan`].
            fn is_nan(self) -> bool;
            /// As [`f32::is_finite`].
            fn is_finite(self) -> bool;
            /// As [`f32::powi`].
            fn powi(self, exponent: i32) -> Self;
            $(
                #[doc = concat!("As [`f32::", stringify!($name), "`].")]
                fn $name(self $(, $argument: Self)*) -> Self;
            )*
        }
    };
    (@implement $ty:ident $wide:ident [$($name:ident($($argument:ident),*))*]) => {
        #[device]
        impl Float for $ty {
            const INFINITY: Self = $ty::INFINITY;
            const NEG_INFINITY: Self = $ty::NEG_INFINITY;
            const NAN: Self = $ty::NAN;
            const EPSILON: Self = $ty::EPSILON;

            fn is_nan(self) -> bool {
                $ty::is_nan(self)
            }

            fn is_finite(self) -> bool {
                $ty::is_finite(self)
            }

            fn powi(self, exponent: i32) -> Self {
                $wide::from(self).powi(exponent).cast()
            }

            $(fn $name(self $(, $argument: Self)*) -> Self {
                $wide::from(self).$name($($wide::from($argument)),*).cast()
            })*
        }
    };
}

floats! {
    [
        ceil() clamp(low, high) copysign(sign) cos() exp() exp2() floor() ln() log2() mul_add(factor, addend)
        powf(exponent) recip() round() sin() sqrt() tanh() trunc()
    ];
    f32 in f32, f64 in f64, f16 in f32, bf16 in f32
}
