//! The algebra. Each function notes a flaw in its result where its conditions fail, and goes on.
//!
//! No dynamic number decides how a result is nested: where a leaf might be needed, it is there,
//! with an extent of 1.

use super::nest::times;
use super::{Flaw, Layout, Leaf, MAX_LEAVES, Tiler, Tuple, is};
use warpsmith_macros::device;

#[device]
impl Layout {
    /// The same shape, with the strides that leave no gaps.
    pub(crate) fn compact(&self, from_right: bool) -> Self {
        let mut compact = *self;
        let mut stride = 1;
        #[unroll]
        for step in 0..self.leaves().len() {
            let leaf = &mut compact.leaves[if from_right {
                self.len - 1 - step
            } else {
                step
            }];
            (leaf.stride, stride) = (stride, times(stride, leaf.extent));
        }
        compact
    }

    /// The fewest leaves with the same offsets, without brackets. The last of a tensor's stays,
    /// since what lies past its end is on that leaf's axis.
    pub(crate) fn merged(&self) -> Self {
        let mut merged = self.emptied();
        #[unroll]
        for (index, leaf) in self.leaves().iter().enumerate() {
            let last = merged.leaves[merged.len.saturating_sub(1)];
            if merged.len > 0
                && last.axis == leaf.axis
                && is(times(last.extent, last.stride) == leaf.stride)
            {
                merged.leaves[merged.len - 1].extent = times(last.extent, leaf.extent);
            } else if !is(leaf.extent == 1) || (index + 1 == self.len && leaf.axis != 0) {
                merged.push(Leaf {
                    opens: 0,
                    closes: 0,
                    ..*leaf
                });
            }
        }
        merged
    }

    pub(crate) fn coalesced(&self) -> Self {
        self.merged().closed()
    }

    /// Its leaves by increasing stride, each with the stride that it has among the indices.
    fn sorted(&self) -> ([(Leaf, usize); MAX_LEAVES], usize) {
        let mut sorted = [(Leaf::new(0, 0), 0); MAX_LEAVES];
        let mut len = 0;
        let mut place = 1;
        #[unroll]
        for leaf in self.leaves() {
            if !is(leaf.extent == 1) {
                sorted[len] = (Leaf::new(leaf.extent, leaf.stride), place);
                #[unroll]
                for at in (0..len).rev() {
                    if sorted[at].0.stride > sorted[at + 1].0.stride {
                        (sorted[at], sorted[at + 1]) = (sorted[at + 1], sorted[at]);
                    }
                }
                len += 1;
            }
            place = times(place, leaf.extent);
        }
        (sorted, len)
    }

    /// Each leaf of `inner` becomes the part of this that its offsets step through.
    pub(crate) fn composed(&self, inner: &Self) -> Self {
        let outer = self.merged();
        let mut result = inner.emptied();
        let mut reached = [0usize; MAX_LEAVES];
        let outer = if outer.len == 0 {
            outer.closed()
        } else {
            outer
        };
        #[unroll]
        for leaf in inner.leaves() {
            let mut left = leaf.extent;
            let mut step = leaf.stride;
            let mut part = outer.emptied();
            #[unroll]
            for (index, mode) in outer.leaves().iter().enumerate() {
                let mut taken = left;
                let stride = times(step, mode.stride);
                if index + 1 < outer.len {
                    let extent = mode.extent.max(1);
                    let gap = step.max(1);
                    let room = extent.div_ceil(gap);
                    let fits = is(step == 0) || (left <= room) | (step == 0);
                    let wraps =
                        (step % extent == 0) | (extent % gap == 0) & (left % room.max(1) == 0);
                    part.require(fits | wraps, Flaw::Indivisible);
                    (taken, left) = if fits {
                        (left, 1)
                    } else {
                        (room, left / room.max(1))
                    };
                    // The leaves' parts add up only if their steps in one mode never carry into the
                    // next.
                    reached[index] =
                        reached[index].saturating_add(times(taken.saturating_sub(1), step));
                    part.require(reached[index] < extent, Flaw::Carries);
                    step = step.div_ceil(extent);
                }
                // A part that has only one coordinate still has a place on its tensor's axis.
                if !is(taken == 1) || is(leaf.extent == 1) {
                    part.push(Leaf {
                        extent: taken,
                        stride,
                        ..*mode
                    });
                }
                if is(left == 1) {
                    break;
                }
            }
            result.append(&part.closed().bracketed(leaf.opens, leaf.closes));
        }
        result
    }

    /// The same indices as three modes, of which the first two have these sizes.
    pub(crate) fn cut(&self, first: usize, second: usize) -> Self {
        let mut parts = Self::single(first, 1);
        parts.push(Leaf::new(second, first));
        parts.push(Leaf::new(self.size() / (first * second), first * second));
        parts.require(
            self.size().is_multiple_of(first * second),
            Flaw::Indivisible,
        );
        self.composed(&parts.enclosed())
    }

    pub(crate) fn complemented(&self, size: usize) -> Self {
        let (sorted, len) = self.sorted();
        let mut gaps = self.emptied();
        let mut covered = 1usize;
        #[unroll]
        for (leaf, _) in &sorted[..len] {
            let is_idle = leaf.is_idle();
            let divisor = covered.max(1);
            gaps.require(
                is_idle | is(divisor == 1) | (leaf.stride % divisor == 0),
                Flaw::Interleaved,
            );
            gaps.push(Leaf::new(
                if is_idle { 1 } else { leaf.stride / divisor },
                covered,
            ));
            covered = if is_idle {
                covered
            } else {
                times(leaf.extent, leaf.stride)
            };
            gaps = gaps.merged();
        }
        gaps.push(Leaf::new(size.div_ceil(covered.max(1)), covered));
        gaps.coalesced()
    }

