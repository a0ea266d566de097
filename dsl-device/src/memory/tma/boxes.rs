//! How a tile's layout falls into the *boxes* that one instruction moves.
#![allow(missing_docs)]

use crate::tiles::layout::{Layout, Leaf, Swizzle, Swizzled};
use warpsmith_macros::device;

/// How many modes a tensor map can have.
pub const MAX_RANK: usize = 5;
/// How long a box can be along one.
const MAX_EXTENT: usize = 256;
/// Each is an instruction of its own.
const MAX_BOXES: usize = 64;
/// More than any card's shared memory.
const MAX_TILE_BYTES: usize = 256 << 10;

/// A tile is a grid of boxes, each of which is compact, with the first axis varying fastest.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Boxes {
    pub axes: [BoxAxis; MAX_RANK],
    /// Of the tensor, and of the tile. The tile is 1 long in the modes that it lacks.
    pub rank: u8,
    pub tile_rank: u8,
    /// The bytes in a row of the swizzle, or 16 for none.
    pub row_bytes: u8,
    /// Among how many blocks each box is split, along the tile's last axis.
    pub parts: u8,
    /// Whether the map has two more axes, with which a kernel narrows mode 0.
    pub is_narrowable: bool,
}

#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BoxAxis {
    pub mode: u8,
    /// Of a box, before it is split.
    pub extent: u16,
    /// How many boxes there are along it, and how many elements apart.
    pub count: u8,
    pub step: u32,
}

impl Boxes {
    /// For a tensor with `rank` modes. An error completes "cannot copy such tiles, because".
    pub fn new(tile: &Swizzled, rank: usize, element_bytes: usize) -> Result<Self, String> {
        let row_bytes = tile.swizzle.row_bytes(element_bytes);
        let layout = &tile.layout;
        let tile_rank = layout.rank();
        if tile_rank > rank.min(MAX_RANK) {
            return Err("the tile has more modes than the tensor".into());
        } else if layout.size() == 0
            || layout
                .size()
                .max(layout.cosize())
                .saturating_mul(element_bytes)
                > MAX_TILE_BYTES
        {
            return Err(format!("a tile has from 1 to {MAX_TILE_BYTES} bytes"));
        } else if row_bytes == 0 {
            return Err(format!(
                "the hardware does not have that swizzle for elements of {element_bytes} bytes, \
                 and a swizzle counts elements, not bytes"
            ));
        }
        // Each mode's run within a box, and then its steps from box to box.
        let mut modes = [(0, Leaf::new(1, usize::MAX), Leaf::new(1, 0)); MAX_RANK];
        (0..)
            .zip(&mut modes)
            .for_each(|(index, mode)| mode.0 = index);
        for (mode, (_, run, boxes)) in layout.modes().zip(&mut modes) {
            match *mode.merged().leaves() {
                [] => {}
                [only] => *run = only,
                [first, second] => (*run, *boxes) = (first, second),
                _ => return Err(format!("its mode {mode} has more than two strides")),
            }
        }
        modes.sort_by_key(|(_, run, _)| run.stride);
        let last = modes
            .iter()
            .rposition(|(_, run, _)| run.extent > 1)
            .unwrap_or(0);
        let (_, run, boxes) = &mut modes[last];
        if run.extent > MAX_EXTENT && boxes.extent == 1 {
            let extent = (1..=MAX_EXTENT)
                .rfind(|extent| run.extent.is_multiple_of(*extent))
                .unwrap_or(1);
            (*boxes, run.extent) = (Leaf::new(run.extent / extent, extent * run.stride), extent);
        }
        let mut size = 1;
        let mut count = 1;
        for (mode, run, boxes) in &modes[..=last] {
            if run.stride != size {
                return Err(
                    "its rows are not packed end to end: swizzle them in place of padding".into(),
                );
            } else if run.extent > MAX_EXTENT {
                return Err(format!(
                    "it has {} in a row along mode {mode}, and can have {MAX_EXTENT}",
                    run.extent
                ));
            } else if !(boxes.stride * element_bytes).is_multiple_of(128) {
                return Err(format!(
                    "it takes several boxes along mode {mode}, which are not a multiple of 128 bytes apart: make that extent at most 256, or a multiple of it"
                ));
            }
            (size, count) = (size * run.extent, count * boxes.extent);
        }
        let row = modes[0].1.extent * element_bytes;
        if !row.is_multiple_of(16) {
            return Err(format!(
                "its rows have {row} bytes, which is not a multiple of 16: make them longer"
            ));
        } else if row_bytes > 16 && row != row_bytes {
            return Err(format!(
                "its rows have {row} bytes, and that swizzle is for {row_bytes}"
            ));
        } else if count > MAX_BOXES {
            return Err(format!(
                "it has {count} separate strips, and can have {MAX_BOXES}"
            ));
        }
        let axes = modes.map(|(mode, run, boxes)| BoxAxis {
            mode,
            extent: run.extent as u16,
            count: boxes.extent as u8,
            step: boxes.stride as u32,
        });
        Ok(Self {
            axes,
            rank: rank as u8,
            tile_rank: tile_rank as u8,
            row_bytes: row_bytes as u8,
            parts: 1,
            is_narrowable: false,
        })
    }

