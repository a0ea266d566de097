//! Split-K and stream-K: sharing the steps of a tile among blocks, when there are too few tiles to
//! fill the GPU.
//!
//! A [`KSplit`] leaves the first tiles whole, and deals the steps of the rest evenly to some
//! *takers*. A taker writes its partial result for each tile to a numbered *slot* of a workspace. A
//! second kernel then adds up each tile's slots in order. So no block waits for another, nothing
//! needs zeroing, and every run gives the same bits.
//!
//! ```
//! use warpsmith::{TileScheduler, prelude::*, split::KSplit};
//!
//! /// Here a tile is a row, and a step is one of its elements.
//! #[kernel]
//! fn add_rows(x: Tensor<u32>, totals: &mut [u32], slots: &mut [u32], split: KSplit) {
//!     for share in split.shares(TileScheduler::new((x.extent(0), 1, 1), (1, 1), 1)) {
//!         let (row, _, _) = share.tile;
//!         let sum = share.steps.map(|step| x.get((row, step)).unwrap_or(0)).sum();
//!         match share.slot {
//!             Some(slot) => slots[slot] = sum,
//!             None => totals[row] = sum,
//!         }
//!     }
//! }
//!
//! #[kernel]
//! fn add_slots(slots: &[u32], totals: &mut [u32], split: KSplit) {
//!     let row = split.shared_tiles().start + block::index();
//!     totals[row] = slots[split.slots_of(row)].iter().sum();
//! }
//!
//! # fn main() -> warpsmith::Result<()> {
//! # let device = Device::open()?;
//! let x = device.upload(&[1; 6 * 100])?;
//! let mut totals = device.zeros(6)?;
//! // Four blocks take a row each, and then share the last two.
//! let split = KSplit::stream_k(6, 100, 4);
//! let mut slots = device.as_stream().workspace(split.slots())?;
//! let rows = x.view(Layout::row_major((6, 100)))?;
//! add_rows::launch(&device, Grid::new(4, 1), &rows, &mut totals, &mut slots.overwritten(), split)?;
//! let grid = Grid::new(split.shared_tiles().len(), 1);
//! add_slots::launch(&device, grid, &slots.as_slice(), &mut totals, split)?;
//! assert_eq!(totals.to_vec()?, [100; 6]);
//! # Ok(())
//! # }
//! ```
//!
//! With clusters, read "cluster" for "block", and "a cluster's tiles" for "tile". Each rank then
//! needs its own part of a slot.

pub use super::scheduler::TileOrder;
use super::scheduler::{TileScheduler, divide};
use std::ops::Range;
use warpsmith_macros::device;

/// The most tiles, and the most steps that the shared ones have between them.
const MAX_COUNT: usize = 1 << 31;
/// So that its square has 32 bits.
const MAX_TAKERS: usize = (1 << 16) - 1;

/// Which tiles are shared among blocks, and by how many. The host makes it, and passes it to both
/// kernels.
#[doc(alias("split-K", "stream-K", "StreamKScheduler"))]
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KSplit {
    /// The tiles that come before the shared ones.
    whole: u32,
    shared: u32,
    /// Of each tile.
    steps: u32,
    /// None is without a step.
    takers: u32,
    /// How many steps each of those has at least, and how many of them have one more.
    each: u32,
    left: u32,
}

#[device]
impl KSplit {
    /// Shares nothing, of so many tiles with so many steps each. A kernel that makes it has no code
    /// for slots.
    ///
    /// # Panics
    /// If either number is over 2³¹.
    pub fn none(tiles: usize, steps: usize) -> Self {
        assert!(
            tiles <= MAX_COUNT && steps <= MAX_COUNT,
            "a split takes at most 2147483648 tiles, of as many steps"
        );
        Self {
            whole: tiles as u32,
            shared: 0,
            steps: steps as u32,
            takers: 0,
            each: 0,
            left: 0,
        }
    }

    /// Split-K: cuts each tile of the last wave into so many `parts`, unless that wave is full. A
    /// `wave` is as many blocks as run at once.
    ///
    /// # Panics
    /// As for [`Self::none`].
    pub fn split_k(tiles: usize, steps: usize, wave: usize, parts: usize) -> Self {
        let shared = tiles % wave.max(1);
        Self::sharing(tiles, steps, shared, shared.saturating_mul(parts))
    }

