//! The methods of `Cell` and `MaybeUninit`.

use super::*;
use std::cell::Cell;
use std::mem::MaybeUninit;

#[core_methods(Cell<T>)]
pub trait CellMethods<T>: Sized {
    fn get(&self) -> T;
    fn take(&self) -> T;
    fn set(&self, value: T);
    fn replace(&self, value: T) -> T;
    fn swap(&self, other: &Self);
    fn update(&self, function: impl FnOnce(T) -> T);
    fn get_mut(&mut self) -> &mut T;
    fn as_ptr(&self) -> *mut T;
    fn into_inner(self) -> T;
}
impl<T> CellMethods<T> for Cell<T> {}

#[core_methods(Cell<[T]>)]
pub trait CellOfSliceMethods<T> {
    fn as_slice_of_cells(&self) -> &[Cell<T>];
}
impl<T> CellOfSliceMethods<T> for Cell<[T]> {}

#[core_methods(MaybeUninit<T>)]
pub trait MaybeUninitMethods<T>: Sized {
    fn write(&mut self, value: T) -> &mut T;
    fn as_ptr(&self) -> *const T;
    fn as_mut_ptr(&mut self) -> *mut T;
    fn assume_init(self) -> T;
    fn assume_init_read(&self) -> T;
    fn assume_init_ref(&self) -> &T;
    fn assume_init_mut(&mut self) -> &mut T;
}
impl<T> MaybeUninitMethods<T> for MaybeUninit<T> {}
