//! The sum of a whole tensor.

use super::Element;
use super::rows::{invalid, matrix, stride, vector_len};
use super::team::{Limits, Team};
use warpsmith_device::block;
use warpsmith_device::layout::Layout;
use warpsmith_device::tensor::Tensor;
use warpsmith_device::warp;
use warpsmith_macros::kernel;
use warpsmith_runtime::{AsStream, AsView, DeviceMemoryMut, Grid, Result, Stream, TensorView};

const THREADS: usize = 256;
/// As many as are sure to run at once on an SM.
const BLOCKS: usize = 4;

#[kernel(max_threads = THREADS, min_blocks = BLOCKS, allow_spills)]
fn block_sums<T: Element>(x: Tensor<T>, sums: &mut [f32], #[comptime] team: Team) {
    let chunks = x.extent(1).div_ceil(team.chunk_len());
    let mut sum = 0.0;
    for turn in
        (block::index()..x.extent(0).div_ceil(team.per_block()) * chunks).step_by(block::count())
    {
        let row = x.slice((turn / chunks * team.per_block() + team.slot(), ..));
        sum += team
            .part(row, turn % chunks)
            .load_or(T::ZERO)
            .cast::<f32>()
            .fold(0.0, |sum, value| sum + value);
    }
    let sum = block::reduce(sum, |a, b| a + b);
    if block::thread_rank() == 0 {
        sums[block::index()] = sum;
    }
}

fn add_up<T: Element>(
    on: &Stream,
    x: &TensorView<T>,
    total: &mut impl DeviceMemoryMut<Element = f32>,
    most: usize,
) -> Result<()> {
    // The order does not matter, so the rows can be the longest runs that there are.
    let mut leaves = Vec::from_iter(x.layout().flatten().modes());
    leaves.sort_by_key(|leaf| stride(*leaf).wrapping_sub(1));
    let leaves = Vec::from_iter(Layout::from_modes(&leaves).coalesce().modes());
    let x = x.with_layout(matrix(&leaves[1..], leaves[0]))?;

    let rows = x.layout().mode(0).size();
    let len = leaves[0].size();
    let team = Team::new(
        len,
        vector_len(&x),
        Limits {
            values: 32,
            threads: THREADS,
            lanes: warp::SIZE,
        },
    );
    let blocks = (rows.div_ceil(team.per_block()) * len.div_ceil(team.chunk_len())).clamp(1, most);
    let grid = Grid::new(blocks, team.block_threads());
    if blocks == 1 {
        return block_sums::launch(
            on,
            grid,
            &x,
            &mut total.as_device_slice_mut().overwritten(),
            team,
        );
    }
    let mut sums = on.zeros(blocks)?;
    block_sums::launch(on, grid, &x, &mut sums, team)?;
    add_up(on, &sums.view(Layout::new(blocks, 1))?, total, 1)
}

/// The sum of all the elements, into the one element of `total`. It has the same bits in every run
/// on one model of card.
#[doc(alias("DeviceReduce"))]
pub fn sum<T: Element>(
    on: &impl AsStream,
    x: &impl AsView<Element = T>,
    total: &mut impl DeviceMemoryMut<Element = f32>,
) -> Result<()> {
    let x = &x.as_view();
    let on = on.as_stream();
    let len = total.as_device_slice().len();
    if len != 1 {
        return Err(invalid(format!(
            "`sum` needs room for one total, and this has {len} elements"
        )));
    }
    add_up(
        on,
        x,
        total,
        BLOCKS * on.device().properties().multiprocessors as usize,
    )
}
