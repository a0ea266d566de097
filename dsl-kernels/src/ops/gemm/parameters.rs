//! What all the kernels of one product are given.

use super::epilogue::{Finish, Scaling};
use super::groups::{Entry, Groups, Job};
use super::scales::{Grain, Scales};
use super::tiling::Tiling;
use super::types::GemmOutput;
use warpsmith_device::TileScheduler;
use warpsmith_device::layout::Layout;
use warpsmith_device::mma::{Accumulator, TiledMma};
use warpsmith_device::split::{KSplit, Shares};
use warpsmith_device::tensor::{Fragment, Tensor, TensorMut};
use warpsmith_macros::device;

/// What they are compiled for.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub tiling: Tiling,
    pub scaling: Scaling,
    /// The modes along which A, B and C are nearest to contiguous.
    pub majors: [usize; 3],
    /// Whether A and B are each read only once, and so need no place in L2.
    pub are_streamed: [bool; 2],
    /// Of the scales of A and B, if they have any.
    pub grains: [Option<Grain>; 2],
    /// The axis of the output that groups divide, if there are any.
    pub grouped_axis: Option<usize>,
}

/// What can differ from launch to launch.
#[device]
#[derive(Clone, Copy)]
pub struct Parameters<E, W> {
    pub epilogue: E,
    /// Alpha and beta.
    pub coefficients: [W; 2],
    pub band: usize,
    pub split: KSplit,
    /// Whether the Hopper kernel lets the next kernel start before it has ended.
    pub releases_early: bool,
}

#[device]
impl Variant {
    /// How many tiles of (rows, columns, matrices) an output has.
    pub fn tiles<O: GemmOutput>(&self, c: Tensor<O>) -> (usize, usize, usize) {
        let (rows, columns) = self.tiling.tile;
        (
            c.extent(0).div_ceil(rows),
            c.extent(1).div_ceil(columns),
            c.extent(2),
        )
    }

    pub fn groups<'a>(&self, entries: Tensor<'a, Entry>) -> Groups<'a> {
        Groups {
            entries,
            axis: self.grouped_axis,
            cluster: self.tiling.cluster,
        }
    }

    pub fn scales<'a>(&self, values: [Tensor<'a, f32>; 2], mma: TiledMma, job: Job) -> Scales<'a> {
        Scales {
            values,
            grains: self.grains,
            tiling: self.tiling,
            mma,
            job,
        }
    }

    /// This block's work on an output, with factors that have `k` columns.
    pub fn shares<O: GemmOutput, E>(
        &self,
        parameters: &Parameters<E, O::Wide>,
        c: Tensor<O>,
        groups: &Groups,
        k: usize,
    ) -> Shares {
        let tiles = groups.tiles(self.tiles(c));
        let scheduler = TileScheduler::new(tiles, self.tiling.cluster, parameters.band);
        let split = if self.tiling.is_split {
            parameters.split
        } else {
            KSplit::none(scheduler.order().count(), k.div_ceil(self.tiling.depth))
        };
        split.shares(scheduler)
    }

    pub fn finish<'a, O: GemmOutput, I: GemmOutput, E: Copy>(
        &self,
        parameters: &Parameters<E, O::Wide>,
        old: Tensor<'a, O>,
        inputs: [Tensor<'a, I>; 2],
    ) -> Finish<'a, O, I, E> {
        Finish {
            epilogue: parameters.epilogue,
            coefficients: parameters.coefficients,
            scaling: self.scaling,
            old,
            inputs,
        }
    }

    /// How one block's accumulators lie in the workspace: as they do in the output.
    pub fn partial_layout(&self) -> Layout {
        if self.majors[2] == 1 {
            Layout::row_major(self.tiling.tile)
        } else {
            Layout::column_major(self.tiling.tile)
        }
    }

    /// Where the block with this rank in its cluster has its part of a slot, in the workspace.
    pub fn partial_offset(&self, slot: usize, rank: usize) -> usize {
        (slot * self.tiling.cluster_size() + rank) * self.partial_layout().size()
    }

    /// Puts this thread's accumulators in a slot.
    pub fn store_partial<W: Accumulator>(
        &self,
        workspace: &mut [W],
        slot: usize,
        mma: &TiledMma,
        accumulators: &Fragment<W>,
    ) {
        let rank = if self.tiling.cluster_size() > 1 {
            warpsmith_device::cluster::block_rank()
        } else {
            0
        };
        let part = &mut workspace[self.partial_offset(slot, rank)..];
        mma.tiled_copy().store(
            TensorMut::from_mut_slice(part, self.partial_layout()).aligned(16),
            accumulators,
        );
    }
}
