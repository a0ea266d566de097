//! Memory that kernels can use.

mod allocation;
mod buffer;
mod disjoint;
mod dma_buf;
mod elements;
mod map;
mod peer;
pub(crate) mod scratch;
mod slice;
mod tensor;
mod transfer;
mod view;
mod workspace;

use crate::{Error, ErrorKind, Result};
pub(crate) use allocation::{Allocation, Foreign, Span};
pub use buffer::{Buffer, PinnedBuffer};
pub use disjoint::SliceParameter;
pub use dma_buf::DmaBuf;
pub use map::{TensorMapView, TensorMapViewMut};
pub use peer::PeerMemory;
pub use scratch::Scratch;
pub use slice::{DeviceSlice, DeviceSliceMut};
pub use tensor::DeviceTensor;
pub(crate) use view::Viewed;
pub use view::{AsView, AsViewMut, TensorParameter, TensorView, TensorViewMut, labelled};
use warpsmith_core::Element;
pub use workspace::Workspace;

/// Memory that a kernel or a copy can read: a [`Buffer`], a [`PinnedBuffer`], or a part of one.
pub trait DeviceMemory {
    /// What it holds.
    type Element: Element;

    /// All of it.
    fn as_device_slice(&self) -> DeviceSlice<'_, Self::Element>;
}

/// Memory that a kernel or a copy can also write.
pub trait DeviceMemoryMut: DeviceMemory {
    /// All of it.
    fn as_device_slice_mut(&mut self) -> DeviceSliceMut<'_, Self::Element>;
}

macro_rules! forward {
    ($($handle:ty),*; $($exclusive:ty),*) => {
        $(impl<M: DeviceMemory + ?Sized> DeviceMemory for $handle {
            type Element = M::Element;

            fn as_device_slice(&self) -> DeviceSlice<'_, M::Element> {
                (**self).as_device_slice()
            }
        })*
        $(impl<M: DeviceMemoryMut + ?Sized> DeviceMemoryMut for $exclusive {
            fn as_device_slice_mut(&mut self) -> DeviceSliceMut<'_, M::Element> {
                (**self).as_device_slice_mut()
            }
        })*
    };
}

forward!(&M, &mut M, Box<M>, std::rc::Rc<M>, std::sync::Arc<M>; &mut M, Box<M>);

pub(crate) fn check_lengths(to: usize, from: usize) -> Result<()> {
    if to == from {
        return Ok(());
    }
    let error = Error::new(
        ErrorKind::InvalidArgument,
        format!("cannot copy {from} elements into {to}"),
    );
    Err(error.help("take a `slice` or `slice_mut` of the longer one"))
}

