//! The average of integers and of `f16`, whose sum is kept in a wider type.

use super::hosts;
use super::request::Request;
use crate::device::reduction::{ReduceOp, Reduction};
use std::marker::PhantomData;
use warpsmith_core::DeviceType;
use warpsmith_device::Scalar;
use warpsmith_macros::device;
use warpsmith_runtime::Result;

/// It adds up in `P`.
#[device]
#[derive(Clone, Copy)]
struct Mean<P>(PhantomData<P>);

#[device]
impl<T: Scalar, P: Scalar> Reduction<T> for Mean<P> {
    type Partial = P;

    fn lift(&self, value: T, _: u32) -> P {
        value.cast()
    }

    fn combine(&self, a: P, b: P) -> P {
        a + b
    }

    fn finish(&self, all: P, ranks: u32) -> T {
        (all / P::from_u64(ranks.into())).cast()
    }
}

/// It adds up the high and the low halves of 64-bit integers apart, since NCCL has no wider type.
#[device]
#[derive(Clone, Copy)]
struct LongMean;

#[device]
impl<T: Scalar> Reduction<T> for LongMean {
    type Partial = [i64; 2];

    fn lift(&self, value: T, _: u32) -> [i64; 2] {
        let bits: u64 = value.cast();
        let high = if T::MIN < T::ZERO {
            bits as i64 >> 32
        } else {
            (bits >> 32) as i64
        };
        [high, (bits as u32).into()]
    }

    fn combine(&self, a: [i64; 2], b: [i64; 2]) -> [i64; 2] {
        [a[0] + b[0], a[1] + b[1]]
    }

    fn finish(&self, [high, low]: [i64; 2], ranks: u32) -> T {
        let sum = (i128::from(high) << 32) + i128::from(low);
        T::from_u64((sum / i128::from(ranks)) as u64)
    }
}

/// `mean`'s partial results are made of numbers of the type `N`, which add up one by one.
fn reduce_with<T: Scalar, N: Scalar>(
    request: Request<T>,
    mean: impl Reduction<T> + DeviceType + Copy + 'static,
) -> Result<()> {
    let name = ReduceOp::Average.name();
    match request.communicator.hosts() {
        Some(_) => hosts::reduce::<T, N, _>(request, name, mean, ReduceOp::Average),
        None => request.reduce_here(name, mean),
    }
}

/// It adds up in `P`.
pub fn reduce<T: Scalar, P: Scalar>(request: Request<T>) -> Result<()> {
    reduce_with::<T, P>(request, Mean::<P>(PhantomData))
}

/// `T` is an integer.
pub fn average<T: Scalar>(request: Request<T>) -> Result<()> {
    if const { size_of::<T>() <= 2 } {
        reduce::<T, i32>(request)
    } else if const { size_of::<T>() == 4 } {
        reduce::<T, i64>(request)
    } else {
        reduce_with::<T, i64>(request, LongMean)
    }
}