    pub(crate) fn right_inverted(&self) -> Self {
        let (sorted, len) = self.sorted();
        let mut inverse = self.emptied();
        let mut covered = 1;
        #[unroll]
        for &(leaf, place) in &sorted[..len] {
            let extent = if leaf.stride == covered {
                leaf.extent
            } else {
                1
            };
            inverse.push(Leaf::new(extent, place));
            covered = times(covered, extent);
        }
        inverse.coalesced()
    }

    /// An offset's digits are the coordinates, in the radix that the ratios of the strides give.
    pub(crate) fn left_inverted(&self) -> Self {
        let (sorted, len) = self.sorted();
        let mut inverse = self.emptied();
        let mut last = (Leaf::new(1, 1), 0);
        #[unroll]
        for &(leaf, place) in &sorted[..len] {
            let is_idle = leaf.extent <= 1;
            let divisor = last.0.stride.max(1);
            let radix = if is_idle { 1 } else { leaf.stride / divisor };
            inverse.require(
                is_idle | (leaf.stride % divisor == 0) & (radix >= last.0.extent),
                Flaw::Interleaved,
            );
            inverse.push(Leaf::new(radix, last.1));
            last = if is_idle { last } else { (leaf, place) };
            inverse = inverse.merged();
        }
        inverse.push(Leaf::new(last.0.extent, last.1));
        inverse.coalesced()
    }

    /// (One tile, which tile).
    pub(crate) fn divided(&self, tile: &Self) -> Self {
        self.composed(&tile.pair(&tile.complemented(self.size())))
    }

    /// Where the copies of this go, when they are arranged as `copies` says.
    fn repeats(&self, copies: &Self) -> Self {
        self.complemented(times(self.size(), copies.cosize()))
            .composed(copies)
    }

    /// (This, which copy).
    pub(crate) fn multiplied(&self, copies: &Self) -> Self {
        self.pair(&self.repeats(copies))
    }

    /// Applies an operation to the whole, or to each mode that the tiler has a layout for.
    pub(crate) fn tiled(&self, tiler: &Tiler, operation: impl Fn(&Self, &Self) -> Self) -> Self {
        if tiler.is_list == 0 {
            return operation(self, &tiler.layout);
        }
        let mut result = tiler.layout.emptied();
        let mut list = tiler.layout.modes();
        #[unroll]
        for mode in self.modes() {
            result.append(&list.next().map_or(mode, |item| operation(&mode, &item)));
        }
        result.require(list.next().is_none(), Flaw::LongTiler);
        result.enclosed()
    }

    /// The two halves of a division: all the modes of a tile, and all the others.
    pub(crate) fn unzipped(&self, tiler: &Tiler) -> [Self; 2] {
        let divided = self.tiled(tiler, |mode, tile| mode.divided(tile));
        if tiler.is_list == 0 {
            return [divided.nth(0), divided.nth(1)];
        }
        let [mut tile, mut rest] = [divided.emptied(); 2];
        let listed = tiler.layout.rank();
        #[unroll]
        for (index, mode) in divided.modes().enumerate() {
            if index < listed {
                tile.append(&mode.nth(0));
            }
            rest.append(&if index < listed { mode.nth(1) } else { mode });
        }
        [tile.enclosed(), rest.enclosed()]
    }

    /// A division, with the modes of either half on the outside if it is `flat`.
    pub(crate) fn regrouped(&self, tiler: &Tiler, flat: [bool; 2]) -> Self {
        let mut result = Self::EMPTY;
        #[unroll]
        for (half, is_flat) in self.unzipped(tiler).iter().zip(flat) {
            result.flag(half.flaw);
            if is_flat {
                result.append_modes(half)
            } else {
                result.append(half)
            }
        }
        result.enclosed()
    }

    /// A tuple of so many modes, of which those that it lacks are `1:0`.
    fn padded(&self, rank: usize) -> Self {
        let mut padded = self.emptied();
        padded.append_modes(self);
        #[unroll]
        for _ in self.rank()..rank {
            padded.push(Leaf::new(1, 0));
        }
        padded.enclosed()
    }

    /// A product in which each mode is (this, which copy), or if it is `raked` the other way round.
    pub(crate) fn interleaved(&self, copies: &Self, raked: bool) -> Self {
        let rank = self.rank().max(copies.rank());
        let block = self.padded(rank);
        let repeats = self.repeats(&copies.padded(rank));
        let mut result = repeats.emptied();
        #[unroll]
        for (own, copy) in block.modes().zip(repeats.modes()) {
            result.append(&if raked {
                copy.pair(&own)
            } else {
                own.pair(&copy)
            });
        }
        result.flag(block.flaw);
        result.enclosed()
    }

    pub(crate) fn filling(&self, shape: &Tuple) -> Self {
        let mut counts = shape.0.emptied();
        counts.require(self.rank() <= shape.rank(), Flaw::Uneven);
        #[unroll]
        for (own, whole) in self.padded(shape.rank()).modes().zip(shape.0.modes()) {
            let own = own.size();
            let whole = whole.size();
            counts.require((own > 0) & (whole % own.max(1) == 0), Flaw::Uneven);
            counts.push(Leaf::new(whole / own.max(1), 0));
        }
        self.interleaved(&counts.enclosed().compact(false), false)
    }
}
