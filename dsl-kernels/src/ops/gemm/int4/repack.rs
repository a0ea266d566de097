//! The kernel that makes records from a checkpoint's tensors.

use super::super::types::GemmElement;
use super::record::{DEPTH, Int4, Packing, STRIP, WEIGHT_WORDS};
use crate::ops::Element;
use warpsmith_device::tensor::Tensor;
use warpsmith_device::{grid_stride, words};
use warpsmith_macros::{device, kernel};

/// How a checkpoint puts eight numbers in a word.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Weights run along K, and zero points along N. Each zero point is stored less 1.
    Gptq,
    /// The same, with the zero points as they are.
    GptqV2,
    /// Both run along N, with the even columns in the low half.
    Awq,
}

/// The extents of the weights, and how many of K share a scale.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub k: usize,
    pub n: usize,
    pub group: usize,
}

#[device]
struct Source<'a, S: Element> {
    qweight: Tensor<'a, i32>,
    scales: Tensor<'a, S>,
    qzeros: Tensor<'a, i32>,
    order: Tensor<'a, u32>,
    sizes: Sizes,
    format: Format,
}

#[device]
fn nibble(word: Option<i32>, place: usize) -> u64 {
    u64::from(word.unwrap_or(0) as u32 >> (4 * place) & 15)
}

#[device]
impl<S: Element> Source<'_, S> {
    /// From a matrix with eight columns in each word.
    fn along_n(&self, matrix: Tensor<i32>, row: usize, column: usize) -> u64 {
        let place = match self.format {
            Format::Awq => column % 8 / 2 + column % 2 * 4,
            _ => column % 8,
        };
        nibble(matrix.get((row, column / 8)), place)
    }

    fn weight(&self, k: usize, column: usize) -> u64 {
        let k = self.order.get(k).map_or(k, |original| original as usize);
        match self.format {
            Format::Awq => self.along_n(self.qweight, k, column),
            _ => nibble(self.qweight.get((k / 8, column)), k % 8),
        }
    }

    /// Past the end of K, it is that of the last group.
    fn group(&self, k: usize) -> usize {
        k.min(self.sizes.k - 1) / self.sizes.group
    }

    fn zero(&self, k: usize, column: usize) -> u64 {
        let stored = self.along_n(self.qzeros, self.group(k), column);
        (stored + u64::from(self.format == Format::Gptq)) & 15
    }

    fn scale<T: GemmElement>(&self, k: usize, column: usize) -> u64 {
        let scale = self.scales.get((self.group(k), column)).unwrap_or(S::ZERO);
        words::of(scale.cast::<T>())[0].into()
    }

    /// One word of the record that starts at this place along K, and at this column.
    fn word<T: GemmElement>(&self, packing: Packing, k: usize, column: usize, word: usize) -> u64 {
        let group_start = |group: usize| k + group * (DEPTH / packing.groups);
        // The rows of the kernel's A go in pairs, 8 apart.
        let paired = |index: usize| column + index / 2 + index % 2 * 8;
        if word < WEIGHT_WORDS {
            let lane = word / 2 % 32;
            (0..16).fold(0, |bits, place| {
                let instruction = word / 64 * 4 + word % 2 * 2 + place / 8;
                let register = place % 4;
                let along = 16 * instruction + register / 2 * 8 + lane % 4 * 2 + place / 4 % 2;
                bits | self.weight(k + along, paired(lane / 4 * 2 + register % 2)) << (4 * place)
            })
        } else if word < packing.zeros_start() {
            let word = word - WEIGHT_WORDS;
            (0..4).fold(0, |bits, place| {
                let scale = self.scale::<T>(group_start(word / 4), paired(word % 4 * 4 + place));
                bits | scale << (16 * place)
            })
        } else if !packing.has_zeros {
            0
        } else {
            let k = group_start(word - packing.zeros_start());
            (0..16).fold(0, |bits, place| {
                bits | self.zero(k, paired(place)) << (4 * place)
            })
        }
    }
}

/// The records of each strip follow each other. `order` has the checkpoint's row for each of K, or
/// is empty.
#[kernel]
pub fn repack_int4<T: GemmElement, S: Element>(
    qweight: Tensor<i32>,
    scales: Tensor<S>,
    qzeros: Tensor<i32>,
    order: Tensor<u32>,
    records: &mut [Int4],
    sizes: Sizes,
    #[comptime] (format, packing): (Format, Packing),
) {
    let source = Source {
        qweight,
        scales,
        qzeros,
        order,
        sizes,
        format,
    };
    let steps = sizes.k.div_ceil(DEPTH);
    for index in grid_stride(records.len()) {
        let record = index / packing.words();
        let k = record % steps * DEPTH;
        let column = record / steps * STRIP;
        records[index] = Int4(source.word::<T>(packing, k, column, index % packing.words()));
    }
}
