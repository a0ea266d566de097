//! The methods of iterators.
//!
//! Where one of `core`'s calls another, so does the one here, by name. That call goes to a user's
//! version if there is one.

use super::consume::{fold_from, keyed, order};
use super::filter::{FilterMapped, Filtered, SkippedWhile, bounded};
use super::lookahead::{Cycled, Peeked, fused};
use super::map::{Enumerated, Reversed, mapped};
use super::sequences::Indexed;
use super::window::{Taken, skipped, stepped_by};
use super::*;
use crate::core_methods::traits;
use std::array::IntoIter;
use std::cmp::Ordering;
use std::iter::{
    Chain, Cloned, Copied, Cycle, Enumerate, Filter, FilterMap, FlatMap, Flatten, Fuse, Inspect,
    Map, MapWhile, Peekable, Product, Rev, Scan, Skip, SkipWhile, StepBy, Sum, Take, TakeWhile,
    Zip,
};
use std::ops::ControlFlow;
use std::slice::{ChunksExact, ChunksExactMut, Iter, IterMut, RChunksExact, RChunksExactMut};
use warpsmith_core::probe::{Operation, Slot, op};

#[core_methods(trait)]
pub trait IntoIteratorMethods: IntoIterator + Sized {
    fn into_iter(self) -> Self::IntoIter;
}
impl<I: IntoIterator> IntoIteratorMethods for I {}

#[core_methods(trait)]
pub trait AdapterMethods: Iterator + Sized {
    #[reveals(Slot<(U, U::IntoIter)>)]
    fn flat_map<U: IntoIterator, F: FnMut(Self::Item) -> U>(
        self,
        function: F,
    ) -> FlatMap<Self, U, F>;
    #[reveals(Slot<(Self::Item, <Self::Item as IntoIterator>::IntoIter)>)]
    fn flatten(self) -> Flatten<Self>
    where
        Self::Item: IntoIterator;

    fn by_ref(&mut self) -> &mut Self {
        self
    }

    fn chain<U: IntoIterator<Item = Self::Item>>(self, other: U) -> Chain<Self, U::IntoIter> {
        retype(join::chain(self, other))
    }

    fn zip<U: IntoIterator>(self, other: U) -> Zip<Self, U::IntoIter> {
        retype(join::zip(self, other))
    }

    fn map<B, F: FnMut(Self::Item) -> B>(self, function: F) -> Map<Self, F> {
        retype(mapped(self, function))
    }

    fn cloned<'a, T: Clone + 'a>(self) -> Cloned<Self>
    where
        Self: Iterator<Item = &'a T>,
    {
        retype(mapped(self, retype(|item: &Any| item.clone())))
    }

    fn copied<'a, T: Copy + 'a>(self) -> Copied<Self>
    where
        Self: Iterator<Item = &'a T>,
    {
        let mut copied = mapped(self, retype(copy::<Any>));
        copied.is_pure = true;
        retype(copied)
    }

    fn inspect<F: FnMut(&Self::Item)>(self, function: F) -> Inspect<Self, F> {
        let show = move |item: Any| {
            function(&item);
            item
        };
        let mut inspected = mapped(self, retype(show));
        inspected.is_trusted = false;
        retype(inspected)
    }

    fn enumerate(self) -> Enumerate<Self> {
        retype(Enumerated {
            source: self,
            count: 0,
        })
    }

    fn rev(self) -> Rev<Self>
    where
        Self: DoubleEndedIterator,
    {
        retype(Reversed(self))
    }

    fn filter<F: FnMut(&Self::Item) -> bool>(self, test: F) -> Filter<Self, F> {
        retype(Filtered { source: self, test })
    }

    fn filter_map<B, F: FnMut(Self::Item) -> Option<B>>(self, function: F) -> FilterMap<Self, F> {
        retype(FilterMapped {
            source: self,
            function,
        })
    }

    fn skip_while<F: FnMut(&Self::Item) -> bool>(self, test: F) -> SkipWhile<Self, F> {
        retype(SkippedWhile {
            source: self,
            test,
            has_started: false,
        })
    }

    fn take_while<F: FnMut(&Self::Item) -> bool>(self, test: F) -> TakeWhile<Self, F> {
        retype(bounded(
            self,
            retype(move |item: Any| test(&item).then_some(item)),
            true,
        ))
    }

