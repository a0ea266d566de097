//! The types that rustc tries for a method's `self` before the one that it chooses. A probe calls a decoy on each.

use warpsmith_core::probe::{Ask, Method, No, Parameters, Yes};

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

            fn earlier<X>(&self) -> Self::Earlier<X> {
                warpsmith_core::probe::conjure()
            }
        }

        impl<$($generics)*, U, R, K, Sees> $name for $slot {
            type Earlier<X> = $earlier;
        }
    )*};
}

answers! {
    EarlierWithValue: impl[T: Reaches<P::First, Bare: Sized> + ?Sized, P: Parameters]
        &&Ask<Method<T, U, (P, R, K), (Yes, Sees)>> => (T::References<X>, T::Bare);
    EarlierWithoutValue: impl[T: Reaches<P::First> + ?Sized, P: Parameters]
        &Ask<Method<T, U, (P, R, K), (Yes, Sees)>> => (T::References<X>, X);
    Unreachable: impl[T: ?Sized, P] Ask<Method<T, U, (P, R, K), (No, Sees)>> => (<() as Reaches<()>>::References<X>, X);
}
