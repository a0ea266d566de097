//! How values are combined.

use super::request::Request;
use super::{hosts, mean};
use half::{bf16, f16};
use std::borrow::Cow;
use warpsmith_core::{DeviceType, Pod};
use warpsmith_device::{DeviceFn, Scalar};
use warpsmith_macros::device;
use warpsmith_runtime::{Error, ErrorKind, Result};

/// Of each [`ReduceOp`], and of its [`InF32`].
pub const NAMES: [[&str; 2]; 5] = [
    ["sum", "sum in f32"],
    ["product", "product in f32"],
    ["min", "min in f32"],
    ["max", "max in f32"],
    ["average", "average in f32"],
];

/// NCCL's operators, for any [`Scalar`]. Integers wrap, and `Min` and `Max` pass over a NaN.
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
    /// Floats are scaled by the number of ranks before they are added, as in NCCL. Integers are added in a wider type, and
    /// divided after. Inside a kernel they keep their type, and it panics if their sum overflows.
    Average,
}

/// A [`ReduceOp`] on `f16` or `bf16` that works in `f32`, and rounds once at the end. [`ReduceOp::in_f32`] gives it.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InF32(ReduceOp);

#[device]
impl ReduceOp {
    /// The same for 16-bit floats, with partial results kept and sent as `f32`.
    pub fn in_f32(self) -> InF32 {
        InF32(self)
    }
}

/// What a kernel can reduce with: a [`ReduceOp`], an [`InF32`], or a closure or function of two values.
///
/// The order of the ranks depends on the element's place, so `combine` must be associative and commute.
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
        return if is_finite { sum.min(T::MAX).max(T::MIN) } else { sum };
    }
    assert!((sum < a) == (b < T::ZERO), "the sum of {a} and {b} overflows, on the way to their average");
    sum
}

#[device]
impl<T: Scalar> Reduction<T> for ReduceOp {
    type Partial = T;

    fn lift(&self, value: T, ranks: u32) -> T {
        match self {
            Self::Average if is_float::<T>() && size_of::<T>() == 8 => value * T::from_f64(1.0 / f64::from(ranks)),
            Self::Average if is_float::<T>() => T::from_f32(value.cast::<f32>() * (1.0 / ranks as f32)),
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
            Self::Average if !is_float::<T>() && size_of::<T>() == 1 => (all.cast::<i32>() / divisor).cast(),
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

/// What the host can reduce with: a [`ReduceOp`], an [`InF32`], or the name of a `#[device]` function of two values.
///
/// For any other [`Reduction`], implement this to give it back.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot reduce `{T}`",
    note = "use a `ReduceOp` for numbers, its `in_f32()` for `f16` and `bf16`, or a `#[device] fn(T, T) -> T`"
)]
pub trait Operator<T: Pod> {
    /// What the kernel gets. It is compiled for each value.
    type Reduction: Reduction<T> + DeviceType + Copy + 'static;

    /// Gives that.
    fn into_reduction(self) -> Self::Reduction;

    /// What ranks compare, to tell whether they agree on it. It is the name of the type by default.
    fn name(&self) -> Cow<'static, str> {
        std::any::type_name::<Self>().into()
    }

    #[doc(hidden)]
    fn queue_reduction(self, request: Request<T>) -> Result<()>
    where
        Self: Sized,
    {
        if request.communicator.hosts().is_none() {
            return request.reduce_here(self);
        }
        let message = format!("cannot reduce with `{}` across hosts, where NCCL does the work", self.name());
        Err(Error::new(ErrorKind::Unsupported, message)
            .help("use a `ReduceOp`, or `all_gather` the values and reduce them in a kernel"))
    }
}

impl<T: Scalar> Operator<T> for ReduceOp {
    type Reduction = Self;

    fn into_reduction(self) -> Self {
        self
    }

    fn name(&self) -> Cow<'static, str> {
        NAMES[*self as usize][0].into()
    }

    fn queue_reduction(self, request: Request<T>) -> Result<()> {
        if const { T::IS_INTEGER } && self == Self::Average {
            return mean::average(request);
        }
        if request.communicator.hosts().is_some() {
            hosts::reduce(request, self, self)
        } else {
            request.reduce_here(self)
        }
    }
}

impl<T: Pod, F: Fn(T, T) -> T + Copy + 'static> Operator<T> for F {
    type Reduction = DeviceFn<F>;

    fn into_reduction(self) -> DeviceFn<F> {
        DeviceFn::new(self)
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

        impl Operator<$ty> for InF32 {
            type Reduction = Self;

            fn into_reduction(self) -> Self {
                self
            }

            fn name(&self) -> Cow<'static, str> {
                NAMES[self.0 as usize][1].into()
            }

            fn queue_reduction(self, request: Request<$ty>) -> Result<()> {
                match request.communicator.hosts() {
                    Some(_) => hosts::reduce(request, self, self.0),
                    None => request.reduce_here(self),
                }
            }
        }
    )*};
}

halves!(f16 bf16);
