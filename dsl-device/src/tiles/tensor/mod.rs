//! Tensors in kernels: memory with a [`Layout`], to tile among blocks and partition among threads.
//!
//! ```
//! use warpsmith::prelude::*;
//!
//! #[kernel]
//! fn double(x: Tensor<f32>, y: TensorMut<f32>) {
//!     let partition = Partition::new(Layout::row_major((16, 16)), Layout::row_major((1, 4)));
//!     let tile = (32, 64);
//!     let at = (block_idx().y as usize, block_idx().x as usize);
//!     let values = x.tile(tile, at).partition(&partition, block::thread_rank()).load();
//!     y.tile(tile, at).partition(&partition, block::thread_rank()).store(&values.map(|value| 2.0 * value));
//! }
//!
//! # fn main() -> warpsmith::Result<()> {
//! # let device = Device::open()?;
//! let x = device.upload(&[1.5; 3500])?;
//! let mut y = device.zeros(3500)?;
//! let layout = Layout::row_major((50, 70));
//! double::launch(&device, Grid::new((2, 2), 256), &x.view(layout)?, &mut y.view_mut(layout)?)?;
//! assert_eq!(y.to_vec()?, [3.0; 3500]);
//! # Ok(())
//! # }
//! ```
//!
//! A tile can stick out of its tensor. The elements there are *absent*: they are neither read nor
//! written.

mod access;
mod coordinates;
mod copy;
mod fragment;
mod gather;
mod matrices;
mod operators;
mod parameter;
mod partition;
mod peel;
mod placement;
mod reduce;
mod sums;
mod tiling;
mod whole;

use super::layout::{Coord, IntoCoord, Layout, Leaf, Swizzle, Swizzled, Tuple, is};
use crate::sealed::Sealed;
use crate::threads::cluster;
use crate::threads::cluster::Peers;
pub use copy::{CopyAtom, TiledCopy};
pub use fragment::Fragment;
pub(crate) use matrices::{MAX_WORDS, Words};
pub use parameter::TensorForm;
pub(crate) use parameter::assembled;
#[doc(hidden)]
pub use parameter::{Numbers, assemble, assemble_mut};
pub use partition::Partition;
pub use placement::MAX_FRAGMENT_LEN;
use std::marker::PhantomData;
use std::ops::Range;
pub use sums::Summand;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::device;
pub(crate) use whole::Whole;

/// How many extents the layout that a tensor is made with can have.
pub const MAX_AXES: usize = 8;
/// With no more elements or offsets than this, 32 bits hold a coordinate even where tiles stick
/// out.
const NARROW: usize = 1 << 31;

/// Whether a [`Tensor`] can be written: [`Readable`] or [`Writable`].
pub trait Access: Sealed + Copy {}

/// The [`Access`] of a tensor that is only read.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Readable;

/// The [`Access`] of a [`TensorMut`].
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Writable;

impl Sealed for Readable {}
impl Sealed for Writable {}
impl Access for Readable {}
impl Access for Writable {}

/// Global memory, shared memory or registers, with a layout. It is a handle, which is copied
/// freely.
///
/// It has no `[]`, since an element may be absent: use [`Self::get`] and [`Self::set`]. A kernel
/// can take it by this name, and the host then passes a `DeviceTensor` or `&buffer.view(layout)?`.
#[device]
#[derive(Clone, Copy)]
pub struct Tensor<'a, T: Pod, A: Access = Readable> {
    start: *mut T,
    /// The offset of its first element, before the swizzle.
    origin: usize,
    swizzle: Swizzle,
    /// One for each extent of the layout that it was made with, from 1.
    axes: [Axis; MAX_AXES + 1],
    axis_count: usize,
    /// Its shape, with each stride a step along one axis. Whatever the algebra makes of this, no
    /// access leaves the axes.
    view: Layout,
    /// Whether each coordinate that it was sliced at was inside the shape.
    is_present: bool,
    /// Whether 32 bits are known to be enough for its coordinates and offsets.
    is_narrow: bool,
    memory: PhantomData<(&'a T, A)>,
}

/// A [`Tensor`] that can be written. Like a `&[Cell<T>]` it is copied freely, and lends out no
/// references.
///
/// A kernel can take it by this name, and the host then passes `&mut buffer.view_mut(layout)?`.
pub type TensorMut<'a, T> = Tensor<'a, T, Writable>;

