use super::*;
use half::{bf16, f16};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// Holds the siblings of numbers' own methods. Any other method is found through `Deref`.
pub struct Number<T: ?Sized>(PhantomData<T>);

pub fn number<T: ?Sized>(_: &T) -> Number<T> {
    conjure()
}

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

/// A number, or a reference to one.
pub trait Operand {
    type Value;
    type Unsigned;
    type Signed;
    type Bytes;
}

macro_rules! operands {
    ($($($ty:ident)*: $unsigned:ident $signed:ident;)*) => {
        $($(operands!(<> $ty = $ty, $unsigned, $signed, [u8; size_of::<$ty>()]);)*)*
    };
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

/// Two `impl`s of one type cannot share a method's name, so each name belongs to the group of all that have it.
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
        #[builtins]
        #[inherent(V)]
        trait Methods<V, T: $group<Value = V>>: Number<T> {
            fn $name(self $(, _: $parameter)*) -> $result;
        }
    };
}

methods!(Operand { to_be_bytes, to_le_bytes, to_ne_bytes: () -> T::Bytes; });
methods!(Primitive { div_euclid, rem_euclid: (V) -> V; });
methods!(Signed { abs: () -> V; });
methods!(SignedOrHalf { signum: () -> V; });
methods!(Half { to_f32: () -> f32; to_f64: () -> f64; });

methods!(Integer {
    wrapping_add, wrapping_sub, wrapping_mul, wrapping_div, wrapping_rem, saturating_add, saturating_sub,
        saturating_mul, saturating_div, div_ceil, next_multiple_of, midpoint: (V) -> V;
    checked_add, checked_sub, checked_mul, checked_div, checked_rem: (V) -> Option<V>;
    overflowing_add, overflowing_sub, overflowing_mul: (V) -> (V, bool);
    wrapping_neg, wrapping_abs, saturating_neg, saturating_abs, swap_bytes, reverse_bits, next_power_of_two,
        isqrt: () -> V;
    checked_neg, checked_abs, checked_next_power_of_two: () -> Option<V>;
    overflowing_neg: () -> (V, bool);
    wrapping_shl, wrapping_shr, rotate_left, rotate_right, pow, wrapping_pow, saturating_pow: (u32) -> V;
    checked_shl, checked_shr, checked_pow: (u32) -> Option<V>;
    overflowing_shl, overflowing_shr, overflowing_pow: (u32) -> (V, bool);
    checked_ilog2: () -> Option<u32>;
    count_ones, count_zeros, leading_zeros, leading_ones, trailing_zeros, trailing_ones, ilog2, ilog10: () -> u32;
    ilog: (V) -> u32;
    is_negative, is_positive, is_power_of_two: () -> bool;
    is_multiple_of: (V) -> bool;
    unsigned_abs, cast_unsigned: () -> T::Unsigned;
    cast_signed: () -> T::Signed;
    abs_diff: (V) -> T::Unsigned;
    wrapping_add_signed, saturating_add_signed: (T::Signed) -> V;
    checked_add_signed: (T::Signed) -> Option<V>;
});

methods!(FloatOrHalf {
    is_nan, is_finite, is_infinite, is_normal, is_sign_negative, is_sign_positive: () -> bool;
    min, max, copysign: (V) -> V;
    clamp: (V, V) -> V;
    to_bits: () -> T::Unsigned;
    total_cmp: (&V) -> std::cmp::Ordering;
});

methods!(Float {
    sqrt, floor, ceil, round, round_ties_even, trunc, fract, recip, to_degrees, to_radians, exp, exp2, exp_m1, ln,
        ln_1p, log2, log10, cbrt, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh: () -> V;
    powf, log, hypot, atan2: (V) -> V;
    powi: (i32) -> V;
    mul_add: (V, V) -> V;
    sin_cos: () -> (V, V);
});
