//! The inherent methods of numbers.

use super::*;
use half::{bf16, f16};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use warpsmith_core::probe::{Ask, Method, No, Yes, conjure};

/// Holds the siblings of numbers' own methods, so that they come before those of any trait, as the
/// originals do. Any other method is found through `Deref`.
pub struct Number<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Deref for Number<T> {
    type Target = T;

    fn deref(&self) -> &T {
        conjure()
    }
}

impl<T: ?Sized> DerefMut for Number<T> {
    fn deref_mut(&mut self) -> &mut T {
        conjure()
    }
}

/// What `to_ne_bytes` gives on a receiver: bytes if rustc knows which number it is, and otherwise
/// whether it is one.
pub trait Resolution {
    type IsPending;
    type Receiver<T: ?Sized>: ?Sized;
}

impl<const N: usize> Resolution for [u8; N] {
    type IsPending = No;
    type Receiver<T: ?Sized> = Number<T>;
}

impl Resolution for Yes {
    type IsPending = Self;
    type Receiver<T: ?Sized> = T;
}

impl Resolution for No {
    type IsPending = Self;
    type Receiver<T: ?Sized> = T;
}

pub fn number<'a, T: ?Sized, R: Resolution, C>(
    _: (),
    _: R,
    _: Ask<Method<T, R::IsPending, C>>,
) -> &'a mut R::Receiver<T> {
    conjure()
}

pub mod questions {
    use super::{Ask, Method, No, Numeric, Yes, conjure};

    pub struct NotNumber;

    impl NotNumber {
        pub fn to_ne_bytes(self) -> No {
            No
        }
    }

    /// A number's own method of this name comes first, if rustc can tell which number to look at.
    pub trait PendingNumber: Sized {
        fn to_ne_bytes(self) -> Yes {
            conjure()
        }
    }

    impl<T: Numeric> PendingNumber for T {}

    pub trait Behind {
        type Target: ?Sized;
    }

    impl<T: ?Sized> Behind for &T {
        type Target = T;
    }

    impl<T: ?Sized> Behind for &mut T {
        type Target = T;
    }

    macro_rules! answers {
        ($($name:ident: impl[$($generics:tt)*] [$($priority:tt)?] => $number:ty;)*) => {$(
            pub trait $name {
                type Number;

                fn __as_number(&self) -> Self::Number {
                    conjure()
                }
            }

            impl<$($generics)*, U, C> $name for $($priority)? Ask<Method<T, U, C>> {
                type Number = $number;
            }
        )*};
    }

    answers! {
        IsNumber: impl[T: Numeric] [&] => T;
        IsBehindOne: impl[T: Behind<Target = N>, N: Numeric] [&] => N;
        IsBehindTwo: impl[T: Behind<Target: Behind<Target = N>>, N: Numeric] [&] => N;
        IsBehindThree: impl[T: Behind<Target: Behind<Target: Behind<Target = N>>>, N: Numeric] [&] => N;
        IsNoNumber: impl[T: ?Sized] [] => NotNumber;
    }
}

pub trait Numeric {}

/// A number, or a reference to one.
pub trait Operand {
    type Value;
    type Unsigned;
    type Signed;
    type Bytes;
}

macro_rules! operands {
    ($($($ty:ident)*: $unsigned:ident $signed:ident;)*) => {$($(
        impl Numeric for $ty {}
        operands!(<> $ty = $ty, $unsigned, $signed, [u8; size_of::<$ty>()]);
    )*)*};
    (<$($parameter:ident)?> $ty:ty = $value:ty, $unsigned:ty, $signed:ty, $bytes:ty) => {
        impl<$($parameter: Operand)?> Operand for $ty {
            type Value = $value;
            type Unsigned = $unsigned;
            type Signed = $signed;
            type Bytes = $bytes;
        }
    };
}

operands! {
    u8 i8: u8 i8; u16 i16 f16 bf16: u16 i16; u32 i32 f32: u32 i32; u64 i64 f64: u64 i64; u128 i128: u128 i128;
    usize isize: usize isize;
}
operands!(<T> &T = T::Value, T::Unsigned, T::Signed, T::Bytes);
operands!(<T> &mut T = T::Value, T::Unsigned, T::Signed, T::Bytes);

/// Two `impl`s of one type cannot share a method's name, so each name belongs to the group of all
/// that have it.
macro_rules! groups {
    ($($group:ident: $($ty:ident)*;)*) => {$(
        pub trait $group: Operand {}
        impl<T: $group> $group for &T {}
        impl<T: $group> $group for &mut T {}
        $(impl $group for $ty {})*
    )*};
}

groups! {
    Integer: u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize;
    UnsignedInteger: u8 u16 u32 u64 u128 usize;
    SignedInteger: i8 i16 i32 i64 i128 isize;
    Primitive: u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64;
    Signed: i8 i16 i32 i64 i128 isize f32 f64;
    SignedOrHalf: i8 i16 i32 i64 i128 isize f32 f64 f16 bf16;
    Float: f32 f64;
    FloatOrHalf: f32 f64 f16 bf16;
    Half: f16 bf16;
}

/// Declares the methods of one group, where `V` stands for the number's type.
macro_rules! methods {
    ($group:ident { $($($name:ident),*: $parameters:tt -> $result:ty;)* }) => {
        $($(methods!(@one $group $name $parameters $result);)*)*
    };
    (@one $group:ident $name:ident ($($parameter:ty),*) $result:ty) => {
        #[core_methods(for V)]
        trait Methods<V, T: $group<Value = V>>: Number<T> {
            fn $name(self $(, _: $parameter)*) -> $result;
        }
    };
}

