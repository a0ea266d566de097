//! How a warp multiplies a record.
//!
//! A nibble that is put at the bottom of a float's fraction gives a number that is linear in it. So
//! one instruction unpacks two weights, and what is left is to take out the zero point and to scale.
//! That can be done to each weight, or with few columns for less to each sum.

use super::super::types::{GemmElement, Method, Rows, SecondFactor};
use super::record::{DEPTH, Int4, MIDDLE, Packing, STRIP, WEIGHT_WORDS};
use warpsmith_device::mma::{Accumulator, Products, TiledMma, mma_sync};
use warpsmith_device::tensor::{CopyAtom, Fragment, TensorMut, TiledCopy};
use warpsmith_device::{Scalar, register_slice, warp, words};
use warpsmith_macros::{device, ptx};
use warpsmith_runtime::TensorView;

/// How many instructions a record takes along K.
const STEPS: usize = DEPTH / 16;

/// The two numbers that are `base` with the nibble at the bottom of each half of `bits`.
#[device]
fn unpacked<T: GemmElement>(bits: u32, base: T) -> u32 {
    let pair: u32;
    // SAFETY: it only computes `bits & mask | bases`, for which the assembler would take two
    // instructions.
    unsafe {
        ptx!(
            "lop3.b32 {}, {}, 0x000f000f, {}, 0xea;",
            out(reg) pair, in(reg) bits, in(reg) words::of([base; 2])[0],
            options(pure, nomem, divergent),
        )
    };
    pair
}

/// A lane's part of one record.
#[device]
struct Record<'a> {
    words: TensorMut<'a, Int4>,
    packing: Packing,
}

#[device]
impl<'a> Record<'a> {
    /// One of this warp's records in a tile of (strip, word).
    fn of(mma: &TiledMma, tile: TensorMut<'a, Int4>, number: usize, method: Method) -> Self {
        let row = mma.zeros().per_row(0u32).coordinate(2 * number).0;
        Self {
            words: tile.slice((row / STRIP % tile.extent(0), ..)),
            packing: method.packing.expect("these are packed"),
        }
    }

    fn word(&self, index: usize) -> u64 {
        self.words.tile(1, index).load_or(Int4(0))[0].0
    }

    /// The scales of the lane's two rows in one group, and their zero points.
    fn terms<T: GemmElement>(&self, group: usize) -> ([T; 2], [u32; 2]) {
        let row = warp::lane() / 4 % 8;
        let pair = self.word(WEIGHT_WORDS + 4 * group + row / 2) >> (row % 2 * 32);
        let zeros = match self.packing.has_zeros {
            true => (self.word(self.packing.zeros_start() + group) >> (8 * row)) as u32,
            false => MIDDLE * 0x11,
        };
        (words::read(&[pair as u32]), [zeros & 15, zeros >> 4 & 15])
    }

    /// The lane's registers of A for the four instructions in one half of K, on this `base`.
    fn operands<T: GemmElement>(&self, half: usize, base: T) -> [[u32; 4]; 4] {
        let own = self
            .words
            .tile(2, half * warp::SIZE + warp::lane() % warp::SIZE);
        let own = own.load_or(Int4(0));
        std::array::from_fn(|step| {
            let bits = (own[step / 2].0 >> (step % 2 * 32)) as u32;
            std::array::from_fn(|register| unpacked(bits >> (4 * register), base))
        })
    }

    /// The lane's 32 weights in one half of K, dequantised, in the order of an A operand.
    fn dequantised<T: GemmElement>(&self, half: usize) -> Fragment<T> {
        // Its last place is worth 1, so the difference of a weight and its zero point is exact.
        let base = T::EPSILON.recip();
        let operands = self.operands(half, base);
        let [mut values, mut zeros, mut scales] = [Fragment::filled(32, T::ZERO); 3];
        // How many of the half's instructions are in one group.
        let run = (STEPS / self.packing.groups).min(4);
        #[unroll]
        for first in (0..4).step_by(run) {
            let (scale, zero) = self.terms::<T>((4 * half + first) * self.packing.groups / STEPS);
            #[unroll]
            for index in 8 * first..8 * (first + run) {
                let row = index / 2 % 2;
                values[index] =
                    words::read::<[T; 2]>(&[operands[index / 8][index / 2 % 4]])[index % 2];
                zeros[index] = words::read(&[unpacked(zero[row], base)]);
                scales[index] = scale[row];
            }
        }
        (values - zeros) * scales
    }
}

