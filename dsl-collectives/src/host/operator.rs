//! The operators that the host passes to a reduction, and how each is queued.

use super::request::Request;
use super::{hosts, mean};
use crate::device::reduction::{InF32, ReduceOp, Reduction};
use half::{bf16, f16};
use std::borrow::Cow;
use warpsmith_core::{DeviceType, Pod};
use warpsmith_device::{DeviceFn, Scalar};
use warpsmith_runtime::{Error, ErrorKind, Result};

/// What the host can reduce with: a [`ReduceOp`], an [`InF32`], or the name of a `#[device]`
/// function of two values.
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
            return request.reduce_here(&Operator::<T>::name(&self), self.into_reduction());
        }
        let message = format!(
            "cannot reduce with `{}` across hosts, where NCCL does the work",
            self.name()
        );
        Err(Error::new(ErrorKind::Unsupported, message)
            .help("use a `ReduceOp`, or `all_gather` the values and reduce them in a kernel"))
    }
}

/// Whether dividing each value by the ranks, so that their sum fits, would lose ordinary small
/// ones.
fn is_narrow<T: Scalar>() -> bool {
    T::MAX.cast::<f32>() <= f16::MAX.to_f32()
}

impl<T: Scalar> Operator<T> for ReduceOp {
    type Reduction = Self;

    fn into_reduction(self) -> Self {
        self
    }

    fn name(&self) -> Cow<'static, str> {
        ReduceOp::name(*self).into()
    }

    fn queue_reduction(self, request: Request<T>) -> Result<()> {
        if const { T::IS_INTEGER } && self == Self::Average {
            return mean::average(request);
        } else if const { size_of::<T>() == 2 && !T::IS_INTEGER }
            && self == Self::Average
            && is_narrow::<T>()
        {
            return mean::reduce::<T, f32>(request);
        }
        if request.communicator.hosts().is_some() {
            hosts::reduce::<T, T, _>(request, self.name(), self, self)
        } else {
            request.reduce_here(self.name(), self)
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
        impl Operator<$ty> for InF32 {
            type Reduction = Self;

            fn into_reduction(self) -> Self {
                self
            }

            fn name(&self) -> Cow<'static, str> {
                InF32::name(*self).into()
            }

            fn queue_reduction(self, request: Request<$ty>) -> Result<()> {
                match request.communicator.hosts() {
                    Some(_) => hosts::reduce::<$ty, f32, _>(request, self.name(), self, self.0),
                    None => request.reduce_here(self.name(), self),
                }
            }
        }
    )*};
}

halves!(f16 bf16);

impl<T: Pod> Request<'_, T> {
    pub(super) fn reduce(self, operator: impl Operator<T>) -> Result<()> {
        operator.queue_reduction(self)
    }

    pub(super) fn copy(self) -> Result<()> {
        if self.communicator.hosts().is_some() {
            hosts::copy(self)
        } else {
            self.copy_here()
        }
    }
}