    /// Adds the axes for narrowing.
    pub fn allow_narrowing(&mut self) -> Result<(), String> {
        if self.axes[0].mode == 0 || usize::from(self.rank) + 2 > MAX_RANK {
            return Err("a map that can be narrowed has 2 or 3 modes, and is not contiguous along the first".into());
        }
        self.is_narrowable = true;
        Ok(())
    }

    /// The axis of mode 0, if that can be narrowed.
    pub fn narrowed_axis(&self) -> Option<usize> {
        self.axes
            .iter()
            .position(|axis| axis.mode == 0 && self.is_narrowable)
    }

    /// Shares each box among so many blocks.
    pub fn split(&mut self, parts: usize, element_bytes: usize) -> Result<(), String> {
        let last = self.last();
        let bytes = self.sizes().0 * element_bytes;
        let divides = |parts| {
            usize::from(self.axes[last].extent).is_multiple_of(parts)
                && bytes.is_multiple_of(parts * 128)
                && (last > 0 || self.row_bytes == 16)
        };
        if parts != 1 && !((2..=crate::cluster::MAX_SIZE).contains(&parts) && divides(parts)) {
            return Err(format!(
                "its rows cannot be split among {parts} blocks in multiples of 128 bytes"
            ));
        }
        self.parts = parts as u8;
        Ok(())
    }
}

#[device]
impl Boxes {
    /// The axis along which a box is split.
    pub fn last(&self) -> usize {
        let mut last = 0;
        #[unroll]
        for (index, axis) in self.axes.iter().enumerate() {
            last = if axis.extent > 1 { index } else { last };
        }
        last
    }

    /// How many elements a box has, and how many boxes there are.
    pub(super) fn sizes(&self) -> (usize, usize) {
        let mut size = 1;
        let mut count = 1;
        #[unroll]
        for axis in &self.axes {
            (size, count) = (
                size * usize::from(axis.extent),
                count * usize::from(axis.count),
            );
        }
        (size, count)
    }

    /// Whether a layout is the tile's, apart from its swizzle.
    pub(super) fn make_up(&self, layout: &Layout) -> bool {
        let mut is_alike = layout.rank() == usize::from(self.tile_rank);
        #[unroll]
        for (index, mode) in layout.modes().enumerate() {
            let own = mode.coalesced();
            let wanted = self.mode(index);
            is_alike &= own.len == wanted.len
                && own.leaves[0] == wanted.leaves[0]
                && own.leaves[1] == wanted.leaves[1];
        }
        is_alike
    }

    /// One mode of the tile's layout.
    pub(super) fn mode(&self, mode: usize) -> Layout {
        let mut layout = Layout::EMPTY;
        let mut stride = 1;
        #[unroll]
        for axis in &self.axes {
            if usize::from(axis.mode) == mode {
                layout.push(Leaf::new(axis.extent.into(), stride));
                layout.push(Leaf::new(axis.count.into(), axis.step as usize));
            }
            stride *= usize::from(axis.extent);
        }
        layout.coalesced()
    }

    pub(super) fn layout<T>(&self) -> Swizzled {
        let mut layout = Layout::EMPTY;
        #[unroll]
        for mode in 0..self.tile_rank {
            layout.append(&self.mode(mode.into()));
        }
        layout
            .enclosed()
            .swizzled(Swizzle::for_rows::<T>(self.row_bytes.into()))
    }
}
