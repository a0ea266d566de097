//! How a layout is kept: as its leaves from left to right, each with the brackets around it. That
//! needs no recursion.

use super::{Flaw, Layout, MAX_LEAVES};
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

#[device]
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Leaf {
    pub extent: usize,
    pub stride: usize,
    /// In a tensor, the axis along which it steps. Otherwise 0.
    pub axis: usize,
    /// How many brackets open before it, and close after it.
    pub opens: usize,
    pub closes: usize,
}

/// Whether something is known to hold. On the host that is just whether it does.
#[device]
pub fn is(condition: bool) -> bool {
    intrinsics::is_known(condition) && condition
}

/// A product that saturates if it is known, so that an overflow is noticed. A dynamic one wraps, as
/// all do in a kernel.
#[device]
pub fn times(a: usize, b: usize) -> usize {
    if intrinsics::is_known((a, b)) {
        a.saturating_mul(b)
    } else {
        a * b
    }
}

#[device]
impl Leaf {
    pub const fn new(extent: usize, stride: usize) -> Self {
        Self {
            extent,
            stride,
            axis: 0,
            opens: 0,
            closes: 0,
        }
    }

    /// Whether every coordinate of it has the same offset.
    pub fn is_idle(&self) -> bool {
        (self.extent <= 1) | (self.stride == 0)
    }
}

/// What [`Layout::modes`] gives.
#[device]
#[derive(Clone, Debug)]
pub struct Modes<'a> {
    layout: &'a Layout,
    start: usize,
}

#[device]
impl Iterator for Modes<'_> {
    type Item = Layout;

    fn next(&mut self) -> Option<Layout> {
        if self.start >= self.layout.leaves().len() {
            return None;
        }
        let mode = self
            .layout
            .part(
                self.start,
                usize::from(self.start == 0 && self.layout.is_tuple()),
            )
            .0;
        self.start += mode.len;
        Some(mode)
    }
}

#[device]
impl Layout {
    pub(crate) const EMPTY: Self = Self {
        leaves: [Leaf::new(0, 0); MAX_LEAVES],
        len: 0,
        flaw: 0,
    };

    pub(crate) fn single(extent: usize, stride: usize) -> Self {
        let mut single = Self::EMPTY;
        single.push(Leaf::new(extent, stride));
        single
    }

    pub(crate) fn leaves(&self) -> &[Leaf] {
        intrinsics::require(
            intrinsics::is_known(self.len),
            "the nesting of a layout must be known when the kernel is compiled\n  \
             help: pass it as a `#[comptime]` parameter, or pass its numbers and make it in the kernel",
        );
        &self.leaves[..self.len]
    }

    /// Its modes, in order. In a kernel, loop over them with `#[unroll]`.
    pub fn modes(&self) -> Modes<'_> {
        Modes {
            layout: self,
            start: 0,
        }
    }

    pub(crate) fn is_tuple(&self) -> bool {
        self.leaves[0].opens > 0
    }

    /// One with no leaves, which keeps this one's flaw.
    pub(crate) fn emptied(&self) -> Self {
        Self {
            flaw: self.flaw,
            ..Self::EMPTY
        }
    }

    /// A mode, or no leaves if there is no such.
    pub(crate) fn nth(&self, index: usize) -> Self {
        intrinsics::require(
            intrinsics::is_known(index),
            "which mode this is must be known when the kernel is compiled",
        );
        #[unroll]
        for (at, mode) in self.modes().enumerate() {
            if at == index {
                return mode;
            }
        }
        self.emptied()
    }

    /// What starts at a leaf, inside the `outer` first of its brackets. Also how many more close
    /// after its last leaf.
    pub(crate) fn part(&self, start: usize, outer: usize) -> (Self, usize) {
        let mut part = self.emptied();
        let mut depth = 0;
        #[unroll]
        for leaf in &self.leaves()[start..] {
            let opens = leaf.opens - if part.len == 0 { outer } else { 0 };
            let closes = leaf.closes.min(depth + opens);
            part.push(Leaf {
                opens,
                closes,
                ..*leaf
            });
            depth = depth + opens - closes;
            if depth == 0 {
                return (part, leaf.closes - closes);
            }
        }
        (part, 0)
    }

    pub(crate) fn map(&self, mut change: impl FnMut(Leaf) -> Leaf) -> Self {
        let mut changed = *self;
        #[unroll]
        for index in 0..self.leaves().len() {
            changed.leaves[index] = change(self.leaves[index]);
        }
        changed
    }

    pub(crate) fn push(&mut self, leaf: Leaf) {
        if self.len == MAX_LEAVES {
            return self.require(false, Flaw::TooManyLeaves);
        }
        self.leaves[self.len] = leaf;
        self.len += 1;
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.flag(other.flaw);
        #[unroll]
        for index in 0..other.leaves().len() {
            self.push(other.leaves[index]);
        }
    }

    pub(crate) fn append_modes(&mut self, other: &Self) {
        #[unroll]
        for mode in other.modes() {
            self.append(&mode);
        }
    }

    /// Adds brackets before its first leaf and after its last.
    pub(crate) fn bracketed(mut self, opens: usize, closes: usize) -> Self {
        if self.len > 0 {
            self.leaves[0].opens += opens;
            self.leaves[self.len - 1].closes += closes;
        }
        self
    }

    /// The tuple of what has been appended.
    pub(crate) fn enclosed(self) -> Self {
        self.bracketed(1, 1)
    }

    /// The layout of the leaves that have been pushed: `1:0`, or the only one, or their tuple.
    pub(crate) fn closed(mut self) -> Self {
        if self.len == 0 {
            self.push(Leaf::new(1, 0));
        }
        if self.len > 1 { self.enclosed() } else { self }
    }

    pub(crate) fn joined(modes: &[Self]) -> Self {
        let mut all = Self::EMPTY;
        all.require(!modes.is_empty(), Flaw::Nesting);
        #[unroll]
        for mode in modes {
            all.append(mode);
        }
        all.enclosed()
    }

    pub(crate) fn pair(mut self, second: &Self) -> Self {
        self.append(second);
        self.enclosed()
    }
}
