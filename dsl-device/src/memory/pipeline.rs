//! Tiles that are copied into shared memory while earlier ones are used.

use super::async_copy;
use super::async_copy::StageIndex;
use super::cache::{CacheAll, CacheGlobal};
use crate::threads::block;
use crate::{shared_slice, sync_threads};
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::device;

/// Streams a block's tiles through several stages of shared memory, with `cp.async`, from `sm_80`
/// on.
///
/// It does all the committing, waiting and synchronising, and lends a stage only for copying into
/// or only for reading. So no tile can be read before it has arrived, or overwritten while a thread
/// still reads it.
///
/// ```
/// # use warpsmith::prelude::*;
/// /// This thread's part of the sum of `x`, for a block of 128 threads.
/// #[device]
/// fn partial_sum(x: &[[f32; 4]]) -> f32 {
///     let mut sum = 0.0;
///     Pipeline::new(3, 128).run(
///         x.len().div_ceil(128),
///         |tile, stage| stage.copy_from_slice(&x[tile * 128..x.len().min(tile * 128 + 128)]),
///         |_, tile| sum += tile[block::thread_rank()].iter().sum::<f32>(),
///     );
///     sum
/// }
/// ```
///
/// An element has 4, 8 or 16 bytes. Those of 16 are the fastest, and bypass L1.
#[device]
#[derive(Debug)]
pub struct Pipeline<'a, T> {
    memory: &'a mut [T],
    stages: usize,
    tile_length: usize,
}

/// The place for one tile of a [`Pipeline`]. An element that no thread copies to has an unspecified
/// value.
#[device]
#[derive(Debug)]
pub struct Stage<'a, T> {
    elements: &'a mut [T],
}

#[device]
impl<'a, T: Pod> Pipeline<'a, T> {
    /// A pipeline with a `shared_slice` of its own. Both numbers must be known, and there are at
    /// least 2 stages.
    pub fn new(stages: usize, tile_length: usize) -> Self {
        Self::in_memory(
            shared_slice(stages.saturating_mul(tile_length)),
            stages,
            tile_length,
        )
    }

    /// A pipeline at the start of shared memory that you give it, such as `dynamic_shared`. The
    /// stages must be known at compile time.
    ///
    /// # Panics
    /// If the memory is too small.
    pub fn in_memory(memory: &'a mut [T], stages: usize, tile_length: usize) -> Self {
        intrinsics::require(stages >= 2, "a pipeline needs at least 2 stages");
        let needed = stages.saturating_mul(tile_length);
        let given = memory.len();
        assert!(
            needed <= given,
            "this pipeline needs {needed} elements of shared memory, and has {given}"
        );
        Self {
            memory,
            stages,
            tile_length,
        }
    }

    /// For each of `0..tiles`, calls `fetch` to start copying that tile, and later `consume` with
    /// all that the block's threads copied. The fetches run ahead by one less than the number of
    /// stages.
    ///
    /// Every thread of the block must call it, with the same number of tiles. It has a
    /// `sync_threads` for each, and one at either end.
    pub fn run(
        &mut self,
        tiles: usize,
        mut fetch: impl FnMut(usize, &mut Stage<T>),
        mut consume: impl FnMut(usize, &[T]),
    ) {
        self.run_with(
            &mut (),
            tiles,
            |(), tile, stage| fetch(tile, stage),
            |(), tile, values| consume(tile, values),
        );
    }

    /// Like [`Self::run`], for closures that need the same data, as when tiles are written back in
    /// place. Each is lent it.
    pub fn run_with<S: ?Sized>(
        &mut self,
        state: &mut S,
        tiles: usize,
        mut fetch: impl FnMut(&mut S, usize, &mut Stage<T>),
        mut consume: impl FnMut(&mut S, usize, &[T]),
    ) {
        let ahead = self.stages - 1;
        let mut filling = StageIndex::new(self.stages);
        let mut reading = StageIndex::new(self.stages);
        // Past the last tile the groups are empty, which keeps the count to wait for the same.
        let mut start = |this: &mut Self, state: &mut S, tile| {
            let elements = this.stage(filling.advance());
            if tile < tiles {
                fetch(state, tile, &mut Stage { elements });
            }
            async_copy::commit();
        };
        // The memory may have been in other use until now.
        sync_threads();
        #[unroll]
        for tile in 0..ahead {
            start(self, state, tile);
        }
        for tile in 0..tiles {
            async_copy::wait(ahead - 1);
            // After this, every thread's part of this tile is there, and none still reads the tile
            // before.
            sync_threads();
            start(self, state, tile + ahead);
            consume(state, tile, self.stage(reading.advance()));
        }
        // The memory may be used again at once.
        sync_threads();
    }

    fn stage(&mut self, index: usize) -> &mut [T] {
        // SAFETY: the index is that of a stage, and `in_memory` checked that all of them fit.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.memory.as_mut_ptr().add(index * self.tile_length),
                self.tile_length,
            )
        }
    }
}

#[device]
impl<T: Pod> Stage<'_, T> {
    /// Starts to copy a value in global memory to the element at `index`.
    pub fn copy(&mut self, index: usize, source: &T) {
        if size_of::<T>() == 16 {
            async_copy::copy(&mut self.elements[index], source, CacheGlobal);
        } else {
            async_copy::copy(&mut self.elements[index], source, CacheAll);
        }
    }

    /// Like [`Self::copy`], except that `None` fills the element with zeros.
    pub fn copy_or_zero(&mut self, index: usize, source: Option<&T>) {
        if size_of::<T>() == 16 {
            async_copy::copy_or_zero(&mut self.elements[index], source, CacheGlobal);
        } else {
            async_copy::copy_or_zero(&mut self.elements[index], source, CacheAll);
        }
    }

    /// Starts this thread's share of copying a slice to the start of the tile, and zeros to the
    /// rest. Every thread of the block must pass the same slice.
    ///
    /// # Panics
    /// If it is longer than a tile.
    pub fn copy_from_slice(&mut self, source: &[T]) {
        let given = source.len();
        let room = self.elements.len();
        assert!(
            given <= room,
            "cannot copy {given} elements into a tile of {room}"
        );
        let mut index = block::thread_rank();
        while index < room {
            self.copy_or_zero(index, source.get(index));
            index += block::thread_count();
        }
    }
}
