//! What the choice of a configuration depends on.

use super::super::config::Tiling;
use warpsmith_runtime::Properties;

/// A product with more rows and more columns than this does not wait for main memory.
const SKINNY: usize = 128;

/// A product whose output is row-major.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// M, N, K and the batch.
    pub sizes: [usize; 4],
    pub factors: [Factor; 2],
    pub is_output_aligned: bool,
    /// How many matrices the epilogue reads, with the old output.
    pub epilogue_loads: usize,
    pub suits_hopper: bool,
}

/// How A or B lies in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Factor {
    /// The mode along which it is nearest to contiguous: 1 for K.
    pub major: usize,
    /// Whether TMA can address it where it is.
    pub is_aligned: bool,
    /// Whether TMA then finds its rows starting inside lines of the cache.
    pub straddles: bool,
}

/// The device's properties that count.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Card {
    pub sms: usize,
    pub shared_bytes: usize,
    pub l2_bytes: usize,
}

impl Card {
    pub fn of(properties: &Properties) -> Self {
        Self {
            sms: properties.multiprocessors as usize,
            shared_bytes: properties.max_shared_bytes,
            l2_bytes: properties.l2_bytes,
        }
    }

    /// Whether a Hopper kernel of so many blocks should let the next kernel start early, in a
    /// product of this M, N, K and batch.
    ///
    /// A kernel that starts early gets the SMs that happen to be free. If those are too few for all
    /// its blocks, some GPCs end up with far more than their share. That costs a product that
    /// streams its factors more than the early start saves.
    pub fn favours_early_start(&self, sizes: [usize; 4], tiling: Tiling, blocks: usize) -> bool {
        let [m, n, k, batch] = sizes;
        let bytes = [2, m + n, k, batch]
            .into_iter()
            .fold(1, usize::saturating_mul);
        let is_streaming = m.min(n) <= SKINNY && bytes >= self.l2_bytes / 2;
        let is_uneven = 2 * blocks > self.sms && 8 * blocks <= 7 * self.sms;
        !is_streaming || !is_uneven || tiling.is_lean || tiling.is_split
    }
}