    fn map_while<B, F: FnMut(Self::Item) -> Option<B>>(self, function: F) -> MapWhile<Self, F> {
        retype(bounded(self, function, false))
    }

    fn scan<S, B, F: FnMut(&mut S, Self::Item) -> Option<B>>(
        self,
        mut state: S,
        function: F,
    ) -> Scan<Self, S, F> {
        retype(bounded(
            self,
            retype(move |item: Any| function(&mut state, item)),
            false,
        ))
    }

    fn skip(self, count: usize) -> Skip<Self> {
        retype(skipped(self, count))
    }

    fn take(self, count: usize) -> Take<Self> {
        retype(Taken {
            source: self,
            left: count,
        })
    }

    fn step_by(self, step: usize) -> StepBy<Self> {
        retype(stepped_by(self, step))
    }

    fn fuse(self) -> Fuse<Self> {
        retype(fused(self))
    }

    fn peekable(self) -> Peekable<Self> {
        retype(Peeked {
            source: self,
            ahead: None,
        })
    }

    fn cycle(self) -> Cycle<Self>
    where
        Self: Clone,
    {
        retype(Cycled {
            original: self.clone(),
            current: self,
        })
    }
}
impl<I: Iterator> AdapterMethods for I {}

#[core_methods(trait)]
pub trait ConsumerMethods: Iterator + Sized {
    fn next(&mut self) -> Option<Self::Item>;
    #[reveals(Operation<op::Sum, S, Self>)]
    fn sum<S: Sum<Self::Item>>(self) -> S;
    #[reveals(Operation<op::Product, P, Self>)]
    fn product<P: Product<Self::Item>>(self) -> P;

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.hint(ASKING)
    }

    fn nth(&mut self, index: usize) -> Option<Self::Item> {
        self.jump(FRONT, index)
    }

    fn count(mut self) -> usize {
        self.tally()
    }

    fn last(mut self) -> Option<Self::Item> {
        self.final_item()
    }

    fn for_each<F: FnMut(Self::Item)>(mut self, mut function: F) {
        drain(&mut self, FRONT, &mut function);
    }

    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, first: B, step: F) -> B {
        fold_from(self, FRONT, first, step)
    }

    fn reduce<F: FnMut(Self::Item, Self::Item) -> Self::Item>(
        mut self,
        step: F,
    ) -> Option<Self::Item> {
        let first = self.step(FRONT)?;
        Some(fold_from(self, FRONT, first, step))
    }

    fn all<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> bool {
        self.walk(FRONT, PARTLY, &mut |item| test(item).then_some(()))
            .is_some()
    }

    fn any<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> bool {
        self.walk(FRONT, PARTLY, &mut |item| (!test(item)).then_some(()))
            .is_none()
    }

    fn find<F: FnMut(&Self::Item) -> bool>(&mut self, mut test: F) -> Option<Self::Item> {
        self.seek(FRONT, &mut test)
    }

    fn find_map<B, F: FnMut(Self::Item) -> Option<B>>(&mut self, mut function: F) -> Option<B> {
        first_found(self, FRONT, &mut function)
    }

    fn position<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> Option<usize> {
        let mut count = 0usize;
        let mut found = |item| {
            let index = count;
            count += 1;
            test(item).then_some(retype(index))
        };
        retype(first_found(self, FRONT, &mut found))
    }

    fn rposition<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> Option<usize>
    where
        Self: ExactSizeIterator + DoubleEndedIterator,
    {
        let mut index = self.length();
        let mut found = |item| {
            index -= 1;
            test(item).then_some(retype(index))
        };
        retype(first_found(self, BACK, &mut found))
    }

    fn min(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        self.min_by(|first, second| Ord::cmp(first, second))
    }

    fn max(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        self.max_by(|first, second| Ord::cmp(first, second))
    }

    fn min_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(
        self,
        mut compare: F,
    ) -> Option<Self::Item> {
        self.reduce(|best, item| traits::min_by(best, item, retype(&mut compare)))
    }

    fn max_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(
        self,
        mut compare: F,
    ) -> Option<Self::Item> {
        self.reduce(|best, item| traits::max_by(best, item, retype(&mut compare)))
    }

    fn min_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, key: F) -> Option<Self::Item> {
        Some(
            keyed(self, key)
                .min_by(|first, second| Ord::cmp(&first.0, &second.0))?
                .1,
        )
    }

    fn max_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, key: F) -> Option<Self::Item> {
        Some(
            keyed(self, key)
                .max_by(|first, second| Ord::cmp(&first.0, &second.0))?
                .1,
        )
    }

    fn is_sorted(self) -> bool
    where
        Self::Item: PartialOrd,
    {
        self.is_sorted_by(|first, second| first <= second)
    }

    fn is_sorted_by<F: FnMut(&Self::Item, &Self::Item) -> bool>(mut self, are_sorted: F) -> bool {
        let Some(mut previous) = self.step(FRONT) else {
            return true;
        };
        self.all(|item| {
            let is_in_order = are_sorted(&previous, &item);
            previous = item;
            is_in_order
        })
    }

    fn is_sorted_by_key<F: FnMut(Self::Item) -> K, K: PartialOrd>(self, key: F) -> bool {
        retype::<_, Any>(mapped(self, key)).is_sorted()
    }

    fn cmp<I: IntoIterator<Item = Self::Item>>(self, other: I) -> Ordering
    where
        Self::Item: Ord,
    {
        order(self, other, &|own, other| Some(Ord::cmp(&own, &other))).unwrap_or(Ordering::Equal)
    }

    fn partial_cmp<I: IntoIterator>(self, other: I) -> Option<Ordering>
    where
        Self::Item: PartialOrd<I::Item>,
    {
        order(self, other, &|own, other| {
            PartialOrd::partial_cmp(&own, &other)
        })
    }

    fn eq<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialEq<I::Item>,
    {
        let other = other.into_iter();
        if self.traits().and(other.traits()).exact
            && self.hint(SILENTLY).1 != other.hint(SILENTLY).1
        {
            return false;
        }
        order(self, other, &|own, other| {
            (own == other).then_some(Ordering::Equal)
        })
        .is_some_and(Ordering::is_eq)
    }

    fn ne<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialEq<I::Item>,
    {
        !Iterator::eq(self, other)
    }

    fn lt<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialOrd<I::Item>,
    {
        Iterator::partial_cmp(self, other).is_some_and(Ordering::is_lt)
    }

    fn le<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialOrd<I::Item>,
    {
        Iterator::partial_cmp(self, other).is_some_and(Ordering::is_le)
    }

    fn gt<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialOrd<I::Item>,
    {
        Iterator::partial_cmp(self, other).is_some_and(Ordering::is_gt)
    }

    fn ge<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialOrd<I::Item>,
    {
        Iterator::partial_cmp(self, other).is_some_and(Ordering::is_ge)
    }
}
impl<I: Iterator> ConsumerMethods for I {}

