//! The algebra on tensors, which keeps what sticks out absent.

use super::{Access, Partition, Tensor, at_least};
use crate::tiles::layout::{Coord, IntoCoord, IntoTiler, Layout, Operation, Tiler, is};
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::device;

/// A narrow tensor stays so under a tiler that goes no further than this along any axis.
const NARROW_TILE: usize = 1 << 28;

#[device]
impl<T: Pod, A: Access> Tensor<'_, T, A> {
    /// One tile, as in `matrix.tile((64, 64), (row, column))`. Where the index has `..`, all the
    /// tiles along that mode follow the tile's own modes. A tile past the last has only absent
    /// elements.
    #[doc(alias("local_tile"))]
    pub fn tile(&self, tiler: impl IntoTiler, index: impl IntoCoord) -> Self {
        self.tile_at(tiler.into_tiler(), index.into_coord())
    }

    fn tile_at(&self, tiler: Tiler, index: Coord) -> Self {
        let divided = self.divide(tiler);
        let tile = divided.view.nth(0);
        let rest = Self {
            view: divided.tile_range(&tiler, &index),
            ..divided
        }
        .slice(index);
        let mut view = Layout::EMPTY;
        let mut keeps = false;
        #[unroll]
        for item in index.0.leaves() {
            keeps |= item.stride == 1;
        }
        if !keeps {
            return Self { view: tile, ..rest };
        }
        view.append_modes(&tile);
        view.append_modes(&rest.view);
        Self {
            view: view.enclosed(),
            ..rest
        }
    }

    /// How many tiles it has.
    pub fn tile_count(&self, tiler: impl IntoTiler) -> usize {
        self.divide(tiler).extent(1)
    }

    /// (One tile, which tile), as [`Layout::zipped_divide`] gives.
    ///
    /// The last tile can stick out of a mode, unless the tensor has an outer mode that goes on from
    /// there, as when it is a row of tiles. That is an error of compilation, here and in each
    /// method that divides.
    pub fn divide(&self, tiler: impl IntoTiler) -> Self {
        let tiler = tiler.into_tiler();
        let fenced = self.fenced(&tiler, |tile, size| {
            tile.size() * tile.complemented(size).size()
        });
        Self {
            view: self.checked_view(
                self.view.regrouped(&tiler, [false; 2]),
                Operation::ZippedDivide,
                &tiler,
            ),
            ..fenced
        }
    }

    /// Its elements as another layout arranges them, as [`Layout::compose`] gives. That can reshape
    /// it.
    pub fn compose(&self, tiler: impl IntoTiler) -> Self {
        let tiler = tiler.into_tiler();
        let view = self
            .view
            .tiled(&tiler, |outer, inner| outer.composed(inner));
        Self {
            view: self.checked_view(view, Operation::Composition, &tiler),
            ..self.fenced(&tiler, |inner, _| inner.cosize())
        }
    }

    /// One thread's elements: its values in the partition's tile, and then a mode for each along
    /// which that tile repeats. A thread past the partition's last has only absent ones.
    #[doc(alias("local_partition", "partition_S", "partition_D"))]
    pub fn partition(&self, partition: &Partition, thread: usize) -> Self {
        let (threads, view) = self.by_thread(partition);
        Self {
            view,
            ..threads.slice(thread)
        }
    }

    /// Each thread's first element, and the view of a thread's elements from there.
    pub(super) fn by_thread(&self, partition: &Partition) -> (Self, Layout) {
        let divided = self.divide(partition.tile_shape());
        let shared = divided.view.nth(0).composed(&partition.layout());
        let shared = self.checked_view(
            shared,
            Operation::Composition,
            &partition.layout().into_tiler(),
        );
        let mut view = shared.nth(1);
        view.append_modes(&divided.view.nth(1));
        let view = self.checked_view(
            view.enclosed(),
            Operation::Composition,
            &partition.layout().into_tiler(),
        );
        (
            Self {
                view: shared.nth(0),
                ..divided
            },
            view,
        )
    }

    /// The second mode of a division. Where that has a dynamic number of tiles along an axis, the
    /// axis ends with the last. So an index need only be kept from overflowing, which saves working
    /// out the number.
    fn tile_range(&self, tiler: &Tiler, index: &Coord) -> Layout {
        let mut rest = self.view.nth(1);
        let listed = if tiler.is_list == 0 {
            1
        } else {
            tiler.layout.rank()
        };
        if rest.len != rest.rank()
            || rest.len != index.0.len
            || (tiler.is_list == 0 && rest.len > 1)
        {
            return rest;
        }
        #[unroll]
        for (leaf, item) in rest.leaves[..listed].iter_mut().zip(index.0.leaves()) {
            if !intrinsics::is_known(leaf.extent) && is(leaf.stride > 0) && item.stride == 0 {
                leaf.extent = if self.is_narrow {
                    u32::MAX as usize
                } else {
                    usize::MAX
                } / leaf.stride;
            }
        }
        rest
    }

    fn checked_view(&self, view: Layout, operation: Operation, tiler: &Tiler) -> Layout {
        view.or_panic(operation, &self.layout(), tiler)
    }

    /// Ends each axis where the mode on it does, if the tiler may `reach` past that mode's size.
    fn fenced(&self, tiler: &Tiler, reach: impl Fn(&Layout, usize) -> usize) -> Self {
        let mut fenced = *self;
        #[unroll]
        for leaf in self.view.leaves() {
            fenced.is_narrow &=
                is(tiler.layout.cosize().saturating_mul(leaf.stride) <= NARROW_TILE);
        }
        let (modes, tiles) = if tiler.is_list == 0 {
            (self.view.enclosed(), tiler.layout.enclosed())
        } else {
            (self.view, tiler.layout)
        };
        let mut end = 0;
        #[unroll]
        for (mode, tile) in modes.modes().zip(tiles.modes()) {
            end += mode.len;
            if is(reach(&tile, mode.size()) <= mode.size()) {
                continue;
            }
            let last = self.view.leaves[end - 1];
            let mut inside = 0;
            #[unroll]
            for (index, leaf) in self.view.leaves().iter().enumerate() {
                if leaf.axis == last.axis && index + 1 != end {
                    inside += leaf.extent.saturating_sub(1) * leaf.stride;
                }
            }
            self.require_fence(tiler, inside, last.stride);
            let axis = &mut fenced.axes[last.axis];
            let length = last.extent * last.stride;
            (axis.room, axis.least) = (axis.room.min(length), axis.least.min(at_least(length)));
        }
        fenced
    }

    /// Checks that a leaf with this stride is the outermost of its axis, whose others reach `inside`.
    fn require_fence(&self, tiler: &Tiler, inside: usize, stride: usize) {
        intrinsics::check_early(|| {
            assert!(
                is(inside < stride) || (is(inside == 0) && stride > 0),
                "the tiler {tiler} may stick out of a tensor with the layout {}, into elements of its other modes\n  \
                 help: make it divide the mode, or `slice` away the outer modes first",
                self.layout()
            );
        });
    }
}
