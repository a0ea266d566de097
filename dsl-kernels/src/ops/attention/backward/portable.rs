//! The backward pass with `mma.sync`, for any card and any strides.

use super::super::functions::{Mask, Slope};
use super::super::schedule::{Schedule, Surveyed};
use super::super::scoring::{Parameters, Scoring};
use super::super::tiling::{KEYS, QUERIES, Tiling};
use super::gradients::{Gradients, Operands, exchange_layout};
use super::job::Job;
use super::rows::statistics_of;
use crate::ops::GemmElement;
use warpsmith_device::atomic::Atomic;
use warpsmith_device::layout::Layout;
use warpsmith_device::tensor::{Tensor, TensorMut};
use warpsmith_device::{async_copy, block, sync_threads};
use warpsmith_macros::kernel;

/// The tensors are (row, column, head, batch).
#[kernel(max_threads = 256, min_blocks = 1, allow_spills)]
pub fn portable_attention_backward<T: GemmElement, S: Slope, M: Mask>(
    q: Tensor<T>,
    k: Tensor<T>,
    v: Tensor<T>,
    d_output: Tensor<T>,
    query_sums: TensorMut<f32>,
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
    block::limit_threads(tiling.threads());
    let schedule = Schedule::new::<M>(
        parameters.geometry,
        tiling,
        [query_starts, key_starts],
        survey,
    );
    let scoring = Scoring {
        parameters,
        score_buffer,
        mask_buffer,
        tiling,
    };
    let Some(job) = Job::take(schedule, counters) else {
        return;
    };
    let [queries, keys, values, d_outputs] =
        [QUERIES, KEYS, KEYS, QUERIES].map(|axis| TensorMut::shared(tiling.layout::<T>(axis)));
    let exchange = TensorMut::shared(exchange_layout::<T>(tiling));
    let copy = tiling.copy();
    let is_leader = block::thread_rank() == 0;
    let rows = tiling.tile[QUERIES];

    let mut gradients = Gradients::new(tiling, job.keys.part);
    let sums_copy = gradients.queries_mma.tiled_copy();
    copy.copy_async(keys, schedule.rows_of(k, &job.keys, KEYS));
    copy.copy_async(values, schedule.rows_of(v, &job.keys, KEYS));
    job.for_each_tile(|tile| {
        copy.copy_async(queries, schedule.rows_of(q, &tile, QUERIES));
        copy.copy_async(d_outputs, schedule.rows_of(d_output, &tile, QUERIES));
        if is_leader {
            job.wait_for_turn(&tile);
        }
        async_copy::wait_all();
        sync_threads();
        let statistics = Tensor::from_slice(
            &statistics[statistics_of(&schedule, &tile)],
            Layout::column_major((rows, 2)),
        );
        let operands = Operands {
            q: queries,
            k: keys,
            v: values,
            d_output: d_outputs,
            statistics,
            exchange,
        };
        gradients.add(
            &operands,
            &scoring,
            (&tile, tile.flags),
            sync_threads,
            |d_q| {
                let sums = schedule.head_of(query_sums, &tile, QUERIES);
                let sums = sums.tile(
                    (rows, tiling.columns()),
                    (tile.index[QUERIES] as usize, tile.part as usize),
                );
                sums_copy.atomic_add(sums.transposed(), d_q);
            },
        );
        sync_threads();
        if is_leader {
            job.pass_turn(&tile);
        }
    });
    async_copy::wait_all();
    gradients.store(
        &job,
        parameters.scale,
        [d_k, d_v],
        [keys, values],
        sync_threads,
    );
}
