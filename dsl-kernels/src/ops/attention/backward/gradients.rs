//! The five products of one tile of the backward pass.
//!
//! The scores are computed transposed, with a row for each key. So the weights and the scores'
//! gradient are in registers as the A operands for the gradients of V and K, which stay in
//! registers throughout a job. Q's gradient needs all the keys, which meet in shared memory.

use super::super::functions::{Mask, Slope};
use super::super::geometry::Tile;
use super::super::scoring::Scoring;
use super::super::tiling::{KEYS, QUERIES, Tiling};
use super::job::Job;
use crate::ops::GemmElement;
use warpsmith_device::approx;
use warpsmith_device::layout::Swizzled;
use warpsmith_device::mma::TiledMma;
use warpsmith_device::tensor::{Fragment, Tensor, TensorMut};
use warpsmith_macros::device;

/// What one tile is computed from.
#[device]
pub struct Operands<'a, T: GemmElement> {
    pub q: TensorMut<'a, T>,
    pub k: TensorMut<'a, T>,
    pub v: TensorMut<'a, T>,
    pub d_output: TensorMut<'a, T>,
    /// (query, which statistic).
    pub statistics: Tensor<'a, f32>,
    /// Room for the scores' gradient, of [`exchange_layout`].
    pub exchange: TensorMut<'a, T>,
}

#[device]
pub fn exchange_layout<T: GemmElement>(tiling: Tiling) -> Swizzled {
    Swizzled::tile::<T>((tiling.tile[QUERIES], tiling.tile[KEYS]), 1)
}

#[device]
pub struct Gradients {
    d_k: Fragment<f32>,
    d_v: Fragment<f32>,
    /// The products for the scores, for those two, and for the transpose of Q's gradient.
    scores_mma: TiledMma,
    keys_mma: TiledMma,
    pub queries_mma: TiledMma,
    tiling: Tiling,
    part: usize,
}

#[device]
impl Gradients {
    pub fn new(tiling: Tiling, part: u32) -> Self {
        let keys_mma = tiling.mma((tiling.tile[KEYS], tiling.columns()));
        Self {
            d_k: keys_mma.zeros(),
            d_v: keys_mma.zeros(),
            scores_mma: tiling.mma((tiling.tile[KEYS], tiling.tile[QUERIES])),
            keys_mma,
            queries_mma: tiling.mma((tiling.columns(), tiling.tile[QUERIES])),
            tiling,
            part: warpsmith_device::warp::shuffle(part, 0) as usize % tiling.parts(),
        }
    }

    /// Adds a tile's share to the gradients of K and V, and gives `emit` the transpose of its share
    /// of Q's. `meet` is a barrier for the threads that multiply.
    pub fn add<'a, T: GemmElement, S: Slope, M: Mask>(
        &mut self,
        operands: &Operands<'a, T>,
        scoring: &Scoring<S, M>,
        (tile, flags): (&Tile, u32),
        meet: impl Fn(),
        emit: impl FnOnce(&Fragment<f32>),
    ) {
        let Operands {
            q,
            k,
            v,
            d_output,
            statistics,
            exchange,
        } = *operands;
        let Self {
            scores_mma,
            keys_mma,
            queries_mma,
            tiling,
            part,
            ..
        } = *self;
        let own_columns = |rows: TensorMut<'a, T>| {
            rows.tile((rows.extent(0), tiling.columns()), (0, part))
                .transposed()
        };
        keys_mma.overlap(&mut self.d_v, |d_v| {
            keys_mma.overlap(&mut self.d_k, |d_k| {
                let dots = d_k.start(&scores_mma, k, q);
                let d_weights = d_k.start(&scores_mma, v, d_output);
                let dots = d_k.wait_for(dots);
                if S::IS_GIVEN || M::IS_GIVEN {
                    // If one could panic with a product in flight, the assembler would serialise
                    // them all.
                    d_k.wait(0);
                }
                let scores = scoring.scores(dots, tile, flags);
                let statistic =
                    |which: usize| dots.load_per_column(statistics.slice((.., which)), 0.0);
                let factor = scoring.to_exponent();
                let weights = scores.zip_with(&statistic(0), |score, sum| {
                    approx::exp2(score.mul_add(factor, -sum))
                });
                let d_scores = weights * (d_k.wait_for(d_weights) - statistic(1));
                let d_dots = keys_mma.operand_a::<T>(&scoring.back_through(d_scores, &dots, tile));
                let weights = keys_mma.operand_a::<T>(&weights);
                scores_mma
                    .tiled_copy()
                    .atom(tiling.store_atom())
                    .store(exchange.transposed(), &d_dots);

                d_v.add_fragment(&weights, own_columns(d_output));
                meet();
                let d_q = d_k.start(&queries_mma, own_columns(k), exchange);
                d_k.add_fragment(&d_dots, own_columns(q));
                emit(&d_k.wait_for(d_q));
            })
        });
    }

    /// Stores the gradients of K and V, in whole rows by way of the `staging` tiles of their shape.
    pub fn store<T: GemmElement>(
        &self,
        job: &Job,
        scale: f32,
        targets: [TensorMut<T>; 2],
        staging: [TensorMut<T>; 2],
        meet: impl Fn(),
    ) {
        let tiling = self.tiling;
        let shape = (tiling.tile[KEYS], tiling.columns());
        let staging = staging.map(|rows| rows.tile(shape, (0, 0)));
        let copy = self.keys_mma.tiled_copy().atom(tiling.store_atom());
        meet();
        copy.store(staging[0], &(self.d_k * scale).cast());
        copy.store(staging[1], &self.d_v.cast());
        meet();
        #[unroll]
        for (target, staged) in targets.into_iter().zip(staging) {
            let rows = job.schedule.head_of(target, &job.keys, KEYS);
            tiling.copy().copy(
                rows.tile(shape, (job.keys.index[KEYS] as usize, self.part)),
                staged,
            );
        }
    }
}
