//! Step 3: the exponentials run while the tensor cores do, as in FlashAttention-3.
//!
//! A warpgroup starts this tile's Q Kᵀ together with the last tile's P V, waits for the first
//! alone, and does the softmax under the second. The two warpgroups take turns to start theirs, so
//! each one's softmax also runs under the other's products.

use crate::step1_tiles::Softmax;
use crate::step2_hopper::{Input, TILE, load, map};
use warpsmith::mma::{MmaAtom, TiledMma};
use warpsmith::prelude::*;
use warpsmith::tma::TensorMap;
use warpsmith::warpgroup::{self, Turns};
use warpsmith::{Result, TensorView, TensorViewMut};

#[kernel(max_threads = 384, min_blocks = 1)]
fn overlapped(q: TensorMap<bf16>, k: TensorMap<bf16>, v: TensorMap<bf16>, output: TensorMut<bf16>) {
    let length = k.tensor().extent(0);
    let (q, k, v) = (Input::new(q, 1), Input::new(k, 2), Input::new(v, 2));
    if warpgroup::index() == 2 {
        return load(&q, &k, &v);
    }
    warpgroup::set_registers(232);
    let mma = TiledMma::new(MmaAtom::warpgroup(TILE.1), (2, 1), TILE);
    let turns = Turns::new(2, 1);
    let queries = q.tile(q.pipeline.consumer().wait());
    let (mut keys, mut values) = (k.pipeline.consumer(), v.pipeline.consumer());
    let mut softmax = Softmax::new(&mma);
    let mut sums = mma.zeros();

    let (mut weights, _) = softmax.step(mma.product(queries, k.tile(keys.wait())), TILE.0, length);
    keys.release_unfenced();
    for first in (TILE.0..length).step_by(TILE.0) {
        let operand = mma.operand_a::<bf16>(&weights);
        let stage = keys.wait();
        turns.wait();
        let rescale;
        (weights, rescale) = mma.overlap(&mut sums, |products| {
            let dots = products.start(&mma, queries, k.tile(stage));
            products.add_fragment(&operand, v.tile(values.wait()).transposed());
            turns.pass();
            let dots = products.wait_for(dots);
            keys.release_unfenced();
            let next = softmax.step(dots, TILE.0, length - first);
            // The sums depend on every exponential, so none is put off until after the wait for P
            // V.
            softmax.sums.pin();
            next
        });
        values.release_unfenced();
        sums *= rescale;
    }
    mma.multiply_fragment(
        &mut sums,
        &mma.operand_a::<bf16>(&weights),
        v.tile(values.wait()).transposed(),
    );
    let own = (block_idx().x as usize, 0, block_idx().y as usize);
    mma.tiled_copy()
        .store(output.tile(TILE, own), &softmax.finish(sums));
}

pub fn launch(
    device: &Device,
    [q, k, v]: [TensorView<bf16>; 3],
    mut output: TensorViewMut<bf16>,
) -> Result<()> {
    let grid = Grid::new(crate::blocks(&output, TILE.0), 384);
    overlapped::launch(device, grid, &map(q)?, &map(k)?, &map(v)?, &mut output)
}
