//! The product on Hopper.
//!
//! Each block stays on its SM and takes tile after tile. One thread loads their operands through a
//! ring of stages, sharing each load with the cluster's other blocks that need it. Up to three
//! warpgroups multiply, with all the registers that the loading one has given up. Each of their
//! warps then finishes its own accumulators and stores them, while the stages fill for the next
//! tile.

use super::epilogue::{Epilogue, Finish};
use super::parameters::{Parameters, Variant};
use super::{Element, GemmElement};
use warpsmith_device::cache::Eviction;
use warpsmith_device::cluster::Group;
use warpsmith_device::layout::{Layout, Swizzled};
use warpsmith_device::mma::{MmaAtom, TiledMma};
use warpsmith_device::split::{Share, Shares};
use warpsmith_device::tensor::{CopyAtom, Fragment, Partition, Tensor, TensorMut, TiledCopy};
use warpsmith_device::tma::{StorePipeline, TensorMap, TensorMapMut, TmaPipeline};
use warpsmith_device::{block, dependent, warp, warpgroup};
use warpsmith_macros::{device, kernel};

/// What the two roles share. A is (M, K, batch), and B is (N, K, batch).
#[device]
struct MainLoop<'a, T: GemmElement> {
    a: TensorMap<'a, T>,
    b: TensorMap<'a, T>,
    a_tiles: TensorMut<'a, T>,
    b_tiles: TensorMut<'a, T>,
    pipeline: TmaPipeline,
    shares: Shares,
    releases_early: bool,
    variant: Variant,
}

