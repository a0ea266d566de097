//! The product with `mma.sync`, for any card and for operands with any strides.
//!
//! A block has one tile. All its threads copy the operands into a ring of stages with `cp.async`,
//! or through registers if they are not aligned for that, and each of its eight warps multiplies a
//! part.

use super::config::Tiling;
use super::epilogue::{Epilogue, Finish, Scaling};
use super::{Element, GemmElement};
use warpsmith_device::async_copy::{self, StageIndex};
use warpsmith_device::layout::{Layout, Swizzled};
use warpsmith_device::mma::{MmaAtom, TiledMma};
use warpsmith_device::tensor::{Partition, Tensor, TensorMut, TiledCopy};
use warpsmith_device::{TileScheduler, sync_threads, thread_idx};
use warpsmith_macros::{device, kernel};

pub const THREADS: usize = 256;
/// How far along K a stage goes.
pub const DEPTH: usize = 32;

/// For tiles of so many rows that are contiguous along the mode `major`: their stages, and the copy
/// that fills one.
#[device]
fn staging<T: GemmElement>(
    rows: usize,
    major: usize,
    stages: usize,
) -> (TensorMut<'static, T>, TiledCopy) {
    let partition = match major {
        0 => Partition::new(
            Layout::column_major((rows / 8, THREADS * 8 / rows)),
            Layout::column_major((8, 1)),
        ),
        _ => Partition::new(
            Layout::row_major((THREADS * 8 / DEPTH, DEPTH / 8)),
            Layout::row_major((1, 8)),
        ),
    };
    let copy = TiledCopy::new(partition).for_thread(thread_idx().x as usize % THREADS);
    (
        TensorMut::shared(Swizzled::tile::<T>((rows, DEPTH), major).stacked(stages)),
        copy,
    )
}

/// A is (M, K, batch), and B is (N, K, batch). `majors` are the modes along which they are nearest
/// to contiguous.
#[kernel(max_threads = THREADS, allow_spills)]
pub fn portable_gemm<T: GemmElement, O: Element, I: Element, E: Epilogue<N>, const N: usize>(
    a: Tensor<T>,
    b: Tensor<T>,
    c: TensorMut<O>,
    x: Tensor<I>,
    y: Tensor<I>,
    (epilogue, scales, band): (E, [f32; 2], usize),
    #[comptime] (Tiling { tile, stages, .. }, scaling, majors): (Tiling, Scaling, [usize; 2]),
) {
    let counts = (
        c.extent(0).div_ceil(tile.0),
        c.extent(1).div_ceil(tile.1),
        c.extent(2),
    );
    let Some((row, column, batch)) = TileScheduler::new(counts, (1, 1), band).next() else {
        return;
    };
    let (a_tiles, a_copy) = staging(tile.0, majors[0], stages);
    let (b_tiles, b_copy) = staging(tile.1, majors[1], stages);
    let mma = TiledMma::new(MmaAtom::WARP, (2, 4), tile);
    let ahead = stages - 1;
    let mut accumulators = mma.zeros();
    let mut filling = StageIndex::new(stages);
    // The copies run ahead of the products. Past the end of K, they only write zeros.
    for step in 0..a.extent(1).div_ceil(DEPTH) + ahead {
        async_copy::wait(ahead - 1);
        sync_threads();
        let stage = filling.advance() % stages;
        a_copy.copy_async(
            a_tiles.slice((.., .., stage)),
            a.tile((tile.0, DEPTH), (row, step, batch)),
        );
        b_copy.copy_async(
            b_tiles.slice((.., .., stage)),
            b.tile((tile.1, DEPTH), (column, step, batch)),
        );
        async_copy::commit();
        if step >= ahead {
            let oldest = filling.get() % stages;
            mma.multiply(
                &mut accumulators,
                a_tiles.slice((.., .., oldest)),
                b_tiles.slice((.., .., oldest)),
            );
        }
    }
    async_copy::wait_all();

    let finish = Finish {
        epilogue,
        scales,
        scaling,
        old: c.as_readable(),
        inputs: [x, y],
    };
    let piece = (16, tile.1 / 4);
    let copy = mma.piece_copy(tile.1 / 4);
    mma.for_each_piece(&accumulators, piece.1, |(down, across), accumulators| {
        let index = (
            row * (tile.0 / piece.0) + down,
            column * (tile.1 / piece.1) + across,
            batch,
        );
        copy.store(
            c.tile(piece, index),
            &finish.apply(accumulators, &copy, (piece, index)),
        );
    });
}
