//! Step 4: a block stays, and does not stop between tiles.
//!
//! There is one for each SM, and a `TileScheduler` gives it tile after tile. The producer runs on
//! into the next while the consumers finish this one, and they leave its pieces to a
//! `StorePipeline` in place of waiting for stores.

use crate::step3_producer::{Operand, STAGES, TILE, load, map, multiply};
use warpsmith::layout::Swizzled;
use warpsmith::mma::{MmaAtom, TiledMma};
use warpsmith::prelude::*;
use warpsmith::tensor::CopyAtom;
use warpsmith::tma::{StorePipeline, TensorMap, TensorMapMut, TmaPipeline};
use warpsmith::{Result, TensorView, TensorViewMut, TileScheduler, warpgroup};

const PIECE: (usize, usize) = (16, 64);

#[kernel(max_threads = 384, min_blocks = 1)]
fn persistent(a: TensorMap<bf16>, b: TensorMap<bf16>, c: TensorMapMut<bf16>) {
    let tiles = TileScheduler::new((a.tiles_along(0), b.tiles_along(0), 1), (1, 1), 16);
    let a = Operand::new(a);
    let b = Operand::new(b);
    let pipeline = TmaPipeline::new(STAGES, 8);
    if warpgroup::index() == 2 {
        warpgroup::set_registers(40);
        if warp::index() == 8 {
            pipeline.produce(|producer| {
                tiles.for_each(|(row, column, _)| load(producer, &a, &b, (row, column)))
            });
        }
    } else {
        warpgroup::set_registers(232);
        let mma = TiledMma::new(MmaAtom::warpgroup(TILE.1), (2, 1), TILE);
        let mut consumer = pipeline.consumer();
        let copy = mma.piece_copy(PIECE.1).atom(CopyAtom::Matrix);
        StorePipeline::run(c, 8, 2, |stores| {
            for (row, column, _) in tiles {
                mma.for_each_piece(
                    &multiply(&mut consumer, &a, &b, &mma),
                    PIECE.1,
                    |(down, across), accumulators| {
                        let index = (
                            row * (TILE.0 / PIECE.0) + down,
                            column * (TILE.1 / PIECE.1) + across,
                        );
                        stores.store(index, |piece| copy.store(piece, &accumulators.cast()));
                    },
                );
            }
        });
    }
}

pub fn launch(
    device: &Device,
    a: TensorView<bf16>,
    b: TensorView<bf16>,
    c: TensorViewMut<bf16>,
) -> Result<()> {
    let (down, across) = crate::tiles(&c, TILE);
    let grid = Grid::new(
        (down * across).min(device.properties().multiprocessors as usize),
        384,
    );
    persistent::launch(
        device,
        grid,
        &map(a, TILE.0)?,
        &map(b, TILE.1)?,
        &mut c.tensor_map(Swizzled::tile::<bf16>(PIECE, 1))?,
    )
}
