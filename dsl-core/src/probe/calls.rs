//! The slots of calls: of a path, of a value and of a method.

use super::slot::{never_run, signatures};
use super::{
    Ask, CallFacts, Fact, MethodFacts, No, Report, Settled, Slot, Verdict, Yes, ZeroSized, address,
    conjure,
};
use crate::types::{LazyType, TypeRef};
use std::marker::PhantomData;

/// A tuple of the types of a function's parameters.
pub trait Parameters {
    type First;
    const TYPES: &'static [LazyType];
}

/// A function with the parameters `P`.
pub trait Takes<P> {}

/// A function of `N` parameters, `P`, that a call only borrows.
pub trait IsLent<const N: usize, P> {}

macro_rules! arities {
    ($($part:ident)*) => {
        impl<$($part),*> Parameters for ($($part,)*) {
            type First = arities!(@first $($part)*);
            const TYPES: &'static [LazyType] = &[$(LazyType::of::<$part>()),*];
        }
        impl<F: FnOnce($($part),*), $($part),*> Takes<($($part,)*)> for F {}
        impl<F: FnMut($($part),*) -> R + ?Sized, R, $($part),*>
            IsLent<{ <[&str]>::len(&[$(stringify!($part)),*]) }, ($($part,)*)> for F {}
        arities!(@fewer $($part)*);
    };
    (@first) => { () };
    (@first $first:ident $($part:ident)*) => { $first };
    (@fewer) => {};
    (@fewer $first:ident $($part:ident)*) => { arities!($($part)*); };
}

arities! {
    P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11 P12 P13 P14 P15 P16 P17 P18 P19 P20 P21 P22 P23 P24 P25 P26 P27 P28 P29 P30 P31 P32
}

/// Identifies a function. Using its address is what makes rustc compile it, and so register it.
#[inline(always)]
pub fn function_item<F>(_: F, address: *const ()) -> TypeRef {
    std::hint::black_box(address);
    const { LazyType::of::<F>() }.get()
}

/// A call of the function item `F`.
pub struct Function<F, P, R>(F, P, R);

/// A call of one that takes nothing.
pub struct Measure<F, P, R>(F, P, R);

impl<F, P: Parameters, R> Function<F, P, R> {
    const FACTS: CallFacts = CallFacts {
        item: LazyType::of::<F>(),
        parameters: P::TYPES,
        result: LazyType::of::<R>(),
    };
}

impl<F, P: Parameters, R> Report for Function<F, P, R> {
    const FACT: Fact = Fact::Call(&Self::FACTS);
}

impl<F: Fn() -> Output, Output, P: Parameters, R> Report for Measure<F, P, R> {
    const FACT: Fact = Fact::Measure(&Function::<F, P, R>::FACTS, measure::<F, Output>);
}

/// What a function item gives, if that is a `usize` or a `bool`.
fn measure<F: Fn() -> Output, Output>() -> usize {
    let output = F::CONJURED();
    let ty = TypeRef::of::<Output>();
    if ty == TypeRef::of::<bool>() {
        // SAFETY: that is its type.
        return unsafe { *address(&output).cast::<bool>() }.into();
    }
    assert!(ty == TypeRef::of::<usize>(), "this is no measure");
    // SAFETY: as above.
    unsafe { *address(&output).cast() }
}

pub struct Lends<F: ?Sized, const N: usize>(PhantomData<F>);

