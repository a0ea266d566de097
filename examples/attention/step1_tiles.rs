//! Step 1: the scores never leave the registers.
//!
//! A block has a tile of queries, and goes through the keys a tile at a time. A softmax needs its
//! row's maximum, which is not known until the end. So it uses the maximum so far, and rescales
//! what it has whenever that grows.

use crate::SIZE;
use std::f32::consts::LOG2_E;
use warpsmith::layout::Swizzled;
use warpsmith::mma::{MmaAtom, TiledMma};
use warpsmith::prelude::*;
use warpsmith::{Result, TensorView, TensorViewMut, approx};

const TILE: (usize, usize) = (64, SIZE);

/// For each row, the largest score so far and the sum of its weights. The next steps use it too.
#[device]
pub struct Softmax {
    largest: Fragment<f32>,
    /// Each thread keeps its own part of a row's.
    pub sums: Fragment<f32>,
}

#[device]
impl Softmax {
    pub fn new(qk: &TiledMma) -> Self {
        Self {
            largest: qk.zeros().per_row(f32::NEG_INFINITY),
            sums: qk.zeros().fold_rows(0.0, |a, b| a + b),
        }
    }

    /// Takes the dot products with a tile of keys, from which so many are `left`. Gives their
    /// weights, and for each row what to multiply the earlier weights by.
    pub fn step(
        &mut self,
        mut dots: Fragment<f32>,
        tile: usize,
        left: usize,
    ) -> (Fragment<f32>, Fragment<f32>) {
        if left < tile {
            dots = dots.keep_columns(f32::NEG_INFINITY, |_| 0..left);
        }
        // The hardware's exponential is to base 2.
        let scale = LOG2_E / (SIZE as f32).sqrt();
        let largest = self.largest.zip_with(
            &(dots.reduce_rows(f32::NEG_INFINITY, f32::max) * scale),
            f32::max,
        );
        let weights = dots.zip_with(&largest, |dot, largest| {
            approx::exp2(dot.mul_add(scale, -largest))
        });
        let rescale = (self.largest - largest).map(approx::exp2);
        self.sums = self.sums * rescale + weights.fold_rows(0.0, |a, b| a + b);
        self.largest = largest;
        (weights, rescale)
    }

    pub fn finish(&self, output: Fragment<f32>) -> Fragment<bf16> {
        (output * self.sums.reduce_rows(0.0, |a, b| a + b).map(f32::recip)).cast()
    }
}

#[kernel(max_threads = 128)]
fn tiles(q: Tensor<bf16>, k: Tensor<bf16>, v: Tensor<bf16>, output: TensorMut<bf16>) {
    let head = block_idx().y as usize;
    let own = (block_idx().x as usize, 0, head);
    let [queries, keys, values] =
        [(); 3].map(|()| TensorMut::shared(Swizzled::tile::<bf16>(TILE, 1)));
    let copy = TiledCopy::new(Partition::new(
        Layout::row_major((16, 8)),
        Layout::row_major((1, 8)),
    ));
    let qk = TiledMma::new(MmaAtom::WARP, (4, 1), (TILE.0, TILE.0));
    let pv = TiledMma::new(MmaAtom::WARP, (4, 1), TILE);

    copy.copy(queries, q.tile(TILE, own));
    let mut softmax = Softmax::new(&qk);
    let mut sums = pv.zeros();
    for step in 0..k.extent(0).div_ceil(TILE.0) {
        copy.copy(keys, k.tile(TILE, (step, 0, head)));
        copy.copy(values, v.tile(TILE, (step, 0, head)));
        sync_threads();
        let (weights, rescale) = softmax.step(
            qk.product(queries, keys),
            TILE.0,
            k.extent(0) - step * TILE.0,
        );
        sums *= rescale;
        pv.multiply_fragment(
            &mut sums,
            &pv.operand_a::<bf16>(&weights),
            values.transposed(),
        );
        sync_threads();
    }
    pv.tiled_copy()
        .store(output.tile(TILE, own), &softmax.finish(sums));
}

pub fn launch(
    device: &Device,
    [q, k, v]: [TensorView<bf16>; 3],
    mut output: TensorViewMut<bf16>,
) -> Result<()> {
    tiles::launch(
        device,
        Grid::new(crate::blocks(&output, TILE.0), 128),
        &q,
        &k,
        &v,
        &mut output,
    )
}
