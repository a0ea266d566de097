//! Adding a tile to memory that other threads add to as well.

use super::access::Vectors;
use super::{Fragment, TensorMut, TiledCopy};
use crate::Scalar;
use half::{bf16, f16};
use warpsmith_core::intrinsics;
use warpsmith_macros::{device, ptx};

/// A number that can be added to memory atomically: an integer of 32 or 64 bits, or a float. `bf16`
/// needs `sm_90`.
pub trait Summand: Scalar {
    /// The end of the opcode that adds it.
    #[doc(hidden)]
    const SUFFIX: &'static str;
}

macro_rules! summands {
    ($($ty:ty = $suffix:literal),*) => {$(
        impl Summand for $ty {
            const SUFFIX: &'static str = $suffix;
        }
    )*};
}

summands!(
    u32 = "u32",
    i32 = "u32",
    u64 = "u64",
    i64 = "u64",
    f16 = "noftz.f16",
    bf16 = "noftz.bf16",
    f32 = "f32",
    f64 = "f64"
);

#[device]
impl<T: Summand> TensorMut<'_, T> {
    /// Like [`Self::store`], but it adds each value to what is there, atomically and with no
    /// ordering: `red.add`.
    ///
    /// Floats that several threads add can give other bits in each run. In global memory, subnormal
    /// `f32`s count as zeros.
    #[doc(alias("red", "atomicAdd"))]
    pub fn atomic_add(&self, fragment: &Fragment<T>) {
        fragment.require_size_of(self.shape());
        intrinsics::require(
            !intrinsics::is_local(self.start),
            "a thread's own memory has no atomics",
        );
        intrinsics::require(
            T::SUFFIX != "noftz.bf16" || intrinsics::architecture() >= 90,
            "adding a `bf16` atomically needs sm_90 or later",
        );
        #[unroll]
        for (index, value) in fragment.values().iter().enumerate() {
            let spot = self.spot(index, Vectors::SINGLE);
            // SAFETY: it adds only to an element that is present.
            unsafe {
                ptx!(
                    "{} red.relaxed.gpu{}.add.{} [{}], {};",
                    in(guard) spot.is_present & fragment.present[index],
                    const intrinsics::state_space(spot.pointer), const T::SUFFIX,
                    in(address) spot.pointer, in(reg) *value,
                    options(divergent),
                )
            };
        }
    }
}

#[device]
impl TiledCopy {
    /// Adds this thread's part of a tile to memory, as [`TensorMut::atomic_add`] does.
    pub fn atomic_add<T: Summand>(&self, target: TensorMut<T>, fragment: &Fragment<T>) {
        self.part(target).atomic_add(fragment);
    }
}