    /// Stream-K: deals the steps of the last wave's tiles evenly to a whole `wave` of blocks,
    /// unless it is full.
    ///
    /// # Panics
    /// As for [`Self::none`].
    pub fn stream_k(tiles: usize, steps: usize, wave: usize) -> Self {
        Self::sharing(tiles, steps, tiles % wave.max(1), wave)
    }

    fn sharing(tiles: usize, steps: usize, shared: usize, takers: usize) -> Self {
        let none = Self::none(tiles, steps);
        let takers = takers.min(shared * steps).min(MAX_TAKERS);
        if takers <= shared || shared * steps >= MAX_COUNT {
            return none;
        }
        Self {
            whole: (tiles - shared) as u32,
            shared: shared as u32,
            takers: takers as u32,
            each: (shared * steps / takers) as u32,
            left: (shared * steps % takers) as u32,
            ..none
        }
    }

    /// How many whole tiles and takers there are. A larger grid than that has idle blocks.
    pub fn jobs(&self) -> usize {
        self.whole as usize + self.takers as usize
    }

    /// How many slots the workspace needs. Some may stay unwritten.
    pub fn slots(&self) -> usize {
        (self.shared as usize + self.takers as usize).saturating_sub(1)
    }

    /// The numbers of the tiles that are shared, as a [`TileOrder`] counts them.
    pub fn shared_tiles(&self) -> Range<usize> {
        self.whole as usize..self.whole as usize + self.shared as usize
    }

    /// The slots of one of the [`Self::shared_tiles`], in the order of their steps.
    pub fn slots_of(&self, tile: usize) -> Range<usize> {
        let tile = tile as u32 - self.whole;
        let first = self.taker_of(tile * self.steps);
        let last = self.taker_of((tile + 1) * self.steps - 1);
        (tile + first) as usize..(tile + last + 1) as usize
    }

    /// This block's work, in place of the scheduler's own tiles. The two must have as many of
    /// those.
    pub fn shares(self, scheduler: TileScheduler) -> Shares {
        Shares {
            split: self,
            scheduler,
            taker: 0,
            next_step: 0,
            end_step: 0,
        }
    }

    /// Where a taker starts, among the steps of all the shared tiles.
    fn first_step(&self, taker: u32) -> u32 {
        // This saves a division of 64 bits.
        taker * self.each + divide(taker * self.left, self.takers).0
    }

    fn taker_of(&self, step: u32) -> u32 {
        ((u64::from(step + 1) * u64::from(self.takers) - 1)
            / u64::from((self.shared * self.steps).max(1))) as u32
    }
}

/// Some steps of one tile, which one block takes.
#[device]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share {
    /// Its (row, column, matrix).
    pub tile: (usize, usize, usize),
    /// They are never empty, unless a tile has no steps.
    pub steps: Range<usize>,
    /// Where its partial result goes, if the tile is shared.
    pub slot: Option<usize>,
}

/// The iterator that [`KSplit::shares`] gives.
#[device]
#[derive(Clone, Debug)]
pub struct Shares {
    split: KSplit,
    scheduler: TileScheduler,
    /// The taker whose work it is giving, and the steps that are left of that.
    taker: u32,
    next_step: u32,
    end_step: u32,
}

#[device]
impl Shares {
    fn share(&self, number: u32, steps: Range<u32>, slot: Option<usize>) -> Share {
        let tile = self
            .scheduler
            .order
            .tile(number as usize, self.scheduler.rank as usize);
        Share {
            tile,
            steps: steps.start as usize..steps.end as usize,
            slot,
        }
    }
}

#[device]
impl Iterator for Shares {
    type Item = Share;

    fn next(&mut self) -> Option<Share> {
        let split = self.split;
        if split.takers == 0 || self.next_step == self.end_step {
            let job = self.scheduler.next_number(split.whole + split.takers)?;
            if split.takers == 0 || job < split.whole {
                return Some(self.share(job, 0..split.steps, None));
            }
            self.taker = job - split.whole;
            self.next_step = split.first_step(self.taker);
            self.end_step = split.first_step(self.taker + 1);
        }
        let (tile, first) = divide(self.next_step, split.steps);
        let count = (split.steps - first).min(self.end_step - self.next_step);
        self.next_step += count;
        Some(self.share(
            split.whole + tile,
            first..first + count,
            Some((tile + self.taker) as usize),
        ))
    }
}
