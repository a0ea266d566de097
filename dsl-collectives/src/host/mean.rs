//! The average of integers and of `f16`, whose sum is kept in a wider type.

use super::hosts;
use super::request::Request;
use crate::device::reduction::{ReduceOp, Reduction};
use std::marker::PhantomData;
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

    fn lift(&self, value: T, ranks: u32) -> P {
        let sum: P = value.cast();
        if size_of::<P>() == size_of::<T>() {
            let ranks = P::from_u64(ranks.into());
            assert!(
                P::MIN / ranks <= sum && sum <= P::MAX / ranks,
                "the average of 64-bit integers across hosts needs each to fit {ranks} times over, and one is {value}"
            );
        }
        sum
    }

    fn combine(&self, a: P, b: P) -> P {
        a + b
    }

    fn finish(&self, all: P, ranks: u32) -> T {
        (all / P::from_u64(ranks.into())).cast()
    }
}

/// It adds up in `i128`, which NCCL does not have.
#[device]
#[derive(Clone, Copy)]
struct LongMean;

#[device]
impl<T: Scalar> Reduction<T> for LongMean {
    type Partial = i128;

    fn lift(&self, value: T, _: u32) -> i128 {
        if T::MIN < T::ZERO {
            value.cast::<i64>().into()
        } else {
            value.cast::<u64>().into()
        }
    }

    fn combine(&self, a: i128, b: i128) -> i128 {
        a + b
    }

    fn finish(&self, all: i128, ranks: u32) -> T {
        T::from_u64((all / i128::from(ranks)) as u64)
    }
}

/// It adds up in `P`.
pub fn reduce<T: Scalar, P: Scalar>(request: Request<T>) -> Result<()> {
    let mean = Mean::<P>(PhantomData);
    match request.communicator.hosts() {
        Some(_) => hosts::reduce(request, ReduceOp::Average.name(), mean, ReduceOp::Average),
        None => request.reduce_here(ReduceOp::Average.name(), mean),
    }
}

/// `T` is an integer.
pub fn average<T: Scalar>(request: Request<T>) -> Result<()> {
    if const { size_of::<T>() <= 2 } {
        reduce::<T, i32>(request)
    } else if const { size_of::<T>() == 4 } {
        reduce::<T, i64>(request)
    } else if request.communicator.hosts().is_some() {
        hosts::reduce(
            request,
            ReduceOp::Average.name(),
            Mean::<T>(PhantomData),
            ReduceOp::Average,
        )
    } else {
        request.reduce_here(ReduceOp::Average.name(), LongMean)
    }
}
