//! CuTe's layouts: functions from a coordinate to an offset, given by a nested shape and stride.
//!
//! ```
//! use warpsmith::layout::Layout;
//!
//! let matrix = Layout::row_major((4, 6));
//! assert_eq!(matrix.offset((2, 1)), 13);
//! assert_eq!(matrix.zipped_divide((2, 3)).to_string(), "((2,3),(2,2)):((6,1),(12,3))");
//! ```
//!
//! The same code runs on the host and in kernels. There the nesting must be known, and each number
//! may be known or dynamic. What is known is worked out when the kernel is compiled, and so is a
//! failure that is certain.

mod algebra;
mod error;
mod evaluate;
mod nest;
mod operations;
mod swizzle;
mod text;
mod tuple;

pub use error::LayoutError;
pub(crate) use error::{Flaw, Operation};
pub use nest::Modes;
pub(crate) use nest::{Leaf, is};
pub use swizzle::{Swizzle, Swizzled};
#[doc(hidden)]
pub use text::Cursor;
pub use text::ParseError;
pub(crate) use text::printer;
pub use tuple::{Coord, IntoCoord, IntoTiler, IntoTuple, Tiler, TilerMode, Tuple};
use warpsmith_macros::device;

/// How many extents a layout can have, and how many numbers a tuple.
pub const MAX_LEAVES: usize = 16;

/// A shape, and a stride that is nested alike. A coordinate's offset is the sum of its numbers
/// times their strides.
///
/// Each item of the shape is a *mode*. Wherever a mode's coordinate is expected, one number can
/// stand for it, with the leftmost part varying fastest. Strides are never negative, and sizes and
/// offsets are at most `isize::MAX`.
///
/// It parses and prints as `(4,(2,3)):(1,(4,8))`. A kernel can take it as a `#[comptime]`
/// parameter.
#[device]
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    pub(crate) leaves: [Leaf; MAX_LEAVES],
    pub(crate) len: usize,
    /// The [`Flaw`] of the operation that is making it, or 0. No layout leaves the crate with one.
    pub(crate) flaw: usize,
}

#[device]
impl Layout {
    /// The layout with this shape and this stride.
    ///
    /// # Panics
    /// If the two are nested differently, or it is too large.
    #[doc(alias("make_layout"))]
    pub fn new(shape: impl IntoTuple, stride: impl IntoTuple) -> Self {
        let shape = shape.into_tuple();
        let stride = stride.into_tuple();
        shape
            .with_strides(&stride)
            .or_panic(Operation::New, &shape.0, &stride.as_operand())
    }

    /// Like [`Self::new`], with an error in place of a panic.
    #[allow(clippy::result_large_err)]
    pub fn try_new(shape: impl IntoTuple, stride: impl IntoTuple) -> Result<Self, LayoutError> {
        let shape = shape.into_tuple();
        let stride = stride.into_tuple();
        shape
            .with_strides(&stride)
            .or_error(Operation::New, &shape.0, &stride.as_operand())
    }

    /// The layout of a shape with no gaps, and the leftmost extent varying fastest. It is CuTe's
    /// default.
    #[doc(alias("LayoutLeft"))]
    pub fn column_major(shape: impl IntoTuple) -> Self {
        let shape = shape.into_tuple().0;
        shape
            .compact(false)
            .or_panic(Operation::Compact, &shape, &Tiler::NONE)
    }

    /// The layout of a shape with no gaps, and the rightmost extent varying fastest.
    #[doc(alias("LayoutRight"))]
    pub fn row_major(shape: impl IntoTuple) -> Self {
        let shape = shape.into_tuple().0;
        shape
            .compact(true)
            .or_panic(Operation::Compact, &shape, &Tiler::NONE)
    }

    /// Like [`Self::column_major`], with an error in place of a panic if its size overflows.
    #[allow(clippy::result_large_err)]
    pub fn try_column_major(shape: impl IntoTuple) -> Result<Self, LayoutError> {
        let shape = shape.into_tuple().0;
        shape
            .compact(false)
            .or_error(Operation::Compact, &shape, &Tiler::NONE)
    }

    /// Like [`Self::row_major`], with an error in place of a panic if its size overflows.
    #[allow(clippy::result_large_err)]
    pub fn try_row_major(shape: impl IntoTuple) -> Result<Self, LayoutError> {
        let shape = shape.into_tuple().0;
        shape
            .compact(true)
            .or_error(Operation::Compact, &shape, &Tiler::NONE)
    }

