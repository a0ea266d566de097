//! What a fragment does by the row and the column of each value.

use super::fragment::REGROUPED;
use super::placement::{COLUMNS, MATRIX, Placement, ROWS, line_indices, offset};
use super::{Access, Fragment, Tensor, TensorMut, TiledCopy};
use crate::tiles::layout::Layout;
use std::ops::Range;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::device;

/// Whether each of a layout's strides passes all that those before it span.
#[device]
fn is_ascending(layout: &Layout) -> bool {
    let mut span = 0;
    let mut is_ascending = true;
    #[unroll]
    for leaf in layout.leaves() {
        is_ascending &= leaf.stride > span;
        span += (leaf.extent - 1) * leaf.stride;
    }
    is_ascending
}

/// How many of the offsets of an ascending layout are below `limit`.
#[device]
fn count_below(layout: &Layout, limit: u32) -> u32 {
    let mut rest = limit;
    let mut count = 0;
    let mut place = layout.size() as u32;
    #[unroll]
    for leaf in layout.leaves().iter().rev() {
        let (extent, stride) = (leaf.extent as u32, leaf.stride as u32);
        place /= extent;
        // A coordinate of the first leaf has only one offset.
        let digit = if place == 1 {
            rest.div_ceil(stride)
        } else {
            rest / stride
        };
        count += digit.min(extent) * place;
        rest = if digit < extent { rest % stride } else { 0 };
    }
    if layout.size() == 1 {
        limit.min(1)
    } else {
        count
    }
}

/// One of the words of a number whose lowest `count` bits are set.
#[device]
fn low_bits(count: u32, word: usize) -> u32 {
    !(u64::MAX << count.saturating_sub(32 * word as u32).min(32)) as u32
}

#[device]
impl<T: Pod> Fragment<T> {
    /// The (row, column) in its tile of the value with this known index.
    ///
    /// A fragment knows that if it came from a product or from a [`TiledCopy`] of a matrix, or was
    /// computed from one that did. A kernel that asks any other is refused, here and in the methods
    /// below.
    #[doc(alias("make_identity_tensor"))]
    pub fn coordinate(&self, index: usize) -> (usize, usize) {
        let Placement {
            threads,
            values,
            thread,
            ..
        } = self.placement.required();
        let len = self.values().len();
        intrinsics::check_early(|| {
            assert!(
                index < len,
                "a fragment of {len} values has none at {index}"
            )
        });
        let along = |axis| (offset(&threads, thread, axis) + offset(&values, index, axis)) as usize;
        (along(ROWS), along(COLUMNS))
    }

    /// Like [`Self::map`], with each value's (row, column) too.
    pub fn map_indexed<U: Pod>(
        &self,
        mut function: impl FnMut((usize, usize), T) -> U,
    ) -> Fragment<U> {
        let placement = self.placement.required();
        let rows = placement.coordinates(ROWS);
        let columns = placement.coordinates(COLUMNS);
        let in_row = line_indices(&placement.values, ROWS);
        let in_column = line_indices(&placement.values, COLUMNS);
        self.map_by_index(|index, value| {
            function(
                (
                    rows[in_row[index]] as usize,
                    columns[in_column[index]] as usize,
                ),
                value,
            )
        })
    }

    /// The same fragment, with `fill` wherever `keeps` is false of the (row, column).
    pub fn mask(&self, fill: T, mut keeps: impl FnMut((usize, usize)) -> bool) -> Self {
        self.map_indexed(|place, value| if keeps(place) { value } else { fill })
    }

    /// Like [`Self::mask`], where each row keeps one range of columns, as under a causal mask or a
    /// sliding window. It costs less, since it compares nothing for each value.
    pub fn keep_columns(&self, fill: T, columns: impl Fn(usize) -> Range<usize>) -> Self {
        let placement = self.placement.required();
        let along_row = placement.folded(COLUMNS).values;
        if !is_ascending(&along_row) {
            return self.mask(fill, |(row, column)| columns(row).contains(&column));
        }
        let first = offset(&placement.threads, placement.thread, COLUMNS);
        let below = |column: usize| {
            let column = column.min(placement.extents[COLUMNS]) as u32;
            count_below(&along_row, column.saturating_sub(first))
        };
        // A bit for each of the thread's columns, in words for each of its rows.
        let words = along_row.size().div_ceil(32);
        let mut kept = [0; super::MAX_FRAGMENT_LEN];
        let rows = placement.coordinates(ROWS);
        #[unroll]
        for (index, row) in rows[..placement.folded(ROWS).values.size()]
            .iter()
            .enumerate()
        {
            let Range { start, end } = columns(*row as usize);
            let (start, end) = (below(start), below(end));
            #[unroll]
            for word in 0..words {
                kept[index * words + word] = low_bits(end, word) & !low_bits(start, word);
            }
        }
        let in_row = line_indices(&placement.values, ROWS);
        let in_column = line_indices(&placement.values, COLUMNS);
        self.map_by_index(|index, value| {
            let bit = in_column[index];
            if kept[in_row[index] * words + bit / 32] & 1 << (bit % 32) != 0 {
                value
            } else {
                fill
            }
        })
    }

