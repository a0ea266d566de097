//! The usual ways onto the heap. Each has a bound that nothing meets, so that its error says why it cannot work.

use super::*;
use std::{rc::Rc, sync::Arc};

#[diagnostic::on_unimplemented(
    message = "device code has no heap",
    label = "this allocates",
    note = "use an array or a `register_slice`, or pass the kernel a buffer"
)]
pub trait NeedsHeap {}

#[builtins]
pub trait BoxMethods<T>: Sized {
    fn new(value: T) -> Self
    where
        Self: NeedsHeap;
}
impl<T> BoxMethods<T> for Box<T> {}
impl<T> BoxMethods<T> for Rc<T> {}
impl<T> BoxMethods<T> for Arc<T> {}

#[builtins]
pub trait VecMethods: Sized {
    fn new() -> Self
    where
        Self: NeedsHeap;
    fn with_capacity(capacity: usize) -> Self
    where
        Self: NeedsHeap;
}
impl<T> VecMethods for Vec<T> {}
impl VecMethods for String {}

#[builtins]
pub trait ToVecMethods<T> {
    fn to_vec(&self) -> Vec<T>
    where
        Self: NeedsHeap;
}
impl<T> ToVecMethods<T> for [T] {}

#[builtins]
pub trait CollectMethods: Iterator + Sized {
    fn collect<B: FromIterator<Self::Item> + NeedsHeap>(self) -> B;
}
impl<I: Iterator> CollectMethods for I {}
