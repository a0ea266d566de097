//! The threads that share a row.

use warpsmith_core::Pod;
use warpsmith_device::cluster;
use warpsmith_device::layout::Layout;
use warpsmith_device::tensor::{Access, Partition, Tensor};
use warpsmith_device::{block_idx, shared_slice, sync_threads, thread_idx, warp};
use warpsmith_macros::device;
use warpsmith_runtime::Grid;

/// The fewest threads that a block has. Short rows share one.
const BLOCK: usize = 128;

/// A *chunk* of a row is what a team's threads in one block take at a time. Its number of blocks is
/// a power of two, and so is that of its threads unless it is [trimmed](Team::trimmed).
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Team {
    /// How many neighbours a thread moves at a time, and how many such vectors it has.
    pub vector_len: usize,
    pub vectors: usize,
    /// In each block.
    pub threads: usize,
    /// They are a cluster.
    pub blocks: usize,
    /// Whether a row is longer than a chunk.
    pub is_outgrown: bool,
}

/// What a kernel wants of a team.
#[derive(Clone, Copy)]
pub struct Limits {
    /// For each thread.
    pub values: usize,
    pub threads: usize,
    /// How many lanes get a vector before any gets a second.
    pub lanes: usize,
}

impl Team {
    /// The smallest of one block whose chunk holds a row, or else the largest.
    pub fn new(len: usize, vector_len: usize, limits: Limits) -> Self {
        let all = len.div_ceil(vector_len).max(1);
        let most = (limits.values / vector_len).max(1);
        let wanted = all
            .div_ceil(most)
            .max(all.min(limits.lanes))
            .next_power_of_two();
        let threads = wanted.min(limits.threads);
        let vectors = all.div_ceil(threads);
        Self {
            vector_len,
            vectors: vectors.min(most),
            threads,
            blocks: 1,
            is_outgrown: vectors > most,
        }
    }

    /// The same team with only as many warps as hold a row of this length, each with up to `values`
    /// to a thread.
    pub fn trimmed(self, len: usize, values: usize) -> Self {
        if self.is_outgrown || self.threads <= warp::SIZE {
            return self;
        }
        let all = len.div_ceil(self.vector_len);
        let threads = all
            .div_ceil((values / self.vector_len).max(1))
            .next_multiple_of(warp::SIZE);
        Self {
            threads,
            vectors: all.div_ceil(threads),
            ..self
        }
    }

    /// A team for each of so many rows.
    pub fn grid(&self, rows: usize) -> Grid {
        Grid::new(
            rows.div_ceil(self.per_block()).saturating_mul(self.blocks),
            self.block_threads(),
        )
        .cluster(self.blocks)
    }
}

#[device]
impl Team {
    pub fn block_threads(&self) -> usize {
        self.threads * self.per_block()
    }

    pub fn per_block(&self) -> usize {
        (BLOCK / self.threads).max(1)
    }

    pub fn lanes(&self) -> usize {
        self.threads.min(warp::SIZE)
    }

    pub fn warps(&self) -> usize {
        self.threads / self.lanes()
    }

    pub fn chunk_len(&self) -> usize {
        self.vector_len * self.vectors * self.threads
    }

    /// Which of its block's teams this is.
    pub fn slot(&self) -> usize {
        thread_idx().x as usize / self.threads % self.per_block()
    }

    /// This thread's place among the team's in its block.
    pub fn thread(&self) -> usize {
        thread_idx().x as usize % self.threads
    }

    /// Its row in a launch of [`Self::grid`].
    pub fn row(&self) -> usize {
        block_idx().x as usize / self.blocks * self.per_block() + self.slot()
    }

    /// This block's place in the team.
    pub fn rank(&self) -> usize {
        block_idx().x as usize % self.blocks
    }

    /// Each warp has a stretch of a chunk to itself, through which its lanes take turns.
    pub fn partition(&self) -> Partition {
        let len = self.vector_len;
        let turn = self.vector_len * self.lanes();
        let layout = Layout::new(
            ((self.lanes(), self.warps()), (len, self.vectors)),
            ((len, turn * self.vectors), (1, turn)),
        );
        Partition::from_layout(self.chunk_len(), layout)
    }

    /// This thread's elements in a chunk of a row.
    pub fn part<'a, T: Pod, A: Access>(
        &self,
        row: Tensor<'a, T, A>,
        chunk: usize,
    ) -> Tensor<'a, T, A> {
        row.tile(self.chunk_len(), chunk)
            .partition(&self.partition(), self.thread())
    }

    /// Starts a reduction, well ahead of it, so that the team's other blocks are by then known to
    /// have started.
    ///
    /// # Safety
    /// Every thread of a launch of [`Self::grid`] calls it once, and ends it, with no cluster
    /// barrier between.
    pub unsafe fn meet(self) -> Meeting {
        if self.blocks > 1 {
            // SAFETY: the reduction waits.
            unsafe { cluster::arrive_relaxed() };
        }
        Meeting(self)
    }
}

#[device]
pub struct Meeting(Team);

#[device]
impl Meeting {
    /// Combines the values of all the team's threads, in any order.
    pub fn reduce<S: Pod>(self, value: S, combine: impl Fn(S, S) -> S) -> S {
        let team = self.0;
        let own = butterfly(value, team.lanes(), &combine);
        let count = team.warps() * team.blocks;
        let lane = warp::lane();
        if count == 1 {
            return own;
        }
        let all = &mut shared_slice::<S>(team.per_block() * count)[team.slot() * count..][..count];
        let place = team.rank() * team.warps() + team.thread() / warp::SIZE;
        if team.blocks > 1 {
            // SAFETY: it has arrived, and the write is between this barrier and the next, which no
            // thread misses.
            unsafe {
                cluster::wait();
                if lane < team.blocks {
                    cluster::address_in(&raw const all[place], lane).write(own);
                }
            }
            cluster::sync();
        } else {
            if lane == 0 {
                all[place] = own;
            }
            sync_threads();
        }
        let lanes = 1 << count.min(warp::SIZE).ilog2();
        let some = (1..count / lanes).fold(all[lane % lanes], |some, turn| {
            combine(some, all[turn * lanes + lane % lanes])
        });
        let last = count / lanes * lanes + lane % lanes;
        let some = if !count.is_multiple_of(lanes) && last < count {
            combine(some, all[last])
        } else {
            some
        };
        butterfly(some, lanes, &combine)
    }
}

/// Combines the values of each so many lanes in a row.
#[device]
pub fn butterfly<S: Pod>(mut value: S, lanes: usize, combine: &impl Fn(S, S) -> S) -> S {
    #[unroll]
    for step in 0..lanes.ilog2() {
        value = combine(value, warp::shuffle_xor(value, 1 << step));
    }
    value
}
