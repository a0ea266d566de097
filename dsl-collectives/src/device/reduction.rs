//! How values are combined.

use half::{bf16, f16};
use warpsmith_core::Pod;
use warpsmith_device::{DeviceFn, Scalar};
use warpsmith_macros::device;

/// Of each [`ReduceOp`], and of its [`InF32`].
pub const NAMES: [[&str; 2]; 5] = [
    ["sum", "sum in f32"],
    ["product", "product in f32"],
    ["min", "min in f32"],
    ["max", "max in f32"],
    ["average", "average in f32"],
];

/// NCCL's operators, for any [`Scalar`]. Integers wrap, and `Min` and `Max` pass over a NaN.
#[doc(alias("ncclRedOp_t"))]
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReduceOp {
    /// `a + b`.
    Sum,
    /// `a * b`.
    Product,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Floats are scaled by the number of ranks before they are added, as in NCCL. Integers are
    /// added in a wider type, and divided after. Inside a kernel they keep their type, and it
    /// panics if their sum overflows.
    Average,
}

/// A [`ReduceOp`] on `f16` or `bf16` that works in `f32`, and rounds once at the end.
/// [`ReduceOp::in_f32`] gives it.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InF32(pub(crate) ReduceOp);

#[device]
impl InF32 {
    pub(crate) fn name(self) -> &'static str {
        NAMES[self.0 as usize][1]
    }
}

impl ReduceOp {
    pub(crate) fn name(self) -> &'static str {
        NAMES[self as usize][0]
    }

    /// The same operator for 16-bit floats, with partial results kept and sent as `f32`.
    pub fn in_f32(self) -> InF32 {
        InF32(self)
    }
}

/// What a kernel can reduce with: a [`ReduceOp`], an [`InF32`], or a closure or function of two
/// values.
///
/// The order of the ranks depends on the element's place, so `combine` must be associative and
/// commute.
#[device(__unconfirmed)]
pub trait Reduction<T: Pod> {
    /// What stands for some of the ranks' values.
    type Partial: Pod;

    /// That of one rank's value.
    fn lift(&self, value: T, ranks: u32) -> Self::Partial;
    /// That of two sets of ranks together.
    fn combine(&self, a: Self::Partial, b: Self::Partial) -> Self::Partial;
    /// The result, from that of all the ranks.
    fn finish(&self, all: Self::Partial, ranks: u32) -> T;
}

#[device]
fn is_float<T: Scalar>() -> bool {
    !T::IS_INTEGER
}

#[device]
fn sum_for_average<T: Scalar>(a: T, b: T) -> T {
    let sum = a + b;
    if is_float::<T>() {
        // Finite values that have been scaled pass the largest only by their rounding.
        let is_finite = a.abs() <= T::MAX && b.abs() <= T::MAX;
        return if is_finite {
            sum.min(T::MAX).max(T::MIN)
        } else {
            sum
        };
    }
    assert!(
        (sum < a) == (b < T::ZERO),
        "the sum of {a} and {b} overflows, on the way to their average"
    );
    sum
}

#[device]
impl<T: Scalar> Reduction<T> for ReduceOp {
    type Partial = T;

    fn lift(&self, value: T, ranks: u32) -> T {
        match self {
            Self::Average if is_float::<T>() && size_of::<T>() == 8 => {
                value * T::from_f64(1.0 / f64::from(ranks))
            }
            Self::Average if is_float::<T>() => {
                T::from_f32(value.cast::<f32>() * (1.0 / ranks as f32))
            }
            _ => value,
        }
    }

    fn combine(&self, a: T, b: T) -> T {
        match self {
            Self::Sum => a + b,
            Self::Average => sum_for_average(a, b),
            Self::Product => a * b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }

    fn finish(&self, all: T, ranks: u32) -> T {
        let divisor = ranks.clamp(1, i16::MAX as u32) as i32;
        match self {
            Self::Average if !is_float::<T>() && size_of::<T>() == 1 => {
                (all.cast::<i32>() / divisor).cast()
            }
            Self::Average if !is_float::<T>() => all / divisor.cast(),
            _ => all,
        }
    }
}

#[device]
impl<T: Pod, F: Fn(T, T) -> T> Reduction<T> for F {
    type Partial = T;

    fn lift(&self, value: T, _: u32) -> T {
        value
    }

    fn combine(&self, a: T, b: T) -> T {
        self(a, b)
    }

    fn finish(&self, all: T, _: u32) -> T {
        all
    }
}

#[device]
impl<T: Pod, F: Fn(T, T) -> T + Copy> Reduction<T> for DeviceFn<F> {
    type Partial = T;

    fn lift(&self, value: T, _: u32) -> T {
        value
    }

    fn combine(&self, a: T, b: T) -> T {
        self.get()(a, b)
    }

    fn finish(&self, all: T, _: u32) -> T {
        all
    }
}

macro_rules! halves {
    ($($ty:ident)*) => {$(
        #[device]
        impl Reduction<$ty> for InF32 {
            type Partial = f32;

            fn lift(&self, value: $ty, ranks: u32) -> f32 {
                self.0.lift(value.to_f32(), ranks)
            }

            fn combine(&self, a: f32, b: f32) -> f32 {
                Reduction::<f32>::combine(&self.0, a, b)
            }

            fn finish(&self, all: f32, _: u32) -> $ty {
                $ty::from_f32(all)
            }
        }
    )*};
}

halves!(f16 bf16);
