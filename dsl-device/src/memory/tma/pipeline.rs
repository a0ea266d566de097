//! A ring of stages between a warp that loads and warps that compute.

use super::TensorMap;
use crate::threads::cluster::Group;
use crate::threads::{block, cluster, warp};
use crate::tiles::layout::IntoTuple;
use crate::tiles::tensor::{Access, TensorMut};
use crate::{Mbarrier, shared_slice, sync_threads};
use std::hint::assert_unchecked;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::device;

/// Hands stages of shared memory from one producer to consumer warps and back, with two
/// [`Mbarrier`]s for each.
///
/// It counts the bytes and keeps track of the phases. The memory is yours: give its tensors a last
/// mode for the stage, with [`Swizzled::stacked`](crate::layout::Swizzled::stacked).
///
/// ```
/// # use warpsmith::{prelude::*, tma::{TensorMap, TmaPipeline}};
/// /// The sum of each of 32 columns, by a block of two warps, with tiles of one row.
/// #[kernel]
/// fn column_sums(x: TensorMap<f32>, sums: &mut [f32]) {
///     let rows = TensorMut::shared(x.tile_layout().stacked(4));
///     let pipeline = TmaPipeline::new(4, 1);
///     if warp::index() == 0 {
///         pipeline.produce(|producer| {
///             for row in 0..x.tiles_along(0) {
///                 producer.fill(|stage| stage.load(&x, rows.slice((.., .., stage.index())), (row, 0)));
///             }
///         });
///     } else {
///         let mut consumer = pipeline.consumer();
///         for _ in 0..x.tiles_along(0) {
///             sums[warp::lane()] += rows.get((0, warp::lane(), consumer.wait())).unwrap_or(0.0);
///             consumer.release();
///         }
///     }
/// }
/// ```
#[doc(alias(
    "PipelineTmaAsync",
    "PipelineState",
    "producer_tail",
    "warp specialization"
))]
#[device]
#[derive(Clone, Copy, Debug)]
pub struct TmaPipeline {
    full: &'static [Mbarrier],
    empty: &'static [Mbarrier],
    blocks: usize,
}

/// A stage, and how often the ring has come round.
#[device]
#[derive(Clone, Copy, Debug)]
struct Cursor {
    stage: u32,
    phase: u32,
}

#[device]
impl Cursor {
    const START: Self = Self { stage: 0, phase: 0 };

    /// Gives the stage and its phase, and moves on.
    fn advance(&mut self, stages: usize) -> (usize, usize) {
        let Self { stage, phase } = *self;
        // SAFETY: it starts at 0, and wraps below. This saves a check at each use of the stage.
        unsafe { assert_unchecked((stage as usize) < stages) };
        let wraps = stage + 1 == stages as u32;
        *self = Self {
            stage: if wraps { 0 } else { stage + 1 },
            // It stays the same for the first rounds, and to find that it changes would cost the
            // compiler a pass over the caller's loop.
            phase: intrinsics::as_dynamic(phase ^ u32::from(wraps)),
        };
        (stage as usize, phase as usize)
    }
}

#[device]
impl TmaPipeline {
    /// A pipeline with a known number of stages, for so many consumer warps. Every thread of the
    /// block calls it, as it has a barrier.
    pub fn new(stages: usize, consumer_warps: usize) -> Self {
        // SAFETY: no other block is involved.
        unsafe { Self::in_cluster(stages, consumer_warps, 1) }
    }

    /// A pipeline for each block of a cluster whose producers multicast. A stage is free once all
    /// their consumers have released it. `blocks` is the cluster's size, and must be known at
    /// compile time.
    ///
    /// # Safety
    /// The blocks reach into each other's memory, so none may end early. Unless `blocks` is 1, each
    /// must call [`Self::produce`] once, all fill the same number of stages, and every consumer
    /// waits for and releases each.
    ///
    /// # Panics
    /// If the cluster has another size, unless `blocks` is 1.
    pub unsafe fn in_cluster(stages: usize, consumer_warps: usize, blocks: usize) -> Self {
        intrinsics::require(stages > 0, "a pipeline needs a stage");
        let barriers: &'static [Mbarrier] = shared_slice(2 * stages);
        let (full, empty) = barriers.split_at(stages);
        if block::thread_rank() == 0 {
            #[unroll]
            for stage in 0..stages {
                full[stage].init(1);
                empty[stage].init(consumer_warps * blocks);
            }
        }
        if blocks == 1 {
            sync_threads();
        } else {
            assert!(
                cluster::block_count() == blocks,
                "this is for clusters of {blocks} blocks, not {}",
                cluster::block_count()
            );
            // SAFETY: the two are a pair. `init` has fenced what the others must see.
            unsafe {
                cluster::arrive_relaxed();
                cluster::wait();
            }
        }
        Self {
            full,
            empty,
            blocks,
        }
    }

    /// Runs `work` in one lane of the warp that calls it, which is not a consumer. A pipeline can
    /// be run once.
    pub fn produce(&self, work: impl FnOnce(&mut Producer)) {
        if warp::elect() {
            let mut producer = self.producer();
            work(&mut producer);
            producer.finish();
        }
    }

    /// Like [`Self::produce`], with one lane filling several pipelines.
    pub fn produce_together<const N: usize>(
        pipelines: [Self; N],
        work: impl FnOnce(&mut [Producer; N]),
    ) {
        if warp::elect() {
            let mut producers = pipelines.map(Self::producer);
            work(&mut producers);
            #[unroll]
            for producer in &mut producers {
                producer.finish();
            }
        }
    }

