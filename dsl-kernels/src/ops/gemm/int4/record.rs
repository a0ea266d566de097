//! The layout of a record.
//!
//! | Words of 64 bits | Hold |
//! | --- | --- |
//! | 128 | For each half of K, for each lane, 32 bits for each of four instructions. |
//! | 4 for each group | For each of 8 rows, its scale and that of the row 8 below. |
//! | 1 for each group, if there are zero points | A byte for each such pair of rows. |
//!
//! Of an instruction's 32 bits, nibbles `i` and `i + 4` are the two elements of register `i`.

use warpsmith_macros::device;

/// How many rows of the kernel's A a record has.
pub const STRIP: usize = 16;
/// How far along K it goes.
pub const DEPTH: usize = 128;
/// How many words its weights take.
pub const WEIGHT_WORDS: usize = STRIP * DEPTH / 16;
/// The zero point of weights that have none of their own.
pub const MIDDLE: u32 = 8;

/// The element type of a [`Gemm`](crate::ops::Gemm)'s second factor when that is
/// [`Int4Weights`](super::Int4Weights).
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Int4(pub(super) u64);

/// What a record has beside its weights.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Packing {
    /// How many scales each row has in it: 1, 2 or 4. A longer group's is in each of its records.
    pub groups: usize,
    pub has_zeros: bool,
}

#[device]
impl Packing {
    /// Where its zero points start.
    pub fn zeros_start(&self) -> usize {
        WEIGHT_WORDS + 4 * self.groups
    }

    /// How many words a record takes, which TMA needs to be even.
    pub fn words(&self) -> usize {
        (self.zeros_start() + usize::from(self.has_zeros) * self.groups).next_multiple_of(2)
    }
}

impl Packing {
    pub fn bytes_per_weight(&self) -> f64 {
        (self.words() * size_of::<Int4>()) as f64 / (STRIP * DEPTH) as f64
    }
}
