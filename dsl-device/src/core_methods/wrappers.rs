//! The inherent methods of `NonZero`, `Wrapping` and `Saturating`.
//!
//! Each trait has the methods of all the widths. The original call is checked too, and fails if its
//! type lacks one.

use super::*;
use std::num::{NonZero, Saturating, Wrapping};

/// `Unsigned` and `Signed` are the `NonZero`s of the same width.
#[core_methods(NonZero<T>)]
pub trait NonZeroMethods<T, Unsigned, Signed>: Sized {
    fn get(self) -> T;
    fn leading_zeros(self) -> u32;
    fn trailing_zeros(self) -> u32;
    fn ilog2(self) -> u32;
    fn ilog10(self) -> u32;
    fn count_ones(self) -> NonZero<u32>;
    fn is_power_of_two(self) -> bool;
    fn is_positive(self) -> bool;
    fn is_negative(self) -> bool;
    fn isqrt(self) -> Self;
    fn abs(self) -> Self;
    fn saturating_abs(self) -> Self;
    fn wrapping_abs(self) -> Self;
    fn saturating_neg(self) -> Self;
    fn wrapping_neg(self) -> Self;
    fn checked_next_power_of_two(self) -> Option<Self>;
    fn checked_abs(self) -> Option<Self>;
    fn checked_neg(self) -> Option<Self>;
    fn overflowing_abs(self) -> (Self, bool);
    fn overflowing_neg(self) -> (Self, bool);
    fn unsigned_abs(self) -> Unsigned;
    fn cast_unsigned(self) -> Unsigned;
    fn cast_signed(self) -> Signed;
    fn checked_add(self, other: T) -> Option<Self>;
    fn saturating_add(self, other: T) -> Self;
    fn checked_mul(self, other: Self) -> Option<Self>;
    fn saturating_mul(self, other: Self) -> Self;
    fn midpoint(self, other: Self) -> Self;
    fn div_ceil(self, other: Self) -> Self;
    fn checked_pow(self, exponent: u32) -> Option<Self>;
    fn saturating_pow(self, exponent: u32) -> Self;
}

macro_rules! widths {
    ($($unsigned:ty, $signed:ty;)*) => {$(
        impl NonZeroMethods<$unsigned, Self, NonZero<$signed>> for NonZero<$unsigned> {}
        impl NonZeroMethods<$signed, NonZero<$unsigned>, Self> for NonZero<$signed> {}
    )*};
}

widths!(u8, i8; u16, i16; u32, i32; u64, i64; u128, i128; usize, isize;);

#[core_methods(Wrapping<T>)]
pub trait WrappingMethods: Sized {
    fn reverse_bits(self) -> Self;
}
impl<T> WrappingMethods for Wrapping<T> {}

#[core_methods(Saturating<T>)]
pub trait SaturatingMethods: Sized {
    fn count_ones(self) -> u32;
    fn count_zeros(self) -> u32;
    fn leading_zeros(self) -> u32;
    fn trailing_zeros(self) -> u32;
    fn is_power_of_two(self) -> bool;
    fn is_positive(self) -> bool;
    fn is_negative(self) -> bool;
    fn swap_bytes(self) -> Self;
    fn reverse_bits(self) -> Self;
    fn to_be(self) -> Self;
    fn to_le(self) -> Self;
    fn abs(self) -> Self;
    fn signum(self) -> Self;
    fn rotate_left(self, by: u32) -> Self;
    fn rotate_right(self, by: u32) -> Self;
    fn pow(self, exponent: u32) -> Self;
}
impl<T> SaturatingMethods for Saturating<T> {}