#[device]
impl<'a, T: GemmElement> MainLoop<'a, T> {
    fn new<O: Element, E>(
        a: TensorMap<'a, T>,
        b: TensorMap<'a, T>,
        c: Tensor<O>,
        parameters: &Parameters<E>,
        variant: Variant,
    ) -> Self {
        let tiling = variant.tiling;
        block::limit_threads(tiling.threads());
        if warp::index() == 1 {
            a.prefetch();
            b.prefetch();
        }
        let shares = variant.shares(parameters, c, a.tensor().extent(1));
        let hinted = |map: TensorMap<'a, T>, is_streamed| {
            if is_streamed {
                map.evict(Eviction::First)
            } else {
                map
            }
        };
        Self {
            a_tiles: TensorMut::shared(a.tile_layout().stacked(tiling.stages)),
            b_tiles: TensorMut::shared(b.tile_layout().stacked(tiling.stages)),
            // SAFETY: the blocks of a cluster get the same steps of as many tiles each, and both
            // roles go through them all.
            pipeline: unsafe {
                TmaPipeline::in_cluster(
                    tiling.stages,
                    4 * tiling.warpgroups(),
                    tiling.cluster_size(),
                )
            },
            a: hinted(a, variant.are_streamed[0]),
            b: hinted(b, variant.are_streamed[1]),
            shares,
            releases_early: parameters.releases_early,
            variant,
        }
    }

    /// Waits for the kernel before, and only then lets the next one start. Two kernels' blocks can
    /// share the SMs evenly, and three cannot.
    ///
    /// # Safety
    /// As for [`dependent::wait`].
    unsafe fn follow_previous_kernel(&self) {
        // SAFETY: the caller vouches for it.
        unsafe { dependent::wait() };
        if self.releases_early {
            dependent::release_next();
        }
    }

    /// Runs the producer, which is the block's last warpgroup.
    fn load(self) {
        self.variant.tiling.trade_registers(true);
        if !warp::index().is_multiple_of(4) {
            return;
        }
        let (down, across) = self.variant.tiling.cluster;
        let same_row = Group::new(across, down);
        let same_column = Group::new(down, 1);
        let mut has_waited = false;
        self.pipeline.produce(|producer| {
            for Share {
                tile: (row, column, batch),
                steps,
                ..
            } in self.shares.clone()
            {
                for step in steps {
                    producer.fill(|stage| {
                        let a = self.a_tiles.slice((.., .., stage.index()));
                        let b = self.b_tiles.slice((.., .., stage.index()));
                        // As late as can be, so that all the arithmetic overlaps the kernel before.
                        if !std::mem::replace(&mut has_waited, true) {
                            // SAFETY: nothing above reads or writes global memory.
                            unsafe { self.follow_previous_kernel() };
                        }
                        stage.load_multicast(&self.a, a, (row, step, batch), same_row);
                        stage.load_multicast(&self.b, b, (column, step, batch), same_column);
                    });
                }
            }
        });
    }

    /// Runs a consumer warpgroup. `store` gets each finished piece of the output, with its index
    /// and the copy that moves it.
    fn multiply<O: Element, I: Element, E: Epilogue<N>, const N: usize>(
        self,
        finish: &Finish<O, I, E>,
        workspace: &mut [f32],
        mut store: impl FnMut(&Fragment<O>, (usize, usize, usize), &TiledCopy),
    ) {
        let tiling = self.variant.tiling;
        let mma = TiledMma::new(
            MmaAtom::warpgroup(tiling.tile.1),
            (tiling.warpgroups(), 1),
            tiling.tile,
        );
        let mut consumer = self.pipeline.consumer();
        // SAFETY: nothing above reads or writes global memory.
        unsafe { self.follow_previous_kernel() };
        // Spoiled sums could make an epilogue panic, which in a cluster traps. The answer comes
        // while the first stage fills.
        let is_spoiled = dependent::is_spoiled();
        for Share { tile, steps, slot } in self.shares.clone() {
            let mut accumulators = mma.zeros();
            mma.overlap(&mut accumulators, |products| {
                for step in 0..(steps.end - steps.start) as u32 {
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
            match slot {
                Some(slot) => self
                    .variant
                    .store_partial(workspace, slot, &mma, &accumulators),
                None if is_spoiled => {}
                None => {
                    finish.for_each_piece(&mma, &accumulators, tiling.piece(), tile, &mut store)
                }
            }
        }
    }
}

#[kernel(max_threads = 512, min_blocks = 1, allow_spills)]
pub fn hopper_gemm<T: GemmElement, O: Element, I: Element, E: Epilogue<N>, const N: usize>(
    a: TensorMap<T>,
    b: TensorMap<T>,
    c: TensorMapMut<O>,
    x: Tensor<I>,
    y: Tensor<I>,
    workspace: &mut [f32],
    parameters: Parameters<E>,
    #[comptime] variant: Variant,
) {
    let old = c.tensor().as_readable();
    let warpgroups = variant.tiling.warpgroups();
    let main_loop = MainLoop::new(a, b, old, &parameters, variant);
    if warpgroup::index() == warpgroups {
        return main_loop.load();
    }
    variant.tiling.trade_registers(false);
    c.prefetch();
    let finish = variant.finish(&parameters, old, [x, y]);
    let atom = if size_of::<O>() == 2 {
        CopyAtom::Matrix
    } else {
        CopyAtom::Vector
    };
    StorePipeline::run(c, 4 * warpgroups, variant.tiling.store_stages, |stores| {
        main_loop.multiply(&finish, workspace, |values, index, copy| {
            stores.store(index, |tile| copy.atom(atom).store(tile, values))
        });
    });
}

/// The Hopper kernel for an output that the threads write themselves, because it is narrow or TMA
/// cannot address it.
#[kernel(max_threads = 512, min_blocks = 1, allow_spills)]
pub fn hopper_gemm_direct<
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
    workspace: &mut [f32],
    parameters: Parameters<E>,
    #[comptime] variant: Variant,
) {
    let warpgroups = variant.tiling.warpgroups();
    let main_loop = MainLoop::new(a, b, c.as_readable(), &parameters, variant);
    if warpgroup::index() == warpgroups {
        return main_loop.load();
    }
    variant.tiling.trade_registers(false);
    let finish = variant.finish(&parameters, c.as_readable(), [x, y]);
    let piece = variant.tiling.piece();
    if variant.majors[2] == 0 || piece.1 < warp::SIZE {
        return main_loop.multiply(&finish, workspace, |values, index, copy| {
            copy.store(c.tile(piece, index), values)
        });
    }
    // A piece goes through shared memory, so that each of the warp's stores is one run of a row.
    let pieces = TensorMut::shared(Swizzled::tile::<O>(piece, 1).stacked(4 * warpgroups));
    let staged = pieces.slice((.., .., warp::index() % (4 * warpgroups)));
    let along_rows = Partition::new(
        Layout::row_major((1, warp::SIZE)),
        Layout::row_major((1, 1)),
    );
    let along_rows = TiledCopy::new(along_rows).for_thread(warp::lane());
    main_loop.multiply(&finish, workspace, |values, index, copy| {
        warp::sync();
        copy.store(staged, values);
        warp::sync();
        along_rows.copy(c.tile(piece, index), staged);
    });
}