#[device]
#[derive(Clone, Copy)]
struct Axis {
    /// How many elements there are from the origin on.
    room: usize,
    /// What that is known to be at least.
    least: usize,
    stride: usize,
}

/// A number if it is known, and otherwise 0.
#[device]
fn at_least(number: usize) -> usize {
    if intrinsics::is_known(number) {
        number
    } else {
        0
    }
}

#[device]
impl<'a, T: Pod> Tensor<'a, T> {
    /// A slice with a [`Layout`] or a [`Swizzled`] one, of at most 8 extents.
    ///
    /// # Panics
    /// If the slice is shorter than the layout's cosize.
    #[doc(alias("make_tensor"))]
    pub fn from_slice(slice: &'a [T], layout: impl Into<Swizzled>) -> Self {
        Self::checked(slice.as_ptr().cast_mut(), slice.len(), layout.into())
    }
}

#[device]
impl<'a, T: Pod> TensorMut<'a, T> {
    /// Like [`Tensor::from_slice`], for writing.
    pub fn from_mut_slice(slice: &'a mut [T], layout: impl Into<Swizzled>) -> Self {
        Self::checked(slice.as_mut_ptr(), slice.len(), layout.into())
    }

    /// A new tensor in shared memory, as [`shared_slice`](crate::shared_slice) gives it. The layout
    /// must be known at compile time. It is aligned as TMA and the tensor cores need.
    #[doc(alias("make_smem_ptr", "__align__"))]
    pub fn shared(layout: impl Into<Swizzled>) -> Self {
        let layout: Swizzled = layout.into();
        let align = (8 * layout.swizzle.row_bytes(size_of::<T>())).max(128);
        Self::from_mut_slice(
            crate::memory::allocate::aligned_shared_slice(layout.cosize(), align),
            layout,
        )
    }

    /// The same tensor, for reading.
    pub fn as_readable(&self) -> Tensor<'a, T> {
        self.moved_to(self.start)
    }
}

