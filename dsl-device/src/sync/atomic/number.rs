//! The types that can be atomic.

use crate::sealed::Sealed;
use std::fmt::Debug;
use warpsmith_core::Pod;
use warpsmith_macros::device;

/// An integer or a float of 32 or 64 bits.
#[device(__unconfirmed)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be atomic",
    note = "atomics are integers and floats of 32 or 64 bits"
)]
pub trait AtomicNumber: Sealed + Pod + Debug {
    /// PTX's type for it as bits.
    #[doc(hidden)]
    const BITS: &'static str;
    /// PTX's type for adding it.
    #[doc(hidden)]
    const SUMMAND: &'static str;

    #[doc(hidden)]
    fn negated(self) -> Self;
    #[doc(hidden)]
    fn same_bits(self, other: Self) -> bool;
}

/// An integer of 32 or 64 bits.
#[diagnostic::on_unimplemented(
    message = "this atomic operation takes integers of 32 or 64 bits, and not `{Self}`"
)]
pub trait AtomicInteger: AtomicNumber {
    /// PTX's type for comparing it.
    #[doc(hidden)]
    const ORDERED: &'static str;
}

macro_rules! numbers {
    ($($ty:ty: $bits:literal $summand:literal $(, $ordered:literal)? => |$this:ident| $negated:expr, $raw:expr;)*) => {$(
        impl Sealed for $ty {}

        #[device]
        impl AtomicNumber for $ty {
            const BITS: &'static str = $bits;
            const SUMMAND: &'static str = $summand;

            fn negated(self) -> Self {
                let $this = self;
                $negated
            }

            fn same_bits(self, other: Self) -> bool {
                let bits = |$this: Self| $raw;
                bits(self) == bits(other)
            }
        }

        $(impl AtomicInteger for $ty {
            const ORDERED: &'static str = $ordered;
        })?
    )*};
}

numbers! {
    u32: ".b32" ".u32", ".u32" => |x| x.wrapping_neg(), x;
    i32: ".b32" ".u32", ".s32" => |x| x.wrapping_neg(), x;
    u64: ".b64" ".u64", ".u64" => |x| x.wrapping_neg(), x;
    i64: ".b64" ".u64", ".s64" => |x| x.wrapping_neg(), x;
    usize: ".b64" ".u64", ".u64" => |x| x.wrapping_neg(), x;
    isize: ".b64" ".u64", ".s64" => |x| x.wrapping_neg(), x;
    f32: ".b32" ".f32" => |x| -x, x.to_bits();
    f64: ".b64" ".f64" => |x| -x, x.to_bits();
}
