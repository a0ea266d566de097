//! Running sums in one pass.
//!
//! Each chunk of a long row has a block, which publishes its chunk's total, and then *looks back*
//! for the sum of all before it. So that this has the same bits in every run, the order of the
//! additions is fixed. The totals of each *group* of 32 chunks are added up in one tree, and those
//! of the groups one after another. The last block of a group publishes the sum up to there, which
//! saves later blocks the additions before it, and changes no result.

use super::Element;
use super::rows::Rows;
use super::team::{Limits, Team};
use warpsmith_device::atomic::{Atomic, Relaxed};
use warpsmith_device::tensor::{Fragment, Tensor, TensorMut};
use warpsmith_device::{block, shared_array, spin_until, sync_threads, warp};
use warpsmith_macros::{device, kernel};
use warpsmith_runtime::{AsStream, AsView, AsViewMut, Result};

/// A published sum is this and its bits. They share a word, so nothing needs ordering.
const PUBLISHED: u64 = 1 << 32;
/// How many chunks a group has.
const GROUP: usize = warp::SIZE;
/// How many groups a block looks at, with a warp for each.
const WINDOW: usize = 32;

/// What the blocks of one row have published.
#[device]
struct Published<'a> {
    /// For each chunk, its total.
    totals: &'a [Atomic<u64>],
    /// For each group, the sum up to its end.
    prefixes: &'a [Atomic<u64>],
}

#[device]
fn words_per_row(chunks: usize) -> usize {
    chunks + chunks.div_ceil(GROUP)
}

#[device]
fn publish(word: &Atomic<u64>, sum: f32) {
    word.store(PUBLISHED | u64::from(sum.to_bits()), Relaxed);
}

#[device]
fn wait_for(word: &Atomic<u64>) -> f32 {
    let mut seen = 0;
    spin_until(|| {
        seen = word.load(Relaxed);
        seen != 0
    });
    f32::from_bits(seen as u32)
}

/// The sum of the values of the lanes before this one, and of all, among each so many in a row.
#[device]
fn across_lanes(value: f32, lanes: usize) -> (f32, f32) {
    let lane = warp::lane() % lanes;
    let mut sum = value;
    #[unroll]
    for step in 0..lanes.ilog2() {
        let earlier = warp::shuffle_up(sum, 1 << step);
        sum = if lane >= 1 << step {
            earlier + sum
        } else {
            sum
        };
    }
    let before = warp::shuffle_up(sum, 1);
    (
        if lane == 0 { 0.0 } else { before },
        warp::shuffle(sum, warp::lane() | (lanes - 1)),
    )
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

#[device]
impl Published<'_> {
    /// Called by a warp: the sum of the first so many totals of a group.
    fn sum_of_totals(&self, group: usize, count: usize) -> f32 {
        let total = if warp::lane() < count {
            wait_for(&self.totals[group * GROUP + warp::lane()])
        } else {
            0.0
        };
        warp::reduce(total, |a, b| a + b)
    }

    /// Called by a warp: the sum up to a group's end, as it is published, if that is there or
    /// `is_needed`. Otherwise the bits of the group's own total.
    fn look_at(&self, group: usize, is_needed: bool) -> u64 {
        if is_needed {
            wait_for(&self.prefixes[group]);
        }
        match warp::shuffle(self.prefixes[group].load(Relaxed), 0) {
            0 => self.sum_of_totals(group, GROUP).to_bits().into(),
            prefix => prefix,
        }
    }

    /// Called by a block of [`WINDOW`] warps, with its chunk's total. Gives the sum of the chunks
    /// before it.
    fn look_back(&self, chunk: usize, total: f32) -> f32 {
        let seen = shared_array::<u64, WINDOW>();
        let group = chunk / GROUP;
        let back = warp::index();
        if block::thread_rank() == 0 {
            publish(&self.totals[chunk], total);
        }
        let own = match group.checked_sub(back) {
            _ if back == 0 => self.sum_of_totals(group, chunk % GROUP).to_bits().into(),
            Some(earlier) => self.look_at(earlier, back == WINDOW - 1),
            None => PUBLISHED,
        };
        if warp::lane() == 0 {
            seen[back] = own;
        }
        sync_threads();

        let sum_at = |back: usize| f32::from_bits(seen[back % WINDOW] as u32);
        let nearest = warp::ballot(seen[warp::lane()] >= PUBLISHED).trailing_zeros() as usize;
        let before_group = (1..nearest)
            .rev()
            .fold(sum_at(nearest), |sum, back| sum + sum_at(back));
        if chunk % GROUP == GROUP - 1 && back == 0 {
            let prefix = before_group + self.sum_of_totals(group, GROUP);
            if warp::lane() == 0 {
                publish(&self.prefixes[group], prefix);
            }
        }
        before_group + sum_at(0)
    }
}

