//! The layout of a record, and how a warp unpacks one.
//!
//! | Words of 64 bits | Hold |
//! | --- | --- |
//! | 128 | For each half of K, for each lane, 32 bits for each of four instructions. |
//! | 4 for each group | For each of 8 rows, its scale and that of the row 8 below. |
//! | 1 for each group, if there are zero points | A byte for each such pair of rows. |
//!
//! Of an instruction's 32 bits, nibbles `i` and `i + 4` are the two elements of register `i`.

use super::super::types::{GemmElement, Method, Rows, SecondFactor};
use warpsmith_device::mma::{Accumulator, Products, TiledMma};
use warpsmith_device::tensor::{Fragment, TensorMut};
use warpsmith_device::{warp, words};
use warpsmith_macros::{device, ptx};
use warpsmith_runtime::TensorView;

/// How many rows of the kernel's A a record has.
pub const STRIP: usize = 16;
/// How far along K it goes.
pub const DEPTH: usize = 128;
/// How many words its weights take.
pub const WEIGHT_WORDS: usize = STRIP * DEPTH / 16;
/// The zero point of weights that have none of their own.
const MIDDLE: u32 = 8;

/// The element type of a [`Gemm`](crate::ops::Gemm)'s second factor when that is
/// [`Int4Weights`](super::Int4Weights).
#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Int4(pub(super) u64);

/// What a record has beside its weights.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Packing {
    /// How many scales each row has in it: 1, 2 or 4. A longer group's is in each of its records.
    pub groups: usize,
    pub has_zeros: bool,
}

#[device]
impl Packing {
    /// Where its zero points start.
    pub fn zeros_start(&self) -> usize {
        WEIGHT_WORDS + 4 * self.groups
    }

    /// How many words a record takes, which TMA needs to be even.
    pub fn words(&self) -> usize {
        (self.zeros_start() + usize::from(self.has_zeros) * self.groups).next_multiple_of(2)
    }
}

impl Packing {
    pub fn bytes_per_weight(&self) -> f64 {
        (self.words() * size_of::<Int4>()) as f64 / (STRIP * DEPTH) as f64
    }
}

/// The pair of numbers whose fractions are the two nibbles at the bottom of each half of `bits`.
/// Their last place is worth 1, so the difference of two such is exact.
#[device]
fn under_exponent<T: GemmElement>(bits: u32) -> [T; 2] {
    let exponents = words::of([T::EPSILON.recip(); 2])[0];
    let pair: u32;
    // SAFETY: it only computes `bits & mask | exponents`, for which the assembler would take two
    // instructions.
    unsafe {
        ptx!(
            "lop3.b32 {}, {}, 0x000f000f, {}, 0xea;",
            out(reg) pair, in(reg) bits, in(reg) exponents,
            options(pure, nomem, divergent),
        )
    };
    words::read(&[pair])
}

/// A lane's part of one record.
#[device]
struct Record<'a> {
    words: TensorMut<'a, Int4>,
    packing: Packing,
}

#[device]
impl Record<'_> {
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

    /// The lane's 32 weights in one half of K, dequantised, in the order of an A operand.
    fn unpack<T: GemmElement>(&self, half: usize) -> Fragment<T> {
        let own = self
            .words
            .tile(2, half * warp::SIZE + warp::lane() % warp::SIZE);
        let own = own.load_or(Int4(0));
        let [mut values, mut zeros, mut scales] = [Fragment::filled(32, T::ZERO); 3];
        // How many of the half's four instructions are in one group.
        let run = (8 / self.packing.groups).min(4);
        #[unroll]
        for first in (0..4).step_by(run) {
            let (scale, zero) = self.terms::<T>((4 * half + first) * self.packing.groups / 8);
            #[unroll]
            for register in 4 * first..4 * (first + run) {
                let bits = (own[register / 8].0 >> (register / 4 % 2 * 32)) as u32;
                let value = under_exponent::<T>(bits >> (register % 4 * 4));
                let zero = under_exponent::<T>(zero[register % 2] * 0x0001_0001);
                #[unroll]
                for element in 0..2 {
                    let index = 2 * register + element;
                    values[index] = value[element];
                    zeros[index] = zero[element];
                    scales[index] = scale[register % 2];
                }
            }
        }
        (values - zeros) * scales
    }
}

#[device]
impl<T: GemmElement> Rows<T> for Int4 {
    /// A is (strip, word).
    fn add(
        products: &mut Products<impl Accumulator>,
        mma: &TiledMma,
        a: TensorMut<Self>,
        b: TensorMut<T>,
        method: Method,
    ) {
        let packing = method.packing.expect("these are packed");
        let rows = mma.zeros().per_row(0u32);
        let strips = rows.values().len() / 2;
        #[unroll]
        for half in 0..2 {
            let mut operand = Fragment::filled(32 * strips, T::ZERO);
            #[unroll]
            for (number, part) in operand.values_mut().chunks_mut(32).enumerate() {
                let strip = rows.coordinate(2 * number).0 / STRIP % a.extent(0);
                let words = a.slice((strip, ..));
                part.copy_from_slice(Record { words, packing }.unpack::<T>(half).values());
            }
            products.add_fragment(&operand, b.tile((b.extent(0), DEPTH / 2), (0, half)));
            if half == 0 {
                // That frees the registers of the last record's second half. The caller's wait
                // frees these.
                products.wait(1);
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
