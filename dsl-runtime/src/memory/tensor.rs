//! A buffer that knows its shape.

use super::{AsView, AsViewMut, Buffer, DeviceSlice, DeviceSliceMut, TensorView, TensorViewMut};
use crate::{AsStream, DeviceMemory, DeviceMemoryMut, Error, ErrorKind, Result};
use std::fmt;
use warpsmith_core::Element;
use warpsmith_device::layout::{IntoTuple, Layout};

/// A tensor with more elements than this prints only the ends of its modes.
const PRINTED_IN_FULL: usize = 1000;
/// How many coordinates it then prints at each end.
const PRINTED_AT_END: usize = 3;

/// A row-major tensor that owns its device memory. Kernels and `ops` take it as they take a view,
/// or a buffer.
///
/// ```
/// use warpsmith::{ops, prelude::*};
///
/// # fn main() -> warpsmith::Result<()> {
/// # let device = Device::open()?;
/// let x = DeviceTensor::upload(&device, (2, 3), &[1, 2, 3, 4, 5, 60])?;
/// let mut y = DeviceTensor::uninit(&device, (3, 2))?;
/// ops::transpose(&device, &x, &mut y)?;
/// assert_eq!(y.to_string(), "[[ 1,  4],\n [ 2,  5],\n [ 3, 60]]");
/// # Ok(())
/// # }
/// ```
///
/// `{}` waits for its values and prints them, or the failure that has spoiled them. A precision, as
/// in `{:.2}`, applies to each. `{:?}` prints only its shape and its type.
pub struct DeviceTensor<T> {
    buffer: Buffer<T>,
    layout: Layout,
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

fn layout_of(shape: impl IntoTuple) -> Result<Layout> {
    let layout = Layout::try_row_major(shape).map_err(|error| invalid(error.to_string()))?;
    Ok(layout.flatten())
}

impl<T: Element> DeviceTensor<T> {
    /// Gives a shape of up to 8 extents to a buffer that has just so many elements.
    pub fn new(buffer: Buffer<T>, shape: impl IntoTuple) -> Result<Self> {
        let layout = layout_of(shape)?;
        if layout.size() != buffer.len() {
            let (shape, size, len) = (layout.shape(), layout.size(), buffer.len());
            return Err(invalid(format!(
                "the shape {shape} has {size} elements, and {len} are given"
            )));
        }
        buffer.view(layout)?;
        Ok(Self { buffer, layout })
    }

    /// A tensor that holds a copy of `values`, with the last mode varying fastest.
    pub fn upload(on: &impl AsStream, shape: impl IntoTuple, values: &[T]) -> Result<Self> {
        Self::new(on.as_stream().upload(values)?, shape)
    }

    /// A tensor of zeros.
    pub fn zeros(on: &impl AsStream, shape: impl IntoTuple) -> Result<Self> {
        let layout = layout_of(shape)?;
        Self::new(on.as_stream().zeros(layout.size())?, layout.shape())
    }

    /// A tensor of unspecified values, as [`Stream::uninit`](crate::Stream::uninit) gives them.
    #[doc(alias("empty"))]
    pub fn uninit(on: &impl AsStream, shape: impl IntoTuple) -> Result<Self> {
        let layout = layout_of(shape)?;
        Self::new(on.as_stream().uninit(layout.size())?, layout.shape())
    }

    /// Its extents.
    pub fn shape(&self) -> Vec<usize> {
        self.layout
            .extents_and_strides()
            .map(|(extent, _)| extent)
            .collect()
    }

    /// Its layout.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// A view of it, to transpose or to make a tensor map of.
    pub fn view(&self) -> TensorView<'_, T> {
        self.buffer.view(self.layout).expect("`new` has made one")
    }

    /// Like [`Self::view`], for writing.
    pub fn view_mut(&mut self) -> TensorViewMut<'_, T> {
        self.buffer
            .view_mut(self.layout)
            .expect("`new` has made one")
    }

    /// Waits for the work that writes it, and copies its elements to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.buffer.to_vec()
    }

    /// Its memory, to take parts of or to view with another layout.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// Like [`Self::buffer`], for writing. It is a slice, so that the length stays the shape's.
    pub fn buffer_mut(&mut self) -> crate::DeviceSliceMut<'_, T> {
        crate::DeviceMemoryMut::as_device_slice_mut(&mut self.buffer)
    }

    /// Gives up its memory, for another shape or none.
    pub fn into_buffer(self) -> Buffer<T> {
        self.buffer
    }
}

impl<T: Element> AsView for DeviceTensor<T> {
    type Element = T;

    fn as_view(&self) -> TensorView<'_, T> {
        self.view()
    }
}

impl<T: Element> AsViewMut for DeviceTensor<T> {
    fn as_view_mut(&mut self) -> TensorViewMut<'_, T> {
        self.view_mut()
    }
}

impl<'a, T: Element> From<&'a DeviceTensor<T>> for TensorView<'a, T> {
    fn from(tensor: &'a DeviceTensor<T>) -> Self {
        tensor.view()
    }
}

impl<T: Element> DeviceMemory for DeviceTensor<T> {
    type Element = T;

    fn as_device_slice(&self) -> DeviceSlice<'_, T> {
        self.buffer.as_device_slice()
    }
}

impl<T: Element> DeviceMemoryMut for DeviceTensor<T> {
    fn as_device_slice_mut(&mut self) -> DeviceSliceMut<'_, T> {
        self.buffer.as_device_slice_mut()
    }
}

impl<T: Element> fmt::Debug for DeviceTensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// The coordinates of a mode that are printed, with `None` for those that are left out.
fn printed(extent: usize, is_cut: bool) -> Vec<Option<usize>> {
    if !is_cut || extent <= 2 * PRINTED_AT_END {
        return (0..extent).map(Some).collect();
    }
    let end = |first| (first..first + PRINTED_AT_END).map(Some);
    end(0)
        .chain([None])
        .chain(end(extent - PRINTED_AT_END))
        .collect()
}

/// Nested lists of what `element` gives for each value. `depth` brackets are open already.
fn nested<T>(
    values: &[T],
    shape: &[usize],
    (depth, is_cut): (usize, bool),
    element: &mut impl FnMut(&T) -> String,
) -> String {
    let [extent, inner @ ..] = shape else {
        return element(&values[0]);
    };
    let stride: usize = inner.iter().product();
    let items = printed(*extent, is_cut)
        .into_iter()
        .map(|index| match index {
            Some(index) => nested(
                &values[index * stride..],
                inner,
                (depth + 1, is_cut),
                element,
            ),
            None => "…".to_owned(),
        });
    let separator = match inner.len() {
        0 => ", ".to_owned(),
        lines => format!(",{}{}", "\n".repeat(lines), " ".repeat(depth + 1)),
    };
    format!("[{}]", Vec::from_iter(items).join(&separator))
}

impl<T: Element + fmt::Display> fmt::Display for DeviceTensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = match self.to_vec() {
            Ok(values) if values.is_empty() => return f.write_str("[]"),
            Ok(values) => values,
            Err(error) => return write!(f, "<{error}>"),
        };
        let precision = f.precision();
        let text = |value: &T| match precision {
            Some(precision) => format!("{value:.precision$}"),
            None => value.to_string(),
        };
        let shape = self.shape();
        let style = (0, values.len() > PRINTED_IN_FULL);
        let mut width = f.width().unwrap_or(0);
        nested(&values, &shape, style, &mut |value| {
            width = width.max(text(value).len());
            String::new()
        });
        f.write_str(&nested(&values, &shape, style, &mut |value| {
            format!("{:>width$}", text(value))
        }))
    }
}
