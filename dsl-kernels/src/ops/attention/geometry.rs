//! The sizes of a problem, and the pieces that it is cut into.

use super::tiling::{KEYS, QUERIES, Tiling};
use std::ops::Range;
use warpsmith_core::Pod;
use warpsmith_device::layout::{IntoTuple, Tuple};
use warpsmith_device::tensor::Access;
use warpsmith_device::tma::TensorMap;
use warpsmith_macros::device;

/// No axis has more positions than this, so an `i32` holds the sum of three.
pub const MAX_LENGTH: usize = 1 << 29;

#[device]
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub sequences: u32,
    pub heads: u32,
    /// How many heads of queries share one of keys.
    pub group: u32,
    /// How many queries and keys each sequence has, or if they are packed, all together.
    pub lengths: [u32; 2],
    pub is_packed: bool,
    /// How many keys before and after its own a query sees, up to [`MAX_LENGTH`].
    pub window: [u32; 2],
    /// How many heads have their jobs mingled, with the longest first.
    pub section: u32,
}

#[device]
impl Geometry {
    /// The extent of the tensors' mode for the batch.
    pub fn batch(&self) -> u32 {
        if self.is_packed { 1 } else { self.sequences }
    }

    /// How many *slots* for tiles of this size there are along an axis, in one coordinate of the
    /// batch. Packed sequences each get one to spare, so that where one's first is follows from its
    /// start alone.
    pub fn slots(&self, axis: usize, size: usize) -> u32 {
        match self.is_packed {
            true => self.lengths[axis] / size as u32 + self.sequences,
            false => self.lengths[axis].div_ceil(size as u32),
        }
    }

    /// How many words the survey has for each tile along the outer axis. They are a ring, which
    /// holds those that the window lets that tile meet.
    pub fn survey_words(&self, tiling: Tiling) -> u32 {
        let [outer, inner] = [tiling.outer, 1 - tiling.outer];
        let per_word = 32 * tiling.tile[inner] as u32;
        let met = self.window[0] + self.window[1] + tiling.tile[outer] as u32 + per_word;
        met.min(self.lengths[inner])
            .div_ceil(per_word)
            .next_power_of_two()
    }
}

#[device(pod)]
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sequence {
    pub number: u32,
    /// Its coordinate along the tensors' mode for the batch.
    pub batch: u32,
    /// Where its queries and its keys are, along their own modes.
    pub starts: [u32; 2],
    pub lengths: [u32; 2],
}

#[device]
impl Sequence {
    /// Its queries or its keys, in the tensors.
    pub fn rows(&self, axis: usize) -> Range<usize> {
        self.starts[axis] as usize..(self.starts[axis] + self.lengths[axis]) as usize
    }

    /// How many more keys than queries it has. The last query's own key is the last.
    pub fn shift(&self) -> i32 {
        self.lengths[KEYS] as i32 - self.lengths[QUERIES] as i32
    }

    /// The keys that are in a query's window, or the queries in whose window a key is.
    pub fn reach(&self, window: [u32; 2], axis: usize, position: u32) -> Range<i32> {
        let own = position as i32
            + if axis == QUERIES {
                self.shift()
            } else {
                -self.shift()
            };
        let end = own + window[1 - axis] as i32 + 1;
        (own - window[axis] as i32).max(0)..end.min(self.lengths[1 - axis] as i32)
    }
}

/// A tile of scores. A *job* is all those of one head with the same index along the outer axis.
#[device(pod)]
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct Tile {
    pub sequence: Sequence,
    /// The head of its queries, and that of its keys.
    pub heads: [u32; 2],
    /// Which tile it is, along each axis.
    pub index: [u32; 2],
    pub flags: u32,
    /// In the backward pass, which of the head's columns its job has.
    pub part: u32,
}

/// The window, or an end of the sequence, hides some of a tile's scores.
pub const CUT: u32 = 1;
/// The mask function does.
pub const MASKED: u32 = 2;
/// It is the last of its job.
pub const LAST: u32 = 4;
/// It only tells that there are no more jobs.
pub const END: u32 = 8;

#[device]
impl Tile {
    /// A tile of an empty sequence.
    pub const EMPTY: Self = Self {
        sequence: Sequence {
            number: 0,
            batch: 0,
            starts: [0; 2],
            lengths: [0; 2],
        },
        heads: [0; 2],
        index: [0; 2],
        flags: 0,
        part: 0,
    };

    /// The map and the index for a tile of its sequence's and its head's queries or keys. The map
    /// is of (row, column, head, batch), or for packed sequences has no batch.
    pub fn in_map<'a, T: Pod, A: Access>(
        &self,
        map: TensorMap<'a, T, A>,
        axis: usize,
        (row, column): (usize, usize),
    ) -> (TensorMap<'a, T, A>, Tuple) {
        let head = self.heads[axis] as usize;
        match map.tensor().shape().rank() {
            3 => (
                map.narrow(self.sequence.rows(axis)),
                (row, column, head).into_tuple(),
            ),
            _ => (
                map,
                (row, column, head, self.sequence.batch as usize).into_tuple(),
            ),
        }
    }

    /// The one tile of a job that has none to do, in which every score is hidden.
    pub fn without_keys(mut self) -> Self {
        self.sequence.lengths[KEYS] = 0;
        self.flags |= CUT | LAST;
        self
    }
}
