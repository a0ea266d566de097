//! Tiles on their way from warps to global memory.

use super::TensorMapMut;
use crate::memory::async_copy::StageIndex;
use crate::threads::warp;
use crate::tiles::layout::IntoTuple;
use crate::tiles::tensor::TensorMut;
use warpsmith_core::Pod;
use warpsmith_macros::device;

/// A few tiles of shared memory for each warp, which it fills in turn and TMA stores.
///
/// It does the fences and the waits. No warp waits for another, nor for a store until it needs that
/// tile again.
#[doc(alias("PipelineTmaStore"))]
#[device]
pub struct StorePipeline<'a, T: Pod> {
    map: TensorMapMut<'a, T>,
    tiles: TensorMut<'a, T>,
    stages: usize,
    /// This warp's first tile, and its next from there.
    first: usize,
    next: StageIndex,
}

#[device]
impl<'a, T: Pod> StorePipeline<'a, T> {
    /// Runs `work` with `stages` of the map's tiles for this warp, and waits until they have been
    /// read.
    ///
    /// Every lane of `warps` warps in a row calls it. Both numbers must be known at compile time.
    /// The map's tiles are matrices.
    pub fn run(
        map: TensorMapMut<'a, T>,
        warps: usize,
        stages: usize,
        work: impl FnOnce(&mut Self),
    ) {
        let tiles = TensorMut::shared(map.tile_layout().stacked(warps * stages));
        let first = warp::shuffle(warp::index() as u32, 0) as usize % warps * stages;
        work(&mut Self {
            map,
            tiles,
            stages,
            first,
            next: StageIndex::new(stages),
        });
        super::wait_read(0);
    }

    /// Has the warp `fill` a tile, and starts to store it at this index of the map.
    pub fn store(&mut self, index: impl IntoTuple, fill: impl FnOnce(TensorMut<T>)) {
        self.store_in(self.map, index, fill);
    }

    /// Like [`Self::store`], in another map with the same tiles, such as a
    /// [narrowed](super::TensorMap::narrow) one.
    pub fn store_in(
        &mut self,
        map: TensorMapMut<T>,
        index: impl IntoTuple,
        fill: impl FnOnce(TensorMut<T>),
    ) {
        let tile = self
            .tiles
            .slice((.., .., self.first + self.next.advance() % self.stages));
        super::wait_read(self.stages - 1);
        warp::sync();
        fill(tile);
        super::fence();
        warp::sync();
        if warp::elect() {
            map.store(index, tile);
            super::commit();
        }
    }
}
