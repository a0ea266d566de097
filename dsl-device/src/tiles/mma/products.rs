//! Issuing a tile's instructions.

use super::tiled::require_steps;
use super::{Descriptor, Operand, TiledMma, depth, wgmma};
use crate::memory::words;
use crate::tiles::tensor::{Access, Fragment, Tensor};
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

/// The most words that a thread's part of A can have.
const MAX_WORDS: usize = 256;

/// Products in flight, inside [`TiledMma::overlap`]. It has the accumulators meanwhile, so nothing
/// can touch them too soon.
///
/// With [`MmaAtom::WARP`](super::MmaAtom::WARP), each product is over when `add` returns.
#[device]
#[derive(Debug)]
pub struct Products<'a> {
    pub(super) mma: TiledMma,
    pub(super) accumulators: &'a mut [f32],
}

#[device]
impl Products<'_> {
    /// Starts to add `a bᵀ` to the accumulators, as [`TiledMma::multiply`] would. To write to
    /// either tile before it has been waited for is a data race.
    pub fn add<T: Operand, U: Operand, A: Access, B: Access>(
        &mut self,
        a: Tensor<T, A>,
        b: Tensor<U, B>,
    ) {
        let mma = self.mma;
        mma.require_operand("A", mma.tile_shape().0, &a);
        let steps = self.steps(&b, a.extent(1));
        if mma.atom.warps == 1 {
            return self.add_by_warps(&mma.load_a(a), &mma.load_b(b), steps);
        }
        let a = Descriptor::new(a, 64);
        let b = Descriptor::new(b, mma.atom.columns);
        let first = mma.team().0 * mma.repeats().0;
        // SAFETY: `issue` has fenced, and `self` keeps the accumulators until `finish`.
        self.issue(&b, |accumulators, down, step, b| unsafe {
            wgmma::start(accumulators, &a.at(first + down, step), b, true)
        });
    }

    /// Waits for all but the last `pending` calls of [`Self::add`], which must be known at compile
    /// time. Their tiles are then free.
    pub fn wait(&mut self, pending: usize) {
        if self.mma.atom.warps > 1 {
            wgmma::wait(pending, &mut self.accumulators[..0]);
        }
    }

    /// Like [`Self::add`], with this thread's part of A in registers.
    ///
    /// Those are in use until the product has been waited for. So in a loop, wait before this call
    /// comes round again: otherwise the accumulators are unspecified, and the simulator reports it.
    pub fn add_fragment<T: Operand, U: Operand, B: Access>(
        &mut self,
        a: &Fragment<T>,
        b: Tensor<U, B>,
    ) {
        let mma = self.mma;
        let per_step = 16 / size_of::<T>();
        let steps = self.steps(&b, b.extent(1));
        let given = a.values().len();
        let needed = mma.repeats().0 * steps * per_step;
        intrinsics::check_early(|| {
            assert!(
                given == needed,
                "beside a B of {}, each thread has {needed} elements of A, not {given}",
                b.shape()
            );
            assert!(
                a.suits(&mma.partition_a::<T>(b.extent(1))),
                "this fragment's values are not where the tensor cores take an A of {:?} with {}-bit elements\n  \
                 help: store it to shared memory and read it with `load_a`; only for 16 bits and one team across are a \
                 product's accumulators in place already",
                (mma.tile_shape().0, b.extent(1)),
                8 * size_of::<T>()
            );
        });
        if mma.atom.warps == 1 {
            return self.add_by_warps(a, &mma.load_b(b), steps);
        }
        let (mut a, b): ([u32; MAX_WORDS], _) = (
            words::packed(a.values()),
            Descriptor::new(b, mma.atom.columns),
        );
        wgmma::pin_words(&mut a[..given / per_step * 4]);
        self.issue(&b, |accumulators, down, step, b| {
            let first = (down * steps + step) * 4;
            // SAFETY: `issue` has fenced since the words were computed, and `self` keeps the
            // accumulators until `finish`.
            unsafe {
                wgmma::start_from_registers::<T, U>(
                    accumulators,
                    [a[first], a[first + 1], a[first + 2], a[first + 3]],
                    b,
                    true,
                )
            };
        });
    }

    pub(super) fn finish(&mut self) {
        if self.mma.atom.warps > 1 {
            wgmma::wait(0, self.accumulators);
        }
    }

    /// Checks B, and gives the number of instructions along K.
    fn steps<U: Operand, B: Access>(&self, b: &Tensor<U, B>, k: usize) -> usize {
        self.mma.require_operand("B", self.mma.tile_shape().1, b);
        intrinsics::check_early(|| {
            assert!(
                b.extent(1) == k,
                "a tile of A has {k} along K, and B is {}",
                b.shape()
            )
        });
        require_steps::<U>(k);
        k / depth::<U>()
    }

    /// Makes a group of `wgmma`. `start` gets each one's accumulators, its place down the team's
    /// rows and along K, and its B.
    fn issue<U: Operand>(
        &mut self,
        b: &Descriptor<U>,
        start: impl Fn(&mut [f32], usize, usize, &Descriptor<U>),
    ) {
        let (down, across) = self.mma.repeats();
        let len = self.mma.atom.columns / 2;
        let first = self.mma.team().1 * across;
        wgmma::fence(self.accumulators);
        #[unroll]
        for step in 0..b.count().1 {
            #[unroll]
            for atom in 0..down * across {
                start(
                    &mut self.accumulators[atom * len..(atom + 1) * len],
                    atom / across,
                    step,
                    &b.at(first + atom % across, step),
                );
            }
        }
        wgmma::commit();
    }

    fn add_by_warps<T: Operand, U: Operand>(
        &mut self,
        a: &Fragment<T>,
        b: &Fragment<U>,
        steps: usize,
    ) {
        intrinsics::require(T::NAME == U::NAME, "a warp multiplies operands of one type");
        let (down, across) = self.mma.repeats();
        let accumulators = &mut *self.accumulators;
        let (a, b): ([u32; MAX_WORDS], [u32; MAX_WORDS]) =
            (words::packed(a.values()), words::packed(b.values()));
        #[unroll]
        for step in 0..steps {
            #[unroll]
            for atom in 0..down * across {
                let i = (atom / across * steps + step) * 4;
                let j = (atom % across * steps + step) * 2;
                let k = atom * 4;
                let mut own = [
                    accumulators[k],
                    accumulators[k + 1],
                    accumulators[k + 2],
                    accumulators[k + 3],
                ];
                super::mma_sync::<T>(
                    &mut own,
                    [a[i], a[i + 1], a[i + 2], a[i + 3]],
                    [b[j], b[j + 1]],
                );
                [
                    accumulators[k],
                    accumulators[k + 1],
                    accumulators[k + 2],
                    accumulators[k + 3],
                ] = own;
            }
        }
    }
}
