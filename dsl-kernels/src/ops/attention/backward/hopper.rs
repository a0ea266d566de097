//! The backward pass on Hopper, after FlashAttention-3.
//!
//! A block has one job. One thread loads its keys and values, and then tile after tile of queries.
//! Two warpgroups multiply, and leave each tile's share of Q's gradient in shared memory. From
//! there *adders* have TMA add it to the sums in global memory. Where the jobs take turns at that,
//! waiting for one and for the sum to land takes longer than a step, so two adders alternate.

use super::super::functions::{Mask, Slope};
use super::super::geometry::LAST;
use super::super::schedule::{Schedule, Surveyed};
use super::super::scoring::{Parameters, Scoring};
use super::super::stages::Stages;
use super::super::tiling::{KEYS, QUERIES, Tiling};
use super::gradients::{Gradients, Operands, exchange_layout};
use super::job::Job;
use super::rows::statistics_of;
use crate::ops::GemmElement;
use warpsmith_device::atomic::Atomic;
use warpsmith_device::block::NamedBarrier;
use warpsmith_device::layout::Layout;
use warpsmith_device::tensor::{Tensor, TensorMut};
use warpsmith_device::tma::{self, TensorMap, TensorMapMut, TmaPipeline};
use warpsmith_device::{Mbarrier, block, shared_array, shared_slice, warp, warpgroup};
use warpsmith_macros::{device, kernel};

const STAGES: usize = 2;
const ADDERS: usize = 2;

/// A tile of Q's gradient, on its way from the consumers to an adder.
#[device]
#[derive(Clone, Copy)]
struct Outbox<'a> {
    data: TensorMut<'a, f32>,
    /// Whether the jobs take turns. Otherwise the first adder has every step.
    is_ordered: bool,
    /// One for each adder, and then one that says that the data has been read.
    barriers: &'a [Mbarrier; ADDERS + 1],
}

#[device]
impl<'a> Outbox<'a> {
    /// A barrier of the whole block must follow.
    fn new(data: TensorMut<'a, f32>, consumer_warps: usize, is_ordered: bool) -> Self {
        let barriers = shared_array::<Mbarrier, { ADDERS + 1 }>();
        if block::thread_rank() == 0 {
            barriers[..ADDERS]
                .iter()
                .for_each(|full| full.init(consumer_warps));
            barriers[ADDERS].init(1);
        }
        Self {
            data,
            barriers,
            is_ordered,
        }
    }

    /// Which adder has a step, and how many it has had before.
    fn adder_of(&self, step: usize) -> (usize, usize) {
        if self.is_ordered {
            (step % ADDERS, step / ADDERS)
        } else {
            (0, step)
        }
    }

    /// Has a consumer warp `fill` its part for a step.
    fn post(&self, step: usize, fill: impl FnOnce(TensorMut<f32>)) {
        self.barriers[ADDERS].wait(step ^ 1);
        fill(self.data);
        tma::fence();
        warp::sync();
        if warp::elect() {
            self.barriers[self.adder_of(step).0].arrive();
        }
    }

    /// Runs an adder.
    fn deliver(&self, adder: usize, job: &Job, sums: TensorMapMut<f32>) {
        let mut step = 0;
        job.for_each_tile(|tile| {
            let (owner, round) = self.adder_of(step);
            if owner == adder {
                job.wait_for_turn(&tile);
                self.barriers[adder].wait(round);
                if self.is_ordered {
                    tma::fence_global();
                }
                let (sums, index) = tile.in_map(
                    sums,
                    QUERIES,
                    (tile.index[QUERIES] as usize, tile.part as usize),
                );
                sums.store_add(index, self.data);
                tma::commit();
                tma::wait_read(0);
                self.barriers[ADDERS].arrive();
                if self.is_ordered {
                    tma::wait(0);
                    tma::fence_global();
                    job.pass_turn(&tile);
                }
            }
            step += 1;
        });
    }
}