    /// A *line* with `value` for each of its rows.
    ///
    /// A line has one value for each row, or for each column, and every thread holds those of its
    /// own. The operators, [`Self::zip_with`] and [`Self::accumulate`] broadcast it along the rows
    /// or columns of any fragment whose threads have the same ones.
    pub fn per_row<U: Pod>(&self, value: U) -> Fragment<U> {
        Fragment::placed(self.placement.line(ROWS), value)
    }

    /// A [line](Self::per_row) with `value` for each of its columns.
    pub fn per_column<U: Pod>(&self, value: U) -> Fragment<U> {
        Fragment::placed(self.placement.line(COLUMNS), value)
    }

    /// Reads a [line](Self::per_row) with a vector's element for each of its rows, or with `absent`
    /// where that has none.
    pub fn load_per_row<U: Pod, A: Access>(&self, vector: Tensor<U, A>, absent: U) -> Fragment<U> {
        Fragment::load_line(self.placement.line(ROWS), vector, absent)
    }

    /// Like [`Self::load_per_row`], for each of its columns, as a bias is.
    pub fn load_per_column<U: Pod, A: Access>(
        &self,
        vector: Tensor<U, A>,
        absent: U,
    ) -> Fragment<U> {
        Fragment::load_line(self.placement.line(COLUMNS), vector, absent)
    }

    pub(super) fn load_line<A: Access>(
        placement: Placement,
        vector: Tensor<T, A>,
        absent: T,
    ) -> Self {
        let copy = TiledCopy::new(placement.line_partition()).for_thread(placement.thread);
        let loaded = copy.load_or(vector.tile(placement.extents[placement.form], 0), absent);
        let mut line = Self::placed(placement, absent);
        line.values = loaded.values;
        line
    }

    /// Writes a [line](Self::per_row) to the start of a vector. Only one of the threads that hold a
    /// value writes it.
    pub fn store_line(&self, vector: TensorMut<T>) {
        let placement = self.placement.required();
        intrinsics::require(
            placement.form != MATRIX,
            "only a line can be stored in a vector\n  help: get one from `reduce_rows` or `reduce_columns`",
        );
        if placement.is_first_holder() {
            let copy = TiledCopy::new(placement.line_partition()).for_thread(placement.thread);
            let own = vector.tile(placement.sizes[placement.form], 0);
            copy.store(own.tile(placement.extents[placement.form], 0), self);
        }
    }

    /// A fragment with one value throughout, which follows no partition of a whole tile.
    pub(super) fn placed(placement: Placement, value: T) -> Self {
        let mut fragment = Self::filled(placement.values.size(), value);
        fragment.placement = placement;
        fragment.partition = REGROUPED;
        fragment
    }

    /// Refuses to combine into a line what differs among the threads that hold it.
    pub(super) fn require_room_for<U: Pod>(&self, other: &Fragment<U>) {
        intrinsics::require(
            !self.placement.is_known()
                || !other.placement.is_known()
                || self.placement.form == MATRIX
                || other.placement.form != MATRIX,
            "a line has one value for each whole row or column, so only a line can be combined into it\n  \
             help: reduce the other first, or start a total of `fold_rows` from a `fold_rows`",
        );
    }

    /// If it is a line and the other is a matrix, the value for each of the other's. Otherwise it
    /// stays as it is.
    pub(super) fn broadcast_to<U: Pod>(&self, other: &Fragment<U>) -> Self {
        let line = self.placement;
        if !line.is_known() || line.form == MATRIX || !other.placement.is_known() {
            return *self;
        }
        intrinsics::require(
            other.placement.form != 1 - line.form && other.placement.line(line.form).is_like(&line),
            "these two fragments do not give each thread the same rows, or the same columns\n  \
             help: pass the line through shared memory, with `store_line` and `load_per_row` or `load_per_column`",
        );
        let indices = line_indices(&other.placement.values, line.form);
        let mut spread = Self::filled(other.shape(), self.values[0]);
        spread.placement = other.placement;
        spread.partition = other.partition;
        spread.present = other.present;
        #[unroll]
        for index in 0..other.values().len() {
            spread.values[index] = self.values[indices[index]];
            spread.present[index] &= self.present[indices[index]];
        }
        spread
    }
}
