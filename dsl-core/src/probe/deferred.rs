//! Bounds from which rustc infers nothing.

use super::CallFacts;
use super::op::{self, Operator};
use std::ops::IndexMut;

/// `T: Copy`, as a bound that rustc looks at to choose an answer, but infers nothing from.
///
/// If only `Wrapper<u8>` is `Copy`, the plain bound would make a number inside a `Wrapper` a `u8`.
/// This one is on the type of a literal, so rustc has two `impl`s to choose from until all such
/// types have fallen back.
pub trait FindsCopy<T> {}

/// `T: IndexMut<J>`, as a bound that infers nothing, like [`FindsCopy`].
pub trait FindsIndexMut<T: ?Sized, J> {
    const FACTS: CallFacts;
}

macro_rules! literals {
    ($($literal:ty)*) => {$(
        impl<T: Copy> FindsCopy<T> for $literal {}

        impl<T: IndexMut<J> + ?Sized, J> FindsIndexMut<T, J> for $literal {
            const FACTS: CallFacts = <op::IndexMut as Operator<T, J>>::FACTS;
        }
    )*};
}

literals!(i32 u32);
