use super::*;
use std::cmp::Ordering;

#[builtins]
pub trait CloneMethods: Clone {
    fn clone(&self) -> Self;
}
impl<T: Clone> CloneMethods for T {}

#[builtins]
pub trait IntoMethods<U>: Into<U> {
    fn into(self) -> U;
}
impl<T: Into<U>, U> IntoMethods<U> for T {}

#[builtins]
pub trait TryIntoMethods<U>: TryInto<U> {
    fn try_into(self) -> Result<U, Self::Error>;
}
impl<T: TryInto<U>, U> TryIntoMethods<U> for T {}

#[builtins]
pub trait PartialEqMethods<U: ?Sized>: PartialEq<U> {
    fn eq(&self, other: &U) -> bool;
    fn ne(&self, other: &U) -> bool;
}
impl<T: PartialEq<U> + ?Sized, U: ?Sized> PartialEqMethods<U> for T {}

#[builtins]
pub trait PartialOrdMethods<U: ?Sized>: PartialOrd<U> {
    fn partial_cmp(&self, other: &U) -> Option<Ordering>;
    fn lt(&self, other: &U) -> bool;
    fn le(&self, other: &U) -> bool;
    fn gt(&self, other: &U) -> bool;
    fn ge(&self, other: &U) -> bool;
}
impl<T: PartialOrd<U> + ?Sized, U: ?Sized> PartialOrdMethods<U> for T {}

#[builtins]
pub trait OrdMethods: Ord {
    fn cmp(&self, other: &Self) -> Ordering;
    fn min(self, other: Self) -> Self
    where
        Self: Sized;
    fn max(self, other: Self) -> Self
    where
        Self: Sized;
    fn clamp(self, low: Self, high: Self) -> Self
    where
        Self: Sized;
}
impl<T: Ord + ?Sized> OrdMethods for T {}

#[builtins]
pub trait OrderingMethods: Sized {
    fn is_eq(self) -> bool;
    fn is_ne(self) -> bool;
    fn is_lt(self) -> bool;
    fn is_le(self) -> bool;
    fn is_gt(self) -> bool;
    fn is_ge(self) -> bool;
    fn reverse(self) -> Ordering;
    fn then(self, other: Ordering) -> Ordering;
    fn then_with<F: FnOnce() -> Ordering>(self, other: F) -> Ordering;
}
impl OrderingMethods for Ordering {}

#[builtins]
pub trait BoolMethods: Sized {
    fn then<T, F: FnOnce() -> T>(self, make: F) -> Option<T>;
    fn then_some<T>(self, value: T) -> Option<T>;
}
impl BoolMethods for bool {}
