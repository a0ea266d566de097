//! The product on Hopper.
//!
//! Each block stays on its SM and takes tile after tile. One thread loads their operands through a
//! ring of stages, sharing each load with the cluster's other blocks that need it. Up to three
//! warpgroups multiply, with all the registers that the loading one has given up. Each of their
//! warps then finishes its own accumulators and stores them, while the stages fill for the next
//! tile.

use super::epilogue::{Epilogue, Finish};
use super::groups::{Entry, Groups, Job};
use super::parameters::{Parameters, Variant};
use super::scales::{STEPS_AHEAD, Scales};
use super::types::{GemmOutput, Rows, Unit};
use warpsmith_core::Pod;
use warpsmith_device::cache::Eviction;
use warpsmith_device::cluster::Group;
use warpsmith_device::layout::{Layout, Swizzled};
use warpsmith_device::mma::{Accumulator, Operand, TiledMma};
use warpsmith_device::split::Shares;
use warpsmith_device::tensor::{CopyAtom, Fragment, Partition, Tensor, TensorMut, TiledCopy};
use warpsmith_device::tma::{Consumer, StorePipeline, TensorMap, TensorMapMut, TmaPipeline};
use warpsmith_device::{block, dependent, warp, warpgroup};
use warpsmith_macros::{device, kernel};

/// What the two roles share. A is (M, K, batch), and B is (N, K, batch).
#[device]
struct MainLoop<'a, A: Pod, B: Pod> {
    a: TensorMap<'a, A>,
    b: TensorMap<'a, B>,
    a_tiles: TensorMut<'a, A>,
    b_tiles: TensorMut<'a, B>,
    scales: [Tensor<'a, f32>; 2],
    pipeline: TmaPipeline,
    shares: Shares,
    groups: Groups<'a>,
    releases_early: bool,
    variant: Variant,
}

#[device]
fn hinted<T: Pod>(map: TensorMap<T>, is_streamed: bool) -> TensorMap<T> {
    if is_streamed {
        map.evict(Eviction::First)
    } else {
        map
    }
}

