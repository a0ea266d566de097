//! Borrowed parts of buffers.

use super::Span;
use std::marker::PhantomData;

/// A part of a buffer, for reading.
#[derive(Clone, Copy)]
pub struct DeviceSlice<'a, T> {
    pub(crate) span: Span<'a>,
    element: PhantomData<&'a [T]>,
}

/// A part of a buffer, for reading and writing.
pub struct DeviceSliceMut<'a, T> {
    pub(crate) span: Span<'a>,
    element: PhantomData<&'a mut [T]>,
}

macro_rules! slices {
    ($($name:ident),*) => {$(
        impl<'a, T> $name<'a, T> {
            pub(crate) fn new(span: Span<'a>) -> Self {
                Self { span, element: PhantomData }
            }

            fn span(&self) -> Span<'a> {
                self.span
            }
        }
    )*};
}

slices!(DeviceSlice, DeviceSliceMut);
super::memory_methods!(ref DeviceSlice<'a, T>, 'a => 'a);
super::memory_methods!(mut DeviceSliceMut<'_, T>);
