use super::*;

#[builtins]
pub trait OptionMethods<T>: Sized {
    fn is_some(&self) -> bool;
    fn is_none(&self) -> bool;
    fn is_some_and(self, test: impl FnOnce(T) -> bool) -> bool;
    fn is_none_or(self, test: impl FnOnce(T) -> bool) -> bool;
    fn as_ref(&self) -> Option<&T>;
    fn as_mut(&mut self) -> Option<&mut T>;
    fn unwrap(self) -> T;
    fn expect(self, message: &str) -> T;
    fn unwrap_or(self, other: T) -> T;
    fn unwrap_or_else<F: FnOnce() -> T>(self, make: F) -> T;
    fn unwrap_or_default(self) -> T;
    fn map<U, F: FnOnce(T) -> U>(self, function: F) -> Option<U>;
    fn map_or<U, F: FnOnce(T) -> U>(self, other: U, function: F) -> U;
    fn map_or_else<U, D: FnOnce() -> U, F: FnOnce(T) -> U>(self, make: D, function: F) -> U;
    fn ok_or<E>(self, error: E) -> Result<T, E>;
    fn ok_or_else<E, F: FnOnce() -> E>(self, make: F) -> Result<T, E>;
    fn and<U>(self, other: Option<U>) -> Option<U>;
    fn and_then<U, F: FnOnce(T) -> Option<U>>(self, function: F) -> Option<U>;
    fn filter<F: FnOnce(&T) -> bool>(self, test: F) -> Option<T>;
    fn or(self, other: Option<T>) -> Option<T>;
    fn or_else<F: FnOnce() -> Option<T>>(self, make: F) -> Option<T>;
    fn zip<U>(self, other: Option<U>) -> Option<(T, U)>;
    fn xor(self, other: Option<T>) -> Option<T>;
    fn iter(&self) -> std::option::Iter<'_, T>;
    fn iter_mut(&mut self) -> std::option::IterMut<'_, T>;
    fn insert(&mut self, value: T) -> &mut T;
    fn get_or_insert(&mut self, value: T) -> &mut T;
    fn get_or_insert_with<F: FnOnce() -> T>(&mut self, make: F) -> &mut T;
    fn take(&mut self) -> Option<T>;
    fn replace(&mut self, value: T) -> Option<T>;
}
impl<T> OptionMethods<T> for Option<T> {}

#[builtins]
pub trait OptionOfReferenceMethods<T>: Sized {
    fn copied(self) -> Option<T>;
    fn cloned(self) -> Option<T>;
}
impl<T> OptionOfReferenceMethods<T> for Option<&T> {}
impl<T> OptionOfReferenceMethods<T> for Option<&mut T> {}

#[builtins]
pub trait NestedOptionMethods<T>: Sized {
    fn flatten(self) -> Option<T>;
}
impl<T> NestedOptionMethods<T> for Option<Option<T>> {}

#[builtins]
pub trait ResultMethods<T, E>: Sized {
    fn is_ok(&self) -> bool;
    fn is_err(&self) -> bool;
    fn is_ok_and(self, test: impl FnOnce(T) -> bool) -> bool;
    fn is_err_and(self, test: impl FnOnce(E) -> bool) -> bool;
    fn as_ref(&self) -> Result<&T, &E>;
    fn as_mut(&mut self) -> Result<&mut T, &mut E>;
    fn unwrap_err(self) -> E;
    fn ok(self) -> Option<T>;
    fn err(self) -> Option<E>;
    fn unwrap(self) -> T;
    fn expect(self, message: &str) -> T;
    fn unwrap_or(self, other: T) -> T;
    fn unwrap_or_else<F: FnOnce(E) -> T>(self, make: F) -> T;
    fn unwrap_or_default(self) -> T;
    fn map<U, F: FnOnce(T) -> U>(self, function: F) -> Result<U, E>;
    fn map_err<U, F: FnOnce(E) -> U>(self, function: F) -> Result<T, U>;
    fn map_or<U, F: FnOnce(T) -> U>(self, other: U, function: F) -> U;
    fn map_or_else<U, D: FnOnce(E) -> U, F: FnOnce(T) -> U>(self, make: D, function: F) -> U;
    fn and<U>(self, other: Result<U, E>) -> Result<U, E>;
    fn and_then<U, F: FnOnce(T) -> Result<U, E>>(self, function: F) -> Result<U, E>;
    fn or<U>(self, other: Result<T, U>) -> Result<T, U>;
    fn or_else<U, F: FnOnce(E) -> Result<T, U>>(self, make: F) -> Result<T, U>;
}
impl<T, E> ResultMethods<T, E> for Result<T, E> {}
