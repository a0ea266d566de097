//! The product with `mma.sync`, for any card and for operands with any strides.
//!
//! A block has one tile, or its share of a split. All its threads copy the operands into a ring of
//! stages with `cp.async`, or through registers if they are not aligned for that, and each of its
//! eight warps multiplies a part.

use super::config::Tiling;
use super::epilogue::Epilogue;
use super::parameters::{Parameters, Variant};
use super::{Element, GemmElement};
use std::ops::Range;
use warpsmith_device::async_copy::{self, StageIndex};
use warpsmith_device::layout::{Layout, Swizzled};
use warpsmith_device::mma::{MmaAtom, TiledMma};
use warpsmith_device::tensor::{Partition, Tensor, TensorMut, TiledCopy};
use warpsmith_device::{sync_threads, thread_idx};
use warpsmith_macros::{device, kernel};

pub const THREADS: usize = 256;

/// For tiles of this shape that are contiguous along the mode `major`: their stages, and the copy
/// that fills one.
#[device]
fn staging<T: GemmElement>(
    (rows, depth): (usize, usize),
    major: usize,
    stages: usize,
) -> (TensorMut<'static, T>, TiledCopy) {
    let partition = match major {
        0 => Partition::new(
            Layout::column_major((rows / 8, THREADS * 8 / rows)),
            Layout::column_major((8, 1)),
        ),
        _ => Partition::new(
            Layout::row_major((THREADS * 8 / depth, depth / 8)),
            Layout::row_major((1, 8)),
        ),
    };
    let copy = TiledCopy::new(partition).for_thread(thread_idx().x as usize % THREADS);
    (
        TensorMut::shared(Swizzled::tile::<T>((rows, depth), major).stacked(stages)),
        copy,
    )
}

/// A is (M, K, batch), and B is (N, K, batch).
#[kernel(max_threads = THREADS, allow_spills)]
pub fn portable_gemm<T: GemmElement, O: Element, I: Element, E: Epilogue<N>, const N: usize>(
    a: Tensor<T>,
    b: Tensor<T>,
    c: TensorMut<O>,
    x: Tensor<I>,
    y: Tensor<I>,
    workspace: &mut [f32],
    parameters: Parameters<E>,
    #[comptime] variant: Variant,
) {
    let Tiling {
        tile,
        depth,
        stages,
        is_split,
        ..
    } = variant.tiling;
    let (a_tiles, a_copy) = staging((tile.0, depth), variant.majors[0], stages);
    let (b_tiles, b_copy) = staging((tile.1, depth), variant.majors[1], stages);
    let mma = TiledMma::new(MmaAtom::WARP, (2, 4), tile);
    let finish = variant.finish(&parameters, c.as_readable(), [x, y]);
    let ahead = stages - 1;
    for share in variant.shares(&parameters, c.as_readable(), a.extent(1)) {
        let (row, column, batch) = share.tile;
        let Range { start, end } = share.steps;
        let mut accumulators = mma.zeros();
        let mut filling = StageIndex::new(stages);
        // The copies run ahead of the products.
        for step in start..end + ahead {
            async_copy::wait(ahead - 1);
            sync_threads();
            let stage = filling.advance() % stages;
            if step < end {
                a_copy.copy_async(
                    a_tiles.slice((.., .., stage)),
                    a.tile((tile.0, depth), (row, step, batch)),
                );
                b_copy.copy_async(
                    b_tiles.slice((.., .., stage)),
                    b.tile((tile.1, depth), (column, step, batch)),
                );
            }
            async_copy::commit();
            if step >= start + ahead {
                let oldest = filling.get() % stages;
                mma.multiply(
                    &mut accumulators,
                    a_tiles.slice((.., .., oldest)),
                    b_tiles.slice((.., .., oldest)),
                );
            }
        }
        let piece = (16, tile.1 / 4);
        match share.slot {
            Some(slot) => variant.store_partial(workspace, slot, &mma, &accumulators),
            None => finish.for_each_piece(
                &mma,
                &accumulators,
                piece,
                share.tile,
                |values, index, copy| copy.store(c.tile(piece, index), values),
            ),
        }
        // The grid has a block for each job, and only a taker's has several shares.
        if !is_split {
            break;
        }
    }
}
