//! One operand's tiles, on their way from a producer to the consumers.

use super::geometry::Tile;
use crate::ops::GemmElement;
use warpsmith_device::tensor::TensorMut;
use warpsmith_device::tma::{Producer, TensorMap, TmaPipeline, TmaStage};
use warpsmith_device::{shared_slice, warp};
use warpsmith_macros::device;

/// A ring of stages, each of which has some queries or keys, and says which tile of scores they are
/// for.
#[device]
#[derive(Clone, Copy)]
pub struct Stages<'a, T: GemmElement> {
    pub pipeline: TmaPipeline,
    count: usize,
    map: TensorMap<'a, T>,
    axis: usize,
    data: TensorMut<'a, T>,
    tiles: *mut Tile,
}

#[device]
impl<'a, T: GemmElement> Stages<'a, T> {
    /// So many stages for a map of (row, column, head, batch), whose rows are along this axis.
    /// Every thread of the block calls it.
    pub fn new(map: TensorMap<'a, T>, axis: usize, count: usize, consumer_warps: usize) -> Self {
        Self::together([map], axis, count, consumer_warps).0[0]
    }

    /// Like [`Self::new`], for several maps that share one pipeline.
    pub fn together<const N: usize>(
        maps: [TensorMap<'a, T>; N],
        axis: usize,
        count: usize,
        consumer_warps: usize,
    ) -> ([Self; N], TmaPipeline) {
        let data = maps.map(|map| TensorMut::shared(map.tile_layout().stacked(count)));
        let tiles = shared_slice::<Tile>(count).as_mut_ptr();
        if warp::index() == 1 {
            maps.iter().for_each(|map| map.prefetch());
        }
        let pipeline = TmaPipeline::new(count, consumer_warps);
        (
            std::array::from_fn(|index| Self {
                pipeline,
                count,
                map: maps[index],
                axis,
                data: data[index],
                tiles,
            }),
            pipeline,
        )
    }

    /// The rows that a stage has.
    pub fn data(&self, stage: usize) -> TensorMut<'a, T> {
        self.data.slice((.., .., stage % self.count))
    }

    /// The tile that they are for.
    pub fn tile(&self, stage: usize) -> &Tile {
        // SAFETY: there is one for each stage.
        unsafe { &*self.tiles.add(stage % self.count) }
    }

    /// Its flags, which the assembler then knows the warp's lanes to agree on.
    pub fn flags(&self, stage: usize) -> u32 {
        warp::shuffle(self.tile(stage).flags, 0)
    }

    /// Waits for a stage to be free, and starts to load a tile's rows into it.
    pub fn fill(&self, producer: &mut Producer, tile: Tile) {
        producer.fill(|stage| self.load(stage, tile));
    }

    /// Starts to load a tile's rows into a stage.
    pub fn load(&self, stage: &mut TmaStage, tile: Tile) {
        // SAFETY: there is one for each stage.
        unsafe { self.tiles.add(stage.index()).write(tile) };
        // A tile that is outside its tensor is loaded as zeros.
        let row = if tile.sequence.lengths[self.axis] == 0 {
            u32::MAX
        } else {
            tile.index[self.axis]
        };
        let (map, index) = tile.in_map(self.map, self.axis, (row as usize, 0));
        stage.load(&map, self.data(stage.index()), index);
    }
}
