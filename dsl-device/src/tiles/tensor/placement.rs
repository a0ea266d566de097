//! The rows and columns that a thread's values have in a tile.

use super::Partition;
use crate::tiles::layout::{Layout, Leaf, MAX_LEAVES, Tuple, is};
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

/// How many values a [`Fragment`](super::Fragment) can have, which is about as many registers as a
/// thread can.
pub const MAX_FRAGMENT_LEN: usize = 256;

pub const ROWS: usize = 0;
pub const COLUMNS: usize = 1;
/// The `form` of values that have both a row and a column.
pub const MATRIX: usize = 2;
const NOWHERE: usize = 3;

/// A partition of a matrix, with each of its leaves along one axis.
#[device]
#[derive(Clone, Copy)]
pub struct Placement {
    /// Both are flat. Each leaf steps by its stride along its `axis`: [`ROWS`] or [`COLUMNS`].
    pub threads: Layout,
    pub values: Layout,
    /// How many rows and columns the partition's repeats cover, and how many of those the tile has.
    pub extents: [usize; 2],
    pub sizes: [usize; 2],
    /// [`MATRIX`], or for a *line* with one value for each row or column, that axis. It is a number
    /// so that it can become dynamic where paths meet.
    pub form: usize,
    pub thread: usize,
}

/// Cuts the leaves of a mode, whose strides count elements of a column-major tile, where they go
/// from rows to columns. It has a flaw if one cannot be cut.
#[device]
fn by_axes(mode: &Layout, rows: usize) -> Layout {
    let mut cut = Layout::EMPTY;
    #[unroll]
    for leaf in mode.leaves() {
        let down = match leaf.stride {
            0 => leaf.extent,
            stride if stride.is_multiple_of(rows) => 1,
            stride => leaf.extent.min(rows.div_ceil(stride)),
        };
        let across = leaf.extent / down.max(1);
        let step = down * leaf.stride;
        cut.flaw |=
            usize::from(down * across != leaf.extent || across > 1 && !step.is_multiple_of(rows));
        push(&mut cut, down, leaf.stride, ROWS);
        push(&mut cut, across, step / rows, COLUMNS);
    }
    cut
}

/// Adds a leaf, unless it has only one coordinate. It joins the last if it carries on from that.
#[device]
fn push(layout: &mut Layout, extent: usize, stride: usize, axis: usize) {
    let last = layout.leaves[layout.len.saturating_sub(1)];
    if layout.len > 0 && last.axis == axis && last.extent * last.stride == stride {
        layout.leaves[layout.len - 1].extent *= extent;
    } else if extent > 1 && layout.len == MAX_LEAVES {
        layout.flaw = 1;
    } else if extent > 1 {
        layout.push(Leaf {
            axis,
            ..Leaf::new(extent, stride)
        });
    }
}

/// How far along an axis the last coordinate is.
#[device]
fn reach(layout: &Layout, axis: usize) -> usize {
    let mut reach = 0;
    #[unroll]
    for leaf in layout.leaves() {
        reach += usize::from(leaf.axis == axis) * (leaf.extent - 1) * leaf.stride;
    }
    reach
}

/// The placement of the first thread's values in a fragment of this shape.
#[device]
fn first_thread(partition: &Partition, shape: &Tuple) -> Placement {
    let tile = partition.tile_shape();
    if !intrinsics::is_known((*partition, *shape)) || tile.rank() > 2 || tile.size() == 0 {
        return Placement::NOWHERE;
    }
    let rows = tile.mode(0).size();
    let mut extents = [rows, tile.size() / rows];
    let threads = by_axes(&partition.layout().mode(0), rows);
    let mut values = by_axes(&partition.layout().mode(1), rows);
    let is_inside = reach(&threads, ROWS) + reach(&values, ROWS) < rows;
    // After a thread's values in the partition's tile come that tile's repeats.
    #[unroll]
    for (axis, extent) in extents[..tile.rank().min(shape.rank() - 1)]
        .iter_mut()
        .enumerate()
    {
        let repeats = shape.mode(axis + 1).size();
        push(&mut values, repeats, *extent, axis);
        *extent *= repeats;
    }
    if threads.flaw | values.flaw != 0 || !is_inside || values.size() != shape.size() {
        return Placement::NOWHERE;
    }
    Placement {
        threads,
        values,
        extents,
        sizes: extents,
        form: MATRIX,
        thread: 0,
    }
}

