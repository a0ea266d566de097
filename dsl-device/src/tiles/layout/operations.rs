//! The algebra's public face: each operation that can fail, with a panic and with an error.

use super::{IntoTiler, IntoTuple, Layout, LayoutError, Operation, Tiler};
use warpsmith_macros::device;

/// `$operand` is the argument as an error shows it, and `$result` is made from both.
macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        $name:ident, $try_name:ident: $operation:ident($this:ident $(, $argument:ident: $ty:ty $(= $converted:expr)?)?)
            $operand:expr => $result:expr;
    )*) => {
        #[device]
        impl Layout {$(
            $(#[$doc])*
            ///
            /// # Panics
            /// If its conditions fail. In a kernel where that is certain, it is an error of
            /// compilation.
            pub fn $name(&self $(, $argument: $ty)?) -> Self {
                let $this = self;
                $($(let $argument = $converted;)?)?
                $result.or_panic(Operation::$operation, self, &$operand)
            }

            #[doc = concat!("[`Self::", stringify!($name), "`], with an error in place of a panic.")]
            #[allow(clippy::result_large_err)]
            pub fn $try_name(&self $(, $argument: $ty)?) -> Result<Self, LayoutError> {
                let $this = self;
                $($(let $argument = $converted;)?)?
                $result.or_error(Operation::$operation, self, &$operand)
            }
        )*}
    };
}

operations! {
    /// The layout with the tiler's shape that gives `self.offset(tiler.offset(i))`. Past this one's
    /// end, its last extent over 1 is taken to go on. The tiler's strides and extents must divide
    /// this one's extents, or be multiples of them.
    compose, try_compose: Composition(layout, tiler: impl IntoTiler = tiler.into_tiler())
        tiler => layout.tiled(&tiler, |outer, inner| outer.composed(inner));

    /// The offsets, in increasing order, at which copies of this fill `0..size` without overlap.
    /// The last may stick out. Each stride must be a multiple of what the smaller ones span.
    complement, try_complement: Complement(layout, size: usize)
        size.into_tuple().as_operand() => layout.complemented(size);

    /// A layout that gives `i` for `self.offset(i)`. This must have no offset twice, and each of
    /// its strides must be a multiple of the one below.
    left_inverse, try_left_inverse: LeftInverse(layout) Tiler::NONE => layout.left_inverted();

    /// Splits the whole, or each mode that the tiler lists, into (one tile, which tile). The last
    /// tile may stick out.
    logical_divide, try_logical_divide: LogicalDivide(layout, tiler: impl IntoTiler = tiler.into_tiler())
        tiler => layout.tiled(&tiler, |mode, tile| mode.divided(tile));

    /// Like [`Self::logical_divide`], grouped as ((the tile's modes), (the others)).
    zipped_divide, try_zipped_divide: ZippedDivide(layout, tiler: impl IntoTiler = tiler.into_tiler())
        tiler => layout.regrouped(&tiler, [false, false]);

    /// Like [`Self::logical_divide`], grouped as ((the tile's modes), the others).
    tiled_divide, try_tiled_divide: TiledDivide(layout, tiler: impl IntoTiler = tiler.into_tiler())
        tiler => layout.regrouped(&tiler, [false, true]);

    /// Like [`Self::logical_divide`], grouped as (the tile's modes, the others).
    flat_divide, try_flat_divide: FlatDivide(layout, tiler: impl IntoTiler = tiler.into_tiler())
        tiler => layout.regrouped(&tiler, [true, true]);

    /// Repeats the whole, or each mode that the tiler lists, as (this, which copy). The tiler
    /// arranges the copies.
    logical_product, try_logical_product: LogicalProduct(layout, tiler: impl IntoTiler = tiler.into_tiler())
        tiler => layout.tiled(&tiler, |mode, copies| mode.multiplied(copies));

    /// Repeats this as `copies` says, with each mode (this, which copy), so that each copy is a
    /// block.
    blocked_product, try_blocked_product: BlockedProduct(layout, copies: Self)
        copies.into_tiler() => layout.interleaved(&copies, false);

    /// Repeats this as `copies` says, with each mode (which copy, this), so that the copies are
    /// interleaved.
    raked_product, try_raked_product: RakedProduct(layout, copies: Self)
        copies.into_tiler() => layout.interleaved(&copies, true);

    /// Repeats this in blocks, in column-major order, to fill a shape whose modes are multiples of
    /// its own.
    tile_to_shape, try_tile_to_shape: TileToShape(layout, shape: impl IntoTuple = shape.into_tuple())
        shape.as_operand() => layout.filling(&shape);
}

#[device]
impl Layout {
    /// The flat layout with the fewest modes that has the same offsets. A kernel merges only what
    /// it knows it can.
    pub fn coalesce(&self) -> Self {
        self.coalesced()
    }

    /// A layout `r`, as long as the strides allow, with `self.offset(r.offset(i)) == i`.
    pub fn right_inverse(&self) -> Self {
        self.right_inverted()
    }
}
