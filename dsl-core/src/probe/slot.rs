//! Slots, and the functions that tie them to a probe's expressions. Those only have to type-check: none is called.

use super::{Accumulator, Fact, conjure_zero_sized};
use crate::types::{Deep, HostType, Reflect, Shallow, To, TypeRef};
use std::iter::{Product, Sum};
use std::marker::PhantomData;

/// A zero-sized inference variable.
pub struct Slot<T>(PhantomData<fn() -> T>);

impl<T> Copy for Slot<T> {}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

#[inline(always)]
pub const fn slot<T>() -> Slot<T> {
    Slot(PhantomData)
}

#[inline(always)]
pub const fn slot_of<T>(_: &T) -> Slot<T> {
    slot()
}

#[inline(always)]
pub fn first<A, B>(_: Slot<(A, B)>) -> Slot<A> {
    slot()
}

pub const fn conjure<T>() -> T {
    panic!("a probe never runs")
}

pub const fn value_of<T>(_: Slot<T>) -> T {
    conjure()
}

pub fn tie<T>(_: Slot<T>, value: T) -> T {
    value
}

macro_rules! pack {
    ($($name:ident: $member:ident)*) => {$(
        #[allow(clippy::type_complexity)]
        pub fn $name<A, B, C, D, E, F, G, H>(_: Slot<(A, B, C, D, E, F, G, H)>, value: $member) -> $member {
            value
        }
    )*};
}

pack!(tie0: A tie1: B tie2: C tie3: D tie4: E tie5: F tie6: G tie7: H);

pub type Pack = &'static [fn() -> TypeRef; 8];

#[inline(always)]
#[allow(clippy::type_complexity)]
pub fn types<A, B, C, D, E, F, G, H>(_: Slot<(A, B, C, D, E, F, G, H)>) -> Pack {
    use TypeRef as T;
    const { &[T::of::<A>, T::of::<B>, T::of::<C>, T::of::<D>, T::of::<E>, T::of::<F>, T::of::<G>, T::of::<H>] }
}

pub fn once<R>(_: impl FnOnce() -> R) -> R {
    conjure()
}

pub fn repeat<T, const N: usize>(_: T, _: [(); N]) -> [T; N] {
    conjure()
}

pub fn left<L, R>(_: Slot<(L, R)>, place: &mut L) -> &mut L {
    place
}

pub fn right<L, R>(_: Slot<(L, R)>, value: R) -> R {
    value
}

/// Gives the second the type of the first, behind any references.
pub fn equate<T>(_: &T, _: &T) {}

/// The function item of a tuple struct or a variant.
pub trait Constructor<Fields, T> {}

macro_rules! constructors {
    () => {};
    ($first:ident $($field:ident)*) => {
        impl<Item, T, $first, $($field),*> Constructor<($first, $($field),*), T> for Item where
            Item: FnOnce($first, $($field),*) -> T
        {
        }
        constructors!($($field)*);
    };
}

constructors!(A B C D E F G H I J K L M N O P);
impl<Item: FnOnce() -> T, T> Constructor<(), T> for Item {}

pub fn constructed<Fields, T>(_: impl Constructor<Fields, T>) -> T {
    conjure()
}

pub fn marked<T: Reflect<To<Shallow>>>(value: T) -> T {
    value
}

/// Stable Rust can only write `!` as a function's result.
pub type Never = <fn() -> ! as Returns>::Output;

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

/// Passes the address of a constant to the compiler, for as long as a call lasts.
pub struct Lend<T>(*mut dyn FnMut(*const ()), PhantomData<fn(&T)>);

impl<T> Lend<T> {
    pub fn see(self, value: &T) {
        // SAFETY: `constant_fact` makes a `Lend` from a live closure, for one call of a probe's closure that calls this.
        unsafe { (*self.0)(super::address(value)) }
    }
}

/// The tuple keeps the type that the context expects from being forced on `T`.
pub fn constant<T, F: Fn(Lend<T>)>(_: Slot<(T, F)>, _: F) -> (T,) {
    conjure()
}