#[device]
impl<'a, A: Rows<B>, B: Operand> MainLoop<'a, A, B> {
    fn new<O: GemmOutput, E>(
        (a, b): (TensorMap<'a, A>, TensorMap<'a, B>),
        scales: [Tensor<'a, f32>; 2],
        entries: Tensor<'a, Entry>,
        c: Tensor<O>,
        parameters: &Parameters<E, O::Wide>,
        variant: Variant,
    ) -> Self {
        let tiling = variant.tiling;
        block::limit_threads(tiling.threads());
        if warp::index() == 1 {
            a.prefetch();
            b.prefetch();
        }
        let groups = variant.groups(entries);
        if variant.grouped_axis.is_some() {
            // SAFETY: every thread comes here before it reads the list of groups, or anything else.
            unsafe { dependent::wait() };
        }
        let shares = variant.shares(parameters, c, &groups, b.tensor().extent(1));
        Self {
            a_tiles: TensorMut::shared(a.tile_layout().stacked(tiling.stages)),
            b_tiles: TensorMut::shared(b.tile_layout().stacked(tiling.stages)),
            // SAFETY: the blocks of a cluster get the same steps of as many tiles each, and both
            // roles go through them all.
            pipeline: unsafe {
                TmaPipeline::in_cluster(tiling.stages, tiling.warps(), tiling.cluster_size())
            },
            a: hinted(a, variant.are_streamed[0]),
            b: hinted(b, variant.are_streamed[1]),
            scales,
            shares,
            groups,
            releases_early: parameters.releases_early,
            variant,
        }
    }

    fn tiles(&self, stage: usize) -> (TensorMut<'a, A>, TensorMut<'a, B>) {
        (
            self.a_tiles.slice((.., .., stage)),
            self.b_tiles.slice((.., .., stage)),
        )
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
            for share in self.shares.clone() {
                let job = self.groups.job(share);
                let (row, column, batch) = job.tile;
                let (a_map, b_map) = (job.map(0, self.a), job.map(1, self.b));
                for step in job.first_step..job.end_step {
                    producer.fill(|stage| {
                        let (a, b) = self.tiles(stage.index());
                        // As late as can be, so that all the arithmetic overlaps the kernel before.
                        if !std::mem::replace(&mut has_waited, true) {
                            // SAFETY: nothing above touches global memory, unless it has waited.
                            unsafe { self.follow_previous_kernel() };
                        }
                        stage.load_multicast(&a_map, a, (row, step, batch), same_row);
                        stage.load_multicast(&b_map, b, (column, step, batch), same_column);
                    });
                }
            }
        });
    }

    fn release(&self, consumer: &mut Consumer) {
        let method = self.variant.tiling.method;
        let threads_read =
            method.unit != Unit::Warpgroup || method.loads_a || method.packing.is_some();
        if threads_read {
            consumer.release();
        } else {
            consumer.release_unfenced();
        }
    }

    /// Multiplies a job's stages as they come, and gives each back.
    fn sum<S: Accumulator>(
        &self,
        consumer: &mut Consumer,
        mma: &TiledMma,
        scales: &Scales,
    ) -> Fragment<S> {
        let method = self.variant.tiling.method;
        let Job {
            first_step,
            end_step,
            ..
        } = scales.job;
        let steps = (end_step - first_step) as u32;
        let mut accumulators = mma.zeros_of();
        if method.is_promoted {
            let mut next = scales.read_ahead(first_step);
            for first in (0..steps).step_by(STEPS_AHEAD) {
                let ahead = scales.read_ahead(first_step + first as usize + STEPS_AHEAD);
                let current = std::mem::replace(&mut next, ahead);
                for turn in 0..(steps - first).min(STEPS_AHEAD as u32) {
                    let factors = scales.passed_round(current, turn as usize).factors(mma);
                    let (a, b) = self.tiles(consumer.wait());
                    A::promote(mma, &mut accumulators, a, b, &factors, method);
                    self.release(consumer);
                }
            }
            return accumulators;
        }
        // A warpgroup has one stage to get on with while the last is given back.
        let runs_on = method.unit == Unit::Warpgroup;
        mma.overlap(&mut accumulators, |products| {
            for step in 0..steps {
                let (a, b) = self.tiles(consumer.wait());
                A::add(products, mma, a, b, method);
                products.wait(usize::from(runs_on));
                if !runs_on || step > 0 {
                    self.release(consumer);
                }
            }
        });
        if runs_on {
            self.release(consumer);
        }
        accumulators
    }

    /// Runs a consumer warpgroup. `store` gets each finished piece of the output, with its job, its
    /// index and the copy that moves it.
    fn multiply<O: GemmOutput, I: GemmOutput, E: Epilogue<N, O::Wide>, const N: usize>(
        self,
        finish: &Finish<O, I, E>,
        workspace: &mut [O::Wide],
        mut store: impl FnMut(&Fragment<O>, &Job, (usize, usize, usize), &TiledCopy),
    ) {
        let tiling = self.variant.tiling;
        let mma = tiling.mma();
        let mut consumer = self.pipeline.consumer();
        // SAFETY: nothing above touches global memory, unless it has waited.
        unsafe { self.follow_previous_kernel() };
        // Spoiled sums could make an epilogue panic, which in a cluster traps. The answer comes
        // while the first stage fills.
        let is_spoiled = dependent::is_spoiled();
        for share in self.shares.clone() {
            let job = self.groups.job(share);
            let scales = self.variant.scales(self.scales, mma, job);
            let early = scales.read_early();
            let sums = match tiling.method.is_widened {
                true => self
                    .sum::<B::ExactSum>(&mut consumer, &mma, &scales)
                    .cast::<O::Wide>(),
                false => self.sum::<B::Sum>(&mut consumer, &mma, &scales).cast(),
            };
            let sums = scales.applied(sums, early);
            if let Some(slot) = job.slot {
                self.variant.store_partial(workspace, slot, &mma, &sums);
            } else if !is_spoiled {
                let finish = finish.of_job::<N>(&job);
                let copy = mma.piece_copy(tiling.piece().1);
                #[unroll]
                for number in 0..mma.piece_count(tiling.piece().1) {
                    let (index, values) =
                        finish.piece(&mma, &sums, tiling.piece(), job.tile, number);
                    store(&values, &job, index, &copy);
                }
            }
            // If the lanes could meet only at the top of the loop, the assembler would keep none of
            // its state in uniform registers.
            warp::sync();
        }
    }
}

