//! Tiles in shared memory that the hardware takes whole, from one address.

use super::access::Vectors;
use super::{Access, Tensor};
use crate::tiles::layout::{Layout, Swizzled};
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// A tile with a known layout, a swizzle that the hardware has, and no absent element.
#[device]
pub struct Whole {
    pub layout: Swizzled,
    /// The bytes in a row of its swizzle, or 16 for none.
    pub row_bytes: usize,
    /// Its 32-bit address is the sum of these, before the swizzle.
    pub start: u32,
    pub offset: u32,
    /// What that sum is known to be a multiple of.
    pub alignment: usize,
}

#[device]
fn is_known(layout: &Layout) -> bool {
    let mut is_known = true;
    #[unroll]
    for leaf in layout.leaves() {
        is_known &= intrinsics::is_known(*leaf);
    }
    is_known
}

#[device]
impl<T: Pod, A: Access> Tensor<'_, T, A> {
    /// Panics if it sticks out. `user` is the instruction that needs it.
    pub(super) fn require_present(&self, user: &'static str) {
        // No stride is negative, so the last element is the furthest along every axis.
        let is_present = self
            .spot(self.size().saturating_sub(1), Vectors::SINGLE)
            .is_present;
        intrinsics::check_early(|| {
            assert!(
                is_present,
                "{user} takes whole tiles, and this {} sticks out of its tensor",
                self.shape()
            );
        });
    }

    pub(crate) fn whole(&self, user: &'static str) -> Whole {
        let layout = self.layout().swizzled(self.swizzle);
        let row_bytes = self.swizzle.row_bytes(size_of::<T>());
        let aligned = intrinsics::known_alignment(self.start);
        let needed = if row_bytes > 16 { 8 * row_bytes } else { 16 };
        intrinsics::check_early(|| {
            assert!(
                intrinsics::state_space(self.start) == ".shared" && is_known(&layout.layout),
                "{user} takes a tile in shared memory with a known layout, and {layout} is not one\n  \
                 help: make it with `TensorMut::shared`"
            );
            assert!(
                row_bytes > 0,
                "{user} does not have the swizzle of {layout}, for elements of {} bytes\n  \
                 help: lay the tile out with `Swizzled::tile`",
                size_of::<T>()
            );
            assert!(
                aligned >= needed,
                "{user} needs the memory of {layout} to start at a multiple of {needed} bytes, and only {aligned} is known\n  \
                 help: make it with `TensorMut::shared`, or say so with `aligned`"
            );
        });
        self.require_present(user);
        let start: u32;
        // SAFETY: it only copies an address.
        unsafe {
            ptx!("mov.u32 {}, {};", out(reg) start, in(shared) self.start, options(pure, nomem, divergent))
        };
        let alignment = intrinsics::known_factor(self.origin)
            .saturating_mul(size_of::<T>())
            .min(aligned);
        Whole {
            layout,
            row_bytes,
            start,
            offset: (self.origin * size_of::<T>()) as u32,
            alignment,
        }
    }
}
