//! Arithmetic on whole fragments.

use super::Fragment;
use crate::Scalar;
use crate::numbers::packed::{combine, float_name};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

const NOT_PACKED: &str = "";

#[device]
impl<T: Scalar> Fragment<T> {
    /// Refuses an operator on two fragments whose values are of different elements.
    fn require_like(&self, other: &Self) {
        intrinsics::require(
            !self.placement.is_known()
                || !other.placement.is_known()
                || self.placement.is_like(&other.placement),
            "these two fragments are shared among the threads in different ways, so their values are of different elements\n  \
             help: load both with one `TiledCopy`, such as a product's `tiled_copy`",
        );
    }

    /// [`Self::accumulate`] for an operator.
    fn assign(&mut self, other: &Self, opcode: &'static str, operator: impl Fn(T, T) -> T) {
        self.require_room_for(other);
        if other.is_whole() {
            *self = self.operate(other, opcode, operator);
        } else {
            self.require_like(&other.broadcast_to(self));
            self.accumulate(other, operator);
        }
    }

    /// [`Self::zip_with`] for an operator. `opcode` is that of its packed instruction, if it has
    /// one.
    fn operate(&self, other: &Self, opcode: &'static str, operator: impl Fn(T, T) -> T) -> Self {
        let left = self.broadcast_to(other);
        let right = other.broadcast_to(self);
        left.require_like(&right);
        intrinsics::require(
            right.is_whole() || !left.is_whole(),
            "the left of this operator has all its values, and would lose those that the right lacks at a ragged edge\n  \
             help: use an assigning operator such as `+=`, which keeps them, or read the right with `load_or`",
        );
        if opcode == NOT_PACKED
            || !matches!(float_name::<T>(), "f16" | "bf16")
            || !left.values().len().is_multiple_of(2)
        {
            return left.zip_by_index(&right, operator);
        }
        let mut result = left.zip_by_index(&right, |value, _| value);
        #[unroll]
        for (index, pair) in result.values_mut().chunks_exact_mut(2).enumerate() {
            [pair[0], pair[1]] = combine(
                opcode,
                [pair[0], pair[1]],
                [right[2 * index], right[2 * index + 1]],
            );
        }
        result
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $assigner:ident $assign:ident $symbol:tt $opcode:tt;)*) => {$(
        #[device]
        impl<T: Scalar> $operator for Fragment<T> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.operate(&other, $opcode, |a, b| a $symbol b)
            }
        }

        #[device]
        impl<T: Scalar> $operator<T> for Fragment<T> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self $symbol Self::filled(self.shape(), other)
            }
        }

        #[device]
        impl<T: Scalar> $assigner for Fragment<T> {
            fn $assign(&mut self, other: Self) {
                self.assign(&other, $opcode, |a, b| a $symbol b);
            }
        }

        #[device]
        impl<T: Scalar> $assigner<T> for Fragment<T> {
            fn $assign(&mut self, other: T) {
                *self = *self $symbol other;
            }
        }
    )*};
}

operators! {
    Add add AddAssign add_assign + "add.rn";
    Sub sub SubAssign sub_assign - "sub.rn";
    Mul mul MulAssign mul_assign * "mul.rn";
    Div div DivAssign div_assign / NOT_PACKED;
}

#[device]
impl<T: Scalar + Neg<Output = T>> Neg for Fragment<T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(|value| -value)
    }
}
