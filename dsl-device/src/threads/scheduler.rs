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
    /// Like `band` and `next`, they count clusters.
    rows: u32,
    columns: u32,
    band: u32,
    next: u32,
    step: u32,
    end: u32,
    cluster: (u32, u32),
    rank: u32,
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
        let end = rows.saturating_mul(columns).saturating_mul(matrices);
        assert!(
            end <= (1 << 31) / size,
            "a scheduler takes at most 2147483648 tiles"
        );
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
        Self {
            rows: rows as u32,
            columns: columns as u32,
            band: (band / cluster.0).min(rows).max(1) as u32,
            next: next.min(end) as u32,
            step: step.min(end) as u32,
            end: end as u32,
            cluster: (cluster.0 as u32, cluster.1 as u32),
            rank: rank as u32,
        }
    }
}

/// By a divisor that is never 0, which saves the check.
#[device]
fn divide(number: u32, divisor: u32) -> (u32, u32) {
    (number / divisor.max(1), number % divisor.max(1))
}

#[device]
impl Iterator for TileScheduler {
    type Item = (usize, usize, usize);

    fn next(&mut self) -> Option<(usize, usize, usize)> {
        if self.next >= self.end {
            return None;
        }
        let (matrix, tile) = divide(self.next, self.rows * self.columns);
        let (band, tile) = divide(tile, self.band * self.columns);
        let (column, row) = divide(tile, self.band.min(self.rows - band * self.band));
        let row = band * self.band + row;
        let column = if band % 2 == 0 {
            column
        } else {
            self.columns - 1 - column
        };
        let (down, across) = self.cluster;
        let rank = self.rank;
        self.next = self.next.saturating_add(self.step);
        Some((
            (row * down + rank % down) as usize,
            (column * across + rank / down) as usize,
            matrix as usize,
        ))
    }
}
