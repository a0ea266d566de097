//! Step 3: a warpgroup of its own does the loading, several slabs ahead.
//!
//! A `TmaPipeline` hands four stages back and forth, so the tensor cores never wait for a load. The
//! producer needs few registers and gives up the rest, which leaves the consumers room for a tile
//! twice as wide.

use warpsmith::layout::Swizzled;
use warpsmith::mma::{MmaAtom, TiledMma};
use warpsmith::prelude::*;
use warpsmith::tma::{Consumer, Producer, TensorMap, TmaPipeline};
use warpsmith::{Result, TensorMapView, TensorView, TensorViewMut, warpgroup};

pub const TILE: (usize, usize) = (128, 256);
pub const STAGES: usize = 4;

/// An operand, and its slabs in shared memory. The next step uses these too.
#[device]
pub struct Operand<'a>(pub TensorMap<'a, bf16>, TensorMut<'a, bf16>);

#[device]
impl<'a> Operand<'a> {
    pub fn new(map: TensorMap<'a, bf16>) -> Self {
        Self(map, TensorMut::shared(map.tile_layout().stacked(STAGES)))
    }

    fn slab(&self, stage: usize) -> TensorMut<'a, bf16> {
        self.1.slice((.., .., stage))
    }
}

#[device]
pub fn load(producer: &mut Producer, a: &Operand, b: &Operand, (row, column): (usize, usize)) {
    for step in 0..a.0.tiles_along(1) {
        producer.fill(|stage| {
            stage.load(&a.0, a.slab(stage.index()), (row, step));
            stage.load(&b.0, b.slab(stage.index()), (column, step));
        });
    }
}

#[device]
pub fn multiply(
    consumer: &mut Consumer,
    a: &Operand,
    b: &Operand,
    mma: &TiledMma,
) -> Fragment<f32> {
    let mut accumulators = mma.zeros();
    mma.overlap(&mut accumulators, |products| {
        for step in 0..a.0.tiles_along(1) {
            let stage = consumer.wait();
            products.add(a.slab(stage), b.slab(stage));
            // The tensor cores have this stage to get on with while the last is given back.
            products.wait(1);
            if step > 0 {
                consumer.release_unfenced();
            }
        }
    });
    consumer.release_unfenced();
    accumulators
}

#[kernel(max_threads = 384, min_blocks = 1)]
fn pipelined(a: TensorMap<bf16>, b: TensorMap<bf16>, c: TensorMut<bf16>) {
    let a = Operand::new(a);
    let b = Operand::new(b);
    let pipeline = TmaPipeline::new(STAGES, 8);
    let tile = (block_idx().x as usize, block_idx().y as usize);
    if warpgroup::index() == 2 {
        warpgroup::set_registers(40);
        if warp::index() == 8 {
            pipeline.produce(|producer| load(producer, &a, &b, tile));
        }
    } else {
        warpgroup::set_registers(232);
        let mma = TiledMma::new(MmaAtom::warpgroup(TILE.1), (2, 1), TILE);
        mma.tiled_copy().store(
            c.tile(TILE, tile),
            &multiply(&mut pipeline.consumer(), &a, &b, &mma).cast(),
        );
    }
}

pub fn map(operand: TensorView<bf16>, rows: usize) -> Result<TensorMapView<bf16>> {
    operand.tensor_map(Swizzled::tile::<bf16>((rows, 64), 1))
}

pub fn launch(
    device: &Device,
    a: TensorView<bf16>,
    b: TensorView<bf16>,
    mut c: TensorViewMut<bf16>,
) -> Result<()> {
    pipelined::launch(
        device,
        Grid::new(crate::tiles(&c, TILE), 384),
        &map(a, TILE.0)?,
        &map(b, TILE.1)?,
        &mut c,
    )
}
