//! Running sums in one pass.
//!
//! Each chunk of a long row has a block. That publishes its chunk's total, and then *looks back*: it adds up the totals
//! before it until it meets a chunk that has published the sum of all up to there, and publishes that sum for itself.

use super::Element;
use super::rows::Rows;
use super::team::{Limits, Team};
use warpsmith_device::atomic::{Atomic, Relaxed};
use warpsmith_device::tensor::{Fragment, Tensor, TensorMut};
use warpsmith_device::{shared_array, spin_until, sync_threads, warp};
use warpsmith_macros::{device, kernel};
use warpsmith_runtime::{AsStream, Result, TensorView, TensorViewMut};

/// A chunk's status is 0, or one of these and the bits of a sum. They share a word, so nothing needs ordering.
const OWN_TOTAL: u64 = 1 << 32;
const RUNNING_TOTAL: u64 = 2 << 32;

/// The sum of the values of the lanes before this one, and of all, among each so many in a row.
#[device]
fn across_lanes(value: f32, lanes: usize) -> (f32, f32) {
    let (lane, mut sum) = (warp::lane() % lanes, value);
    #[unroll]
    for step in 0..lanes.ilog2() {
        let earlier = warp::shuffle_up(sum, 1 << step);
        sum = if lane >= 1 << step { earlier + sum } else { sum };
    }
    let before = warp::shuffle_up(sum, 1);
    (if lane == 0 { 0.0 } else { before }, warp::shuffle(sum, warp::lane() | (lanes - 1)))
}

/// Scans a warp's stretch, and gives its total.
#[device]
fn scan_stretch(values: &mut Fragment<f32>, team: Team) -> f32 {
    let mut total = 0.0;
    #[unroll]
    for vector in values.values_mut().chunks_exact_mut(team.vector_len) {
        #[unroll]
        for index in 1..vector.len() {
            vector[index] += vector[index - 1];
        }
        let (before, all) = across_lanes(vector[vector.len() - 1], team.lanes());
        vector.iter_mut().for_each(|value| *value += total + before);
        total += all;
    }
    total
}

/// Called by one warp. `row` has the statuses of a row's chunks, up to this one. Gives the sum of those before it.
#[device]
fn look_back(row: &[Atomic<u64>], total: f32) -> f32 {
    let publish = |kind: u64, sum: f32| {
        if warp::lane() == 0 {
            row[row.len() - 1].store(kind | u64::from(sum.to_bits()), Relaxed);
        }
    };
    publish(OWN_TOTAL, total);
    let (mut before, mut back) = (0.0, warp::lane() + 2);
    loop {
        let mut status = RUNNING_TOTAL;
        if back <= row.len() {
            spin_until(|| {
                status = row[row.len() - back].load(Relaxed);
                status != 0
            });
        }
        let nearest = warp::ballot(status >= RUNNING_TOTAL).trailing_zeros() as usize;
        before += warp::reduce(if warp::lane() <= nearest { f32::from_bits(status as u32) } else { 0.0 }, |a, b| a + b);
        if nearest < warp::SIZE {
            publish(RUNNING_TOTAL, before + total);
            return before;
        }
        back += warp::SIZE;
    }
}

/// The first word of `state` hands out the chunks, so that a block waits only for those that have started.
#[kernel(max_threads = 1024, allow_spills)]
fn scan_rows<T: Element>(x: Tensor<T>, y: TensorMut<T>, state: &[Atomic<u64>], #[comptime] team: Team) {
    let (ticket, totals, start) = (shared_array::<u32, 1>(), shared_array::<f32, 32>(), shared_array::<f32, 1>());
    let (mut row, mut chunk) = (team.row(), 0);
    if team.is_outgrown {
        if team.thread() == 0 {
            ticket[0] = state[0].fetch_add(1, Relaxed) as u32;
        }
        sync_threads();
        let chunks = x.extent(1).div_ceil(team.chunk_len()) as u32;
        (row, chunk) = ((ticket[0] / chunks) as usize, (ticket[0] % chunks) as usize);
    }

    let mut values = team.part(x.slice((row, ..)), chunk).load_or(T::ZERO).cast();
    let (mut before, mut total) = (0.0, scan_stretch(&mut values, team));
    if team.warps() > 1 {
        let (first, own) = (team.slot() * team.warps(), team.thread() / warp::SIZE);
        if warp::lane() == 0 {
            totals[(first + own) % 32] = total;
        }
        sync_threads();
        (before, total) = across_lanes(totals[(first + warp::lane() % team.warps()) % 32], team.warps());
        before = warp::shuffle(before, own);
    }
    if team.is_outgrown {
        if team.thread() < warp::SIZE {
            let own = 1 + ticket[0] as usize;
            let earlier = look_back(&state[own - chunk..=own], total);
            if team.thread() == 0 {
                start[0] = earlier;
            }
        }
        sync_threads();
        before += start[0];
    }
    team.part(y.slice((row, ..)), chunk).store(&values.map(|value| before + value).cast());
}

/// Each row's running sums, up to and including each element, as PyTorch's `cumsum` gives.
///
/// It reads and writes each element once. In rows of over 32,768 the order of the additions, and so the last bits,
/// can differ from run to run.
pub fn scan<T: Element>(on: &impl AsStream, x: &TensorView<T>, y: &mut TensorViewMut<T>) -> Result<()> {
    let mut rows = Rows::new("scan", x, y)?;
    let team = Team::new(rows.len, rows.vector_len(), Limits { values: 32, threads: 1024 });
    let chunks = rows.count * rows.len.div_ceil(team.chunk_len());
    let mut state = on.as_stream().zeros(if team.is_outgrown { 1 + chunks } else { 0 })?;
    scan_rows::launch(on, team.grid(chunks), &rows.x, &mut rows.y, &mut state, team)
}
