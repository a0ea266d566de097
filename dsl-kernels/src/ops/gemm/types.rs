//! The types that a product takes, and the instructions that multiply them.

use super::int4::Packing;
use crate::ops::Element;
use half::{bf16, f16};
use std::any::TypeId;
use warpsmith_core::Pod;
use warpsmith_device::mma::{Accumulator, Operand, Products, TiledMma};
use warpsmith_device::tensor::{Fragment, TensorMut};
use warpsmith_device::{F8E4M3, F8E5M2, Scalar};
use warpsmith_macros::device;
use warpsmith_runtime::{Properties, TensorView};

/// `f16` or `bf16`.
pub trait GemmElement: Element + Operand<Sum = f32> {}

impl GemmElement for f16 {}
impl GemmElement for bf16 {}

/// [`F8E4M3`] or [`F8E5M2`].
pub trait Float8: Operand {}

impl Float8 for F8E4M3 {}
impl Float8 for F8E5M2 {}

/// What a product can write, and its epilogue can read: `f32`, `f16`, `bf16`, `f64` or `i32`.
pub trait GemmOutput: Scalar {
    /// The type that the epilogue computes in. It is `f32` for the floats of up to 32 bits.
    type Wide: Accumulator;
}

impl<T: Element> GemmOutput for T {
    type Wide = f32;
}

impl GemmOutput for f64 {
    type Wide = f64;
}

impl GemmOutput for i32 {
    type Wide = i32;
}

pub fn is<T: 'static, U: 'static>() -> bool {
    TypeId::of::<T>() == TypeId::of::<U>()
}

/// The threads that multiply together.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// With `wgmma`.
    Warpgroup,
    /// With `mma.sync`.
    Warp,
    /// With fused multiply-adds.
    Thread,
}

/// How two factors are multiplied.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Method {
    pub unit: Unit,
    /// Of a factor that is not packed.
    pub element_bytes: usize,
    pub is_integer: bool,
    /// Whether `f32` is multiplied as `f64`, which the tensor cores of some cards do a quarter
    /// faster than their threads multiply `f32`.
    pub is_widened: bool,
    /// Whether each step's sums are added to the accumulators outside the tensor cores.
    pub is_promoted: bool,
    /// Whether the kernel's A is TF32 that is not contiguous along K, which `wgmma` can take only
    /// from registers.
    pub loads_a: bool,
    /// If the kernel's A is weights of 4 bits.
    pub packing: Option<Packing>,
}

impl Method {
    /// The method on Hopper, for factors of `T`. One that `is_fast` gives up some accuracy.
    pub fn of<T: Operand>(card: &Properties, is_fast: bool, packing: Option<Packing>) -> Self {
        let element_bytes = size_of::<T>();
        let is_integer = is::<T::Sum, i32>();
        let is_widened = element_bytes == 4 && !is_fast && card.double_slowdown <= 2;
        Self {
            is_widened,
            unit: match element_bytes {
                8 => Unit::Warp,
                4 if is_widened => Unit::Warp,
                4 if !is_fast => Unit::Thread,
                _ => Unit::Warpgroup,
            },
            element_bytes,
            is_integer,
            is_promoted: element_bytes == 1 && !is_integer && !is_fast,
            loads_a: false,
            packing,
        }
    }

    /// Whether it is `wgmma` on TF32.
    pub fn is_tf32_by_warpgroups(&self) -> bool {
        self.unit == Unit::Warpgroup && self.element_bytes == 4
    }

    /// Whether the Hopper kernel needs its A, or for 1 its B, to be contiguous along K.
    pub fn needs_k_major(&self, place: usize) -> bool {
        self.unit == Unit::Warpgroup && self.element_bytes == 1
            || self.is_tf32_by_warpgroups() && place == 1
    }

    /// How many bytes an element of the kernel's A takes in memory, or for 1 of its B.
    pub fn stored_bytes(&self, index: usize) -> f64 {
        match self.packing {
            Some(packing) if index == 0 => packing.bytes_per_weight(),
            _ => self.element_bytes as f64,
        }
    }
}

/// What the A of a kernel can hold, whose B holds `B`.
#[device(__unconfirmed)]
pub trait Rows<B: Operand>: Pod + Sync {
    /// Starts to add the product of two tiles. All that was started before has ended when only the
    /// last of its groups runs on.
    fn add(
        products: &mut Products<impl Accumulator>,
        mma: &TiledMma,
        a: TensorMut<Self>,
        b: TensorMut<B>,
        method: Method,
    );

    /// Adds the product of two tiles outside the tensor cores, each element times its factor.
    fn promote(
        mma: &TiledMma,
        accumulators: &mut Fragment<impl Accumulator>,
        a: TensorMut<Self>,
        b: TensorMut<B>,
        factors: &Fragment<f32>,
        method: Method,
    );
}

#[device]
impl<A: Operand, B: Operand> Rows<B> for A {
    fn add(
        products: &mut Products<impl Accumulator>,
        mma: &TiledMma,
        a: TensorMut<A>,
        b: TensorMut<B>,
        method: Method,
    ) {
        if !method.loads_a {
            return products.add(a, b);
        }
        let depth = a.extent(1) / 2;
        #[unroll]
        for half in 0..2 {
            let a = mma.load_a(a.tile((a.extent(0), depth), (0, half)));
            products.add_fragment(&a, b.tile((b.extent(0), depth), (0, half)));
            if half == 0 {
                // That frees the registers of the last step's second half. The caller's wait frees
                // these.
                products.wait(1);
            }
        }
    }

    fn promote(
        mma: &TiledMma,
        accumulators: &mut Fragment<impl Accumulator>,
        a: TensorMut<A>,
        b: TensorMut<B>,
        factors: &Fragment<f32>,
        _: Method,
    ) {
        mma.promote(accumulators, a, b, &factors.cast());
    }
}

/// What the second factor of a [`Gemm`](super::Gemm) can hold, if the first holds `T`.
///
/// A kernel computes either the product or its transpose, in which this factor comes first.
pub trait SecondFactor<T: Operand>: Rows<T> {
    #[doc(hidden)]
    type A: Rows<Self::B>;
    #[doc(hidden)]
    type B: Operand;

    /// The A and B of a kernel that need not compute the transpose.
    #[doc(hidden)]
    fn in_order<'a>(
        first: TensorView<'a, T>,
        second: TensorView<'a, Self>,
    ) -> (TensorView<'a, Self::A>, TensorView<'a, Self::B>);
}

impl<T: Operand, U: Operand> SecondFactor<T> for U {
    type A = T;
    type B = U;

    fn in_order<'a>(
        first: TensorView<'a, T>,
        second: TensorView<'a, U>,
    ) -> (TensorView<'a, T>, TensorView<'a, U>) {
        (first, second)
    }
}
