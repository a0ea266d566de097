//! Questions about a type whose answer depends on the bounds in scope.
//!
//! Each is a method of several traits, on receivers with more or fewer `&`s. rustc picks the first that applies.
#![allow(drop_bounds, reason = "the question is whether a type itself implements `Drop`")]

use super::Slot;
use crate::types::{Deep, HostType, Reflect, Shallow, Stop, To};

macro_rules! answers {
    ($($name:ident: impl<$($parameter:ident $(: $bound:path)?),*> $receiver:ty { fn $method:ident -> $result:ty = $answer:expr })*) => {$(
        pub trait $name {
            fn $method(&self) -> $result;
        }

        impl<$($parameter $(: $bound)?),*> $name for $receiver {
            #[inline(always)]
            fn $method(&self) -> $result {
                $answer
            }
        }
    )*};
}

answers! {
    Deeply: impl<T: Reflect<To<Deep>>> &&Slot<T> { fn describe -> fn() -> HostType = <T as Reflect<To<Deep>>>::reflect }
    Shallowly: impl<T: Reflect<To<Shallow>>> &Slot<T> { fn describe -> fn() -> HostType = <T as Reflect<To<Shallow>>>::reflect }
    Opaquely: impl<T> Slot<T> { fn describe -> fn() -> HostType = <T as Reflect<Stop>>::reflect }

    Primitives: impl<L: Primitive, R: Primitive> &Slot<(L, R)> { fn are_primitive -> bool = true }
    Overloaded: impl<T> Slot<T> { fn are_primitive -> bool = false }

    WithDeref: impl<T: std::ops::Deref> &Slot<T> { fn has_deref -> bool = true }
    WithoutDeref: impl<T> Slot<T> { fn has_deref -> bool = false }

    WithDrop: impl<T: Drop> &Slot<T> { fn has_drop -> bool = true }
    WithoutDrop: impl<T> Slot<T> { fn has_drop -> bool = false }
}

pub trait Primitive {}

macro_rules! primitives {
    ($($ty:ty)*) => { $(impl Primitive for $ty {})* };
}

primitives!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);
