//! Reducing a fragment along its rows or its columns.

use super::placement::{COLUMNS, Placement, ROWS, line_indices};
use super::{Fragment, TensorMut};
use crate::sync_threads;
use crate::threads::{block, warp};
use crate::tiles::layout::Layout;
use warpsmith_core::Pod;
use warpsmith_macros::device;

/// How the threads that have parts of one row or column meet.
#[device]
struct Sharers {
    /// The bits in which the lanes of one warp's differ.
    lanes: usize,
    /// How many such groups of lanes there are, and which this thread's is.
    groups: usize,
    group: usize,
    /// Whether this thread speaks for its group.
    is_speaker: bool,
}

#[device]
impl Sharers {
    fn of(
        Placement {
            threads, thread, ..
        }: Placement,
        kept: usize,
    ) -> Self {
        let mut sharers = Self {
            lanes: 0,
            groups: 1,
            group: 0,
            is_speaker: true,
        };
        let mut place = 1usize;
        threads.split(thread, &mut |leaf, digit| {
            if leaf.stride == 0 {
                sharers.is_speaker &= digit == 0;
            } else if leaf.axis != kept {
                let room = if place.is_power_of_two() {
                    warp::SIZE.div_ceil(place)
                } else {
                    1
                };
                let inside = 1 << (leaf.extent | room).trailing_zeros();
                sharers.lanes |= (inside - 1) * place;
                sharers.is_speaker &= digit.is_multiple_of(inside);
                sharers.group += digit / inside * sharers.groups;
                sharers.groups *= leaf.extent / inside;
            }
            place *= leaf.extent;
        });
        sharers
    }
}

#[device]
impl<T: Pod> Fragment<T> {
    /// Combines `first` with each of this thread's values in a row, for each of its rows.
    ///
    /// No thread waits for another, so a loop can keep running totals in the result, and leave
    /// [`Self::reduce_rows`] until its end.
    pub fn fold_rows<U: Pod>(&self, first: U, combine: impl FnMut(U, T) -> U) -> Fragment<U> {
        self.fold_lines(ROWS, first, combine)
    }

    /// Like [`Self::fold_rows`], for each of its columns.
    pub fn fold_columns<U: Pod>(&self, first: U, combine: impl FnMut(U, T) -> U) -> Fragment<U> {
        self.fold_lines(COLUMNS, first, combine)
    }

    /// Combines the values of each whole row, and gives a [line](Self::per_row) of the results.
    ///
    /// `combine` must be associative and commute, and `identity` must change nothing under it.
    /// Every thread of the partition calls it. Threads in one warp exchange their parts by
    /// shuffles. If a row spans warps, it takes shared memory and two [`sync_threads`].
    ///
    /// # Panics
    /// If the partition's threads are not in the order of their lanes, or a row spans warps and
    /// they are not the whole block.
    pub fn reduce_rows(&self, identity: T, combine: impl Fn(T, T) -> T) -> Self {
        self.reduce_lines(ROWS, identity, combine)
    }

    /// Like [`Self::reduce_rows`], for each whole column.
    pub fn reduce_columns(&self, identity: T, combine: impl Fn(T, T) -> T) -> Self {
        self.reduce_lines(COLUMNS, identity, combine)
    }

    fn fold_lines<U: Pod>(
        &self,
        kept: usize,
        first: U,
        mut combine: impl FnMut(U, T) -> U,
    ) -> Fragment<U> {
        let mut folded = Fragment::placed(self.placement.folded(kept), first);
        let lines = line_indices(&self.placement.values, kept);
        #[unroll]
        for index in 0..self.values().len() {
            if self.present[index] {
                let total = &mut folded.values[lines[index]];
                *total = combine(*total, self.values[index]);
            }
        }
        folded
    }

    fn reduce_lines(&self, kept: usize, identity: T, combine: impl Fn(T, T) -> T) -> Self {
        let placement = self.placement.required();
        let sharers = Sharers::of(placement, kept);
        let mut line = self.fold_lines(kept, identity, &combine);
        line.placement = placement.line(kept);
        assert!(
            sharers.lanes == 0 || placement.thread % warp::SIZE == warp::lane(),
            "a reduction needs the partition's threads in the order of their lanes"
        );
        #[unroll]
        for bit in [1, 2, 4, 8, 16] {
            if sharers.lanes & bit != 0 {
                line = line.map(|own| combine(own, warp::shuffle_xor(own, bit)));
            }
        }
        if sharers.groups == 1 {
            return line;
        }
        let threads = placement.threads.size();
        assert!(
            block::thread_count() == threads,
            "a reduction across warps needs the whole block, and the partition has {threads} of its threads"
        );
        let parts = TensorMut::shared(Layout::column_major((
            placement.extents[kept],
            sharers.groups,
        )));
        if sharers.is_speaker {
            let copy = super::TiledCopy::new(line.placement.line_partition());
            copy.for_thread(placement.thread)
                .store(parts.slice((.., sharers.group)), &line);
        }
        sync_threads();
        let part =
            |group: usize| Self::load_line(line.placement, parts.slice((.., group)), identity);
        let mut all = part(0);
        for group in 1..sharers.groups {
            all.accumulate(&part(group), &combine);
        }
        sync_threads();
        all
    }
}
