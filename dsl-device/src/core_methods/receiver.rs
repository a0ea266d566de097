//! The types that rustc tries for a method's `self` before the one that it chooses. A probe calls a
//! decoy on each.

use std::marker::PhantomData;
use std::ops::Deref;
use warpsmith_core::probe::{Ask, Method, No, Nominal, Parameters, Settled, Yes, conjure};

/// What a decoy returns.
pub struct Unclaimed;

#[diagnostic::on_unimplemented(
    message = "Rust calls another method of this name here, which is not device code",
    label = "an unmarked method comes first",
    note = "mark its `impl` `#[device]`, or call the method that you mean by its path"
)]
pub trait AllUnclaimed {}

#[diagnostic::do_not_recommend]
impl AllUnclaimed for (<() as Reaches<()>>::References<Unclaimed>, Unclaimed) {}

pub fn unclaimed(_: impl AllUnclaimed) {}

/// Stands for the type that is no reference, where that does not come earlier.
pub type NoValue = [()];

/// A receiver that is borrowed or dereferenced to give an `S`.
pub trait Reaches<S: ?Sized> {
    /// The references that are tried first, with an `X` for each place that is left.
    type References<X>;
    type Bare: ?Sized;
}

/// The target `T` of a `Deref`, which rustc comes to once it has tried each type in `Before`.
pub struct Behind<Before, T: ?Sized>(PhantomData<Before>, PhantomData<T>);

type BehindOne<'a, T, V> = Behind<(T, &'a T, &'a mut T), V>;
type BehindTwo<'a, T, V, W> = Behind<(T, &'a T, &'a mut T, V, &'a V, &'a mut V), W>;

warpsmith_macros::receiver_positions!();

/// Each answer is for a slot behind so many `&`s, and rustc takes the one with the most.
macro_rules! answers {
    ($($name:ident: impl[$($generics:tt)*] [$($priority:tt)*] $reached:ty, [$($bound:tt)*] => $bare:ty;)*) => {$(
        pub trait $name {
            type Earlier<X>;

            fn __earlier<X>(&self) -> Self::Earlier<X> {
                conjure()
            }
        }

        impl<$($generics)*, U, P: Parameters, R, K> $name for $($priority)* Ask<Method<T, U, (P, R, K)>>
        where
            $reached: Reaches<P::First, $($bound)*>,
        {
            type Earlier<X> = (<$reached as Reaches<P::First>>::References<X>, $bare);
        }
    )*};
}

answers! {
    EarlierWithValue: impl[T: ?Sized] [&&&&&&] T, [Bare: Sized] => <T as Reaches<P::First>>::Bare;
    EarlierWithoutValue: impl[T: ?Sized] [&&&&&] T, [] => X;
    EarlierWithTarget: impl['a, T: Deref<Target = V>, V: ?Sized] [&&&&'a] BehindOne<'a, T, V>, [Bare: Sized]
        => <BehindOne<'a, T, V> as Reaches<P::First>>::Bare;
    EarlierWithoutTarget: impl['a, T: Deref<Target = V>, V: ?Sized] [&&&'a] BehindOne<'a, T, V>, [] => X;
    EarlierWithSecondTarget: impl['a, T: Deref<Target = V>, V: Deref<Target = W> + 'a, W: ?Sized] [&&'a]
        BehindTwo<'a, T, V, W>, [Bare: Sized] => <BehindTwo<'a, T, V, W> as Reaches<P::First>>::Bare;
    EarlierWithoutSecondTarget: impl['a, T: Deref<Target = V>, V: Deref<Target = W> + 'a, W: ?Sized] [&'a]
        BehindTwo<'a, T, V, W>, [] => X;
}

pub trait Unreachable {
    fn __earlier<X>(&self) -> (<() as Reaches<()>>::References<X>, X) {
        conjure()
    }
}

impl<T: ?Sized, U, C> Unreachable for Ask<Method<T, U, C>> {}

/// Whether the decoys have covered every earlier type, and whether rustc may have looked at
/// inherent methods.
macro_rules! verdicts {
    ($($name:ident: impl[$($generics:tt)*] [$($priority:tt)*] $(where $reached:ty)? => $verdicts:ty;)*) => {$(
        pub trait $name<A> {
            fn __judge(&self) -> A {
                conjure()
            }
        }

        impl<$($generics)*, U, P: Parameters, R, K> $name<Settled<Method<T, U, (P, R, K)>, $verdicts>>
            for $($priority)* Ask<Method<T, U, (P, R, K)>> $(where $reached: Reaches<P::First>)? {}
    )*};
}

verdicts! {
    ReachesNominal: impl[T: Nominal + ?Sized] [&&&&] where T => (Yes, Yes);
    ReachesOpaque: impl[T: ?Sized] [&&&] where T => (Yes, No);
    ReachesTarget: impl['a, T: Deref<Target = V>, V: ?Sized] [&&'a] where BehindOne<'a, T, V> => (Yes, Yes);
    ReachesSecondTarget: impl['a, T: Deref<Target = V>, V: Deref<Target = W> + 'a, W: ?Sized] [&'a]
        where BehindTwo<'a, T, V, W> => (Yes, Yes);
    ReachesNothing: impl[T: ?Sized] [] => (No, No);
}
