//! The methods of `Option`.

use super::iter::single;
use super::*;
use std::option::{Iter, IterMut};

#[core_methods(Option<T>)]
pub trait OptionMethods<T>: Sized {
    fn is_some(&self) -> bool;
    fn is_none(&self) -> bool;
    fn unwrap_or_default(self) -> T;
    fn get_or_insert_default(&mut self) -> &mut T;
    fn as_slice(&self) -> &[T];
    fn as_mut_slice(&mut self) -> &mut [T];

    fn is_some_and(self, test: impl FnOnce(T) -> bool) -> bool {
        if let Some(value) = self {
            test(value)
        } else {
            false
        }
    }

    fn is_none_or(self, test: impl FnOnce(T) -> bool) -> bool {
        if let Some(value) = self {
            test(value)
        } else {
            true
        }
    }

    fn as_ref(&self) -> Option<&T> {
        if let Some(value) = self {
            Some(value)
        } else {
            None
        }
    }

    fn as_mut(&mut self) -> Option<&mut T> {
        if let Some(value) = self {
            Some(value)
        } else {
            None
        }
    }

    fn unwrap(self) -> T {
        if let Some(value) = self {
            value
        } else {
            panic!("called `Option::unwrap()` on a `None` value")
        }
    }

    fn expect(self, message: &str) -> T {
        if let Some(value) = self {
            value
        } else {
            panic!("{message}")
        }
    }

    fn unwrap_unchecked(self) -> T {
        if let Some(value) = self {
            value
        } else {
            // SAFETY: the caller of the original vouches for it.
            unsafe { std::hint::unreachable_unchecked() }
        }
    }

    fn unwrap_or(self, other: T) -> T {
        if let Some(value) = self { value } else { other }
    }

    fn unwrap_or_else<F: FnOnce() -> T>(self, make: F) -> T {
        if let Some(value) = self {
            value
        } else {
            make()
        }
    }

    fn map<U, F: FnOnce(T) -> U>(self, function: F) -> Option<U> {
        Some(function(self?))
    }

    fn inspect<F: FnOnce(&T)>(self, function: F) -> Option<T> {
        let value = self?;
        function(&value);
        Some(value)
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, other: U, function: F) -> U {
        if let Some(value) = self {
            function(value)
        } else {
            other
        }
    }

    fn map_or_else<U, D: FnOnce() -> U, F: FnOnce(T) -> U>(self, make: D, function: F) -> U {
        if let Some(value) = self {
            function(value)
        } else {
            make()
        }
    }

    fn ok_or<E>(self, error: E) -> Result<T, E> {
        if let Some(value) = self {
            Ok(value)
        } else {
            Err(error)
        }
    }

    fn ok_or_else<E, F: FnOnce() -> E>(self, make: F) -> Result<T, E> {
        if let Some(value) = self {
            Ok(value)
        } else {
            Err(make())
        }
    }

    fn and<U>(self, other: Option<U>) -> Option<U> {
        if self.is_some() { other } else { None }
    }

    fn and_then<U, F: FnOnce(T) -> Option<U>>(self, function: F) -> Option<U> {
        function(self?)
    }

    fn filter<F: FnOnce(&T) -> bool>(self, test: F) -> Option<T> {
        let value = self?;
        if test(&value) { Some(value) } else { None }
    }

    fn or(self, other: Option<T>) -> Option<T> {
        if let Some(value) = self {
            Some(value)
        } else {
            other
        }
    }

    fn or_else<F: FnOnce() -> Option<T>>(self, make: F) -> Option<T> {
        if let Some(value) = self {
            Some(value)
        } else {
            make()
        }
    }

    fn xor(self, other: Option<T>) -> Option<T> {
        let both = (self, other);
        if both.0.is_some() == both.1.is_some() {
            None
        } else {
            both.0.or(both.1)
        }
    }

    fn zip<U>(self, other: Option<U>) -> Option<(T, U)> {
        Some((self?, other?))
    }

    fn iter(&self) -> Iter<'_, T> {
        retype(single(retype(self.as_ref())))
    }

    fn iter_mut(&mut self) -> IterMut<'_, T> {
        retype(single(retype(self.as_mut())))
    }

    fn insert(&mut self, value: T) -> &mut T {
        *self = Some(value);
        payload(self)
    }

    fn get_or_insert(&mut self, value: T) -> &mut T {
        if self.is_none() {
            *self = Some(value);
        }
        payload(self)
    }

    fn get_or_insert_with<F: FnOnce() -> T>(&mut self, make: F) -> &mut T {
        if self.is_none() {
            *self = Some(make());
        }
        payload(self)
    }

    fn take(&mut self) -> Option<T> {
        std::mem::replace(self, None)
    }

    fn take_if<P: FnOnce(&mut T) -> bool>(&mut self, test: P) -> Option<T> {
        if test(self.as_mut()?) {
            self.take()
        } else {
            None
        }
    }

    fn replace(&mut self, value: T) -> Option<T> {
        std::mem::replace(self, Some(value))
    }
}
impl<T> OptionMethods<T> for Option<T> {}

#[library]
fn payload(filled: &mut Option<Any>) -> &mut Any {
    // Each caller has just filled it, but in a buffer a racing thread may have emptied it again.
    filled.as_mut().unwrap()
}

#[library(Option)]
fn into_iter(option: Option<Any>) -> Any {
    single(option)
}

#[core_methods(Option<&T>)]
pub trait OptionOfReferenceMethods<T>: Sized {
    fn copied(self) -> Option<T>
    where
        T: Copy,
    {
        Some(copy(self?))
    }

    fn cloned(self) -> Option<T> {
        Some(self?.clone())
    }
}
impl<T> OptionOfReferenceMethods<T> for Option<&T> {}
impl<T> OptionOfReferenceMethods<T> for Option<&mut T> {}

#[core_methods(Option<&'static mut T>)]
pub trait OptionDerefMethods<T: ?Sized> {
    fn as_deref<'a>(&'a self) -> Option<&'a T> {
        Some(&**self.as_ref()?)
    }

    fn as_deref_mut<'a>(&'a mut self) -> Option<&'a mut T> {
        Some(&mut **self.as_mut()?)
    }
}
impl<T: ?Sized> OptionDerefMethods<T> for Option<&T> {}
impl<T: ?Sized> OptionDerefMethods<T> for Option<&mut T> {}

#[core_methods(Option<Option<T>>)]
pub trait NestedOptionMethods<T>: Sized {
    fn flatten(self) -> Option<T> {
        self?
    }
}
impl<T> NestedOptionMethods<T> for Option<Option<T>> {}

#[core_methods(Option<(T, U)>)]
pub trait OptionOfPairMethods<T, U>: Sized {
    fn unzip(self) -> (Option<T>, Option<U>) {
        if let Some((first, second)) = self {
            (Some(first), Some(second))
        } else {
            (None, None)
        }
    }
}
impl<T, U> OptionOfPairMethods<T, U> for Option<(T, U)> {}

#[core_methods(Option<Result<T, E>>)]
pub trait OptionOfResultMethods<T, E>: Sized {
    fn transpose(self) -> Result<Option<T>, E> {
        if let Some(result) = self {
            Ok(Some(result?))
        } else {
            Ok(None)
        }
    }
}
impl<T, E> OptionOfResultMethods<T, E> for Option<Result<T, E>> {}
