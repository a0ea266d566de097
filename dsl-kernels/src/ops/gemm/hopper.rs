//! The product on Hopper.
//!
//! Each block stays on its SM and takes tile after tile. One thread loads their operands through a
//! ring of stages, sharing each load with the cluster's other blocks that need it. One or two
//! warpgroups multiply, with all the registers that the loading one has given up. Each of their
//! warps then finishes its own accumulators and hands them to TMA, while the stages fill for the
//! next tile.

use super::config::Tiling;
use super::epilogue::{Epilogue, Finish, Scaling};
use super::{Element, GemmElement};
use warpsmith_device::cache::Eviction;
use warpsmith_device::cluster::Group;
use warpsmith_device::mma::{MmaAtom, TiledMma};
use warpsmith_device::tensor::{CopyAtom, Fragment, Tensor, TensorMut, TiledCopy};
use warpsmith_device::tma::{StorePipeline, TensorMap, TensorMapMut, TmaPipeline};
use warpsmith_device::{TileScheduler, wait_for_previous_kernel, warp, warpgroup};
use warpsmith_macros::{device, kernel};

/// What the two roles share. A is (M, K, batch), and B is (N, K, batch).
#[device]
struct Stages<'a, T: GemmElement> {
    a: TensorMap<'a, T>,
    b: TensorMap<'a, T>,
    a_tiles: TensorMut<'a, T>,
    b_tiles: TensorMut<'a, T>,
    pipeline: TmaPipeline,
    schedule: TileScheduler,
    tiling: Tiling,
}

#[device]
impl<'a, T: GemmElement> Stages<'a, T> {
    fn new(a: TensorMap<'a, T>, b: TensorMap<'a, T>, tiling: Tiling, band: usize) -> Self {
        if warp::index() == 1 {
            a.prefetch();
            b.prefetch();
        }
        let Tiling {
            stages,
            cluster,
            are_streamed,
            ..
        } = tiling;
        let hinted = |map: TensorMap<'a, T>, is_streamed| {
            if is_streamed {
                map.evict(Eviction::First)
            } else {
                map
            }
        };
        let a = hinted(a, are_streamed[0]);
        let b = hinted(b, are_streamed[1]);
        let stages = Self {
            a_tiles: TensorMut::shared(a.tile_layout().stacked(stages)),
            b_tiles: TensorMut::shared(b.tile_layout().stacked(stages)),
            schedule: TileScheduler::new(
                (a.tiles_along(0), b.tiles_along(0), a.tiles_along(2)),
                cluster,
                band,
            ),
            // SAFETY: the schedule gives the blocks of a cluster as many tiles each, and both roles
            // go through them all.
            pipeline: unsafe {
                TmaPipeline::in_cluster(stages, 4 * tiling.warpgroups(), cluster.0 * cluster.1)
            },
            a,
            b,
            tiling,
        };
        // SAFETY: every thread comes here first, and nothing above touches global memory.
        unsafe { wait_for_previous_kernel() };
        stages
    }

    /// For the block's last warpgroup.
    fn load(self) {
        warpgroup::set_registers(40);
        if !warp::index().is_multiple_of(4) {
            return;
        }
        let (down, across) = self.tiling.cluster;
        let same_row = Group::new(across, down);
        let same_column = Group::new(down, 1);
        self.pipeline.produce(|producer| {
            for (row, column, batch) in self.schedule {
                for step in 0..self.a.tiles_along(1) {
                    producer.fill(|stage| {
                        let a = self.a_tiles.slice((.., .., stage.index()));
                        let b = self.b_tiles.slice((.., .., stage.index()));
                        stage.load_multicast(&self.a, a, (row, step, batch), same_row);
                        stage.load_multicast(&self.b, b, (column, step, batch), same_column);
                    });
                }
            }
        });
    }

    /// For the others. `store` gets each piece of the output, with its index and the copy that
    /// moves it.
    fn multiply<O: Element, I: Element, E: Epilogue<N>, const N: usize>(
        self,
        finish: &Finish<O, I, E>,
        mut store: impl FnMut(&Fragment<O>, (usize, usize, usize), &TiledCopy),
    ) {
        let tile = self.tiling.tile;
        let piece = self.tiling.piece();
        let mma = TiledMma::new(
            MmaAtom::warpgroup(tile.1),
            (self.tiling.warpgroups(), 1),
            tile,
        );
        let mut consumer = self.pipeline.consumer();
        let copy = mma.piece_copy(piece.1);
        for (row, column, batch) in self.schedule {
            let mut accumulators = mma.zeros();
            mma.overlap(&mut accumulators, |products| {
                for step in 0..self.a.tiles_along(1) {
                    let stage = consumer.wait();
                    products.add(
                        self.a_tiles.slice((.., .., stage)),
                        self.b_tiles.slice((.., .., stage)),
                    );
                    // The tensor cores have this stage to get on with while the last is given back.
                    products.wait(1);
                    if step > 0 {
                        consumer.release();
                    }
                }
            });
            consumer.release();
            mma.for_each_piece(&accumulators, piece.1, |(down, across), accumulators| {
                let index = (
                    row * (tile.0 / piece.0) + down,
                    column * (tile.1 / piece.1) + across,
                    batch,
                );
                store(
                    &finish.apply(accumulators, &copy, (piece, index)),
                    index,
                    &copy,
                );
            });
        }
    }
}

#[kernel(max_threads = 384, min_blocks = 1)]
pub fn hopper_gemm<T: GemmElement, O: Element, I: Element, E: Epilogue<N>, const N: usize>(
    a: TensorMap<T>,
    b: TensorMap<T>,
    c: TensorMapMut<O>,
    x: Tensor<I>,
    y: Tensor<I>,
    (epilogue, scales, band): (E, [f32; 2], usize),
    #[comptime] (tiling, scaling): (Tiling, Scaling),
) {
    let stages = Stages::new(a, b, tiling, band);
    if warpgroup::index() == tiling.warpgroups() {
        return stages.load();
    }
    warpgroup::set_registers(232);
    c.prefetch();
    let finish = Finish {
        epilogue,
        scales,
        scaling,
        old: c.tensor().as_readable(),
        inputs: [x, y],
    };
    let atom = if size_of::<O>() == 2 {
        CopyAtom::Matrix
    } else {
        CopyAtom::Vector
    };
    StorePipeline::run(c, 4 * tiling.warpgroups(), tiling.store_stages, |stores| {
        stages.multiply(&finish, |values, index, copy| {
            stores.store(index, |tile| copy.atom(atom).store(tile, values))
        });
    });
}

/// The Hopper kernel for an output that TMA cannot address, which the threads write themselves.
#[kernel(max_threads = 384, min_blocks = 1)]
pub fn hopper_gemm_unaligned<
    T: GemmElement,
    O: Element,
    I: Element,
    E: Epilogue<N>,
    const N: usize,
>(
    a: TensorMap<T>,
    b: TensorMap<T>,
    c: TensorMut<O>,
    x: Tensor<I>,
    y: Tensor<I>,
    (epilogue, scales, band): (E, [f32; 2], usize),
    #[comptime] (tiling, scaling): (Tiling, Scaling),
) {
    let stages = Stages::new(a, b, tiling, band);
    if warpgroup::index() == tiling.warpgroups() {
        return stages.load();
    }
    warpgroup::set_registers(232);
    let finish = Finish {
        epilogue,
        scales,
        scaling,
        old: c.as_readable(),
        inputs: [x, y],
    };
    stages.multiply(&finish, |values, index, copy| {
        copy.store(c.tile(tiling.piece(), index), values)
    });
}
