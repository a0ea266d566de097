//! Which thread has which elements of a tile.

use crate::tiles::layout::{IntoTuple, Layout, Tuple};
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

/// A tile's shape, and a *thread-value layout*: from (thread, value) to an index into that shape.
#[doc(alias("make_layout_tv", "TV layout"))]
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Partition {
    tile: Tuple,
    layout: Layout,
}

#[device]
impl Partition {
    /// Threads arranged as `threads` says, each with a block of elements arranged as `values` says.
    /// So with `row_major((16, 8))` and `row_major((1, 4))` the tile is 16 × 32, and each thread
    /// has four neighbours in a row.
    ///
    /// # Panics
    /// Unless each of the two gives every number below its size once.
    pub fn new(threads: Layout, values: Layout) -> Self {
        let covers = |layout: Layout| layout.right_inverse().size() == layout.size();
        intrinsics::check_early(|| {
            assert!(
                covers(threads) & covers(values),
                "the threads {threads} and the values {values} must each give every number below its size once"
            );
        });
        let tile = threads.raked_product(values);
        let layout = tile
            .right_inverse()
            .compose(Layout::column_major((threads.size(), values.size())));
        Self {
            tile: tile.shape().sizes(),
            layout,
        }
    }

    /// The partition with this thread-value layout. Its indices count the tile's elements with the
    /// leftmost mode varying fastest.
    ///
    /// # Panics
    /// Unless the layout has two modes, and stays inside the tile.
    pub fn from_layout(tile: impl IntoTuple, layout: Layout) -> Self {
        let tile = tile.into_tuple();
        intrinsics::check_early(|| {
            assert!(
                layout.rank() == 2 && layout.cosize() <= tile.size(),
                "a thread-value layout has two modes and stays inside its tile, and this is {layout} for {tile}"
            );
        });
        Self {
            tile: tile.sizes(),
            layout,
        }
    }

    /// The shape of the tile.
    pub fn tile_shape(&self) -> Tuple {
        self.tile
    }

    /// The thread-value layout.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// How many threads share the tile.
    pub fn thread_count(&self) -> usize {
        self.layout.mode(0).size()
    }

    /// Where in the tile one of a thread's values is.
    ///
    /// # Panics
    /// If there is no such thread or value.
    pub fn coordinate(&self, thread: usize, value: usize) -> Tuple {
        Layout::column_major(self.tile).coordinate(self.layout.offset((thread, value)))
    }

    /// An odd hash, which is the same for partitions that give each thread the same elements in the
    /// same order.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hash = mix(1, self.tile.mode(0).size());
        #[unroll]
        for mode in self.layout.modes() {
            #[unroll]
            for leaf in mode.merged().leaves() {
                hash = mix(mix(hash, leaf.extent), leaf.stride);
            }
            hash = mix(hash, 0);
        }
        hash | 1
    }

    /// An odd hash of how it shares out tiles of this shape.
    pub(crate) fn fingerprint_in(&self, shape: Tuple) -> u64 {
        let mut hash = self.fingerprint();
        #[unroll]
        for tuple in [shape, self.tile_shape()] {
            hash = mix(hash, tuple.rank());
            #[unroll]
            for mode in tuple.0.modes() {
                hash = mix(hash, mode.len);
                #[unroll]
                for leaf in mode.leaves() {
                    hash = mix(hash, leaf.extent);
                }
            }
        }
        hash | 1
    }
}

#[device]
fn mix(hash: u64, number: usize) -> u64 {
    (hash.rotate_left(23) ^ number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
