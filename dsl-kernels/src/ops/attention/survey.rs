//! The small kernels that come before the main one.

use super::functions::Mask;
use super::geometry::{Geometry, Tile};
use super::schedule::{Schedule, Surveyed, divide};
use super::tiling::{KEYS, QUERIES, Tiling};
use warpsmith_device::{block, block_idx, grid_dim, grid_stride, wait_for_previous_kernel, warp};
use warpsmith_macros::{device, kernel};

/// A warp for each tile of one word.
pub const THREADS: usize = 32 * warp::SIZE;

/// Clears the counters, and checks the starts of packed sequences. A panic here costs no context.
/// It spoils the counters, which the later kernels take so that they fail with it.
#[kernel]
pub fn begin_attention(
    query_starts: &[u32],
    key_starts: &[u32],
    counters: &mut [u32],
    geometry: Geometry,
    #[comptime] is_hopper: bool,
) {
    if is_hopper {
        // SAFETY: every thread comes here first.
        unsafe { wait_for_previous_kernel() };
    }
    grid_stride(counters.len()).for_each(|index| counters[index] = 0);
    #[unroll]
    for (axis, starts, name) in [
        (QUERIES, query_starts, "queries"),
        (KEYS, key_starts, "keys"),
    ] {
        for sequence in grid_stride(starts.len().saturating_sub(1)) {
            let (start, end, all) = (
                starts[sequence],
                starts[sequence + 1],
                geometry.lengths[axis],
            );
            assert!(
                start <= end && end <= all,
                "`attention` is told that sequence {sequence} has the {name} {start}..{end}, and there are {all}"
            );
        }
    }
}

/// Whether the mask function keeps some of this lane's scores in a tile, and whether it hides some.
#[device]
fn sample<M: Mask>(schedule: &Schedule, tile: &Tile, mask: M, buffer: &[M::Element]) -> [bool; 2] {
    let (mut keeps, mut hides) = (false, false);
    let [first_query, last_query] = schedule.ends(tile, QUERIES);
    let [first_key, last_key] = schedule.ends(tile, KEYS);
    for query in first_query..last_query + 1 {
        #[unroll]
        for offset in (0..schedule.tiling.tile[KEYS]).step_by(warp::SIZE) {
            let key = last_key.min(first_key + (offset + warp::lane()) as u32);
            let is_kept = mask.keeps(
                tile.sequence.number as usize,
                query as usize,
                key as usize,
                buffer,
            );
            keeps |= is_kept;
            hides |= !is_kept;
        }
    }
    [keeps, hides]
}

/// Calls the mask function on every tile that the window leaves. The grid has the survey's rows
/// along `x`, and the blocks along `y` share out the words of each.
#[kernel(max_threads = THREADS)]
pub fn survey_mask<M: Mask>(
    query_starts: &[u32],
    key_starts: &[u32],
    _counters: &[u32],
    mask_buffer: &[M::Element],
    survey: &mut [Surveyed],
    geometry: Geometry,
    mask: M,
    #[comptime] tiling: Tiling,
) {
    let schedule = Schedule::new::<M>(geometry, tiling, [query_starts, key_starts], &[]);
    let (outer, row) = (tiling.outer, block_idx().x);
    let (batch, slot) = divide(row, schedule.slots(outer));
    let Some(mut tile) = schedule.in_slot(outer, batch, slot) else {
        return;
    };
    let met = schedule.met(&tile, outer);
    for word in
        (met.start / 32 + block_idx().y..met.end.div_ceil(32)).step_by(grid_dim().y as usize)
    {
        let index = 32 * word + warp::index() as u32;
        tile.index[1 - outer] = index;
        let found = if met.contains(&index) {
            sample(&schedule, &tile, mask, mask_buffer)
        } else {
            [false; 2]
        };
        let bits = found.map(|is_so| u32::from(is_so) << warp::index());
        let bits = block::reduce(bits, |a, b| [a[0] | b[0], a[1] | b[1]]);
        if block::thread_rank() == 0 {
            survey[schedule.place_in_survey(row as usize, word)] = bits;
        }
    }
}