    fn producer(self) -> Producer {
        Producer {
            pipeline: self,
            next: Cursor::START,
        }
    }

    /// This warp's end. Each consumer warp calls it once, and then waits for and releases every
    /// stage.
    pub fn consumer(&self) -> Consumer {
        Consumer {
            pipeline: *self,
            next: Cursor::START,
            oldest: Cursor::START,
        }
    }
}

/// The producer's handle to a [`TmaPipeline`].
#[device]
#[derive(Debug)]
pub struct Producer {
    pipeline: TmaPipeline,
    next: Cursor,
}

#[device]
impl Producer {
    fn acquire(&mut self) -> usize {
        let (stage, phase) = self.next.advance(self.pipeline.full.len());
        self.pipeline.empty[stage].wait(phase ^ 1);
        stage
    }

    /// Waits until the next stage is free, and has `start` start its loads. The consumers get it
    /// when those are over.
    #[doc(alias("producer_acquire"))]
    pub fn fill(&mut self, start: impl FnOnce(&mut TmaStage)) {
        let index = self.acquire();
        let mut stage = TmaStage {
            index,
            barrier: &self.pipeline.full[index],
            bytes: 0,
            blocks: self.pipeline.blocks,
        };
        start(&mut stage);
        stage.barrier.arrive_expecting(stage.bytes);
    }

    /// The other blocks' consumers arrive here, so this one must outlast them.
    fn finish(&mut self) {
        let TmaPipeline { full, blocks, .. } = self.pipeline;
        for _ in 0..if blocks > 1 { full.len() } else { 0 } {
            self.acquire();
        }
    }
}

/// A stage whose loads are being started.
#[device]
#[derive(Debug)]
pub struct TmaStage {
    index: usize,
    barrier: &'static Mbarrier,
    bytes: usize,
    blocks: usize,
}

#[device]
impl TmaStage {
    /// Which stage it is.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Like [`TensorMap::load`], as part of this stage.
    pub fn load<T: Pod, A: Access>(
        &mut self,
        map: &TensorMap<T, A>,
        target: TensorMut<T>,
        index: impl IntoTuple,
    ) {
        map.load(target, index, self.expect_bytes(map.tile_bytes()));
    }

    /// Like [`TensorMap::load_at`], as part of this stage.
    pub fn load_at<T: Pod, A: Access, const N: usize>(
        &mut self,
        map: &TensorMap<T, A>,
        target: TensorMut<T>,
        origin: [isize; N],
    ) {
        map.load_at(target, origin, self.expect_bytes(map.tile_bytes()));
    }

    /// Like [`tma::load`](super::load), as part of this stage.
    pub fn load_slice<T: Pod>(&mut self, target: &mut [T], source: &[T]) {
        let bytes = super::bytes_of(target, source);
        super::load(target, source, self.expect_bytes(bytes as usize));
    }

    /// Like [`TensorMap::load_multicast`], as part of this stage. Each block of the group makes the
    /// same call.
    pub fn load_multicast<T: Pod, A: Access>(
        &mut self,
        map: &TensorMap<T, A>,
        target: TensorMut<T>,
        index: impl IntoTuple,
        group: Group,
    ) {
        intrinsics::require(
            group.size == 1 || self.blocks > 1,
            "a multicast needs `TmaPipeline::in_cluster`",
        );
        // SAFETY: the cluster has met since the barriers were made, and the caller of `in_cluster`
        // vouches for the rest.
        unsafe { map.load_multicast(target, index, self.expect_bytes(map.tile_bytes()), group) };
    }

    /// Adds bytes to those that the stage waits for, and gives the barrier for a copy of your own
    /// to count them on.
    pub fn expect_bytes(&mut self, bytes: usize) -> &'static Mbarrier {
        self.bytes += bytes;
        self.barrier
    }
}

/// One consumer warp's handle to a [`TmaPipeline`]. All its lanes make each call.
#[device]
#[derive(Debug)]
pub struct Consumer {
    pipeline: TmaPipeline,
    next: Cursor,
    oldest: Cursor,
}

#[device]
impl Consumer {
    /// Waits until the next stage is full, and gives its index. The warp can hold several.
    #[doc(alias("consumer_wait"))]
    pub fn wait(&mut self) -> usize {
        let (stage, phase) = self.next.advance(self.pipeline.full.len());
        self.pipeline.full[stage].wait(phase);
        stage
    }

    /// Gives back the oldest stage that it holds. Every product that reads it must have been waited
    /// for, and a store from it needs a [`wait_read`](super::wait_read). It has a
    /// [`fence`](super::fence), so that TMA cannot overtake the warp's own reads and writes.
    #[doc(alias("consumer_release"))]
    pub fn release(&mut self) {
        super::fence();
        self.release_unfenced();
    }

    /// Like [`Self::release`] with no fence, for a stage in which only `wgmma` has read what TMA
    /// will overwrite.
    pub fn release_unfenced(&mut self) {
        let TmaPipeline { empty, blocks, .. } = self.pipeline;
        let barrier = &empty[self.oldest.advance(empty.len()).0];
        let lane = warp::lane();
        warp::sync();
        if blocks == 1 {
            barrier.arrive_if(lane == 0);
        } else {
            // SAFETY: the cluster has met since the barriers were made, and each producer, which
            // the caller of `in_cluster` vouches for, waits for the last releases.
            unsafe { barrier.arrive_in_if(lane % blocks, lane < blocks) };
        }
    }
}
