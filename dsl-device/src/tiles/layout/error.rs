//! Why an operation has no result.

use super::{Layout, MAX_LEAVES, Tiler, is};
use std::fmt;
use warpsmith_core::intrinsics;
use warpsmith_macros::device;

#[device]
#[derive(Clone, Copy)]
pub enum Flaw {
    Carries = 1,
    Indivisible,
    Interleaved,
    Uneven,
    LongTiler,
    NestedTiler,
    Nesting,
    TooLarge,
    TooManyLeaves,
}

#[device]
#[derive(Clone, Copy)]
pub enum Operation {
    New,
    Compact,
    FromModes,
    Composition,
    Complement,
    LeftInverse,
    LogicalDivide,
    ZippedDivide,
    TiledDivide,
    FlatDivide,
    LogicalProduct,
    BlockedProduct,
    RakedProduct,
    TileToShape,
}

const NAMES: [&str; 14] = [
    "make_layout",
    "make_layout",
    "make_layout",
    "composition",
    "complement",
    "left_inverse",
    "logical_divide",
    "zipped_divide",
    "tiled_divide",
    "flat_divide",
    "logical_product",
    "blocked_product",
    "raked_product",
    "tile_to_shape",
];

/// An operation on layouts whose conditions fail. It prints the operation, its operands and the
/// condition.
#[device]
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LayoutError {
    operation: usize,
    flaw: usize,
    layout: Layout,
    operand: Tiler,
}

#[device]
impl Layout {
    pub(crate) fn require(&mut self, holds: bool, flaw: Flaw) {
        self.flag(usize::from(!holds) * flaw as usize);
    }

    /// The first flaw that is certain stands.
    pub(crate) fn flag(&mut self, flaw: usize) {
        if !is(self.flaw != 0) {
            self.flaw = if is(flaw != 0) {
                flaw
            } else {
                self.flaw.max(flaw)
            };
        }
    }

    /// Takes its flaw, and gives the error for it.
    fn verdict(&mut self, operation: Operation, layout: &Self, operand: &Tiler) -> LayoutError {
        self.require(!is(self.size() > isize::MAX as usize), Flaw::TooLarge);
        let mut is_known = true;
        #[unroll]
        for leaf in self.leaves() {
            is_known &= intrinsics::is_known(*leaf);
        }
        self.require(
            !is_known || self.cosize() <= isize::MAX as usize,
            Flaw::TooLarge,
        );
        let flaw = std::mem::replace(&mut self.flaw, 0);
        LayoutError {
            operation: operation as usize,
            flaw,
            layout: *layout,
            operand: *operand,
        }
    }

    pub(crate) fn or_panic(mut self, operation: Operation, layout: &Self, operand: &Tiler) -> Self {
        let error = self.verdict(operation, layout, operand);
        intrinsics::check_early(|| assert!(error.flaw == 0, "{error}"));
        self
    }

    #[allow(clippy::result_large_err)]
    pub(crate) fn or_error(
        mut self,
        operation: Operation,
        layout: &Self,
        operand: &Tiler,
    ) -> Result<Self, LayoutError> {
        let error = self.verdict(operation, layout, operand);
        if error.flaw == 0 {
            Ok(self)
        } else {
            Err(error)
        }
    }
}

impl fmt::Display for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            operation,
            flaw,
            layout,
            operand,
        } = self;
        let is = |one: Operation| *operation == one as usize;
        let has = |one: Flaw| *flaw == one as usize;
        let operands = if is(Operation::New) {
            format!("{}, {}", layout.shape(), operand.layout.shape())
        } else if is(Operation::Compact) {
            layout.shape().to_string()
        } else if is(Operation::FromModes) {
            format!("{layout}, …")
        } else if is(Operation::LeftInverse) {
            layout.to_string()
        } else if is(Operation::Complement) || is(Operation::TileToShape) {
            format!("{layout}, {}", operand.layout.shape())
        } else {
            format!("{layout}, {operand}")
        };
        write!(f, "cannot compute {}({operands}): ", NAMES[*operation])?;
        if has(Flaw::Carries) {
            f.write_str("the second's modes overlap inside one mode of the first, so no layout has these offsets")
        } else if has(Flaw::Indivisible) {
            f.write_str(
                "a stride or extent of the second neither divides an extent of the first nor is a multiple of it",
            )
        } else if has(Flaw::Interleaved) {
            f.write_str(
                "a layout's modes overlap, or one of its strides is not a multiple of what the smaller ones span",
            )
        } else if has(Flaw::Uneven) {
            f.write_str(
                "the shape needs a mode for each of the layout's, and one that is a multiple of it",
            )
        } else if has(Flaw::LongTiler) {
            f.write_str("the list is longer than the layout has modes")
        } else if has(Flaw::NestedTiler) {
            f.write_str(
                "the tiler was a nested shape, and lists cannot be nested: apply the inner one to its mode by itself",
            )
        } else if has(Flaw::Nesting) {
            f.write_str("a shape and its stride must be nested alike, with no empty tuple")
        } else if has(Flaw::TooLarge) {
            write!(
                f,
                "a layout's size and cosize can be at most {}",
                isize::MAX
            )
        } else {
            write!(f, "a layout can have at most {MAX_LEAVES} extents")
        }
    }
}

impl std::error::Error for LayoutError {}