/// How many records of a tile this warp has.
#[device]
fn strips(mma: &TiledMma) -> usize {
    mma.zeros().per_row(0u32).values().len() / 2
}

/// A base for weights that are multiplied as they are, and what 1 in a nibble adds to it. The sums
/// lose less to a lower base, and only `f16` can have 0: `bf16` would underflow.
#[device]
fn lowest_base<T: GemmElement>() -> (T, f32) {
    match T::MAX.cast::<f32>() > 1e5 {
        true => (T::EPSILON.recip(), 1.0),
        false => (T::ZERO, 1.0 / 16_777_216.0),
    }
}

#[device]
impl<T: GemmElement> Rows<T> for Int4 {
    fn add(
        products: &mut Products<impl Accumulator>,
        mma: &TiledMma,
        a: TensorMut<Self>,
        b: TensorMut<T>,
        method: Method,
    ) {
        #[unroll]
        for half in 0..2 {
            let mut operand = Fragment::filled(32 * strips(mma), T::ZERO);
            #[unroll]
            for (number, part) in operand.values_mut().chunks_mut(32).enumerate() {
                part.copy_from_slice(
                    Record::of(mma, a, number, method)
                        .dequantised::<T>(half)
                        .values(),
                );
            }
            products.add_fragment(&operand, b.tile((b.extent(0), DEPTH / 2), (0, half)));
            if half == 0 {
                // That frees the registers of the last record's second half. The caller's wait
                // frees these.
                products.wait(1);
            }
        }
    }

    /// The weights have their own factors. A row of ones gives each group's sum of B, of which the
    /// products have too much by the zero point.
    fn promote(
        mma: &TiledMma,
        accumulators: &mut Fragment<impl Accumulator>,
        a: TensorMut<Self>,
        b: TensorMut<T>,
        _: &Fragment<f32>,
        method: Method,
    ) {
        let (base, unit) = lowest_base::<T>();
        let ones = [words::of([T::ONE; 2])[0]; 4];
        let copy = TiledCopy::new(mma.partition_b::<T>(DEPTH)).for_thread(mma.thread());
        let b = copy.atom(CopyAtom::Matrix).load(b);
        let atoms = b.values().len() / (4 * STEPS);
        let multiply = |a: &[[u32; 4]], atom: usize, first: usize| {
            let mut sums = [0.0f32; 4];
            #[unroll]
            for (step, a) in (atom * STEPS + first..).zip(a) {
                let b = [0, 2].map(|at| words::of([b[4 * step + at], b[4 * step + at + 1]])[0]);
                mma_sync::<T>(&mut sums, *a, b);
            }
            sums
        };
        let groups = method.packing.expect("these are packed").groups;
        let run = STEPS / groups;
        let totals = register_slice([0.0; 4], groups * atoms);
        #[unroll]
        for (index, total) in totals.iter_mut().enumerate() {
            *total = multiply(&[ones; STEPS][..run], index % atoms, index / atoms * run);
        }
        #[unroll]
        for (number, own) in accumulators.values_mut().chunks_mut(4 * atoms).enumerate() {
            let record = Record::of(mma, a, number, method);
            let operands = [0, 1].map(|half| record.operands(half, base));
            #[unroll]
            for (group, operands) in operands.as_flattened().chunks(run).enumerate() {
                let (scales, zeros) = record.terms::<T>(group);
                let scales = scales.map(|scale| scale.cast::<f32>() / unit);
                let zeros =
                    zeros.map(|zero| words::read::<T>(&[unpacked(zero, base)]).cast::<f32>());
                #[unroll]
                for (atom, own) in own.chunks_mut(4).enumerate() {
                    let sums = multiply(operands, atom, group * run);
                    #[unroll]
                    for (index, sum) in own.iter_mut().enumerate() {
                        let total = totals[group * atoms + atom][index];
                        let centred = total.mul_add(-zeros[index / 2], sums[index]);
                        *sum = sum.add_product(centred.cast(), scales[index / 2].cast());
                    }
                }
            }
        }
    }
}

impl<T: GemmElement> SecondFactor<T> for Int4 {
    type A = Self;
    type B = T;

    fn in_order<'a>(
        first: TensorView<'a, T>,
        second: TensorView<'a, Self>,
    ) -> (TensorView<'a, Self>, TensorView<'a, T>) {
        (second, first)
    }
}
