//! The order in which a persistent grid takes the tiles of a matrix.

use super::{block, cluster};
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

/// This block's share of the tiles of a batch of matrices, as (row, column, matrix), whatever the
/// size of the grid.
///
/// Launch as many blocks as fit at once, and each takes tile after tile. They go across *bands* of
/// rows, there and back, so that the tiles in progress form a block whose operands stay in L2.
/// Threads that each make the same scheduler get the same tiles, as a producer and its consumers
/// need.
///
/// ```
/// # use warpsmith::{TileScheduler, prelude::*};
/// #[kernel]
/// fn mark(owners: TensorMut<u32>) {
///     for (row, column, _) in TileScheduler::new((owners.extent(0), owners.extent(1), 1), (1, 1), 4) {
///         owners.set((row, column), block::index() as u32);
///     }
/// }
/// ```
#[device]
#[derive(Clone, Debug)]
pub struct TileScheduler {
    pub(super) order: TileOrder,
    /// Like `step`, it counts clusters.
    next: u32,
    step: u32,
    pub(super) rank: u32,
}

/// The order in which a [`TileScheduler`] numbers the tiles of a batch of matrices, a cluster's
/// worth to each number.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct TileOrder {
    /// All four count clusters.
    rows: u32,
    columns: u32,
    band: u32,
    count: u32,
    cluster_rows: u32,
    cluster_columns: u32,
}

#[device]
impl TileOrder {
    /// The order of [`TileScheduler::new`] with the same arguments.
    ///
    /// # Panics
    /// If there are over 2³¹ tiles.
    pub fn new(
        (rows, columns, matrices): (usize, usize, usize),
        cluster: (usize, usize),
        band: usize,
    ) -> Self {
        let size = cluster.0 * cluster.1;
        intrinsics::require(
            (1..=cluster::MAX_SIZE).contains(&size),
            "a cluster has 1 to 16 blocks",
        );
        let rows = rows.div_ceil(cluster.0);
        let columns = columns.div_ceil(cluster.1);
        let count = rows.saturating_mul(columns).saturating_mul(matrices);
        assert!(
            count <= (1 << 31) / size,
            "a scheduler takes at most 2147483648 tiles"
        );
        Self {
            rows: rows as u32,
            columns: columns as u32,
            band: (band / cluster.0).min(rows).max(1) as u32,
            count: count as u32,
            cluster_rows: cluster.0 as u32,
            cluster_columns: cluster.1 as u32,
        }
    }

    /// How many numbers it has.
    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// How many tiles each number has.
    pub fn cluster_size(&self) -> usize {
        (self.cluster_rows * self.cluster_columns) as usize
    }

    /// The (row, column, matrix) of the tile that the block with this rank has, in the cluster with
    /// this number.
    pub fn tile(&self, number: usize, rank: usize) -> (usize, usize, usize) {
        let (matrix, tile) = divide_small(number as u32, self.rows * self.columns);
        let (band, tile) = divide_small(tile, self.band * self.columns);
        let (column, row) = divide(tile, self.band.min(self.rows - band * self.band));
        let row = band * self.band + row;
        let column = if band % 2 == 0 {
            column
        } else {
            self.columns - 1 - column
        };
        let (across, down) = divide(rank as u32, self.cluster_rows);
        (
            (row * self.cluster_rows + down) as usize,
            (column * self.cluster_columns + across) as usize,
            matrix as usize,
        )
    }
}

#[device]
impl TileScheduler {
    /// A scheduler for so many (rows, columns, matrices) of tiles, in bands of `band` rows.
    ///
    /// A cluster takes a known (rows, columns) of tiles at a time, with its ranks going down the
    /// columns. So at an edge a block can get a tile that is outside the matrix, and whose elements
    /// are all absent.
    ///
    /// # Panics
    /// If there are over 2³¹ tiles, or the launch has clusters of another size.
    pub fn new(tiles: (usize, usize, usize), cluster: (usize, usize), band: usize) -> Self {
        let order = TileOrder::new(tiles, cluster, band);
        let size = order.cluster_size();
        let (next, step, rank) = if size == 1 {
            (block::index(), block::count(), 0)
        } else {
            assert!(
                cluster::block_count() == size,
                "this is for clusters of {size} blocks, not {}",
                cluster::block_count()
            );
            (cluster::index(), cluster::count(), cluster::block_rank())
        };
        let most = u32::MAX as usize;
        Self {
            order,
            next: next.min(most) as u32,
            step: step.min(most) as u32,
            rank: rank as u32,
        }
    }

    /// The order of its tiles.
    pub fn order(&self) -> TileOrder {
        self.order
    }

    /// This cluster's next number, if that is below `end`.
    pub(super) fn next_number(&mut self, end: u32) -> Option<u32> {
        let number = self.next;
        if number >= end {
            return None;
        }
        self.next = number.saturating_add(self.step);
        Some(number)
    }
}

/// Like [`divide`], where the quotient is mostly 0. A division takes a block's one loading thread a
/// tenth of a microsecond.
#[device]
fn divide_small(number: u32, divisor: u32) -> (u32, u32) {
    if number < divisor {
        (0, number)
    } else {
        divide(number, divisor)
    }
}

/// By a divisor that is never 0, which saves the check.
#[device]
pub(super) fn divide(number: u32, divisor: u32) -> (u32, u32) {
    (number / divisor.max(1), number % divisor.max(1))
}

#[device]
impl Iterator for TileScheduler {
    type Item = (usize, usize, usize);

    fn next(&mut self) -> Option<(usize, usize, usize)> {
        let number = self.next_number(self.order.count)?;
        Some(self.order.tile(number as usize, self.rank as usize))
    }
}
