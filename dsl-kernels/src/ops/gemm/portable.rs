//! The product with `mma.sync`, for any card and for operands with any strides.
//!
//! A block has one tile, or its share of a split. All its threads copy the operands into a ring of
//! stages with `cp.async`, or through registers if they are not aligned for that, and each of its
//! eight warps multiplies a part.

use super::epilogue::Epilogue;
use super::groups::Entry;
use super::parameters::{Parameters, Variant};
use super::types::{GemmOutput, Rows};
use warpsmith_core::Pod;
use warpsmith_device::async_copy::{self, StageIndex};
use warpsmith_device::layout::{Layout, Swizzled};
use warpsmith_device::mma::Operand;
use warpsmith_device::tensor::{Partition, Tensor, TensorMut, TiledCopy};
use warpsmith_device::{sync_threads, thread_idx};
use warpsmith_macros::{device, kernel};

pub const THREADS: usize = 256;

/// The stages of one factor.
#[device]
struct Staging<T: Pod> {
    tiles: TensorMut<'static, T>,
    shape: (usize, usize),
    copy: TiledCopy,
}

#[device]
impl<T: Pod> Staging<T> {
    /// For tiles with this layout, which is contiguous along the mode `major`.
    fn new(layout: Swizzled, major: usize, stages: usize) -> Self {
        let [rows, depth] = [0, 1].map(|mode| layout.layout.mode(mode).size());
        let vector = 16 / size_of::<T>();
        let along = 1 << ([rows, depth][major] / vector).ilog2();
        let partition = match major {
            0 => Partition::new(
                Layout::column_major((along, THREADS / along)),
                Layout::column_major((vector, 1)),
            ),
            _ => Partition::new(
                Layout::row_major((THREADS / along, along)),
                Layout::row_major((1, vector)),
            ),
        };
        Self {
            tiles: TensorMut::shared(layout.stacked(stages)),
            shape: (rows, depth),
            copy: TiledCopy::new(partition).for_thread(thread_idx().x as usize % THREADS),
        }
    }

    fn tile(&self, stage: usize) -> TensorMut<'static, T> {
        self.tiles.slice((.., .., stage))
    }

    /// Starts to copy a tile of the factor.
    fn fill(&self, stage: usize, factor: Tensor<T>, index: (usize, usize, usize)) {
        self.copy
            .copy_async(self.tile(stage), factor.tile(self.shape, index));
    }
}

/// A is (M, K, batch), and B is (N, K, batch).
#[kernel(max_threads = THREADS, allow_spills)]
pub fn portable_gemm<
    A: Rows<B>,
    B: Operand,
    O: GemmOutput,
    I: GemmOutput,
    E: Epilogue<N, O::Wide>,
    const N: usize,
>(
    a: Tensor<A>,
    b: Tensor<B>,
    c: TensorMut<O>,
    x: Tensor<I>,
    y: Tensor<I>,
    a_scales: Tensor<f32>,
    b_scales: Tensor<f32>,
    entries: Tensor<Entry>,
    workspace: &mut [O::Wide],
    parameters: Parameters<E, O::Wide>,
    #[comptime] variant: Variant,
) {
    let Variant { tiling, majors, .. } = variant;
    let stages = tiling.stages;
    let a_stages = Staging::new(tiling.stage_layout::<A>(0, majors[0]), majors[0], stages);
    let b_stages = Staging::new(tiling.stage_layout::<B>(1, majors[1]), majors[1], stages);
    let mma = tiling.mma();
    let finish = variant.finish(&parameters, c.as_readable(), [x, y]);
    let groups = variant.groups(entries);
    let ahead = stages - 1;
    for share in variant.shares(&parameters, c.as_readable(), &groups, b.extent(1)) {
        let job = groups.job(share);
        let (row, column, batch) = job.tile;
        let scales = variant.scales([a_scales, b_scales], mma, job);
        let mut accumulators = mma.zeros_of::<B::Sum>();
        let mut filling = StageIndex::new(stages);
        // The copies run ahead of the products.
        for step in job.first_step..job.end_step + ahead {
            async_copy::wait(ahead - 1);
            sync_threads();
            let stage = filling.advance() % stages;
            if step < job.end_step {
                a_stages.fill(stage, job.factor(0, a), (row, step, batch));
                b_stages.fill(stage, job.factor(1, b), (column, step, batch));
            }
            async_copy::commit();
            if step >= job.first_step + ahead {
                let oldest = filling.get() % stages;
                let (a, b) = (a_stages.tile(oldest), b_stages.tile(oldest));
                if tiling.method.is_promoted {
                    let factors = scales.at_step(step - ahead).factors(&mma);
                    A::promote(&mma, &mut accumulators, a, b, &factors, tiling.method);
                } else {
                    mma.overlap(&mut accumulators, |products| {
                        A::add(products, &mma, a, b, tiling.method)
                    });
                }
            }
        }
        let sums = scales.applied(accumulators.cast::<O::Wide>(), [None; 2]);
        if let Some(slot) = job.slot {
            variant.store_partial(workspace, slot, &mma, &sums);
        } else {
            let finish = finish.of_job::<N>(&job);
            let piece = tiling.piece();
            let copy = mma.piece_copy(piece.1);
            #[unroll]
            for number in 0..mma.piece_count(piece.1) {
                let (index, values) = finish.piece(&mma, &sums, piece, job.tile, number);
                copy.store(job.output(c).tile(piece, index), &values);
            }
        }
        // The grid has a block for each job, and only a taker's has several shares.
        if !tiling.is_split {
            break;
        }
    }
}
