//! Questions whose answer depends on the bounds in scope.
//!
//! Each is a method of several traits, on receivers with more or fewer `&`s. rustc picks the first that applies, and
//! that `impl` writes the answer into the type of the slot.
#![allow(drop_bounds, reason = "the question is whether a type itself implements `Drop`")]

use super::{
    ArePrimitive, Ask, Chosen, Constant, Described, Function, Indexing, IsCopy, IsLent, Lends, Method, No, Nominal,
    Slot, Test, Whether, Yes,
};
use crate::types::{Deep, Reflect, Shallow, Stop, To};
use std::ops::{Deref, Index, IndexMut};

macro_rules! traits {
    ($($name:ident)*: $method:item) => { $(pub trait $name { $method })* };
}

traits!(SettlesFirst SettlesSecond SettlesLast: fn settle(&self) {});

macro_rules! depths {
    ($($name:ident<T, D $(, $other:ident)?>),*) => {$(
        impl<T: Reflect<To<Deep>> $(, $other)?> SettlesFirst for &&Ask<$name<T, To<Deep> $(, $other)?>> {}
        impl<T: Reflect<To<Shallow>> $(, $other)?> SettlesSecond for &Ask<$name<T, To<Shallow> $(, $other)?>> {}
        impl<T $(, $other)?> SettlesLast for Ask<$name<T, Stop $(, $other)?>> {}
    )*};
}

depths!(Described<T, D>, Constant<T, D, F>, Test<T, D, F>);

impl<T: Copy> SettlesFirst for &&Ask<Whether<IsCopy<T>, Yes>> {}
impl<L: Primitive, R: Primitive> SettlesFirst for &&Ask<Whether<ArePrimitive<L, R>, Yes>> {}
impl<F: IsLent<N, P> + ?Sized, P, const N: usize> SettlesFirst for &&Ask<Whether<Lends<F, N>, Yes<P>>> {}
impl<Q> SettlesLast for Ask<Whether<Q, No>> {}

impl<F: Fn() -> usize, P, R> SettlesFirst for &&Ask<Function<F, P, R, Yes>> {}
impl<F, P, R> SettlesLast for Ask<Function<F, P, R, No>> {}

impl<T: Nominal + ?Sized, U, C, First> SettlesFirst for &&Ask<Method<T, U, C, (First, Yes)>> {}
impl<T: ?Sized, U, C, First> SettlesLast for Ask<Method<T, U, C, (First, No)>> {}

impl<B: ?Sized, I, T: IndexMut<J> + ?Sized, J> SettlesFirst for &&Ask<Indexing<B, I, Chosen<T, J>, Yes>> {}
impl<B: ?Sized, I, C> SettlesLast for Ask<Indexing<B, I, C, No>> {}

/// As rustc does, this takes the first type behind the references that has any `Index`, and coerces the index for that.
macro_rules! indexers {
    ($($name:ident: ($($priority:tt)*) $($outer:ident)* => $inner:ident;)*) => {$(
        pub trait $name<J> {
            fn indexer(&self, _: J) {}
        }
        indexers!(@impl $name ($($priority)*) [] [] $($outer)* $inner);
    )*};
    (@impl $name:ident ($($priority:tt)*) [$($generic:ident)*] [$($bound:tt)*] $last:ident) => {
        impl<$($generic: ?Sized,)* $last: Index<J> + ?Sized, I, J, V> $name<J>
            for $($priority)* Ask<Indexing<B0, I, Chosen<$last, J>, V>> where $($bound)* {}
    };
    (@impl $name:ident $priority:tt [$($generic:ident)*] [$($bound:tt)*] $outer:ident $next:ident $($rest:ident)*) => {
        indexers!(@impl $name $priority [$($generic)* $outer] [$($bound)* $outer: Deref<Target = $next>,] $next $($rest)*);
    };
}

indexers! {
    IndexesItself: (&&&&) => B0;
    IndexesBehindOne: (&&&) B0 => B1;
    IndexesBehindTwo: (&&) B0 B1 => B2;
    IndexesBehindThree: (&) B0 B1 B2 => B3;
}

pub trait IndexesNothing<J> {
    fn indexer(&self, _: J) {}
}

impl<B: ?Sized, I, V> IndexesNothing<I> for Ask<Indexing<B, I, No, V>> {}

/// Questions about a `#[device]` type itself, which are asked as it is described.
macro_rules! implements {
    ($($method:ident: $bound:path => $yes:ident $no:ident;)*) => {$(
        traits!($yes: fn $method(&self) -> bool { true });
        traits!($no: fn $method(&self) -> bool { false });
        impl<T: $bound> $yes for &Slot<T> {}
        impl<T> $no for Slot<T> {}
    )*};
}

implements! {
    has_deref: Deref => WithDeref WithoutDeref;
    has_drop: Drop => WithDrop WithoutDrop;
    has_copy: Copy => WithCopy WithoutCopy;
}

pub trait Primitive {}

macro_rules! primitives {
    ($($ty:ty)*) => { $(impl Primitive for $ty {})* };
}

primitives!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);
