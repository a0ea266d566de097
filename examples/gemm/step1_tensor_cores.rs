//! Step 1: a block multiplies tiles, on the tensor cores.
//!
//! Its threads copy a slab of each operand into shared memory, so each element that they load
//! serves 128 products. A `TiledMma` shares the accumulators among eight warps, and issues
//! `ldmatrix` and `mma.sync`.

use warpsmith::layout::Swizzled;
use warpsmith::mma::{MmaAtom, TiledMma};
use warpsmith::prelude::*;
use warpsmith::{Result, TensorView, TensorViewMut};

const TILE: (usize, usize) = (128, 128);
const SLAB: (usize, usize) = (128, 64);

#[kernel(max_threads = 256, min_blocks = 2, allow_spills)]
fn tensor_cores(a: Tensor<bf16>, b: Tensor<bf16>, c: TensorMut<bf16>) {
    let row = block_idx().x as usize;
    let column = block_idx().y as usize;
    let layout = Swizzled::tile::<bf16>(SLAB, 1);
    let a_slab = TensorMut::shared(layout);
    let b_slab = TensorMut::shared(layout);
    let copy = TiledCopy::new(Partition::new(
        Layout::row_major((32, 8)),
        Layout::row_major((1, 8)),
    ));
    let mma = TiledMma::new(MmaAtom::WARP, (2, 4), TILE);

    let mut accumulators = mma.zeros();
    for step in 0..a.extent(1).div_ceil(SLAB.1) {
        copy.copy(a_slab, a.tile(SLAB, (row, step)));
        copy.copy(b_slab, b.tile(SLAB, (column, step)));
        sync_threads();
        mma.multiply(&mut accumulators, a_slab, b_slab);
        sync_threads();
    }
    mma.tiled_copy()
        .store(c.tile(TILE, (row, column)), &accumulators.cast());
}

pub fn launch(
    device: &Device,
    a: TensorView<bf16>,
    b: TensorView<bf16>,
    mut c: TensorViewMut<bf16>,
) -> Result<()> {
    tensor_cores::launch(
        device,
        Grid::new(crate::tiles(&c, TILE), 256),
        &a,
        &b,
        &mut c,
    )
}
