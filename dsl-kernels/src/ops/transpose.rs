//! A transpose through shared memory, so that both the reads and the writes fill whole lines.

use super::rows::{check_output, invalid, plain, sizes, stride, vector_len};
use warpsmith_core::Pod;
use warpsmith_device::layout::{Layout, Swizzle};
use warpsmith_device::tensor::{Partition, Tensor, TensorMut, TiledCopy};
use warpsmith_device::{Scalar, block_idx, sync_threads, thread_idx};
use warpsmith_macros::{device, kernel};
use warpsmith_runtime::{AsStream, AsView, AsViewMut, Grid, Result};

pub(super) const THREADS: usize = 256;

/// Of a tile. Its rows are at least a line long.
#[device]
pub(super) fn side<T>() -> usize {
    (128 / size_of::<T>()).max(64)
}

/// Along rows, in vectors of so many elements.
#[device]
fn by_rows(vector_len: usize) -> TiledCopy {
    let across = (32 / vector_len).max(8);
    let partition = Partition::new(
        Layout::row_major((THREADS / across, across)),
        Layout::row_major((1, vector_len)),
    );
    TiledCopy::new(partition).for_thread(thread_idx().x as usize % THREADS)
}

/// Copies the rows of a tile of `x` to the columns of one of `y`, or unless it `turns` to its rows.
/// Each is moved in vectors of so many elements.
#[device]
pub(super) fn move_tile<T: Pod>(
    x: Tensor<T>,
    y: TensorMut<T>,
    [x_vector, y_vector]: [usize; 2],
    turns: bool,
) {
    let side = side::<T>();
    // Eight threads that read down a column, 16 bytes' worth of rows apart, find it in eight
    // different sets of banks.
    let swizzle = Swizzle::new(
        3,
        (16 / size_of::<T>()).ilog2() as usize,
        side.ilog2() as isize,
    );
    let staged = TensorMut::shared(Layout::row_major((side, side)).swizzled(swizzle));
    by_rows(x_vector).copy(staged, x);
    sync_threads();
    by_rows(y_vector).copy(y, if turns { staged.transposed() } else { staged });
}

#[kernel(max_threads = THREADS)]
fn move_tiles<T: Scalar>(
    x: Tensor<T>,
    y: TensorMut<T>,
    #[comptime] vectors: [usize; 2],
    #[comptime] turns: bool,
) {
    let tile = (side::<T>(), side::<T>());
    let down = x.extent(0).div_ceil(tile.0).max(1) as u32;
    let row = (block_idx().x % down) as usize;
    let column = (block_idx().x / down) as usize;
    let target = if turns { (column, row) } else { (row, column) };
    move_tile(
        x.tile(tile, (row, column)),
        y.tile(tile, target),
        vectors,
        turns,
    );
}

/// Writes element `(i, j)` of the matrix `x` to `(j, i)` of `y`. It takes any number type.
pub fn transpose<T: Scalar>(
    on: &impl AsStream,
    x: &impl AsView<Element = T>,
    y: &mut impl AsViewMut<Element = T>,
) -> Result<()> {
    let x = &x.as_view();
    let y = &mut y.as_view_mut();
    let from = x.layout();
    let to = y.layout();
    if from.rank() != 2 || sizes(from) != sizes(to.transposed()) {
        let from = from.shape();
        let to = to.shape();
        return Err(invalid(format!(
            "`transpose` needs matrices of shapes (m,n) and (n,m), but they have {from} and {to}"
        )));
    }
    check_output("transpose", to)?;
    // Each side is taken along whichever of its modes has the smaller stride.
    let along_rows = |layout: Layout| -> Result<_> {
        let [down, across] = [
            plain("transpose", layout.mode(0))?,
            plain("transpose", layout.mode(1))?,
        ];
        let is_flipped = stride(down) < stride(across);
        Ok((
            Layout::from_modes(&if is_flipped {
                [across, down]
            } else {
                [down, across]
            }),
            is_flipped,
        ))
    };
    let (from, x_flipped) = along_rows(from)?;
    let (to, y_flipped) = along_rows(to)?;
    let x = x.with_layout(from)?;
    let mut y = y.with_layout(to)?;
    let side = side::<T>();
    let vectors = [vector_len(&x), vector_len(&y.as_view())];
    let tiles = from.mode(0).size().div_ceil(side) * from.mode(1).size().div_ceil(side);
    move_tiles::launch(
        on,
        Grid::new(tiles, THREADS),
        &x,
        &mut y.overwritten(),
        vectors,
        x_flipped == y_flipped,
    )
}