/// For each of the values, which of the thread's rows or columns it is in.
#[device]
pub fn line_indices(values: &Layout, axis: usize) -> [usize; MAX_FRAGMENT_LEN] {
    let mut indices = [0; MAX_FRAGMENT_LEN];
    let mut len = 1;
    let mut lines = 1;
    #[unroll]
    for leaf in values.leaves() {
        let step = if leaf.axis == axis { lines } else { 0 };
        #[unroll]
        for index in len..len * leaf.extent {
            indices[index] = indices[index - len] + step;
        }
        len *= leaf.extent;
        lines *= if leaf.axis == axis { leaf.extent } else { 1 };
    }
    indices
}

/// How far along an axis an index is.
#[device]
pub fn offset(layout: &Layout, index: usize, axis: usize) -> u32 {
    let mut offset = 0;
    layout.split(index, &mut |leaf, digit| {
        if leaf.axis == axis {
            offset += digit as u32 * leaf.stride as u32;
        }
    });
    offset
}

/// The leaves along an axis. With `keeps_others` the others stay too, with a stride of 0.
#[device]
fn along(layout: &Layout, axis: usize, keeps_others: bool) -> Layout {
    let mut along = Layout::EMPTY;
    #[unroll]
    for leaf in layout.leaves() {
        if leaf.axis == axis || keeps_others {
            push(
                &mut along,
                leaf.extent,
                usize::from(leaf.axis == axis) * leaf.stride,
                axis,
            );
        }
    }
    along
}

#[device]
impl Placement {
    /// That of values which the user has put in order.
    pub const NOWHERE: Self = Self {
        threads: Layout::EMPTY,
        values: Layout::EMPTY,
        extents: [0; 2],
        sizes: [0; 2],
        form: NOWHERE,
        thread: 0,
    };

    /// That of a thread's values of a partition, in a fragment of this shape.
    pub fn new(partition: &Partition, shape: &Tuple, thread: usize) -> Self {
        Self {
            thread,
            ..first_thread(partition, shape)
        }
    }

    /// Whether it is known where the values are.
    pub fn is_known(&self) -> bool {
        is(self.form != NOWHERE) && intrinsics::is_known((self.threads, self.values, self.extents))
    }

    /// Refuses the kernel unless it is.
    pub fn required(&self) -> Self {
        intrinsics::require(
            self.is_known(),
            "this fragment does not know its rows and columns\n  \
             help: get it from a product, or from a `TiledCopy` whose partition has two modes; one that a loop or an `if` \
             changes must start with the places that it ends with",
        );
        *self
    }

    /// Whether the values are in the same places as another's.
    pub fn is_like(&self, other: &Self) -> bool {
        self.form == other.form && self.threads == other.threads && self.values == other.values
    }

    /// That of one value for each of the thread's own rows or columns.
    pub fn folded(&self, axis: usize) -> Self {
        intrinsics::require(
            self.required().form != 1 - axis,
            "this fragment has a value for each row and no columns, or for each column and no rows",
        );
        Self {
            values: along(&self.values, axis, false),
            ..*self
        }
    }

    /// That of one value for each row or column, which all the threads that have a part of it hold.
    pub fn line(&self, axis: usize) -> Self {
        Self {
            form: axis,
            threads: along(&self.threads, axis, true),
            ..self.folded(axis)
        }
    }

    /// The row or column of each value of [`Self::line`].
    pub fn coordinates(&self, axis: usize) -> [u32; MAX_FRAGMENT_LEN] {
        let values = along(&self.required().values, axis, false);
        let first = offset(&self.threads, self.thread, axis);
        let mut coordinates = [0; MAX_FRAGMENT_LEN];
        #[unroll]
        for (index, coordinate) in coordinates[..values.size()].iter_mut().enumerate() {
            *coordinate = first + offset(&values, index, axis);
        }
        coordinates
    }

    /// Whether this thread is the first of those that hold the same values.
    pub fn is_first_holder(&self) -> bool {
        let mut is_first = self.thread < self.threads.size();
        self.threads.split(self.thread, &mut |leaf, digit| {
            is_first &= leaf.stride != 0 || digit == 0
        });
        is_first
    }

    /// The partition of a vector that gives each thread its values of a line.
    pub fn line_partition(&self) -> Partition {
        let mode = |layout: &Layout| layout.map(|leaf| Leaf { axis: 0, ..leaf }).closed();
        Partition::from_layout(
            self.extents[self.form],
            mode(&self.threads).pair(&mode(&self.values)),
        )
    }
}