#[core_methods(trait)]
pub trait DoubleEndedIteratorMethods: DoubleEndedIterator + Sized {
    fn next_back(&mut self) -> Option<Self::Item>;

    fn nth_back(&mut self, index: usize) -> Option<Self::Item> {
        self.jump(BACK, index)
    }

    fn rfold<B, F: FnMut(B, Self::Item) -> B>(self, first: B, step: F) -> B {
        fold_from(self, BACK, first, step)
    }

    fn rfind<F: FnMut(&Self::Item) -> bool>(&mut self, mut test: F) -> Option<Self::Item> {
        self.seek(BACK, &mut test)
    }
}
impl<I: DoubleEndedIterator> DoubleEndedIteratorMethods for I {}

#[core_methods(trait)]
pub trait ExactSizeIteratorMethods: ExactSizeIterator {
    fn len(&self) -> usize {
        self.length()
    }
}
impl<I: ExactSizeIterator> ExactSizeIteratorMethods for I {}

/// Stands for `Try`, which is unstable.
pub trait Fallible {
    type Output;
}

impl<T> Fallible for Option<T> {
    type Output = T;
}

impl<T, E> Fallible for Result<T, E> {
    type Output = T;
}

impl<B, C> Fallible for ControlFlow<B, C> {
    type Output = C;
}

