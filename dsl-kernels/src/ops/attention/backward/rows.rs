//! The kernels before and after the main one, in which each block has a tile of queries.

use super::super::functions::Without;
use super::super::geometry::{Geometry, Tile};
use super::super::schedule::{Schedule, divide};
use super::super::tiling::{QUERIES, Tiling};
use crate::ops::GemmElement;
use std::f32::consts::LOG2_E;
use std::ops::Range;
use warpsmith_device::block;
use warpsmith_device::layout::Layout;
use warpsmith_device::tensor::{Partition, Tensor, TensorMut, TiledCopy};
use warpsmith_macros::{device, kernel};

pub const THREADS: usize = 256;

/// The number of a tile's queries among the slots of all the heads.
#[device]
pub fn query_slot(schedule: &Schedule, tile: &Tile) -> usize {
    let slot = schedule.slot(&tile.sequence, QUERIES, tile.index[QUERIES]);
    slot * schedule.geometry.heads as usize + tile.heads[QUERIES] as usize
}

/// Where the *statistics* of a tile's queries are: for each its log-sum to base 2, and then for
/// each the dot product of its output and that's gradient.
#[device]
pub fn statistics_of(schedule: &Schedule, tile: &Tile) -> Range<usize> {
    let len = 2 * schedule.tiling.tile[QUERIES];
    let start = query_slot(schedule, tile) * len;
    start..start + len
}

/// This block's tile, and the copy that moves it.
#[device]
fn own_tile(schedule: &Schedule) -> Option<(Tile, TiledCopy)> {
    let (slot, head) = divide(block::index() as u32, schedule.geometry.heads);
    let (batch, slot) = divide(slot, schedule.slots(QUERIES));
    let mut tile = schedule.in_slot(QUERIES, batch, slot)?;
    tile.heads[QUERIES] = head;
    let partition = Partition::new(Layout::row_major((16, 16)), Layout::row_major((1, 4)));
    Some((tile, TiledCopy::new(partition)))
}

/// Works out the statistics, and clears the sums for Q's gradient.
#[kernel(max_threads = THREADS, min_blocks = 2, allow_spills)]
pub fn measure_queries<T: GemmElement>(
    output: Tensor<T>,
    d_output: Tensor<T>,
    log_sums: &[f32],
    query_sums: TensorMut<f32>,
    statistics: &mut [f32],
    query_starts: &[u32],
    _counters: &[u32],
    geometry: Geometry,
    #[comptime] tiling: Tiling,
) {
    let schedule = Schedule::new::<Without>(geometry, tiling, [query_starts; 2], &[]);
    let Some((tile, copy)) = own_tile(&schedule) else {
        return;
    };
    let load = |tensor| {
        copy.load_or(schedule.rows_of(tensor, &tile, QUERIES), T::ZERO)
            .cast::<f32>()
    };
    let products = load(output) * load(d_output);
    copy.store(
        schedule.rows_of(query_sums, &tile, QUERIES),
        &products.map(|_| 0.0),
    );

    let rows = tiling.tile[QUERIES];
    let shape = (
        geometry.lengths[QUERIES] as usize,
        geometry.heads as usize,
        geometry.batch() as usize,
    );
    let [index, head, batch] = [
        tile.index[QUERIES],
        tile.heads[QUERIES],
        tile.sequence.batch,
    ]
    .map(|at| at as usize);
    let log_sums = Tensor::from_slice(log_sums, Layout::column_major(shape))
        .narrow(0, tile.sequence.rows(QUERIES));
    let log_sums = products.load_per_row(
        log_sums.slice((.., head, batch)).tile(rows, index),
        f32::NEG_INFINITY,
    );
    let own = TensorMut::from_mut_slice(
        &mut statistics[statistics_of(&schedule, &tile)],
        Layout::column_major((rows, 2)),
    );
    // A query that sees no key, or that does not exist, gets weights of 0.
    let exponents = log_sums.map(|sum| {
        if sum == f32::NEG_INFINITY {
            f32::INFINITY
        } else {
            // It has been rounded four times. A huge one is raised until those errors can make a
            // weight 8 at most, or the weight could overflow.
            let exponent = sum * LOG2_E;
            exponent + (exponent.abs() * (3.0 * f32::EPSILON) - 3.0).max(0.0)
        }
    });
    exponents.store_line(own.slice((.., 0)));
    products
        .reduce_rows(0.0, |a, b| a + b)
        .store_line(own.slice((.., 1)));
}

/// Scales and rounds the sums for Q's gradient.
#[kernel(max_threads = THREADS)]
pub fn round_query_gradient<T: GemmElement>(
    query_sums: Tensor<f32>,
    d_q: TensorMut<T>,
    query_starts: &[u32],
    geometry: Geometry,
    scale: f32,
    #[comptime] tiling: Tiling,
) {
    let schedule = Schedule::new::<Without>(geometry, tiling, [query_starts; 2], &[]);
    if let Some((tile, copy)) = own_tile(&schedule) {
        let sums = copy.load_or(schedule.rows_of(query_sums, &tile, QUERIES), 0.0);
        copy.store(
            schedule.rows_of(d_q, &tile, QUERIES),
            &(sums * scale).cast(),
        );
    }
}
