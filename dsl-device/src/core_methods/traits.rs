//! The methods of the traits that any type can have, and of `Ordering` and `bool`.

use super::*;
use std::cmp::Ordering;

#[core_methods(trait)]
pub trait CloneMethods: Clone {
    fn clone(&self) -> Self;
    fn clone_from(&mut self, source: &Self);
}
impl<T: Clone> CloneMethods for T {}

#[core_methods(trait)]
pub trait IntoMethods<U>: Into<U> {
    fn into(self) -> U;
}
impl<T: Into<U>, U> IntoMethods<U> for T {}

#[core_methods(trait)]
pub trait TryIntoMethods<U>: TryInto<U> {
    fn try_into(self) -> Result<U, Self::Error>;
}
impl<T: TryInto<U>, U> TryIntoMethods<U> for T {}

#[core_methods(trait)]
pub trait AsRefMethods<U: ?Sized>: AsRef<U> {
    fn as_ref(&self) -> &U;
}
impl<T: AsRef<U> + ?Sized, U: ?Sized> AsRefMethods<U> for T {}

#[core_methods(trait)]
pub trait AsMutMethods<U: ?Sized>: AsMut<U> {
    fn as_mut(&mut self) -> &mut U;
}
impl<T: AsMut<U> + ?Sized, U: ?Sized> AsMutMethods<U> for T {}

#[core_methods(trait)]
pub trait PartialEqMethods<U: ?Sized>: PartialEq<U> {
    fn eq(&self, other: &U) -> bool;
    fn ne(&self, other: &U) -> bool;
}
impl<T: PartialEq<U> + ?Sized, U: ?Sized> PartialEqMethods<U> for T {}

#[core_methods(trait)]
pub trait PartialOrdMethods<U: ?Sized>: PartialOrd<U> {
    fn partial_cmp(&self, other: &U) -> Option<Ordering>;
    fn lt(&self, other: &U) -> bool;
    fn le(&self, other: &U) -> bool;
    fn gt(&self, other: &U) -> bool;
    fn ge(&self, other: &U) -> bool;
}
impl<T: PartialOrd<U> + ?Sized, U: ?Sized> PartialOrdMethods<U> for T {}

#[core_methods(trait)]
pub trait OrdMethods: Ord {
    fn cmp(&self, other: &Self) -> Ordering;

    fn min(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    fn max(self, other: Self) -> Self {
        if other < self { self } else { other }
    }

    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max);
        match () {
            () if self < min => min,
            () if self > max => max,
            () => self,
        }
    }
}
impl<T: Ord + ?Sized> OrdMethods for T {}

#[library(cmp)]
pub(super) fn min_by(first: Any, second: Any, compare: fn(&Any, &Any) -> Ordering) -> Any {
    if compare(&first, &second).is_le() {
        first
    } else {
        second
    }
}

#[library(cmp)]
pub(super) fn max_by(first: Any, second: Any, compare: fn(&Any, &Any) -> Ordering) -> Any {
    if compare(&first, &second).is_gt() {
        first
    } else {
        second
    }
}

#[library(cmp)]
fn min_by_key(first: Any, second: Any, key: fn(&Any) -> Any) -> Any {
    if key(&second) < key(&first) {
        second
    } else {
        first
    }
}

#[library(cmp)]
fn max_by_key(first: Any, second: Any, key: fn(&Any) -> Any) -> Any {
    if key(&second) < key(&first) {
        first
    } else {
        second
    }
}

#[library(convert)]
fn identity(value: Any) -> Any {
    value
}

#[core_methods(Ordering)]
pub trait OrderingMethods: Sized {
    fn is_eq(self) -> bool {
        self as i8 == 0
    }

    fn is_ne(self) -> bool {
        self as i8 != 0
    }

    fn is_lt(self) -> bool {
        (self as i8) < 0
    }

    fn is_le(self) -> bool {
        self as i8 <= 0
    }

    fn is_gt(self) -> bool {
        self as i8 > 0
    }

    fn is_ge(self) -> bool {
        self as i8 >= 0
    }

    fn reverse(self) -> Ordering {
        0.cmp(&(self as i8))
    }

    fn then(self, other: Ordering) -> Ordering {
        if self.is_eq() { other } else { self }
    }

    fn then_with<F: FnOnce() -> Ordering>(self, other: F) -> Ordering {
        if self.is_eq() { other() } else { self }
    }
}
impl OrderingMethods for Ordering {}

#[core_methods(bool)]
pub trait BoolMethods: Sized {
    fn then_some<T>(self, value: T) -> Option<T>;

    fn then<T, F: FnOnce() -> T>(self, make: F) -> Option<T> {
        if self { Some(make()) } else { None }
    }
}
impl BoolMethods for bool {}