#[inline(always)]
pub fn constant_fact<T, F: Fn(Lend<T>)>(_: Slot<(T, F)>, describe: fn() -> HostType) -> Fact {
    Fact::Constant(describe, |reader| {
        // SAFETY: this only erases the lifetime, and the pointer does not outlive this call.
        let reader =
            unsafe { std::mem::transmute::<&mut dyn FnMut(*const ()), *mut (dyn FnMut(*const ()) + 'static)>(reader) };
        conjure_zero_sized::<F>()(Lend(reader, PhantomData));
    })
}

/// The function item whose type a slot has. For a constant that is a function pointer, which the compiler refuses,
/// it gives some other function.
#[inline(always)]
pub fn callee<F: Copy>(_: Slot<F>) -> F {
    const { assert!(size_of::<F>() <= size_of::<fn()>()) };
    // SAFETY: a probe casts the result to an address, so it is a function item, which has no bytes, or a function
    // pointer, which is never called.
    unsafe { std::mem::transmute_copy(&(std::hint::spin_loop as fn())) }
}

/// Identifies a function. Using its address is what makes rustc compile it, and so register it.
#[inline(always)]
pub fn function_item<F>(_: F, address: *const ()) -> TypeRef {
    std::hint::black_box(address);
    TypeRef::of::<F>()
}

#[inline(always)]
pub fn function_fact<F>(_: Slot<F>, address: *const ()) -> Fact {
    std::hint::black_box(address);
    Fact::Function(TypeRef::of::<F>)
}

/// What a sibling returns: the original's result, and who is called.
pub struct Call<R, C>(PhantomData<(R, C)>);

pub trait Callee {
    const FACT: Fact;
}

pub struct Marked<F>(PhantomData<F>);

impl<F: Fn() -> TypeRef> Callee for Marked<F> {
    const FACT: Fact = Fact::Function(|| conjure_zero_sized::<F>()());
}

/// A method of `core`, with the types of its receiver and its result.
pub struct Builtin<Receiver, R>(PhantomData<(Receiver, R)>);

impl<Receiver, R> Callee for Builtin<Receiver, R> {
    const FACT: Fact = Fact::Builtin {
        receiver: TypeRef::of::<Receiver>,
        result: <R as Reflect<crate::types::Stop>>::reflect,
        accumulator: None,
    };
}

/// A method of `core` that needs the structure of its result.
pub struct Described<Receiver, R>(PhantomData<(Receiver, R)>);

impl<Receiver, R: Reflect<To<Deep>>> Callee for Described<Receiver, R> {
    const FACT: Fact = Fact::Builtin { receiver: TypeRef::of::<Receiver>, result: R::reflect, accumulator: None };
}

macro_rules! accumulators {
    ($($name:ident: $bound:ident::$method:ident),*) => {$(
        /// The method of an iterator that hands it to the function of the same name of its result.
        pub struct $name<I, R>(PhantomData<(I, R)>);

        impl<I: Iterator, R: $bound<I::Item>> Callee for $name<I, R> {
            const FACT: Fact = Fact::Builtin {
                receiver: TypeRef::of::<I>,
                result: <R as Reflect<crate::types::Stop>>::reflect,
                accumulator: Some(|| Accumulator {
                    function: function_item(R::$method::<I>, R::$method::<I> as *const ()),
                    item: TypeRef::of::<I::Item>(),
                }),
            };
        }
    )*};
}

accumulators!(Summed: Sum::sum, Multiplied: Product::product);

pub fn call<R, F: Fn() -> TypeRef>(_: R, _: F) -> Call<R, Marked<F>> {
    conjure()
}

impl<R, C> Call<R, C> {
    /// A method, so that the type which the context expects, and may reach by coercion, is not forced on `R`.
    pub fn tie(self, _: Slot<C>) -> R {
        conjure()
    }
}

#[inline(always)]
pub fn callee_fact<C: Callee>(_: Slot<C>) -> Fact {
    C::FACT
}

/// Implemented by the companion of each `#[device]` function.
#[diagnostic::on_unimplemented(
    message = "device code can only call functions that are marked `#[device]`",
    label = "this function is not",
    note = "add `#[device]` to it; of the standard library's functions, only those in the language guide work"
)]
pub trait DeviceFunction {}

pub struct Unmarked;

pub fn device_function<F: DeviceFunction>() {}
