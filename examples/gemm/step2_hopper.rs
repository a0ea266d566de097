//! Step 2: the operands never pass through registers.
//!
//! One thread asks TMA for both slabs, and an `Mbarrier` counts their bytes. Then two warpgroups
//! multiply them where they lie, with `wgmma`. The maps know the layout, so the copy's swizzle and
//! the product's agree.

use warpsmith::layout::Swizzled;
use warpsmith::mma::{MmaAtom, TiledMma};
use warpsmith::prelude::*;
use warpsmith::tma::TensorMap;
use warpsmith::{Mbarrier, Result, TensorView, TensorViewMut};

const TILE: (usize, usize) = (128, 128);

#[kernel(max_threads = 256, min_blocks = 2)]
fn hopper(a: TensorMap<bf16>, b: TensorMap<bf16>, c: TensorMut<bf16>) {
    let row = block_idx().x as usize;
    let column = block_idx().y as usize;
    let a_slab = TensorMut::shared(a.tile_layout());
    let b_slab = TensorMut::shared(b.tile_layout());
    let loaded = &shared_array::<Mbarrier, 1>()[0];
    let mma = TiledMma::new(MmaAtom::warpgroup(TILE.1), (2, 1), TILE);
    if block::thread_rank() == 0 {
        loaded.init(1);
    }

    let mut accumulators = mma.zeros();
    for step in 0..a.tiles_along(1) {
        sync_threads();
        if block::thread_rank() == 0 {
            loaded.arrive_expecting(a.tile_bytes() + b.tile_bytes());
            a.load(a_slab, (row, step), loaded);
            b.load(b_slab, (column, step), loaded);
        }
        loaded.wait(step);
        mma.multiply(&mut accumulators, a_slab, b_slab);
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
    let slab = Swizzled::tile::<bf16>((128, 64), 1);
    hopper::launch(
        device,
        Grid::new(crate::tiles(&c, TILE), 256),
        &a.tensor_map(slab)?,
        &b.tensor_map(slab)?,
        &mut c,
    )
}