#[device]
impl<T: Pod, A: Access> Tensor<'_, T, A> {
    fn checked(start: *mut T, len: usize, layout: Swizzled) -> Self {
        let cosize = layout.cosize();
        intrinsics::check_early(|| {
            assert!(
                cosize <= len,
                "the layout {} needs {cosize} elements, and the slice has {len}",
                layout.layout
            );
        });
        Self::at(
            start,
            layout,
            is(cosize <= NARROW) && is(layout.layout.size() <= NARROW),
        )
    }

    /// The memory has all the layout's offsets.
    fn at(start: *mut T, Swizzled { swizzle, layout }: Swizzled, is_narrow: bool) -> Self {
        intrinsics::check_early(|| {
            assert!(
                layout.leaves().len() <= MAX_AXES,
                "a tensor's layout can have 8 extents, and this is {layout}"
            );
        });
        let mut axes = [Axis {
            room: 1,
            least: 1,
            stride: 0,
        }; MAX_AXES + 1];
        let mut axis = 0;
        let view = layout.map(|leaf| {
            axis += 1;
            axes[axis] = Axis {
                room: leaf.extent,
                least: at_least(leaf.extent),
                stride: leaf.stride,
            };
            Leaf {
                stride: 1,
                axis,
                ..leaf
            }
        });
        Self {
            start,
            origin: 0,
            swizzle,
            axes,
            axis_count: axis,
            view,
            is_present: true,
            is_narrow,
            memory: PhantomData,
        }
    }

    /// Its layout, from its first element and without its swizzle.
    pub fn layout(&self) -> Layout {
        self.in_memory(&self.view)
    }

    /// A layout of steps along its axes, with strides in elements instead.
    fn in_memory(&self, view: &Layout) -> Layout {
        view.map(|leaf| Leaf {
            stride: leaf.stride.wrapping_mul(self.axes[leaf.axis].stride),
            axis: 0,
            ..leaf
        })
    }

    /// Its shape, which counts the absent elements too.
    pub fn shape(&self) -> Tuple {
        self.view.shape()
    }

    /// How many elements its shape has.
    pub fn size(&self) -> usize {
        self.view.size()
    }

    /// The size of one mode, such as the number of a matrix's rows.
    ///
    /// # Panics
    /// If it has no such mode.
    pub fn extent(&self, mode: usize) -> usize {
        self.view.mode(mode).size()
    }

    /// The same tensor with its modes in the opposite order.
    pub fn transposed(&self) -> Self {
        Self {
            view: self.view.transposed(),
            ..*self
        }
    }

    /// The same tensor, known to start at a multiple of `bytes`, which must be a known power of
    /// two. One that is a kernel's parameter, or that has a shared array to itself, knows that
    /// already. It only checks, and moves nothing.
    ///
    /// # Panics
    /// If the slice that it was made from does not.
    pub fn aligned(&self, bytes: usize) -> Self {
        let excess = self.start.addr() % bytes;
        assert!(
            excess == 0,
            "this tensor's memory starts {excess} bytes past a multiple of {bytes}"
        );
        Self {
            start: intrinsics::assume_aligned(self.start, bytes),
            ..*self
        }
    }

    /// The same tensor in the shared memory of another block of the cluster.
    ///
    /// # Panics
    /// If the cluster has no such block.
    pub fn in_block<'p>(&self, _peers: &'p Peers, rank: usize) -> Tensor<'p, T, A> {
        self.moved_to(cluster::mapped(self.start, rank))
    }

    fn moved_to<'b, B: Access>(&self, start: *mut T) -> Tensor<'b, T, B> {
        let Self {
            origin,
            swizzle,
            axes,
            axis_count,
            view,
            is_present,
            is_narrow,
            start: _,
            memory: _,
        } = *self;
        Tensor {
            start,
            origin,
            swizzle,
            axes,
            axis_count,
            view,
            is_present,
            is_narrow,
            memory: PhantomData,
        }
    }

    /// The modes at which the coordinate has `..`, as in `matrix.slice((row, ..))`. If the rest of
    /// the coordinate is outside the shape, every element is absent.
    pub fn slice(&self, coord: impl IntoCoord) -> Self {
        self.slice_at(coord.into_coord())
    }

    fn slice_at(&self, coord: Coord) -> Self {
        let mut steps = [0; MAX_AXES + 1];
        let mut most = [0usize; MAX_AXES + 1];
        let walk = self.view.walk(&coord, |leaf, digit| {
            steps[leaf.axis] = self.multiply_add(digit, leaf.stride, steps[leaf.axis]);
            let digit = if intrinsics::is_known(digit) {
                digit
            } else {
                leaf.extent.saturating_sub(1)
            };
            let is_bounded = intrinsics::is_known((digit, leaf.stride));
            let step = if is_bounded {
                digit.saturating_mul(leaf.stride)
            } else {
                usize::MAX
            };
            most[leaf.axis] = most[leaf.axis].saturating_add(step);
        });
        walk.require_match(&self.view, &coord);
        let mut slice = Self {
            view: walk.kept,
            is_present: self.is_present & walk.is_inside,
            ..*self
        };
        #[unroll]
        for index in 0..self.axis_count + 1 {
            let step = steps[index];
            if !is(step == 0) {
                let Axis {
                    room,
                    least,
                    stride,
                } = self.axes[index];
                let room = match self.is_narrow {
                    true => (room as u32).saturating_sub(step as u32) as usize,
                    false => room.saturating_sub(step),
                };
                slice.axes[index] = Axis {
                    room,
                    least: least.saturating_sub(most[index]),
                    stride,
                };
                slice.origin = self.multiply_add(step, stride, slice.origin);
            }
        }
        slice
    }

    /// The part of it in a range of one mode, whose coordinates then count from the range's start.
    /// The range can be dynamic, and ends where the mode does.
    ///
    /// What lies past its end is absent from its tiles. So a kernel can treat one of many sequences
    /// that lie end to end as a tensor of its own.
    #[doc(alias("domain_offset"))]
    pub fn narrow(&self, mode: usize, range: Range<usize>) -> Self {
        let along = self.view.mode(mode);
        intrinsics::require(
            along.len == 1,
            "only a mode with one extent can be narrowed",
        );
        let end = range.end.min(along.size());
        let start = range.start.min(end);
        let mut leaf = 0;
        #[unroll]
        for before in self.view.modes().take(mode) {
            leaf += before.len;
        }
        let mut view = self.view;
        view.leaves[leaf].extent = end - start;
        Self {
            view,
            ..Self {
                view: along,
                ..*self
            }
            .slice(start)
        }
    }

    fn multiply_add(&self, a: usize, b: usize, c: usize) -> usize {
        match self.is_narrow {
            true => (a as u32).wrapping_mul(b as u32).wrapping_add(c as u32) as usize,
            false => a.wrapping_mul(b).wrapping_add(c),
        }
    }
}