methods!(Operand { to_be_bytes, to_le_bytes, to_ne_bytes: () -> T::Bytes; });
methods!(Primitive { div_euclid, rem_euclid, midpoint: (V) -> V; });
methods!(Signed { abs: () -> V; });
methods!(SignedOrHalf { signum: () -> V; });
methods!(Half { to_f32: () -> f32; to_f64: () -> f64; });

methods!(Integer {
    wrapping_add, wrapping_sub, wrapping_mul, wrapping_div, wrapping_rem, wrapping_div_euclid, wrapping_rem_euclid,
        saturating_add, saturating_sub, saturating_mul, saturating_div: (V) -> V;
    strict_add, strict_sub, strict_mul, strict_div, strict_rem, strict_div_euclid, strict_rem_euclid, unchecked_add,
        unchecked_sub, unchecked_mul: (V) -> V;
    strict_shl, strict_shr, strict_pow, unchecked_shl, unchecked_shr: (u32) -> V;
    checked_add, checked_sub, checked_mul, checked_div, checked_rem, checked_div_euclid,
        checked_rem_euclid: (V) -> Option<V>;
    overflowing_add, overflowing_sub, overflowing_mul, overflowing_div, overflowing_rem, overflowing_div_euclid,
        overflowing_rem_euclid: (V) -> (V, bool);
    wrapping_neg, strict_neg, swap_bytes, to_be, to_le, reverse_bits, isqrt: () -> V;
    checked_neg: () -> Option<V>;
    overflowing_neg: () -> (V, bool);
    wrapping_shl, wrapping_shr, unbounded_shl, unbounded_shr, rotate_left, rotate_right, pow, wrapping_pow,
        saturating_pow: (u32) -> V;
    checked_shl, checked_shr, checked_pow: (u32) -> Option<V>;
    overflowing_shl, overflowing_shr, overflowing_pow: (u32) -> (V, bool);
    count_ones, count_zeros, leading_zeros, leading_ones, trailing_zeros, trailing_ones, ilog2, ilog10: () -> u32;
    checked_ilog2, checked_ilog10: () -> Option<u32>;
    ilog: (V) -> u32;
    checked_ilog: (V) -> Option<u32>;
    abs_diff: (V) -> T::Unsigned;
});

methods!(UnsignedInteger {
    div_ceil, next_multiple_of: (V) -> V;
    checked_next_multiple_of: (V) -> Option<V>;
    is_multiple_of: (V) -> bool;
    next_power_of_two: () -> V;
    checked_next_power_of_two: () -> Option<V>;
    is_power_of_two: () -> bool;
    cast_signed: () -> T::Signed;
    wrapping_add_signed, wrapping_sub_signed, saturating_add_signed, saturating_sub_signed: (T::Signed) -> V;
    strict_add_signed, strict_sub_signed: (T::Signed) -> V;
    checked_signed_diff: (V) -> Option<T::Signed>;
    checked_add_signed, checked_sub_signed: (T::Signed) -> Option<V>;
    overflowing_add_signed, overflowing_sub_signed: (T::Signed) -> (V, bool);
    carrying_add, borrowing_sub: (V, bool) -> (V, bool);
    carrying_mul: (V, V) -> (V, V);
    carrying_mul_add: (V, V, V) -> (V, V);
});

methods!(SignedInteger {
    wrapping_abs, saturating_abs, saturating_neg, strict_abs, unchecked_neg: () -> V;
    checked_abs, checked_isqrt: () -> Option<V>;
    overflowing_abs: () -> (V, bool);
    is_negative, is_positive: () -> bool;
    unsigned_abs, cast_unsigned: () -> T::Unsigned;
    wrapping_add_unsigned, wrapping_sub_unsigned, saturating_add_unsigned, saturating_sub_unsigned: (T::Unsigned) -> V;
    strict_add_unsigned, strict_sub_unsigned: (T::Unsigned) -> V;
    checked_add_unsigned, checked_sub_unsigned: (T::Unsigned) -> Option<V>;
    overflowing_add_unsigned, overflowing_sub_unsigned: (T::Unsigned) -> (V, bool);
});

methods!(FloatOrHalf {
    is_nan, is_finite, is_infinite, is_normal, is_sign_negative, is_sign_positive: () -> bool;
    min, max, copysign: (V) -> V;
    clamp: (V, V) -> V;
    to_bits: () -> T::Unsigned;
    classify: () -> std::num::FpCategory;
});

#[core_methods(for V)]
trait Methods<V, T: FloatOrHalf<Value = V>>: Number<T> {
    fn total_cmp(&self, other: &V) -> std::cmp::Ordering;
}

methods!(Float {
    sqrt, floor, ceil, round, round_ties_even, trunc, fract, recip, to_degrees, to_radians, exp, exp2, exp_m1, ln,
        ln_1p, log2, log10, cbrt, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh: () -> V;
    powf, log, hypot, atan2: (V) -> V;
    next_up, next_down: () -> V;
    is_subnormal: () -> bool;
    powi: (i32) -> V;
    mul_add: (V, V) -> V;
    sin_cos: () -> (V, V);
});

#[core_methods(for V)]
trait Methods<V, T: Float<Value = V>>: Number<T> {
    fn to_int_unchecked<I>(self) -> I;
}