/// The first word of `state` hands out the chunks, so that a block waits only for those that have
/// started.
#[kernel(max_threads = 1024, allow_spills)]
fn scan_rows<T: Element>(
    x: Tensor<T>,
    y: TensorMut<T>,
    state: &[Atomic<u64>],
    #[comptime] team: Team,
) {
    let ticket = shared_array::<u32, 1>();
    let totals = shared_array::<f32, 32>();
    let chunks = x.extent(1).div_ceil(team.chunk_len());
    let mut row = team.row();
    let mut chunk = 0;
    if team.is_outgrown {
        if team.thread() == 0 {
            ticket[0] = state[0].fetch_add(1, Relaxed) as u32;
        }
        sync_threads();
        (row, chunk) = (
            (ticket[0] / chunks as u32) as usize,
            (ticket[0] % chunks as u32) as usize,
        );
    }

    let mut values = team.part(x.slice((row, ..)), chunk).load_or(T::ZERO).cast();
    let mut before = 0.0;
    let mut total = scan_stretch(&mut values, team);
    if team.warps() > 1 {
        let first = team.slot() * team.warps();
        let own = team.thread() / warp::SIZE;
        if warp::lane() == 0 {
            totals[(first + own) % 32] = total;
        }
        sync_threads();
        (before, total) = across_lanes(
            totals[(first + warp::lane() % team.warps()) % 32],
            team.warps(),
        );
        before = warp::shuffle(before, own);
    }
    if team.is_outgrown {
        let (totals, prefixes) =
            state[1 + row * words_per_row(chunks)..][..words_per_row(chunks)].split_at(chunks);
        before += Published { totals, prefixes }.look_back(chunk, total);
    }
    team.part(y.slice((row, ..)), chunk)
        .store(&values.map(|value| before + value).cast());
}

/// Each row's running sums, up to and including each element, as PyTorch's `cumsum` gives.
///
/// It reads and writes each element once. The result has the same bits in every run.
#[doc(alias("cumsum", "DeviceScan"))]
pub fn scan<T: Element>(
    on: &impl AsStream,
    x: &impl AsView<Element = T>,
    y: &mut impl AsViewMut<Element = T>,
) -> Result<()> {
    let x = &x.as_view();
    let y = &mut y.as_view_mut();
    let mut rows = Rows::new("scan", x, y)?;
    let team = Team::new(
        rows.len,
        rows.vector_len(),
        Limits {
            values: 32,
            threads: WINDOW * warp::SIZE,
            lanes: warp::SIZE,
        },
    );
    let chunks = rows.len.div_ceil(team.chunk_len());
    let mut state = on.as_stream().zeros(if team.is_outgrown {
        1 + rows.count * words_per_row(chunks)
    } else {
        0
    })?;
    scan_rows::launch(
        on,
        team.grid(rows.count * chunks),
        &rows.x,
        &mut rows.y.overwritten(),
        &mut state,
        team,
    )
}
