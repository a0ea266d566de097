//! The usual methods that allocate. Each has a bound that nothing meets, so that its error says why
//! it cannot work.

use super::*;

#[diagnostic::on_unimplemented(
    message = "device code has no heap",
    label = "this allocates",
    note = "use an array or a `register_slice`, or pass the kernel a buffer"
)]
pub trait NeedsHeap {}

#[core_methods([T])]
pub trait ToVecMethods<T> {
    fn to_vec(&self) -> Vec<T>
    where
        Self: NeedsHeap;
}
impl<T> ToVecMethods<T> for [T] {}

#[core_methods(trait)]
pub trait CollectMethods: Iterator + Sized {
    fn collect<B: FromIterator<Self::Item> + NeedsHeap>(self) -> B;
}
impl<I: Iterator> CollectMethods for I {}