#[core_methods(Self)]
pub trait FallibleMethods: Iterator + Sized {
    fn try_fold<B, F: FnMut(B, Self::Item) -> R, R: Fallible<Output = B>>(
        &mut self,
        first: B,
        step: F,
    ) -> R;
    fn try_rfold<B, F: FnMut(B, Self::Item) -> R, R: Fallible<Output = B>>(
        &mut self,
        first: B,
        step: F,
    ) -> R;
    fn try_for_each<F: FnMut(Self::Item) -> R, R: Fallible<Output = ()>>(
        &mut self,
        function: F,
    ) -> R;
}
impl<I: Iterator> FallibleMethods for I {}

#[core_methods(Peekable<I>)]
pub trait PeekableMethods<I: Iterator> {
    fn peek(&mut self) -> Option<&I::Item> {
        retype::<_, &mut Peeked>(self).look_ahead().as_ref()
    }

    fn peek_mut(&mut self) -> Option<&mut I::Item> {
        retype::<_, &mut Peeked>(self).look_ahead().as_mut()
    }

    fn next_if(&mut self, test: impl FnOnce(&I::Item) -> bool) -> Option<I::Item> {
        if test(self.peek()?) {
            self.next()
        } else {
            None
        }
    }

    fn next_if_eq<T: ?Sized>(&mut self, expected: &T) -> Option<I::Item>
    where
        I::Item: PartialEq<T>,
    {
        self.next_if(|item| item == expected)
    }

    fn next_if_map<R>(&mut self, map: impl FnOnce(I::Item) -> Result<R, I::Item>) -> Option<R> {
        let kept = match self.next().map(map) {
            Some(Ok(mapped)) => return Some(mapped),
            Some(Err(item)) => Some(item),
            None => None,
        };
        retype::<_, &mut Peeked>(self).ahead = Some(kept);
        None
    }

    fn next_if_map_mut<R>(&mut self, map: impl FnOnce(&mut I::Item) -> Option<R>) -> Option<R> {
        self.next_if_map(|mut item| map(&mut item).ok_or(item))
    }
}
impl<I: Iterator> PeekableMethods<I> for Peekable<I> {}

/// Declares a method that gives a part of the slice that an iterator is over.
macro_rules! parts {
    ($($name:ident: $iterator:ident, fn $method:ident($($receiver:tt)*) -> $result:ty = $part:ident($this:expr);)*) => {$(
        #[core_methods($iterator<'a, T>)]
        pub trait $name<'a, T: 'a>: Sized {
            fn $method($($receiver)*) -> $result {
                retype(retype::<_, &Indexed>($this).$part())
            }
        }
        impl<'a, T> $name<'a, T> for $iterator<'a, T> {}
    )*};
}

parts! {
    IterMethods: Iter, fn as_slice(&self) -> &'a [T] = rest(self);
    ChunksExactMethods: ChunksExact, fn remainder(&self) -> &'a [T] = remainder(self);
    RChunksExactMethods: RChunksExact, fn remainder(&self) -> &'a [T] = remainder(self);
    ChunksExactMutMethods: ChunksExactMut, fn into_remainder(self) -> &'a mut [T] = remainder(&self);
    RChunksExactMutMethods: RChunksExactMut, fn into_remainder(self) -> &'a mut [T] = remainder(&self);
}

#[core_methods(IterMut<'a, T>)]
pub trait IterMutMethods<'a, T: 'a>: Sized {
    fn into_slice(self) -> &'a mut [T] {
        retype(retype::<_, &Indexed>(&self).rest())
    }

    fn as_slice<'b>(&'b self) -> &'b [T] {
        let rest: &[Any] = retype(retype::<_, &Indexed>(self).rest());
        &*rest
    }
}
impl<'a, T> IterMutMethods<'a, T> for IterMut<'a, T> {}

#[core_methods(IntoIter<T, 1>)]
pub trait ArrayIntoIterMethods<T> {
    fn as_slice(&self) -> &[T] {
        retype(retype::<_, &Indexed>(self).rest())
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        retype(retype::<_, &mut Indexed>(self).rest_mut())
    }
}
impl<T, const N: usize> ArrayIntoIterMethods<T> for IntoIter<T, N> {}