/// The tensors are (row, column, head, batch).
#[kernel(max_threads = 384, min_blocks = 1, allow_spills)]
pub fn hopper_attention_backward<T: GemmElement, S: Slope, M: Mask>(
    q: TensorMap<T>,
    k: TensorMap<T>,
    v: TensorMap<T>,
    d_output: TensorMap<T>,
    query_sums: TensorMapMut<f32>,
    d_k: TensorMut<T>,
    d_v: TensorMut<T>,
    statistics: &[f32],
    counters: &[Atomic<u32>],
    query_starts: &[u32],
    key_starts: &[u32],
    survey: &[Surveyed],
    score_buffer: &[S::Element],
    mask_buffer: &[M::Element],
    parameters: Parameters<S, M>,
    #[comptime] tiling: Tiling,
) {
    let warps = 4 * tiling.teams;
    let rows = tiling.tile[QUERIES];
    let exchange = TensorMut::shared(exchange_layout::<T>(tiling).stacked(STAGES));
    let outbox = Outbox::new(
        TensorMut::shared(query_sums.tile_layout()),
        warps,
        Job::takes_turns(counters),
    );
    let ([k, v], keys_pipeline) = Stages::together([k, v], KEYS, 1, warps);
    let ([q, d_output], queries_pipeline) = Stages::together([q, d_output], QUERIES, STAGES, warps);
    let staged_statistics = shared_slice::<f32>(STAGES * 2 * rows);
    let schedule = Schedule::new::<M>(
        parameters.geometry,
        tiling,
        [query_starts, key_starts],
        survey,
    );
    let Some(job) = Job::take(schedule, counters) else {
        return;
    };
    let has_tiles = job.has_tiles();

    if warpgroup::index() == tiling.teams {
        tiling.trade_registers(true);
        match warp::index() % 4 {
            ADDERS if has_tiles => TmaPipeline::produce_together(
                [keys_pipeline, queries_pipeline],
                |[keys, queries]| {
                    keys.fill(|stage| {
                        [k, v]
                            .iter()
                            .for_each(|operand| operand.load(stage, job.keys))
                    });
                    job.for_each_tile(|tile| {
                        queries.fill(|stage| {
                            q.load(stage, tile);
                            d_output.load(stage, tile);
                            let staged =
                                &mut staged_statistics[stage.index() * 2 * rows..][..2 * rows];
                            stage.load_slice(staged, &statistics[statistics_of(&schedule, &tile)]);
                        })
                    });
                },
            ),
            adder @ ..ADDERS if warp::elect() => outbox.deliver(adder, &job, query_sums),
            _ => {}
        }
        return;
    }

    tiling.trade_registers(false);
    let scoring = Scoring {
        parameters,
        score_buffer,
        mask_buffer,
        tiling,
    };
    let statistics = Tensor::from_slice(staged_statistics, Layout::column_major((rows, 2, STAGES)));
    let consumers = NamedBarrier::new(1, tiling.consumers());
    let meet = || {
        tma::fence();
        consumers.arrive_and_wait();
    };
    let mut gradients = Gradients::new(tiling, job.keys.part);
    let sums_copy = gradients.queries_mma.tiled_copy();
    if warp::any(has_tiles) {
        keys_pipeline.consumer().wait();
        let mut queries = queries_pipeline.consumer();
        for step in 0..u32::MAX {
            let stage = queries.wait();
            let flags = q.flags(stage);
            let operands = Operands {
                q: q.data(stage),
                k: k.data(0),
                v: v.data(0),
                d_output: d_output.data(stage),
                statistics: statistics.slice((.., .., stage)),
                exchange: exchange.slice((.., .., stage)),
            };
            gradients.add(&operands, &scoring, (q.tile(stage), flags), meet, |d_q| {
                outbox.post(step as usize, |data| {
                    sums_copy.store(data.transposed(), d_q)
                });
            });
            // The threads have read the statistics, but `post` has a fence.
            queries.release_unfenced();
            if flags & LAST != 0 {
                break;
            }
        }
    }
    gradients.store(
        &job,
        parameters.scale,
        [d_k, d_v],
        [k.data(0), v.data(0)],
        meet,
    );
}
