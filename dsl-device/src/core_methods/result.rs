//! The methods of `Result` and `ControlFlow`.

use super::iter::single;
use super::*;
use std::ops::ControlFlow;
use std::result::{Iter, IterMut};

#[core_methods(Result<T, E>)]
pub trait ResultMethods<T, E>: Sized {
    fn is_ok(&self) -> bool;
    fn is_err(&self) -> bool;
    fn unwrap_or_default(self) -> T;

    fn is_ok_and(self, test: impl FnOnce(T) -> bool) -> bool {
        if let Ok(value) = self {
            test(value)
        } else {
            false
        }
    }

    fn is_err_and(self, test: impl FnOnce(E) -> bool) -> bool {
        if let Err(error) = self {
            test(error)
        } else {
            false
        }
    }

    fn as_ref(&self) -> Result<&T, &E> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error),
        }
    }

    fn as_mut(&mut self) -> Result<&mut T, &mut E> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error),
        }
    }

    fn ok(self) -> Option<T> {
        if let Ok(value) = self {
            Some(value)
        } else {
            None
        }
    }

    fn err(self) -> Option<E> {
        if let Err(error) = self {
            Some(error)
        } else {
            None
        }
    }

    fn unwrap(self) -> T {
        expected(self, "called `Result::unwrap()` on an `Err` value")
    }

    fn expect(self, message: &str) -> T {
        expected(self, message)
    }

    fn unwrap_err(self) -> E {
        expected(
            swapped(self),
            "called `Result::unwrap_err()` on an `Ok` value",
        )
    }

    fn expect_err(self, message: &str) -> E {
        expected(swapped(self), message)
    }

    fn unwrap_unchecked(self) -> T {
        // SAFETY: the caller of the original vouches for it.
        unsafe { self.ok().unwrap_unchecked() }
    }

    fn unwrap_err_unchecked(self) -> E {
        // SAFETY: the caller of the original vouches for it.
        unsafe { self.err().unwrap_unchecked() }
    }

    fn unwrap_or(self, other: T) -> T {
        if let Ok(value) = self { value } else { other }
    }

    fn unwrap_or_else<F: FnOnce(E) -> T>(self, make: F) -> T {
        match self {
            Ok(value) => value,
            Err(error) => make(error),
        }
    }

    fn map<U, F: FnOnce(T) -> U>(self, function: F) -> Result<U, E> {
        Ok(function(self?))
    }

    fn map_err<U, F: FnOnce(E) -> U>(self, function: F) -> Result<T, U> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(function(error)),
        }
    }

    fn inspect<F: FnOnce(&T)>(self, function: F) -> Result<T, E> {
        if let Ok(value) = &self {
            function(value);
        }
        self
    }

    fn inspect_err<F: FnOnce(&E)>(self, function: F) -> Result<T, E> {
        if let Err(error) = &self {
            function(error);
        }
        self
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, other: U, function: F) -> U {
        if let Ok(value) = self {
            function(value)
        } else {
            other
        }
    }

    fn map_or_else<U, D: FnOnce(E) -> U, F: FnOnce(T) -> U>(self, make: D, function: F) -> U {
        match self {
            Ok(value) => function(value),
            Err(error) => make(error),
        }
    }

    fn and<U>(self, other: Result<U, E>) -> Result<U, E> {
        self?;
        other
    }

    fn and_then<U, F: FnOnce(T) -> Result<U, E>>(self, function: F) -> Result<U, E> {
        function(self?)
    }

    fn or<U>(self, other: Result<T, U>) -> Result<T, U> {
        if let Ok(value) = self {
            Ok(value)
        } else {
            other
        }
    }

    fn or_else<U, F: FnOnce(E) -> Result<T, U>>(self, make: F) -> Result<T, U> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => make(error),
        }
    }

    fn iter(&self) -> Iter<'_, T> {
        retype(single(retype(self.as_ref().ok())))
    }

    fn iter_mut(&mut self) -> IterMut<'_, T> {
        retype(single(retype(self.as_mut().ok())))
    }
}
impl<T, E> ResultMethods<T, E> for Result<T, E> {}

#[library]
fn expected(result: Result<Any, Any>, message: &str) -> Any {
    match result {
        Ok(value) => value,
        Err(error) => fail(message, &error),
    }
}

#[library]
fn swapped(result: Result<Any, Any>) -> Result<Any, Any> {
    match result {
        Ok(value) => Err(value),
        Err(error) => Ok(error),
    }
}

#[library(Result)]
fn into_iter(result: Result<Any, Any>) -> Any {
    single(result.ok())
}

#[core_methods(Result<&T, E>)]
pub trait ResultOfReferenceMethods<T, E>: Sized {
    fn copied(self) -> Result<T, E>
    where
        T: Copy,
    {
        Ok(copy(self?))
    }

    fn cloned(self) -> Result<T, E> {
        Ok(self?.clone())
    }
}
impl<T, E> ResultOfReferenceMethods<T, E> for Result<&T, E> {}
impl<T, E> ResultOfReferenceMethods<T, E> for Result<&mut T, E> {}

#[core_methods(Result<&'static mut T, E>)]
pub trait ResultDerefMethods<T: ?Sized, E> {
    fn as_deref<'a>(&'a self) -> Result<&'a T, &'a E> {
        Ok(&**self.as_ref()?)
    }

    fn as_deref_mut<'a>(&'a mut self) -> Result<&'a mut T, &'a mut E> {
        Ok(&mut **self.as_mut()?)
    }
}
impl<T: ?Sized, E> ResultDerefMethods<T, E> for Result<&T, E> {}
impl<T: ?Sized, E> ResultDerefMethods<T, E> for Result<&mut T, E> {}

#[core_methods(Result<Result<T, E>, E>)]
pub trait NestedResultMethods<T, E>: Sized {
    fn flatten(self) -> Result<T, E> {
        self?
    }
}
impl<T, E> NestedResultMethods<T, E> for Result<Result<T, E>, E> {}

#[core_methods(Result<Option<T>, E>)]
pub trait ResultOfOptionMethods<T, E>: Sized {
    fn transpose(self) -> Option<Result<T, E>> {
        match self {
            Ok(option) => Some(Ok(option?)),
            Err(error) => Some(Err(error)),
        }
    }
}
impl<T, E> ResultOfOptionMethods<T, E> for Result<Option<T>, E> {}

#[core_methods(ControlFlow<B, C>)]
pub trait ControlFlowMethods<B, C>: Sized {
    fn is_break(&self) -> bool {
        matches!(self, ControlFlow::Break(_))
    }

    fn is_continue(&self) -> bool {
        !self.is_break()
    }

    fn map_break<T, F: FnOnce(B) -> T>(self, function: F) -> ControlFlow<T, C> {
        match self {
            ControlFlow::Break(value) => ControlFlow::Break(function(value)),
            ControlFlow::Continue(value) => ControlFlow::Continue(value),
        }
    }

    fn map_continue<T, F: FnOnce(C) -> T>(self, function: F) -> ControlFlow<B, T> {
        match self {
            ControlFlow::Break(value) => ControlFlow::Break(value),
            ControlFlow::Continue(value) => ControlFlow::Continue(function(value)),
        }
    }

    fn break_value(self) -> Option<B> {
        if let ControlFlow::Break(value) = self {
            Some(value)
        } else {
            None
        }
    }

    fn continue_value(self) -> Option<C> {
        if let ControlFlow::Continue(value) = self {
            Some(value)
        } else {
            None
        }
    }
}
impl<B, C> ControlFlowMethods<B, C> for ControlFlow<B, C> {}
