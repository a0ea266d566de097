//! The slots of the calls that syntax stands for: operators, indexing, `for` and `?`.

use super::deferred::FindsIndexMut;
use super::op::{self, Operator};
use super::slot::signatures;
use super::{Ask, CallFacts, Fact, No, Report, Settled, Slot, Yes, function_item};
use crate::types::LazyType;
use std::marker::PhantomData;
use std::ops::ControlFlow;

signatures! {
    fn sole[O, T](Ask<Operation<O, T, ()>>, T) -> (T,);
    fn left[O, L, R](Ask<Operation<O, L, R>>, L) -> L;
    fn right[O, L: ?Sized, R](Ask<Operation<O, L, R>>, R) -> R;
    fn left_place[O, L: ?Sized, R: ?Sized](Ask<Operation<O, L, R>>, &L) -> &mut L;
    fn right_place[O, L: ?Sized, R: ?Sized](Ask<Operation<O, L, R>>, &R) -> &R;
    fn primitive[O, L: ?Sized, R](Ask<ArePrimitive<L, R>>, Ask<Operation<O, L, R>>, R) -> R;

    fn indexed[B: ?Sized, I](Ask<Indexing<B, I>>, &B) -> &mut B;
    fn index[B: ?Sized, I](Ask<Indexing<B, I>>, I) -> I;
    fn index_of[B: ?Sized, I](Ask<Indexing<B, I>>) -> I;

    fn items[I](Ask<Items<I>>, I) -> I;
    fn tried[T, R](Ask<Tried<T, R>>, Slot<R>, T) -> T;
}

pub struct Operation<O, L: ?Sized, R: ?Sized>(O, PhantomData<L>, PhantomData<R>);
pub struct ArePrimitive<L: ?Sized, R>(PhantomData<L>, R);

impl<O: Operator<L, R>, L: ?Sized, R: ?Sized> Report for Operation<O, L, R> {
    const FACT: Fact = Fact::Call(&O::FACTS);
}

/// A `B` that is indexed by an `I`.
pub struct Indexing<B: ?Sized, I>(PhantomData<B>, I);

/// The `impl Index<J> for T`. It is settled with whether it has an `IndexMut` too.
pub struct Chosen<T: ?Sized, J>(PhantomData<T>, J);

impl<T: std::ops::Index<J> + ?Sized, J, Literal: FindsIndexMut<T, J>> Report
    for Settled<Chosen<T, J>, Yes<Literal>>
{
    const FACT: Fact = Fact::Protocol(&<op::Index as Operator<T, J>>::FACTS, Some(&Literal::FACTS));
}

impl<T: std::ops::Index<J> + ?Sized, J> Report for Settled<Chosen<T, J>, No> {
    const FACT: Fact = Fact::Protocol(&<op::Index as Operator<T, J>>::FACTS, None);
}

pub struct Items<I>(I);

impl<I: IntoIterator> Report for Items<I> {
    const FACT: Fact = Fact::Protocol(
        &CallFacts {
            result: LazyType::of::<I::IntoIter>(),
            ..<op::IntoIter as Operator<I, ()>>::FACTS
        },
        Some(&CallFacts {
            result: LazyType::of::<Option<I::Item>>(),
            ..<op::Next as Operator<I::IntoIter, ()>>::FACTS
        }),
    );
}

/// A `?` on a `T`, in a function that returns an `R`.
pub struct Tried<T, R>(T, R);

impl<T, U> Report for Tried<Option<T>, Option<U>> {
    const FACT: Fact = Fact::Nothing;
}

impl<B, T, U> Report for Tried<ControlFlow<B, T>, ControlFlow<B, U>> {
    const FACT: Fact = Fact::Nothing;
}

impl<T, E, U, F: From<E>> Report for Tried<Result<T, E>, Result<U, F>> {
    const FACT: Fact = Fact::Call(&CallFacts {
        item: LazyType::from_fn(&|| {
            function_item(<F as From<E>>::from, <F as From<E>>::from as *const ())
        }),
        parameters: &[LazyType::of::<E>()],
        result: LazyType::of::<F>(),
    });
}
