use super::*;
use std::cmp::Ordering;
use std::iter::{
    Chain, Cloned, Copied, Enumerate, Filter, FilterMap, FlatMap, Flatten, Map, Product, Rev, Skip, SkipWhile, StepBy,
    Sum, Take, TakeWhile, Zip,
};
use std::ops::{Range, RangeInclusive};

#[builtins]
pub trait IntoIteratorMethods: IntoIterator + Sized {
    fn into_iter(self) -> Self::IntoIter;
}
impl<I: IntoIterator> IntoIteratorMethods for I {}

#[builtins]
pub trait IteratorMethods: Iterator + Sized {
    fn next(&mut self) -> Option<Self::Item>;
    fn nth(&mut self, index: usize) -> Option<Self::Item>;
    fn by_ref(&mut self) -> &mut Self;

    fn chain<U: IntoIterator<Item = Self::Item>>(self, other: U) -> Chain<Self, U::IntoIter>;
    fn cloned<'a, T: 'a>(self) -> Cloned<Self>
    where
        Self: Iterator<Item = &'a T>;
    fn copied<'a, T: 'a>(self) -> Copied<Self>
    where
        Self: Iterator<Item = &'a T>;
    fn enumerate(self) -> Enumerate<Self>;
    fn filter<F: FnMut(&Self::Item) -> bool>(self, test: F) -> Filter<Self, F>;
    fn filter_map<B, F: FnMut(Self::Item) -> Option<B>>(self, function: F) -> FilterMap<Self, F>;
    fn flat_map<U: IntoIterator, F: FnMut(Self::Item) -> U>(self, function: F) -> FlatMap<Self, U, F>;
    fn flatten(self) -> Flatten<Self>
    where
        Self::Item: IntoIterator;
    fn map<B, F: FnMut(Self::Item) -> B>(self, function: F) -> Map<Self, F>;
    fn rev(self) -> Rev<Self>;
    fn skip(self, count: usize) -> Skip<Self>;
    fn skip_while<F: FnMut(&Self::Item) -> bool>(self, test: F) -> SkipWhile<Self, F>;
    fn step_by(self, step: usize) -> StepBy<Self>;
    fn take(self, count: usize) -> Take<Self>;
    fn take_while<F: FnMut(&Self::Item) -> bool>(self, test: F) -> TakeWhile<Self, F>;
    fn zip<U: IntoIterator>(self, other: U) -> Zip<Self, U::IntoIter>;

    fn all<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> bool;
    fn any<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> bool;
    fn count(self) -> usize;
    fn find<F: FnMut(&Self::Item) -> bool>(&mut self, test: F) -> Option<Self::Item>;
    fn find_map<B, F: FnMut(Self::Item) -> Option<B>>(&mut self, function: F) -> Option<B>;
    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, first: B, step: F) -> B;
    fn for_each<F: FnMut(Self::Item)>(self, function: F);
    fn last(self) -> Option<Self::Item>;
    fn max(self) -> Option<Self::Item>;
    fn max_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, compare: F) -> Option<Self::Item>;
    fn max_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, key: F) -> Option<Self::Item>;
    fn min(self) -> Option<Self::Item>;
    fn min_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, compare: F) -> Option<Self::Item>;
    fn min_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, key: F) -> Option<Self::Item>;
    fn position<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> Option<usize>;
    fn rposition<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> Option<usize>;
    #[callee(Multiplied<Self, P>)]
    fn product<P: Product<Self::Item>>(self) -> P;
    fn reduce<F: FnMut(Self::Item, Self::Item) -> Self::Item>(self, step: F) -> Option<Self::Item>;
    #[callee(Summed<Self, S>)]
    fn sum<S: Sum<Self::Item>>(self) -> S;
}
impl<I: Iterator> IteratorMethods for I {}

#[builtins]
pub trait DoubleEndedIteratorMethods: DoubleEndedIterator {
    fn next_back(&mut self) -> Option<Self::Item>;
}
impl<I: DoubleEndedIterator> DoubleEndedIteratorMethods for I {}

#[builtins]
pub trait ExactSizeIteratorMethods: ExactSizeIterator {
    fn len(&self) -> usize;
}
impl<I: ExactSizeIterator> ExactSizeIteratorMethods for I {}

#[builtins]
pub trait ChunksExactMethods<'a, T: 'a> {
    fn remainder(&self) -> &'a [T];
}
impl<'a, T> ChunksExactMethods<'a, T> for std::slice::ChunksExact<'a, T> {}

#[builtins]
pub trait RangeMethods<T> {
    fn contains<U: PartialOrd<T> + ?Sized>(&self, value: &U) -> bool
    where
        T: PartialOrd<U>;
    fn is_empty(&self) -> bool;
}
impl<T> RangeMethods<T> for Range<T> {}
impl<T> RangeMethods<T> for RangeInclusive<T> {}

#[builtins]
pub trait RangeInclusiveMethods<T> {
    fn start(&self) -> &T;
    fn end(&self) -> &T;
}
impl<T> RangeInclusiveMethods<T> for RangeInclusive<T> {}
