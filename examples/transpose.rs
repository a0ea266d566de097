//! A matrix transpose with tensors, for any size.
//!
//! Each block takes a tile. It reads the rows into shared memory, and writes the columns out as
//! rows, so that both sides fill whole lines. The swizzle keeps the reads down the columns out of
//! each other's banks. Nothing here computes an index or tests an edge.
//!
//! `cargo run --release --example transpose`

use warpsmith::layout::Swizzle;
use warpsmith::prelude::*;

const TILE: (usize, usize) = (64, 64);

#[kernel(max_threads = 256)]
fn transpose(x: Tensor<f32>, y: TensorMut<f32>) {
    // 32 rows of 8 threads, each with 4 neighbours in a row. That covers 32 × 32, and repeats over
    // the tile.
    let copy = TiledCopy::new(Partition::new(
        Layout::row_major((32, 8)),
        Layout::row_major((1, 4)),
    ));
    let staged = TensorMut::shared(Layout::row_major(TILE).swizzled(Swizzle::new(3, 2, 6)));
    let row = block_idx().x as usize;
    let column = block_idx().y as usize;

    copy.copy(staged, x.tile(TILE, (row, column)));
    sync_threads();
    copy.copy(y.tile(TILE, (column, row)), staged.transposed());
}

fn main() -> warpsmith::Result<()> {
    let device = Device::open()?;
    let rows = 100;
    let columns = 203;
    let x = device.upload(&(0..rows * columns).map(|i| i as f32).collect::<Vec<_>>())?;
    let mut y = device.zeros(x.len())?;

    let from = Layout::row_major((rows, columns));
    let to = Layout::row_major((columns, rows));
    let grid = Grid::new((rows.div_ceil(TILE.0), columns.div_ceil(TILE.1)), 256);
    transpose::launch(&device, grid, &x.view(from)?, &mut y.view_mut(to)?)?;

    let expected = (0..x.len()).map(|i| from.offset(i) as f32);
    assert!(y.to_vec()?.into_iter().eq(expected));
    println!("{from} is transposed into {to}");
    Ok(())
}