signatures! {
    fn function[F, P, R](Ask<Function<F, P, R>>, F) -> F;
    fn returned[F, P, R](Ask<Function<F, P, R>>, R, ());
    fn called[const N: usize, F: ?Sized](Ask<Lends<F, N>>, &F) -> &mut F;

    fn receiver[T: ?Sized, C](Ask<Method<T, No, C>>, &T) -> &mut T;
    fn subject['a, T: ?Sized](Slot<&'a T>, &'a T) -> &'a mut T;
    fn maybe_number[T: ?Sized, U, C](Ask<Method<T, U, C>>, &T);
    fn gives[T: ?Sized, U, P, R, K: Gives<R, V>, V](MethodSlot<T, U, P, R, K>, V, ());
    fn excuse[T: ?Sized, U, P: Parameters, R, K](MethodSlot<T, U, P, R, K>) -> Excuse<K, P::First>;
    fn excuse_all[K](Ask<K>) -> Excuse<(), ()>;
}

#[inline(never)]
pub fn replay_function<F, P, R>(_: Ask<Function<F, P, R>>) -> (F, P) {
    never_run()
}

#[inline(never)]
pub fn replay_method<T: ?Sized, U, P, R, K>(_: MethodSlot<T, U, P, R, K>) -> P {
    never_run()
}

/// A call of a method on a `T`.
///
/// - `U` says whether `T` was a number of a type that rustc did not know yet.
/// - `C` is its parameters, its result and its [`Kind`].
///
/// It is settled with the two verdicts of [`MethodFacts`].
pub struct Method<T: ?Sized, U, C>(PhantomData<T>, U, C);

/// The slot of a method call, with its parameters, result and [`Kind`] apart.
type MethodSlot<T, U, P, R, K> = Ask<Method<T, U, (P, R, K)>>;

/// The library that stands in for `core` has no calls that need confirming.
impl<T: ?Sized, U, C> Report for Method<T, U, C>
where
    Settled<Self, (Yes, No)>: Report,
{
    const FACT: Fact = Settled::<Self, (Yes, No)>::FACT;
}

impl<T: ?Sized, U: Lookup<K::Callee>, P: Parameters, R, K: Kind, First: Verdict, Sees: Verdict>
    Report for Settled<Method<T, U, (P, R, K)>, (First, Sees)>
{
    const FACT: Fact = Fact::Method(&MethodFacts {
        call: CallFacts {
            item: <U as Lookup<K::Callee>>::ITEM,
            parameters: P::TYPES,
            result: LazyType::of::<R>(),
        },
        receiver: LazyType::of::<&T>(),
        is_first: First::HOLDS,
        is_nominal: Sees::HOLDS,
        is_pending: U::HOLDS,
        is_opaque: K::IS_OPAQUE,
        revealed: <K::Revealed as Report>::FACT,
    });
}

/// The replay of a call compiles its method, unless rustc knows more of the receiver by then and
/// picks another.
pub trait Lookup<C: Callee>: Verdict {
    const ITEM: LazyType;
}

impl<C: Callee> Lookup<C> for No {
    const ITEM: LazyType = LazyType::of::<C::Item>();
}

impl<C: Callee> Lookup<C> for Yes {
    const ITEM: LazyType = LazyType::from_fn(&|| {
        std::hint::black_box(C::address());
        TypeRef::of::<C::Item>()
    });
}

/// What a sibling returns: the original's result, a function pointer with its parameters, its
/// [`Kind`], and any type.
pub struct Call<R, S, K, X>(PhantomData<(R, S, K, X)>);

pub fn call<R, S, K, X>(_: R, _: K) -> Call<R, S, K, X> {
    conjure()
}

/// Passes the type that is expected of a result on to the call, where it steers the arguments as in
/// the original.
///
/// rustc forces what it expects on a function's argument, but takes it only as a hint for the
/// operand of `!`. So the argument is `!call`, which puts the free type in the place of the result.
pub fn expecting<P, X, R, S: Takes<P>, K, T: ?Sized, U>(
    _: MethodSlot<T, U, P, R, K>,
    _: Call<X, S, K, R>,
) -> X {
    conjure()
}

impl<R, S, K, X> std::ops::Not for Call<R, S, K, X> {
    type Output = Call<X, S, K, R>;

    fn not(self) -> Self::Output {
        conjure()
    }
}

impl<T: ?Sized, U, P, R, K> MethodSlot<T, U, P, R, K> {
    pub fn result(self) -> R {
        conjure()
    }
}

impl<R, S, K> Call<R, S, K, ()> {
    /// A method, so that the type which the context expects, and may reach by coercion, is not
    /// forced on `R`.
    pub fn tie<P, T: ?Sized, U>(self, _: MethodSlot<T, U, P, R, K>) -> R
    where
        S: Takes<P>,
    {
        conjure()
    }
}

/// Leads to the function item of a method.
pub trait Callee {
    type Item;

    fn address() -> *const ();
}

pub struct Item<I, F>(PhantomData<(I, F)>);

pub fn item<I, F: Fn() -> (I, *const ())>(_: F) -> Item<I, F> {
    Item(PhantomData)
}

impl<I, F: Fn() -> (I, *const ())> Callee for Item<I, F> {
    type Item = I;

    fn address() -> *const () {
        F::CONJURED().1
    }
}

/// Stands for the item of any inherent method of `core`, which its receiver's type and its name
/// identify.
pub struct Inherent;

impl Callee for Inherent {
    type Item = Self;

    fn address() -> *const () {
        std::ptr::null()
    }
}

pub trait Kind {
    type Callee: Callee;
    type Revealed: Report;
    const IS_OPAQUE: bool;
}

/// The [`Callee`] `C`, with how its calls are confirmed, how its result is written, and what else a
/// call reveals.
pub struct Declared<C, Confirmation, Result, Revealed>(
    pub C,
    pub PhantomData<(Confirmation, Result, Revealed)>,
);

/// An inherent method, which no namesake with the same `self` can come before.
pub struct Unconfirmed;
/// A method of a marked trait. A call of it raises `deprecated_in_future`.
pub struct Announced;
/// A method of one of `core`'s traits. A call of it uses an import of those.
pub struct OfCore;

/// A result with no `impl Trait`.
pub type Named = No;
/// A result with one.
pub type Opaque = Yes;

impl<C: Callee, Confirmation, Result: Verdict, Revealed: Report> Kind
    for Declared<C, Confirmation, Result, Revealed>
{
    type Callee = C;
    type Revealed = Revealed;
    const IS_OPAQUE: bool = Result::HOLDS;
}

/// A kind of method whose sibling's result is `R` where its own is `V`.
pub trait Gives<R, V> {}

impl<C, Confirmation, Revealed, R> Gives<R, R> for Declared<C, Confirmation, Named, Revealed> {}
impl<C, Confirmation, Revealed, R, V> Gives<R, V> for Declared<C, Confirmation, Opaque, Revealed> {}

/// Raises the lint that a replay expects, except where the replayed call has to.
pub trait Announces {
    #[deprecated(since = "TBD", note = "never: `#[device]` confirms calls by this")]
    fn __announce(&self) {}
}

impl<K> Announces for Ask<K> {}

/// A number's type may be known at the replay and not before, and then the replay finds its
/// inherent method.
impl<T: ?Sized, P, R, C, Result, Revealed>
    MethodSlot<T, No, P, R, Declared<C, Announced, Result, Revealed>>
{
    pub fn __announce(&self) {}
}

/// A type that is written out enough for its inherent methods to be found, or a reference to one.
pub trait Nominal {}

impl<T: Nominal + ?Sized> Nominal for &T {}
impl<T: Nominal + ?Sized> Nominal for &mut T {}
impl<T, const N: usize> Nominal for [T; N] {}

macro_rules! nominal {
    ($($ty:ty)*; $(<$($parameter:ident),*> $generic:ty,)*) => {
        $(impl Nominal for $ty {})*
        $(impl<$($parameter),*> Nominal for $generic {})*
    };
}

nominal! {
    bool char str i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64 half::f16 half::bf16 std::cmp::Ordering;
    <T> [T], <T> *const T, <T> *mut T, <T> Option<T>, <T, E> Result<T, E>, <B, C> std::ops::ControlFlow<B, C>,
    <T> std::ops::Range<T>, <T> std::ops::RangeInclusive<T>, <T> std::ops::RangeFrom<T>, <T> std::ops::RangeTo<T>,
    <T> std::ops::RangeToInclusive<T>, <T> std::ops::Bound<T>, <T> std::num::Wrapping<T>, <T> std::num::Saturating<T>,
    <T> std::cmp::Reverse<T>,
}

/// Its `__excuse` uses the import of `core`'s traits, except where the replayed call has to.
pub struct Excuse<K, T: ?Sized>(PhantomData<K>, PhantomData<T>);

pub trait Excusable {
    fn __excuse(&self) {}
}

impl<K, T: ?Sized> Excusable for Excuse<K, T> {}

impl<C, Result, Revealed, T: Nominal + ?Sized> Excuse<Declared<C, OfCore, Result, Revealed>, T> {
    pub fn __excuse(&self) {}
}

/// Fixes a sibling's spare type parameters.
pub trait Same<T> {}

impl<T> Same<T> for T {}

/// What a macro says of itself when it is asked whether it is marked. One that is not says nothing.
#[diagnostic::on_unimplemented(
    message = "device code can only invoke macros that are marked `#[device]`",
    label = "this macro is not",
    note = "put `#[device]` above its `macro_rules!`; in a marked module, `#[device(skip)]` leaves an item to the host"
)]
pub trait MarkedMacro {}

#[diagnostic::do_not_recommend]
impl MarkedMacro for () {}

pub struct UnmarkedMacro;

pub const fn marked_macro<M: MarkedMacro>() {}
