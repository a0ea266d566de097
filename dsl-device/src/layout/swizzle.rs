//! Swizzles, which spread a tile's columns over the banks of shared memory.

use super::{IntoTuple, Layout};
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

/// CuTe's `Swizzle<bits, base, shift>`: flips `bits` bits of an offset, from bit `base` up, where those `shift` places
/// higher are set. With a negative `shift` it is the higher ones that are flipped. It is its own inverse.
#[device]
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Swizzle {
    pub(super) bits: usize,
    pub(super) base: usize,
    pub(super) shift: isize,
}

/// A layout whose offsets are swizzled. It parses and prints as `Sw<3,3,3> o 0 o (8,64):(64,1)`.
#[device]
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Swizzled {
    /// What is applied last.
    pub swizzle: Swizzle,
    /// What is applied first. To tile or divide the whole, tile or divide this.
    pub layout: Layout,
}

#[device]
impl Swizzle {
    /// The one that changes nothing.
    pub const NONE: Self = Self { bits: 0, base: 0, shift: 0 };

    /// # Panics
    /// If the two sets of bits overlap, or go past bit 62.
    pub fn new(bits: usize, base: usize, shift: isize) -> Self {
        let is_valid = Self::try_new(bits, base, shift).is_some();
        intrinsics::check_early(|| {
            assert!(
                is_valid,
                "Sw<{bits},{base},{shift}> is no swizzle: its two sets of bits overlap, or go past bit 62"
            );
        });
        Self { bits, base, shift }
    }

    /// [`Self::new`], with `None` in place of a panic.
    pub fn try_new(bits: usize, base: usize, shift: isize) -> Option<Self> {
        let (distance, swizzle) = (shift.unsigned_abs(), Self { bits, base, shift });
        (distance >= bits && bits.saturating_add(base).saturating_add(distance) < 64).then_some(swizzle)
    }

    /// Its `bits`, `base` and `shift`.
    pub fn parts(&self) -> (usize, usize, isize) {
        (self.bits, self.base, self.shift)
    }

    /// Swizzles an offset.
    pub fn apply(&self, offset: usize) -> usize {
        let (mask, distance) = (((1 << self.bits) - 1) << self.base, self.shift.unsigned_abs());
        offset ^ if self.shift >= 0 { offset >> distance & mask } else { (offset & mask) << distance }
    }

    /// The length of the aligned runs of offsets that it moves whole.
    pub(crate) fn grain(&self) -> usize {
        1 << if self.bits == 0 { 63 } else { self.base }
    }
}

#[device]
impl Swizzled {
    /// [`Layout::offset`], swizzled.
    pub fn offset(&self, coord: impl IntoTuple) -> usize {
        self.swizzle.apply(self.layout.offset(coord))
    }

    /// A length that has room for all its offsets: the layout's cosize, rounded up to the runs inside which they move.
    pub fn cosize(&self) -> usize {
        let Swizzle { bits, base, shift } = self.swizzle;
        let run = 1usize << if bits == 0 { 0 } else { base + bits + shift.min(0).unsigned_abs() };
        self.layout.cosize().div_ceil(run).saturating_mul(run)
    }
}

#[device]
impl From<Layout> for Swizzled {
    fn from(layout: Layout) -> Self {
        layout.swizzled(Swizzle::NONE)
    }
}