#[kernel(max_threads = 512, min_blocks = 1, allow_spills)]
pub fn hopper_gemm<
    A: Rows<B>,
    B: Operand,
    O: GemmOutput,
    I: GemmOutput,
    E: Epilogue<N, O::Wide>,
    const N: usize,
>(
    a: TensorMap<A>,
    b: TensorMap<B>,
    c: TensorMapMut<O>,
    x: Tensor<I>,
    y: Tensor<I>,
    a_scales: Tensor<f32>,
    b_scales: Tensor<f32>,
    entries: Tensor<Entry>,
    workspace: &mut [O::Wide],
    parameters: Parameters<E, O::Wide>,
    #[comptime] variant: Variant,
) {
    let tiling = variant.tiling;
    let old = c.tensor().as_readable();
    let main_loop = MainLoop::new(
        (a, b),
        [a_scales, b_scales],
        entries,
        old,
        &parameters,
        variant,
    );
    if warpgroup::index() == tiling.warpgroups() {
        return main_loop.load();
    }
    tiling.trade_registers(false);
    c.prefetch();
    let finish = variant.finish(&parameters, old, [x, y]);
    let atom = if size_of::<O>() == 2 {
        CopyAtom::Matrix
    } else {
        CopyAtom::Vector
    };
    StorePipeline::run(c, tiling.warps(), tiling.store_stages, |stores| {
        main_loop.multiply(&finish, workspace, |values, job, index, copy| {
            stores.store_in(job.map(0, c), index, |tile| {
                copy.atom(atom).store(tile, values)
            })
        });
    });
}

/// The Hopper kernel for an output that the threads write themselves, because it is narrow or TMA
/// cannot address it.
#[kernel(max_threads = 512, min_blocks = 1, allow_spills)]
pub fn hopper_gemm_direct<
    A: Rows<B>,
    B: Operand,
    O: GemmOutput,
    I: GemmOutput,
    E: Epilogue<N, O::Wide>,
    const N: usize,
>(
    a: TensorMap<A>,
    b: TensorMap<B>,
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
    let tiling = variant.tiling;
    let old = c.as_readable();
    let main_loop = MainLoop::new(
        (a, b),
        [a_scales, b_scales],
        entries,
        old,
        &parameters,
        variant,
    );
    if warpgroup::index() == tiling.warpgroups() {
        return main_loop.load();
    }
    tiling.trade_registers(false);
    let finish = variant.finish(&parameters, old, [x, y]);
    let piece = tiling.piece();
    if variant.majors[2] == 0 || piece.1 < warp::SIZE {
        return main_loop.multiply(&finish, workspace, |values, job, index, copy| {
            copy.store(job.output(c).tile(piece, index), values)
        });
    }
    // A piece goes through shared memory, so that each of the warp's stores is one run of a row.
    let pieces = TensorMut::shared(Swizzled::tile::<O>(piece, 1).stacked(tiling.warps()));
    let staged = pieces.slice((.., .., warp::index() % tiling.warps()));
    let along_rows = Partition::new(
        Layout::row_major((1, warp::SIZE)),
        Layout::row_major((1, 1)),
    );
    let along_rows = TiledCopy::new(along_rows).for_thread(warp::lane());
    main_loop.multiply(&finish, workspace, |values, job, index, copy| {
        warp::sync();
        copy.store(staged, values);
        warp::sync();
        along_rows.copy(job.output(c).tile(piece, index), staged);
    });
}
