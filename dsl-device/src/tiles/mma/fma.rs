//! Products by each thread's own fused multiply-adds, in the places that `mma.sync` has them.

use super::tiled::partition;
use super::{Accumulator, Operand, TiledMma};
use crate::memory::words;
use crate::tiles::tensor::{Access, MAX_FRAGMENT_LEN, Tensor, TiledCopy};
use std::ptr;
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

/// How far along K a thread reads its rows and columns at a time, which is one access if they are
/// contiguous that way.
const RUN: usize = 4;
/// The most multiply-adds in the body of the loop along K. Far more would not stay in the
/// instruction cache.
const UNROLLED: usize = 1024;

#[device]
impl TiledMma {
    /// Adds `a bᵀ` to this thread's accumulators, in the order of K.
    pub(super) fn add_by_threads<T: Operand, U: Operand, A: Access, B: Access, S: Accumulator>(
        &self,
        accumulators: &mut [S],
        a: Tensor<T, A>,
        b: Tensor<U, B>,
    ) {
        intrinsics::require(
            T::NAME == "tf32" && U::NAME == "tf32" && S::NAME == "f32",
            "`MmaAtom::FMA` multiplies and sums `f32`\n  help: use `MmaAtom::WARP`",
        );
        let (rows, columns) = self.tile_shape();
        let (down, across) = self.repeats();
        let own_rows = partition(
            (rows, RUN),
            [
                (4, 0),
                (8, 1),
                (self.teams.0, self.part.0),
                (self.teams.1, 0),
            ],
            [(RUN, rows), (2 * down, 8)],
        );
        let own_columns = partition(
            (columns, RUN),
            [
                (4, 2),
                (8, 0),
                (self.teams.0, 0),
                (self.teams.1, self.part.1),
            ],
            [(RUN, columns), (2, 1), (across, 8)],
        );
        let [a_copy, b_copy] = [own_rows, own_columns]
            .map(|partition| TiledCopy::new(partition).for_thread(self.thread()));
        let runs = a.extent(1) / RUN;
        let fitting = (UNROLLED / (RUN * accumulators.len())).max(1);
        let together = 1 << fitting.ilog2().min(runs.trailing_zeros());
        let mut add_run = |run: usize| {
            let a = a_copy.load_or(a.tile((rows, RUN), (0, run)), words::part(0, 0));
            let b = b_copy.load_or(b.tile((columns, RUN), (0, run)), words::part(0, 0));
            let a: [S; MAX_FRAGMENT_LEN] = intrinsics::recast(a.values(), ptr::null());
            let b: [S; MAX_FRAGMENT_LEN] = intrinsics::recast(b.values(), ptr::null());
            #[unroll]
            for k in 0..RUN {
                #[unroll]
                for (index, sum) in accumulators.iter_mut().enumerate() {
                    let atom = index / 4;
                    let row = atom / across * 2 + index / 2 % 2;
                    let column = atom % across * 2 + index % 2;
                    *sum = sum.add_product(a[row * RUN + k], b[column * RUN + k]);
                }
            }
        };
        for turn in 0..runs / together {
            #[unroll]
            for run in 0..together {
                add_run(turn * together + run);
            }
        }
    }
}
