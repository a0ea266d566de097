//! The types that can be atomic.

use crate::sealed::Sealed;
use half::{bf16, f16};
use std::fmt::Debug;
use std::ops::Add;
use warpsmith_core::Pod;
use warpsmith_macros::device;

/// An integer of 32 or 64 bits, or a float of 16, 32 or 64.
#[device(__unconfirmed)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be atomic",
    note = "atomics are integers of 32 or 64 bits, `f16`, `bf16`, `f32` and `f64`"
)]
pub trait AtomicNumber: Sealed + Pod + Debug + Add<Output = Self> {
    /// PTX's type for it as bits.
    #[doc(hidden)]
    const BITS: &'static str;
    /// PTX's type for adding it.
    #[doc(hidden)]
    const SUMMAND: &'static str;
    /// The first architecture that has an instruction for adding it.
    #[doc(hidden)]
    const ADDS_FROM: u32 = 0;
    /// For an integer, PTX's type for comparing it.
    #[doc(hidden)]
    const ORDERED: &'static str = "";
    #[doc(hidden)]
    const IS_FLOAT: bool = Self::ORDERED.is_empty();

    #[doc(hidden)]
    fn negated(self) -> Self;
    /// Whether it is NaN.
    #[doc(hidden)]
    fn is_unordered(self) -> bool;
    /// Its bits, with the highest repeated.
    #[doc(hidden)]
    fn signed_bits(self) -> i64;
    #[doc(hidden)]
    fn from_signed_bits(bits: i64) -> Self;
}

/// An integer of 32 or 64 bits.
#[diagnostic::on_unimplemented(
    message = "this atomic operation takes integers of 32 or 64 bits, and not `{Self}`"
)]
pub trait AtomicInteger: AtomicNumber {}

macro_rules! integers {
    ($($ty:ident as $signed:ident: $bits:literal $summand:literal $ordered:literal;)*) => {$(
        impl Sealed for $ty {}
        impl AtomicInteger for $ty {}

        #[device]
        #[allow(clippy::unnecessary_cast)]
        impl AtomicNumber for $ty {
            const BITS: &'static str = $bits;
            const SUMMAND: &'static str = $summand;
            const ORDERED: &'static str = $ordered;

            fn negated(self) -> Self {
                self.wrapping_neg()
            }

            fn is_unordered(self) -> bool {
                false
            }

            fn signed_bits(self) -> i64 {
                self as $signed as i64
            }

            fn from_signed_bits(bits: i64) -> Self {
                bits as $ty
            }
        }
    )*};
}

integers! {
    u32 as i32: ".b32" ".u32" ".u32";
    i32 as i32: ".b32" ".u32" ".s32";
    u64 as i64: ".b64" ".u64" ".u64";
    i64 as i64: ".b64" ".u64" ".s64";
    usize as i64: ".b64" ".u64" ".u64";
    isize as i64: ".b64" ".u64" ".s64";
}

macro_rules! floats {
    ($($ty:ident as $signed:ident, $unsigned:ident: $bits:literal $summand:literal from $arch:literal;)*) => {$(
        impl Sealed for $ty {}

        #[device]
        #[allow(clippy::unnecessary_cast)]
        impl AtomicNumber for $ty {
            const BITS: &'static str = $bits;
            const SUMMAND: &'static str = $summand;
            const ADDS_FROM: u32 = $arch;

            fn negated(self) -> Self {
                -self
            }

            fn is_unordered(self) -> bool {
                $ty::is_nan(self)
            }

            fn signed_bits(self) -> i64 {
                self.to_bits() as $signed as i64
            }

            fn from_signed_bits(bits: i64) -> Self {
                $ty::from_bits(bits as $unsigned)
            }
        }
    )*};
}

floats! {
    f16 as i16, u16: ".b16" ".noftz.f16" from 80;
    bf16 as i16, u16: ".b16" ".noftz.bf16" from 90;
    f32 as i32, u32: ".b32" ".f32" from 80;
    f64 as i64, u64: ".b64" ".f64" from 80;
}
