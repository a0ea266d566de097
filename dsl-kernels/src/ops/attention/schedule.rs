//! Which tiles of the scores are computed, and in what order.

use super::functions::Mask;
use super::geometry::{CUT, Geometry, LAST, MASKED, Sequence, Tile};
use super::tiling::{KEYS, QUERIES, Tiling};
use std::ops::Range;
use warpsmith_core::Pod;
use warpsmith_device::tensor::{Access, Tensor};
use warpsmith_macros::device;

/// For each of 32 tiles along the inner axis, a bit that says whether the mask function keeps some
/// of its scores, and one that says whether it hides some.
pub type Surveyed = [u32; 2];

#[device]
#[derive(Clone, Copy)]
pub struct Schedule<'a> {
    pub geometry: Geometry,
    pub tiling: Tiling,
    /// Of packed sequences' queries and keys.
    starts: [&'a [u32]; 2],
    /// Empty unless there is a mask function.
    survey: &'a [Surveyed],
    has_survey: bool,
    /// Whether one sequence's survey serves for all.
    shares_survey: bool,
}

/// By a divisor that is never 0, which saves the check.
#[device]
pub fn divide(number: u32, divisor: u32) -> (u32, u32) {
    (number / divisor.max(1), number % divisor.max(1))
}

#[device]
impl<'a> Schedule<'a> {
    pub fn new<M: Mask>(
        geometry: Geometry,
        tiling: Tiling,
        starts: [&'a [u32]; 2],
        survey: &'a [Surveyed],
    ) -> Self {
        // The tiling's is known when the kernel is compiled.
        let geometry = Geometry {
            is_packed: tiling.is_packed,
            ..geometry
        };
        let shares_survey = !M::HAS_BUFFER && !geometry.is_packed;
        Self {
            geometry,
            tiling,
            starts,
            survey,
            has_survey: M::IS_GIVEN,
            shares_survey,
        }
    }

    fn size(&self, axis: usize) -> u32 {
        self.tiling.tile[axis] as u32
    }

    /// How many slots there are along an axis, in one coordinate of the batch.
    pub fn slots(&self, axis: usize) -> u32 {
        self.geometry.slots(axis, self.tiling.tile[axis])
    }

    /// Where a packed sequence starts. It is inside the tensors, whatever the list says.
    fn start(&self, axis: usize, sequence: u32) -> u32 {
        let start = self.starts[axis].get(sequence as usize).copied();
        start.unwrap_or(0).min(self.geometry.lengths[axis])
    }

    /// A tile in this slot along an axis, unless that is a spare one.
    pub fn in_slot(&self, axis: usize, batch: u32, slot: u32) -> Option<Tile> {
        let mut tile = Tile::EMPTY;
        tile.sequence = Sequence {
            number: batch,
            batch,
            starts: [0; 2],
            lengths: self.geometry.lengths,
        };
        tile.index[axis] = slot;
        if self.geometry.is_packed {
            let first_slot = |sequence| self.start(axis, sequence) / self.size(axis) + sequence;
            let mut among = 0..self.geometry.sequences;
            while among.end - among.start > 1 {
                let middle = (among.start + among.end) / 2;
                among = if first_slot(middle) <= slot {
                    middle..among.end
                } else {
                    among.start..middle
                };
            }
            let number = among.start;
            let starts = [QUERIES, KEYS].map(|axis| self.start(axis, number));
            let lengths = [QUERIES, KEYS]
                .map(|axis| self.start(axis, number + 1).saturating_sub(starts[axis]));
            tile.sequence = Sequence {
                number,
                batch,
                starts,
                lengths,
            };
            tile.index[axis] = slot.wrapping_sub(first_slot(number));
        }
        (tile.index[axis] < tile.sequence.lengths[axis].div_ceil(self.size(axis))).then_some(tile)
    }

    /// The slot of a sequence's tile along an axis, among those of the whole batch.
    pub fn slot(&self, sequence: &Sequence, axis: usize, index: u32) -> usize {
        let first = match self.geometry.is_packed {
            true => sequence.starts[axis] / self.size(axis) + sequence.number,
            false => sequence.batch * self.slots(axis),
        };
        (first + index) as usize
    }

    /// How many jobs there are, with so many heads.
    pub fn job_count(&self, heads: u32) -> u32 {
        self.slots(self.tiling.outer) * self.geometry.batch() * heads
    }

    /// The job with this number, unless its slot is a spare one.
    ///
    /// They go through the heads a section at a time, whose keys stay in L2. In each, those that a
    /// causal mask leaves the most to do come first.
    pub fn job(&self, number: u32, heads: u32) -> Option<Tile> {
        let outer = self.tiling.outer;
        let slots = self.slots(outer);
        let (section, within) = divide(number, self.geometry.section * slots);
        let first = section * self.geometry.section;
        let (rank, head) = divide(
            within,
            self.geometry
                .section
                .min(self.geometry.batch() * heads - first),
        );
        let (batch, head) = divide(first + head, heads);
        let mut job = self.in_slot(
            outer,
            batch,
            if outer == QUERIES {
                slots - 1 - rank
            } else {
                rank
            },
        )?;
        job.heads = [head, divide(head, self.geometry.group).0];
        Some(job)
    }

    /// The first and the last position that a tile has along an axis, in its sequence.
    pub fn ends(&self, tile: &Tile, axis: usize) -> [u32; 2] {
        let first = tile.index[axis] * self.size(axis);
        [
            first,
            (first + self.size(axis))
                .min(tile.sequence.lengths[axis])
                .saturating_sub(1),
        ]
    }

    /// The tiles along the other axis that the window lets a tile's queries, or its keys, meet.
    pub fn met(&self, tile: &Tile, axis: usize) -> Range<u32> {
        let [first, last] = self
            .ends(tile, axis)
            .map(|at| tile.sequence.reach(self.geometry.window, axis, at));
        if first.start >= last.end {
            return 0..0;
        }
        first.start as u32 / self.size(1 - axis)..(last.end as u32).div_ceil(self.size(1 - axis))
    }

    /// Whether the window or the end of the keys hides some of a tile's scores. Nothing comes of
    /// queries past the end.
    fn is_cut(&self, tile: &Tile) -> bool {
        let [first, last] = self
            .ends(tile, QUERIES)
            .map(|at| tile.sequence.reach(self.geometry.window, QUERIES, at));
        let key = (tile.index[KEYS] * self.size(KEYS)) as i32;
        last.start > key || first.end < key + self.size(KEYS) as i32
    }

    /// Where the survey has a word of one of its rows.
    pub fn place_in_survey(&self, row: usize, word: u32) -> usize {
        let words = self.geometry.survey_words(self.tiling);
        row * words as usize + (word & (words - 1)) as usize
    }

    /// The word of the survey that has the tile with these indices along the outer and the inner
    /// axis.
    fn surveyed(&self, sequence: &Sequence, outer: u32, inner: u32) -> Surveyed {
        if !self.has_survey {
            return [u32::MAX, 0];
        }
        let row = if self.shares_survey {
            outer as usize
        } else {
            self.slot(sequence, self.tiling.outer, outer)
        };
        self.survey
            .get(self.place_in_survey(row, inner / 32))
            .copied()
            .unwrap_or([0; 2])
    }

    /// Whether a tile that the window leaves is computed.
    pub fn is_computed(&self, sequence: &Sequence, outer: u32, inner: u32) -> bool {
        !self.has_survey || self.surveyed(sequence, outer, inner)[0] >> (inner % 32) & 1 == 1
    }

    /// The last of a job's tiles among these that is computed.
    fn last_among(&self, job: &Tile, mut among: Range<u32>) -> Option<u32> {
        while among.start < among.end {
            let last = among.end - 1;
            if !self.has_survey {
                return Some(last);
            }
            let kept = self.surveyed(&job.sequence, job.index[self.tiling.outer], last)[0]
                << (31 - last % 32);
            if kept != 0 {
                return Some(last - kept.leading_zeros());
            }
            among.end = last / 32 * 32;
        }
        None
    }

    /// A job's tiles that have a score which is not hidden, from the last to the first.
    pub fn tiles(&self, job: Tile) -> Tiles<'a> {
        let met = self.met(&job, self.tiling.outer);
        Tiles {
            schedule: *self,
            job,
            first: met.start,
            next: self.last_among(&job, met),
        }
    }