    /// The layout whose modes these are.
    ///
    /// # Panics
    /// If there are none, or it is too large.
    pub fn from_modes(modes: &[Self]) -> Self {
        Self::joined(modes).or_panic(Operation::FromModes, &first_of(modes), &Tiler::NONE)
    }

    /// Like [`Self::from_modes`], with an error in place of a panic.
    #[allow(clippy::result_large_err)]
    pub fn try_from_modes(modes: &[Self]) -> Result<Self, LayoutError> {
        Self::joined(modes).or_error(Operation::FromModes, &first_of(modes), &Tiler::NONE)
    }

    /// Its extents.
    pub fn shape(&self) -> Tuple {
        Tuple(self.map(|leaf| Leaf {
            stride: 0,
            axis: 0,
            ..leaf
        }))
    }

    /// Its strides.
    pub fn stride(&self) -> Tuple {
        Tuple(self.map(|leaf| Leaf {
            extent: leaf.stride,
            stride: 0,
            axis: 0,
            ..leaf
        }))
    }

    /// How many coordinates it has.
    pub fn size(&self) -> usize {
        let mut size = 1;
        #[unroll]
        for leaf in self.leaves() {
            size = nest::times(size, leaf.extent);
        }
        size
    }

    /// One more than its largest offset, or 0 if it has none.
    pub fn cosize(&self) -> usize {
        let mut span = 1usize;
        let mut is_empty = false;
        #[unroll]
        for leaf in self.leaves() {
            span = span.saturating_add(leaf.extent.saturating_sub(1).saturating_mul(leaf.stride));
            is_empty |= leaf.extent == 0;
        }
        span * usize::from(!is_empty)
    }

    /// How many modes it has. `8:1` has one, which is itself.
    pub fn rank(&self) -> usize {
        let mut rank = 0;
        #[unroll]
        for _ in self.modes() {
            rank += 1;
        }
        rank
    }

    /// How deep its brackets go.
    pub fn depth(&self) -> usize {
        let mut depth = 0;
        let mut deepest = 0;
        #[unroll]
        for leaf in self.leaves() {
            deepest = deepest.max(depth + leaf.opens);
            depth = depth + leaf.opens - leaf.closes;
        }
        deepest
    }

    /// One of its modes. In a kernel `index` must be known at compile time.
    ///
    /// # Panics
    /// If it has no such mode.
    pub fn mode(&self, index: usize) -> Self {
        let mode = self.nth(index);
        warpsmith_core::intrinsics::check_early(|| {
            assert!(mode.len > 0, "the layout {self} has no mode {index}")
        });
        mode
    }

    /// The same layout with its modes in the opposite order, which transposes a matrix.
    pub fn transposed(&self) -> Self {
        let mut reversed = Self::EMPTY;
        #[unroll]
        for index in (0..self.rank()).rev() {
            reversed.append(&self.nth(index));
        }
        if self.is_tuple() {
            reversed.enclosed()
        } else {
            reversed
        }
    }

    /// The same layout without its inner brackets.
    pub fn flatten(&self) -> Self {
        let flat = self.map(|leaf| Leaf {
            opens: 0,
            closes: 0,
            ..leaf
        });
        if self.is_tuple() {
            flat.enclosed()
        } else {
            flat
        }
    }

    /// The same layout, with each offset then swizzled.
    pub fn swizzled(&self, swizzle: Swizzle) -> Swizzled {
        Swizzled {
            swizzle,
            layout: *self,
        }
    }
}

impl Layout {
    /// Each extent with its stride, from left to right and without the brackets. It is for the
    /// host.
    pub fn extents_and_strides(&self) -> impl ExactSizeIterator<Item = (usize, usize)> {
        self.leaves().iter().map(|leaf| (leaf.extent, leaf.stride))
    }

    /// A stride that does not pass all that the smaller ones span. If it has none, no two of its
    /// coordinates have one offset. It is for the host.
    pub fn overlapping_stride(&self) -> Option<usize> {
        let leaves = || {
            self.extents_and_strides()
                .enumerate()
                .filter(|(_, (extent, _))| *extent > 1)
        };
        let overlaps = |&(index, (_, stride)): &(usize, (usize, usize))| {
            let smaller = leaves().filter(|(other, (_, own))| (*own, *other) < (stride, index));
            stride
                <= smaller
                    .map(|(_, (extent, stride))| (extent - 1) * stride)
                    .sum()
        };
        let (_, (_, stride)) = leaves().find(overlaps).filter(|_| self.size() > 0)?;
        Some(stride)
    }
}

#[device]
fn first_of(modes: &[Layout]) -> Layout {
    if modes.is_empty() {
        Layout::EMPTY
    } else {
        modes[0]
    }
}