/// Gives a type that has `fn span(&self)` the methods for reading (`ref`), or for writing too
/// (`mut`).
macro_rules! memory_methods {
    (ref $ty:ty $(, $lent:lifetime)? => $part:lifetime) => {
        impl<$($lent,)? T: warpsmith_core::Element> crate::DeviceMemory for $ty {
            type Element = T;

            fn as_device_slice(&self) -> crate::DeviceSlice<'_, T> {
                crate::DeviceSlice::new(self.span())
            }
        }

        impl<$($lent,)? T: Copy> $ty {
            /// How many elements it has.
            pub fn len(&self) -> usize {
                self.span().length
            }

            /// Whether it has none.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Its address, which only a kernel can follow. A [`Resource`](crate::Resource) holds
            /// such pointers.
            pub fn as_device_ptr(&self) -> *mut T {
                self.span().address() as *mut T
            }

            /// A part of it.
            pub fn slice(&self, range: impl std::ops::RangeBounds<usize>) -> crate::Result<crate::DeviceSlice<$part, T>> {
                self.span().part(range).map(crate::DeviceSlice::new)
            }

            /// Its bytes as elements of another type, whose size and alignment they must fit. They
            /// are the bytes that the device has, which for plain data are the host's.
            pub fn cast<U: bytemuck::Pod>(&self) -> crate::Result<crate::DeviceSlice<$part, U>> {
                self.span().cast::<U>().map(crate::DeviceSlice::new)
            }

            /// Its elements as a layout of up to 8 extents arranges them. It must have all the
            /// layout's offsets.
            pub fn view(&self, layout: warpsmith_device::layout::Layout) -> crate::Result<crate::TensorView<$part, T>> {
                crate::memory::Viewed::new(self.span(), layout).map(crate::TensorView::new)
            }

            /// Waits for the work that writes it, and copies it to the host.
            ///
            /// # Errors
            /// If a failure has spoiled any of it, that failure. `ErrorKind::InvalidValue` if a
            /// `bool`, a `char` or an enum in it has bits that are no value.
            #[doc(alias("cudaMemcpyDeviceToHost"))]
            pub fn to_vec(&self) -> crate::Result<Vec<T>> {
                self.span().to_vec()
            }

            /// Waits for the work that writes it, and takes it to be sound even if a failure has
            /// spoiled it.
            ///
            /// That lets it be read, as for debugging, or be written by a kernel again. It gives
            /// the failure, if there was one.
            pub fn accept_spoiled(&self) -> crate::Result<Option<crate::Error>> {
                self.span().accept()
            }

            /// Like [`Self::to_vec`], into a slice of the same length.
            pub fn copy_to_slice(&self, to: &mut [T]) -> crate::Result<()> {
                self.span().download(to)
            }
        }

        impl<$($lent,)? T: Copy> std::fmt::Debug for $ty {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "[{}; {}] on {:?}", std::any::type_name::<T>(), self.len(), self.span().stream().device())
            }
        }
    };
    (mut $ty:ty) => {
        crate::memory::memory_methods!(ref $ty => '_);

        impl<T: warpsmith_core::Element> crate::DeviceMemoryMut for $ty {
            fn as_device_slice_mut(&mut self) -> crate::DeviceSliceMut<'_, T> {
                crate::DeviceSliceMut::new(self.span())
            }
        }

        impl<T: Copy> $ty {
            /// A part of it, for writing.
            pub fn slice_mut(
                &mut self,
                range: impl std::ops::RangeBounds<usize>,
            ) -> crate::Result<crate::DeviceSliceMut<'_, T>> {
                self.span().part(range).map(crate::DeviceSliceMut::new)
            }

            /// All of it, for a kernel that writes every element before it reads any.
            ///
            /// Its result then does not depend on what was there, and is sound even if a failure
            /// had spoiled that.
            pub fn overwritten(&mut self) -> crate::DeviceSliceMut<'_, T> {
                crate::DeviceSliceMut::new(self.span().overwritten(true))
            }

            /// Like [`Self::cast`], for writing.
            pub fn cast_mut<U: bytemuck::Pod>(&mut self) -> crate::Result<crate::DeviceSliceMut<'_, U>> {
                self.span().cast::<U>().map(crate::DeviceSliceMut::new)
            }

            /// Like [`Self::view`], for writing.
            pub fn view_mut(
                &mut self,
                layout: warpsmith_device::layout::Layout,
            ) -> crate::Result<crate::TensorViewMut<'_, T>> {
                crate::memory::Viewed::new(self.span(), layout).map(crate::TensorViewMut::new)
            }

            /// The parts before and from `middle`, for writing. Streams can work on the two at
            /// once.
            pub fn split_at_mut(
                &mut self,
                middle: usize,
            ) -> crate::Result<(crate::DeviceSliceMut<'_, T>, crate::DeviceSliceMut<'_, T>)> {
                Ok((
                    crate::DeviceSliceMut::new(self.span().part(..middle)?),
                    crate::DeviceSliceMut::new(self.span().part(middle..)?),
                ))
            }

            /// Parts of `size` elements, for writing. The last may be shorter.
            pub fn chunks_mut(&mut self, size: usize) -> crate::Result<Vec<crate::DeviceSliceMut<'_, T>>> {
                if size == 0 {
                    return Err(crate::Error::new(crate::ErrorKind::InvalidArgument, "chunk size must be non-zero"));
                }
                let span = self.span();
                let part = |start: usize| span.part(start..span.length.min(start.saturating_add(size)));
                (0..span.length).step_by(size).map(|start| part(start).map(crate::DeviceSliceMut::new)).collect()
            }

            /// Waits for the work that uses it, and overwrites it with a slice of the same length.
            pub fn copy_from_slice(&mut self, from: &[T]) -> crate::Result<()> {
                self.span().upload(from)
            }
        }
    };
}

pub(crate) use memory_methods;
