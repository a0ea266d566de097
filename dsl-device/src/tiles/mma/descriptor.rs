//! How `wgmma` finds an operand in shared memory.

use super::{Operand, depth};
use crate::tiles::layout::{Layout, Leaf, is};
use crate::tiles::tensor::{Access, Tensor, Whole};
use std::marker::PhantomData;
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

/// A matrix descriptor, derived from a tile's layout: one instruction's operand, and the way to the
/// tile's others.
///
/// The hardware takes the layouts that [`Swizzled::tile`](crate::layout::Swizzled::tile) gives, and
/// their parts. In general it wants groups of 8 rows, each row as long as the swizzle's, with any
/// one stride between the groups. Only elements of 16 bits can be contiguous along the first mode.
/// Anything else is an error of compilation.
#[doc(alias("GmmaDescriptor"))]
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Descriptor<T> {
    /// The address, in units of 16 bytes, and above it the leading offset.
    low: u32,
    /// The stride offset and the swizzle.
    high: u32,
    pub(super) rows: usize,
    pub(super) is_transposed: bool,
    /// Where the other operands are, along each mode.
    others: [Layout; 2],
    element: PhantomData<T>,
}

/// One operand's extent along a mode, as runs.
#[device]
struct Runs {
    /// Whether each is one run with the stride that was asked for, and they are evenly spaced.
    is_regular: bool,
    /// From one to the next, or 0 if there is only one.
    spacing: usize,
    others: Layout,
}

#[device]
fn runs(mode: Layout, extent: usize, run: usize, stride: usize) -> Runs {
    let parts = mode.cut(run, extent / run);
    let inner = parts.nth(0);
    let outer = parts.nth(1);
    let is_regular =
        parts.flaw == 0 && extent.is_multiple_of(run) && inner.len == 1 && outer.len == 1;
    Runs {
        is_regular: is_regular && inner.leaves[0].stride == stride,
        spacing: if extent > run {
            outer.leaves[0].stride
        } else {
            0
        },
        others: parts.nth(2),
    }
}

/// The largest power of two that divides every offset.
#[device]
fn common_factor(layout: &Layout) -> usize {
    let mut strides = 0;
    #[unroll]
    for leaf in layout.leaves() {
        strides |= if leaf.extent > 1 { leaf.stride } else { 0 };
    }
    intrinsics::known_factor(strides)
}

#[device]
impl<T: Operand> Descriptor<T> {
    /// For the first `rows` rows of a tile of (rows, K), and the first [`depth`] along K. `rows` is
    /// 64 for A, and N for B.
    ///
    /// # Panics
    /// If the tile sticks out of its tensor.
    pub fn new<A: Access>(tile: Tensor<T, A>, rows: usize) -> Self {
        let Whole {
            layout: shown,
            row_bytes,
            start,
            offset,
            alignment,
        } = tile.whole("`wgmma`");
        let layout = shown.layout;
        let size = size_of::<T>();
        let depth = depth::<T>();
        intrinsics::check_early(|| {
            assert!(
                is(rows.is_multiple_of(8) && (8..=256).contains(&rows)),
                "`wgmma` takes a known multiple of 8 rows, up to 256, and this is {rows}"
            );
            let down = layout.nth(0).size();
            let along = layout.nth(1).size();
            assert!(
                layout.rank() == 2
                    && down.is_multiple_of(rows)
                    && along.is_multiple_of(depth)
                    && down * along > 0,
                "`wgmma` takes a matrix whose shape is a multiple of ({rows},{depth}), and this is {shown}"
            );
        });
        let width = row_bytes / size;
        let unit = 16 / size;
        let is_transposed = layout.nth(1).merged().leaves[0].stride != 1;
        let (down, along, run) = match is_transposed {
            true => (
                runs(layout.nth(0), rows, width.min(rows), 1),
                runs(layout.nth(1), depth, 8, width),
                width.min(rows),
            ),
            false => (
                runs(layout.nth(0), rows, 8, width),
                runs(layout.nth(1), depth, width.min(depth), 1),
                width.min(depth),
            ),
        };
        let factor = common_factor(&down.others)
            .min(common_factor(&along.others))
            .min(alignment / size);
        intrinsics::check_early(|| {
            assert!(
                !is_transposed || size == 2,
                "`wgmma` needs elements of {size} bytes to be contiguous along K, the last mode, and in {shown} they are not"
            );
            assert!(
                down.is_regular
                    && along.is_regular
                    && (down.spacing | along.spacing).is_multiple_of(unit),
                "`wgmma` cannot describe {shown}: it needs groups of 8 lines that are {width} elements apart, as that \
                 swizzle's are\n  help: lay the tile out with `Swizzled::tile`"
            );
            assert!(
                factor >= run,
                "`wgmma` needs each operand in {shown} to start at a multiple of {} elements, and only {factor} is known",
                run.next_power_of_two()
            );
        });
        let (leading, stride) = if is_transposed && row_bytes > 16 {
            (down.spacing, along.spacing)
        } else {
            (along.spacing, down.spacing)
        };
        let swizzle = if row_bytes == 16 {
            0
        } else {
            8 - row_bytes.ilog2()
        };
        Self {
            // In a cluster, the high bits of an address name its block.
            low: (start >> 4 & 0x3fff | ((leading / unit) as u32) << 16) + (offset >> 4),
            high: (stride / unit) as u32 | swizzle << 30,
            rows,
            is_transposed,
            others: [down.others, along.others],
            element: PhantomData,
        }
    }

    /// How many operands the tile has along each mode.
    pub fn count(&self) -> (usize, usize) {
        (self.others[0].size(), self.others[1].size())
    }

    /// The descriptor of one of the tile's operands.
    ///
    /// # Panics
    /// If the tile has no such operand.
    pub fn at(&self, down: usize, along: usize) -> Self {
        let count = self.count();
        let mut low = self.low;
        assert!(
            down < count.0 && along < count.1,
            "this tile has {count:?} operands, and none at ({down}, {along})"
        );
        let mut advance = |leaf: &Leaf, digit: usize| {
            low += digit as u32 * (leaf.stride * size_of::<T>() / 16) as u32
        };
        self.others[0].split(down, &mut advance);
        self.others[1].split(along, &mut advance);
        Self {
            low,
            others: [Layout::single(1, 0); 2],
            ..*self
        }
    }

    /// The descriptor as the instruction takes it.
    pub fn bits(&self) -> u64 {
        u64::from(self.high) << 32 | u64::from(self.low)
    }
}
