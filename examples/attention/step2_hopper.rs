//! Step 2: a warpgroup of its own loads with TMA, and two others multiply with `wgmma`.
//!
//! K and V have a pipeline each, so that a tile of keys is given back as soon as its scores are
//! there.

use crate::SIZE;
use crate::step1_tiles::Softmax;
use warpsmith::layout::Swizzled;
use warpsmith::mma::{MmaAtom, TiledMma};
use warpsmith::prelude::*;
use warpsmith::tma::{Producer, TensorMap, TmaPipeline};
use warpsmith::{Result, TensorMapView, TensorView, TensorViewMut, warpgroup};

/// That of Q, K, V and the output, and of the scores too.
pub const TILE: (usize, usize) = (128, SIZE);

/// An input, and its ring of tiles in shared memory. The next step uses these too.
#[device]
pub struct Input<'a> {
    map: TensorMap<'a, bf16>,
    tiles: TensorMut<'a, bf16>,
    pub pipeline: TmaPipeline,
}

#[device]
impl<'a> Input<'a> {
    pub fn new(map: TensorMap<'a, bf16>, stages: usize) -> Self {
        Self {
            map,
            tiles: TensorMut::shared(map.tile_layout().stacked(stages)),
            pipeline: TmaPipeline::new(stages, 8),
        }
    }

    pub fn tile(&self, stage: usize) -> TensorMut<'a, bf16> {
        self.tiles.slice((.., .., stage))
    }

    fn fill(&self, producer: &mut Producer, index: usize) {
        let index = (index, 0, block_idx().y as usize);
        producer.fill(|stage| stage.load(&self.map, self.tile(stage.index()), index));
    }
}

/// Runs the producer, which is the block's last warpgroup.
#[device]
pub fn load(q: &Input, k: &Input, v: &Input) {
    warpgroup::set_registers(40);
    if warp::index() == 8 {
        TmaPipeline::produce_together(
            [q.pipeline, k.pipeline, v.pipeline],
            |[queries, keys, values]| {
                q.fill(queries, block_idx().x as usize);
                for step in 0..k.map.tiles_along(0) {
                    k.fill(keys, step);
                    v.fill(values, step);
                }
            },
        );
    }
}

#[kernel(max_threads = 384, min_blocks = 1)]
fn pipelined(q: TensorMap<bf16>, k: TensorMap<bf16>, v: TensorMap<bf16>, output: TensorMut<bf16>) {
    let length = k.tensor().extent(0);
    let (q, k, v) = (Input::new(q, 1), Input::new(k, 2), Input::new(v, 2));
    if warpgroup::index() == 2 {
        return load(&q, &k, &v);
    }
    warpgroup::set_registers(232);
    let mma = TiledMma::new(MmaAtom::warpgroup(TILE.1), (2, 1), TILE);
    let queries = q.tile(q.pipeline.consumer().wait());
    let (mut keys, mut values) = (k.pipeline.consumer(), v.pipeline.consumer());
    let mut softmax = Softmax::new(&mma);
    let mut sums = mma.zeros();
    for first in (0..length).step_by(TILE.0) {
        let dots = mma.product(queries, k.tile(keys.wait()));
        keys.release_unfenced();
        let (weights, rescale) = softmax.step(dots, TILE.0, length - first);
        sums *= rescale;
        mma.multiply_fragment(
            &mut sums,
            &mma.operand_a::<bf16>(&weights),
            v.tile(values.wait()).transposed(),
        );
        values.release_unfenced();
    }
    let own = (block_idx().x as usize, 0, block_idx().y as usize);
    mma.tiled_copy()
        .store(output.tile(TILE, own), &softmax.finish(sums));
}

pub fn map(input: TensorView<bf16>) -> Result<TensorMapView<bf16>> {
    input.tensor_map(Swizzled::tile::<bf16>(TILE, 1))
}

pub fn launch(
    device: &Device,
    [q, k, v]: [TensorView<bf16>; 3],
    mut output: TensorViewMut<bf16>,
) -> Result<()> {
    let grid = Grid::new(crate::blocks(&output, TILE.0), 384);
    pipelined::launch(device, grid, &map(q)?, &map(k)?, &map(v)?, &mut output)
}
