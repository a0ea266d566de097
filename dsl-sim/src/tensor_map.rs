//! Tensor maps, in an encoding of the simulator's own.

use crate::types::Type;

/// Marks the last word, so that other bytes are not taken for a map.
const SIGNATURE: u64 = u64::from_le_bytes(*b"tile map");

/// How TMA adds a tensor's elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arithmetic {
    /// As integers, which wrap.
    #[default]
    Integer,
    /// As IEEE floats of their size.
    Float,
    /// As `bf16`.
    Bfloat,
}

/// What `cuTensorMapEncodeTiled` is told. The first axis is contiguous.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TensorMap {
    /// Of the first element.
    pub address: u64,
    /// 1, 2, 4 or 8.
    pub element_bytes: usize,
    /// Of its elements.
    pub arithmetic: Arithmetic,
    /// How many axes it has, from 1 to 5.
    pub rank: usize,
    /// Of the tensor, in elements.
    pub extents: [u64; 5],
    /// In bytes. The first is ignored.
    pub strides: [u64; 5],
    /// Of the box that one copy moves, each up to 256.
    pub box_extents: [u32; 5],
    /// 32, 64 or 128, or 16 for no swizzle.
    pub swizzle_bytes: usize,
}

impl TensorMap {
    /// The 128 bytes that a kernel is passed.
    pub fn encode(&self) -> [u64; 16] {
        let mut words = [0; 16];
        words[..4].copy_from_slice(&[
            self.address,
            self.element_bytes as u64,
            self.rank as u64,
            self.swizzle_bytes as u64,
        ]);
        for axis in 0..5 {
            words[4 + axis] = self.extents[axis] << 16 | u64::from(self.box_extents[axis] as u16);
            words[9 + axis] = self.strides[axis];
        }
        words[14] = self.arithmetic as u64;
        words[15] = SIGNATURE;
        words
    }

    /// `None` unless the words are those of a map within the hardware's limits.
    pub(crate) fn decode(words: [u64; 16]) -> Option<Self> {
        let [
            address,
            element_bytes,
            rank,
            swizzle_bytes,
            ..,
            arithmetic,
            SIGNATURE,
        ] = words
        else {
            return None;
        };
        let map = Self {
            address,
            element_bytes: element_bytes as usize,
            arithmetic: *[Arithmetic::Integer, Arithmetic::Float, Arithmetic::Bfloat]
                .get(arithmetic as usize)?,
            rank: rank as usize,
            extents: std::array::from_fn(|axis| words[4 + axis] >> 16),
            strides: std::array::from_fn(|axis| words[9 + axis]),
            box_extents: std::array::from_fn(|axis| (words[4 + axis] as u16).into()),
            swizzle_bytes: swizzle_bytes as usize,
        };
        let row = u64::from(map.box_extents[0]).saturating_mul(element_bytes);
        let is_valid = matches!(
            (element_bytes, rank, swizzle_bytes),
            (1 | 2 | 4 | 8, 1..=5, 16 | 32 | 64 | 128)
        ) && (swizzle_bytes == 16 || row == swizzle_bytes)
            && (address | row).is_multiple_of(16)
            && map.strides[1..map.rank]
                .iter()
                .all(|stride| stride.is_multiple_of(16) && *stride < 1 << 40)
            && map.box_extents[..map.rank]
                .iter()
                .all(|extent| (1..=256).contains(extent));
        is_valid.then_some(map)
    }

    /// The type in which TMA adds to its elements, if it can.
    pub(crate) fn summand(&self) -> Option<Type> {
        Type::named(match (self.arithmetic, self.element_bytes) {
            (Arithmetic::Integer, 4) => "u32",
            (Arithmetic::Integer, 8) => "u64",
            (Arithmetic::Float, 2) => "f16",
            (Arithmetic::Float, 4) => "f32",
            (Arithmetic::Float, 8) => "f64",
            (Arithmetic::Bfloat, 2) => "bf16",
            _ => return None,
        })
    }
}

/// Where TMA and the tensor cores put the byte with this address in shared memory.
pub(crate) fn swizzled(address: u64, swizzle_bytes: usize) -> u64 {
    address ^ address >> 3 & (swizzle_bytes as u64 - 16)
}
