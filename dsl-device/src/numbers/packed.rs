//! Two `f16` or `bf16` in one register, on which one instruction computes.
//!
//! ```
//! use warpsmith::{packed::Bf16x2, prelude::*};
//!
//! #[kernel]
//! fn double_and_clip(x: &mut [Bf16x2]) {
//!     for i in grid_stride(x.len()) {
//!         x[i] = (x[i] + x[i]).max(Bf16x2::splat(bf16::ZERO));
//!     }
//! }
//! ```
//!
//! Each half gets the bits that the same operator gives on one number, apart from those of a NaN.
//! Only a kernel can do the arithmetic. A [`Fragment`](crate::tensor::Fragment)'s operators use
//! these instructions too.

use crate::Scalar;
use crate::memory::words;
use half::{bf16, f16};
use std::ops::{Add, Mul, Neg, Sub};
use warpsmith_core::intrinsics;
use warpsmith_macros::{device, ptx};

/// PTX's name for a type that is a float of up to 32 bits.
#[device]
pub(crate) fn float_name<T: Scalar>() -> &'static str {
    match (!T::IS_INTEGER, size_of::<T>()) {
        (true, 4) => "f32",
        (true, 2) if T::MAX.cast::<f32>() > 1e5 => "bf16",
        (true, 2) => "f16",
        _ => "",
    }
}

/// Each `as U`. From `f32` to `f16` or `bf16` that is one instruction.
#[device]
pub(crate) fn cast_pair<T: Scalar, U: Scalar>(pair: [T; 2]) -> [U; 2] {
    match (float_name::<T>(), float_name::<U>()) {
        ("f32", "f16" | "bf16") => {
            let [low, high]: [f32; 2] = pair.map(T::cast);
            let both: u32;
            // SAFETY: it only converts.
            unsafe {
                ptx!(
                    "cvt.rn.{}x2.f32 {}, {}, {};",
                    const float_name::<U>(), out(reg) both, in(reg) high, in(reg) low,
                    options(pure, nomem, divergent, arch = "sm_80"),
                )
            };
            words::read(&[both])
        }
        ("bf16", "f32") => {
            let both = words::first(pair);
            [both << 16, both & 0xffff_0000].map(|bits| U::from_f32(f32::from_bits(bits)))
        }
        _ => pair.map(T::cast),
    }
}

#[device]
fn fused<T: Scalar>(a: [T; 2], b: [T; 2], c: [T; 2]) -> [T; 2] {
    let result: u32;
    // SAFETY: it only computes a register from others.
    unsafe {
        ptx!(
            "fma.rn.{}x2 {}, {}, {}, {};",
            const float_name::<T>(), out(reg) result,
            in(reg) words::first(a), in(reg) words::first(b), in(reg) words::first(c),
            options(pure, nomem, divergent, arch = "sm_80"),
        )
    };
    words::read(&[result])
}

/// Applies PTX's `add.rn`, `sub.rn`, `mul.rn`, `min` or `max` to pairs of `f16` or `bf16`.
#[device]
pub(crate) fn combine<T: Scalar>(opcode: &'static str, a: [T; 2], b: [T; 2]) -> [T; 2] {
    let has_only_fma = float_name::<T>() == "bf16" && intrinsics::architecture() < 90;
    match opcode {
        "add.rn" if has_only_fma => fused(b, [T::ONE; 2], a),
        "sub.rn" if has_only_fma => fused(b, [T::from_f32(-1.0); 2], a),
        "mul.rn" if has_only_fma => fused(a, b, [T::from_f32(-0.0); 2]),
        _ => {
            let result: u32;
            // SAFETY: it only computes a register from others.
            unsafe {
                ptx!(
                    "{}.{}x2 {}, {}, {};",
                    const opcode, const float_name::<T>(), out(reg) result,
                    in(reg) words::first(a), in(reg) words::first(b),
                    options(pure, nomem, divergent, arch = "sm_80"),
                )
            };
            words::read(&[result])
        }
    }
}

macro_rules! pairs {
    ($($(#[$attribute:meta])* $name:ident: $half:ident;)*) => {$(
        $(#[$attribute])*
        #[device(pod)]
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name(u32);

        #[device]
        impl $name {
            /// The pair of these two. The first is the one at the lower address.
            pub fn new(first: $half, second: $half) -> Self {
                Self(u32::from(second.to_bits()) << 16 | u32::from(first.to_bits()))
            }

            /// The same number twice.
            pub fn splat(value: $half) -> Self {
                Self::new(value, value)
            }

            /// Its two numbers.
            pub fn to_array(self) -> [$half; 2] {
                [$half::from_bits(self.0 as u16), $half::from_bits((self.0 >> 16) as u16)]
            }

            /// Rounds two `f32`s to nearest, with one instruction.
            pub fn from_f32(pair: [f32; 2]) -> Self {
                let [first, second] = cast_pair(pair);
                Self::new(first, second)
            }

            /// Its two numbers as `f32`s, exactly.
            pub fn to_f32(self) -> [f32; 2] {
                cast_pair(self.to_array())
            }

            /// `self * factor + addend`, rounded once.
            pub fn mul_add(self, factor: Self, addend: Self) -> Self {
                let [first, second] = fused(self.to_array(), factor.to_array(), addend.to_array());
                Self::new(first, second)
            }

            /// The lesser of each half, or the one that is not NaN.
            pub fn min(self, other: Self) -> Self {
                self.with("min", other)
            }

            /// The greater of each half, or the one that is not NaN.
            pub fn max(self, other: Self) -> Self {
                self.with("max", other)
            }

            /// The magnitude of each half.
            pub fn abs(self) -> Self {
                Self(self.0 & 0x7fff_7fff)
            }

            fn with(self, opcode: &'static str, other: Self) -> Self {
                let [first, second] = combine(opcode, self.to_array(), other.to_array());
                Self::new(first, second)
            }
        }

        #[device]
        impl Neg for $name {
            type Output = Self;

            fn neg(self) -> Self {
                Self(self.0 ^ 0x8000_8000)
            }
        }

        pairs!(@operators $name: Add add "add.rn", Sub sub "sub.rn", Mul mul "mul.rn");
    )*};
    (@operators $name:ident: $($operator:ident $method:ident $opcode:literal),*) => {$(
        #[device]
        impl $operator for $name {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.with($opcode, other)
            }
        }
    )*};
}

pairs! {
    /// Two `f16`: PTX's `f16x2`.
    #[doc(alias("half2", "__half2", "f16x2"))]
    F16x2: f16;
    /// Two `bf16`: PTX's `bf16x2`.
    #[doc(alias("__nv_bfloat162", "bf16x2"))]
    Bf16x2: bf16;
}
