//! From coordinates to offsets.

use super::{Coord, IntoCoord, IntoTuple, Layout, Leaf, Tuple, is};
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

/// How a coordinate lies in a shape.
#[device]
pub struct Walk {
    /// The modes at which it has `..`.
    pub kept: Layout,
    pub is_inside: bool,
    /// Whether the shape has all its brackets.
    matches: bool,
}

#[device]
impl Walk {
    pub fn require_match(&self, layout: &Layout, coord: &Coord) {
        intrinsics::check_early(|| {
            assert!(
                self.matches,
                "the coordinate {coord} is not nested as the shape {}",
                layout.shape()
            );
        });
    }
}

#[device]
impl Layout {
    /// The offset of a coordinate, or of an index. It takes 32-bit arithmetic if that is known to
    /// be enough.
    ///
    /// # Panics
    /// If the coordinate is outside the shape, or is nested in a way that the shape is not.
    #[doc(alias("crd2idx"))]
    pub fn offset(&self, coord: impl IntoTuple) -> usize {
        self.slice(coord.into_tuple()).1
    }

    /// Like [`Self::offset`], with `None` in place of a panic.
    pub fn try_offset(&self, coord: impl IntoTuple) -> Option<usize> {
        let (walk, offset) = self.locate(&coord.into_tuple().into_coord());
        (walk.matches & walk.is_inside).then_some(offset)
    }

    /// The tuple of the modes at which the coordinate has `..`, and the offset of the rest of it.
    ///
    /// # Panics
    /// As [`Self::offset`] does.
    #[doc(alias("slice_and_offset"))]
    pub fn slice(&self, coord: impl IntoCoord) -> (Self, usize) {
        let coord = coord.into_coord();
        let (walk, offset) = self.locate(&coord);
        walk.require_match(self, &coord);
        assert!(
            walk.is_inside,
            "the coordinate {coord} is outside the shape {}",
            self.shape()
        );
        (walk.kept, offset)
    }

    fn locate(&self, coord: &Coord) -> (Walk, usize) {
        let is_narrow = is(self.cosize() <= u32::MAX as usize);
        let mut narrow = 0u32;
        let mut wide = 0usize;
        let walk = self.walk(coord, |leaf, digit| match is_narrow {
            true => narrow = narrow.wrapping_add((digit as u32).wrapping_mul(leaf.stride as u32)),
            false => wide = wide.wrapping_add(digit.wrapping_mul(leaf.stride)),
        });
        (walk, narrow as usize + wide)
    }

    /// The coordinate that an index stands for, nested as the shape is.
    ///
    /// # Panics
    /// If the index is not below the size.
    #[doc(alias("idx2crd"))]
    pub fn coordinate(&self, index: usize) -> Tuple {
        assert!(
            index < self.size(),
            "the index {index} is outside the shape {}",
            self.shape()
        );
        let mut coordinate = self.shape();
        let mut at = 0;
        self.split(index, &mut |_, digit| {
            coordinate.0.leaves[at].extent = digit;
            at += 1;
        });
        coordinate
    }

    /// Calls `visit` with each leaf, and its coordinate at an index that is below the size.
    pub(crate) fn split(&self, index: usize, visit: &mut impl FnMut(&Leaf, usize)) {
        let is_narrow = is(self.size() <= u32::MAX as usize);
        let mut rest = index;
        #[unroll]
        for at in 0..self.leaves().len() {
            let leaf = &self.leaves[at];
            let extent = leaf.extent.max(1);
            let digit = rest;
            if at + 1 == self.len {
                visit(leaf, digit);
            } else if is_narrow {
                rest = (digit as u32 / extent as u32) as usize;
                visit(leaf, (digit as u32 % extent as u32) as usize);
            } else {
                rest = digit / extent;
                visit(leaf, digit - rest * extent);
            }
        }
    }

    /// Like [`Self::split`], for each number of a coordinate.
    pub(crate) fn walk(&self, coord: &Coord, mut visit: impl FnMut(&Leaf, usize)) -> Walk {
        let whole = if self.is_tuple() || !coord.0.is_tuple() {
            *self
        } else {
            self.enclosed()
        };
        let mut kept = Self::EMPTY;
        let mut is_inside = true;
        let mut start = 0;
        let mut matches = coord.0.flaw == 0;
        #[unroll]
        for item in coord.0.leaves() {
            matches = matches && start < whole.len && whole.leaves[start].opens >= item.opens;
            if !matches {
                break;
            }
            let (part, closes) = whole.part(start, item.opens);
            (matches, start) = (closes == item.closes, start + part.len);
            if item.stride == 1 {
                kept.append(&part);
            } else {
                is_inside &= item.extent < part.size();
                part.split(item.extent, &mut visit);
            }
        }
        let kept = match (kept.len, coord.0.is_tuple()) {
            (0, _) => kept.closed(),
            (_, true) => kept.enclosed(),
            (_, false) => kept,
        };
        Walk {
            kept,
            is_inside,
            matches,
        }
    }
}
