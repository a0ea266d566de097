//! The types that rustc tries for a method's `self` before the one that it chooses. A probe calls a
//! decoy on each.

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

warpsmith_macros::receiver_positions!();

macro_rules! answers {
    ($($name:ident: impl[$($generics:tt)*] $slot:ty => $earlier:ty;)*) => {$(
        pub trait $name {
            type Earlier<X>;

            fn __earlier<X>(&self) -> Self::Earlier<X> {
                conjure()
            }
        }

        impl<$($generics)*, U, R, K> $name for $slot {
            type Earlier<X> = $earlier;
        }
    )*};
}

answers! {
    EarlierWithValue: impl[T: Reaches<P::First, Bare: Sized> + ?Sized, P: Parameters]
        &&Ask<Method<T, U, (P, R, K)>> => (T::References<X>, T::Bare);
    EarlierWithoutValue: impl[T: Reaches<P::First> + ?Sized, P: Parameters]
        &Ask<Method<T, U, (P, R, K)>> => (T::References<X>, X);
    Unreachable: impl[T: ?Sized, P] Ask<Method<T, U, (P, R, K)>> => (<() as Reaches<()>>::References<X>, X);
}

/// Whether the decoys have covered every earlier type, and whether rustc has looked at inherent
/// methods.
macro_rules! verdicts {
    ($($name:ident: impl[$($generics:tt)*] [$($priority:tt)*] => $verdicts:ty;)*) => {$(
        pub trait $name<A> {
            fn __judge(&self) -> A {
                conjure()
            }
        }

        impl<$($generics)*, U, R, K> $name<Settled<Method<T, U, (P, R, K)>, $verdicts>>
            for $($priority)* Ask<Method<T, U, (P, R, K)>> {}
    )*};
}

verdicts! {
    ReachesNominal: impl[T: Reaches<P::First> + Nominal + ?Sized, P: Parameters] [&&] => (Yes, Yes);
    ReachesOpaque: impl[T: Reaches<P::First> + ?Sized, P: Parameters] [&] => (Yes, No);
    ReachesNothing: impl[T: ?Sized, P] [] => (No, No);
}
