//! Swizzles, which spread a tile's columns over the banks of shared memory.

use super::{IntoTuple, Layout, Leaf, Operation, Tiler};
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

/// CuTe's `Swizzle<bits, base, shift>`: flips `bits` bits of an offset, from bit `base` up, where
/// those `shift` places higher are set. With a negative `shift` it is the higher ones that are
/// flipped. It is its own inverse.
#[device]
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Swizzle {
    pub(super) bits: usize,
    pub(super) base: usize,
    pub(super) shift: isize,
}

/// A layout whose offsets are swizzled. It parses and prints as `Sw<3,3,3> o 0 o (8,64):(64,1)`.
#[doc(alias("ComposedLayout"))]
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
    /// The swizzle that changes nothing.
    pub const NONE: Self = Self {
        bits: 0,
        base: 0,
        shift: 0,
    };

    /// CuTe's `Swizzle<bits, base, shift>`.
    ///
    /// # Panics
    /// If the two sets of bits overlap, or go past bit 62.
    #[doc(alias("make_swizzle"))]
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

    /// Like [`Self::new`], with `None` in place of a panic.
    pub fn try_new(bits: usize, base: usize, shift: isize) -> Option<Self> {
        let distance = shift.unsigned_abs();
        let swizzle = Self { bits, base, shift };
        (distance >= bits && bits.saturating_add(base).saturating_add(distance) < 64)
            .then_some(swizzle)
    }

    /// Its `bits`, `base` and `shift`.
    pub fn parts(&self) -> (usize, usize, isize) {
        (self.bits, self.base, self.shift)
    }

    /// Swizzles an offset.
    pub fn apply(&self, offset: usize) -> usize {
        let mask = ((1 << self.bits) - 1) << self.base;
        let distance = self.shift.unsigned_abs();
        offset
            ^ if self.shift >= 0 {
                offset >> distance & mask
            } else {
                (offset & mask) << distance
            }
    }

    /// The one with which TMA and the tensor cores arrange rows of 32, 64 or 128 bytes of `T`.
    pub(crate) fn for_rows<T>(bytes: usize) -> Self {
        let bits = (bytes / 16).ilog2() as usize;
        let base = (16 / size_of::<T>()).ilog2() as usize;
        if bits == 0 {
            Self::NONE
        } else {
            Self {
                bits,
                base,
                shift: 3,
            }
        }
    }

    /// The reverse of that, with 16 for no swizzle and 0 for one that the hardware does not have.
    pub(crate) fn row_bytes(&self, element_bytes: usize) -> usize {
        match self.bits {
            0 => 16,
            1..=3 if element_bytes << self.base == 16 && self.shift == 3 => 16 << self.bits,
            _ => 0,
        }
    }

    /// The part of an offset that is above every bit which it reads or flips.
    pub(crate) fn whole_periods(&self, offset: usize) -> usize {
        let bits = self.base + self.bits + self.shift.unsigned_abs();
        offset >> bits << bits
    }

    /// The length of the aligned runs of offsets that it moves whole.
    pub(crate) fn grain(&self) -> usize {
        1 << if self.bits == 0 { 63 } else { self.base }
    }
}

#[device]
impl Swizzled {
    /// The best layout in shared memory for a matrix of `T` that TMA or the tensor cores use.
    ///
    /// Neighbours along the mode `contiguous`, 1 for row-major and 0 for column-major, are
    /// neighbours in memory. That mode is cut into strips of 128 bytes, or else of the most that
    /// divides it, and each strip is swizzled so that neither rows nor columns have bank conflicts.
    ///
    /// ```
    /// # use warpsmith::{bf16, layout::Swizzled};
    /// assert_eq!(Swizzled::tile::<bf16>((128, 64), 1).to_string(), "Sw<3,3,3> o 0 o (128,64):(64,1)");
    /// assert_eq!(Swizzled::tile::<bf16>((128, 64), 0).to_string(), "Sw<3,3,3> o 0 o ((64,2),64):((1,4096),64)");
    /// ```
    ///
    /// # Panics
    /// Unless that mode has a multiple of 16 bytes, in elements of 1, 2, 4 or 8.
    #[doc(alias(
        "tile_to_shape",
        "Layout_K_SW128_Atom",
        "CU_TENSOR_MAP_SWIZZLE_128B",
        "CU_TENSOR_MAP_SWIZZLE_64B",
        "CU_TENSOR_MAP_SWIZZLE_32B"
    ))]
    pub fn tile<T>((rows, columns): (usize, usize), contiguous: usize) -> Self {
        let (along, across) = if contiguous == 0 {
            (rows, columns)
        } else {
            (columns, rows)
        };
        let bytes = along * size_of::<T>();
        intrinsics::check_early(|| {
            assert!(
                contiguous < 2,
                "a tile is contiguous along mode 0 or 1, and this is {contiguous}"
            );
            assert!(
                matches!(size_of::<T>(), 1 | 2 | 4 | 8) && bytes > 0 && bytes.is_multiple_of(16),
                "a tile of ({rows},{columns}) has no strips along mode {contiguous}: that takes a multiple of 16 bytes, in \
                 elements of 1, 2, 4 or 8"
            );
        });
        let bytes = 1 << (bytes | 128).trailing_zeros();
        let width = bytes / size_of::<T>();
        let strips = Layout::single(width, 1)
            .pair(&Layout::single(along / width, width * across))
            .coalesced();
        let across = Layout::single(across, width);
        let layout = if contiguous == 0 {
            strips.pair(&across)
        } else {
            across.pair(&strips)
        };
        layout.swizzled(Swizzle::for_rows::<T>(bytes))
    }

    /// So many copies of this layout, along one more mode, as the stages of a pipeline are. Each
    /// starts at a multiple of 128 elements.
    pub fn stacked(&self, copies: usize) -> Self {
        let mut layout = Layout::EMPTY;
        layout.append_modes(&self.layout);
        layout.push(Leaf::new(copies, self.cosize().next_multiple_of(128)));
        layout
            .enclosed()
            .or_panic(Operation::FromModes, &self.layout, &Tiler::NONE)
            .swizzled(self.swizzle)
    }

    /// Like [`Layout::offset`], swizzled.
    pub fn offset(&self, coord: impl IntoTuple) -> usize {
        self.swizzle.apply(self.layout.offset(coord))
    }

    /// A length that has room for all its offsets: the layout's cosize, rounded up to the runs
    /// inside which they move.
    pub fn cosize(&self) -> usize {
        let Swizzle { bits, base, shift } = self.swizzle;
        let run = 1usize
            << if bits == 0 {
                0
            } else {
                base + bits + shift.min(0).unsigned_abs()
            };
        self.layout.cosize().div_ceil(run).saturating_mul(run)
    }
}

#[device]
impl From<Layout> for Swizzled {
    fn from(layout: Layout) -> Self {
        layout.swizzled(Swizzle::NONE)
    }
}
