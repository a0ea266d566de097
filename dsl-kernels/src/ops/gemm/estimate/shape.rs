//! What the choice of a configuration depends on.

use super::super::scales::Grain;
use super::super::tiling::Tiling;
use super::super::types::Method;
use warpsmith_runtime::Properties;

/// A product with more rows and more columns than this does not wait for main memory.
const SKINNY: usize = 128;

/// A product whose output is row-major.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// M, N, K and the batch.
    pub sizes: [usize; 4],
    pub method: Method,
    /// Each as the kernel would find it as its A.
    pub factors: [Factor; 2],
    pub grains: [Option<Grain>; 2],
    /// The axis that groups divide, if the batch stands for those.
    pub grouped_axis: Option<usize>,
    pub output_bytes: usize,
    pub is_output_aligned: bool,
    /// How many matrices the epilogue reads, with the old output.
    pub epilogue_loads: usize,
    pub suits_hopper: bool,
}

impl Shape {
    /// The same product as Cᵀ = Bᵀ Aᵀ.
    pub fn turned(mut self) -> Self {
        self.sizes.swap(0, 1);
        self.factors.swap(0, 1);
        self.grains.swap(0, 1);
        self.grouped_axis = self.grouped_axis.map(|axis| 1 - axis);
        self
    }

    /// With its groups as a batch, in which each has the mean of their sizes.
    pub fn evened(mut self) -> Self {
        if let Some(axis) = self.grouped_axis {
            let groups = self.sizes[3].min(self.sizes[axis]).max(1);
            self.sizes[3] = groups;
            self.sizes[axis] = self.sizes[axis].div_ceil(groups);
        }
        self
    }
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
        let [a, b] = [0, 1].map(|index| tiling.method.stored_bytes(index));
        let bytes = (a * m as f64 + b * n as f64) * k as f64 * batch as f64;
        let is_streaming = m.min(n) <= SKINNY && bytes >= (self.l2_bytes / 2) as f64;
        let is_uneven = 2 * blocks > self.sms && 8 * blocks <= 7 * self.sms;
        !is_streaming || !is_uneven || tiling.is_lean || tiling.is_split
    }
}