    /// A tile's queries or keys, in a tensor of (row, column, head, batch).
    pub fn rows_of<'b, T: Pod, A: Access>(
        &self,
        tensor: Tensor<'b, T, A>,
        tile: &Tile,
        axis: usize,
    ) -> Tensor<'b, T, A> {
        self.head_of(tensor, tile, axis)
            .tile(self.tiling.shape(axis), (tile.index[axis] as usize, 0))
    }

    /// All the queries or keys of its sequence and its head.
    pub fn head_of<'b, T: Pod, A: Access>(
        &self,
        tensor: Tensor<'b, T, A>,
        tile: &Tile,
        axis: usize,
    ) -> Tensor<'b, T, A> {
        let head = tensor.slice((
            ..,
            ..,
            tile.heads[axis] as usize,
            tile.sequence.batch as usize,
        ));
        if self.tiling.is_packed {
            head.narrow(0, tile.sequence.rows(axis))
        } else {
            head
        }
    }
}

#[device]
#[derive(Clone)]
pub struct Tiles<'a> {
    schedule: Schedule<'a>,
    pub job: Tile,
    first: u32,
    next: Option<u32>,
}

#[device]
impl Iterator for Tiles<'_> {
    type Item = Tile;

    fn next(&mut self) -> Option<Tile> {
        let index = self.next?;
        let schedule = &self.schedule;
        let outer = schedule.tiling.outer;
        self.next = schedule.last_among(&self.job, self.first..index);
        let mut tile = self.job;
        tile.index[1 - outer] = index;
        let hidden =
            schedule.surveyed(&tile.sequence, tile.index[outer], index)[1] >> (index % 32) & 1;
        tile.flags = (CUT * u32::from(schedule.is_cut(&tile)))
            | (MASKED * hidden)
            | (LAST * u32::from(self.next.is_none()));
        Some(tile)
    }
}
