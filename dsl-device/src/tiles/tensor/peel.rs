//! Parts of a vector that start at a place which is not known at compile time.

use super::{Access, Tensor};
use crate::tiles::layout::{Layout, Swizzle, is};
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::device;

#[device]
impl<T: Pod, A: Access> Tensor<'_, T, A> {
    /// The elements of a vector from the index `first` on. The result has none that is absent.
    ///
    /// A vector has one extent and no swizzle.
    pub fn skip(&self, first: usize) -> Self {
        let (start, len, stride) = self.as_run();
        let layout = Layout::new(len.saturating_sub(first), stride);
        Self::at(
            start.wrapping_add(first.wrapping_mul(stride)),
            layout.swizzled(Swizzle::NONE),
            self.is_narrow,
        )
    }

    /// Peels the unaligned head and tail off a contiguous vector. It gives the length of the head,
    /// and the body, whose start and length are multiples of `bytes`. So the body gets wide
    /// accesses wherever the vector lies.
    ///
    /// `bytes` is a known power of two, and a multiple of an element's size.
    pub fn peel(&self, bytes: usize) -> (usize, Self) {
        let (start, len, stride) = self.as_run();
        intrinsics::require(
            is(stride == 1),
            "only a vector with a known stride of 1 can be peeled",
        );
        intrinsics::require(
            bytes.is_power_of_two()
                && bytes.is_multiple_of(size_of::<T>())
                && size_of::<T>() == align_of::<T>(),
            "a vector of numbers is peeled to a known power of two, which its elements' size divides",
        );
        let unit = bytes / size_of::<T>();
        let head = start.addr().wrapping_neg() % bytes / size_of::<T>();
        let body = intrinsics::assume_multiple(len.saturating_sub(head) / unit * unit, unit);
        let start = intrinsics::assume_aligned(start.wrapping_add(head), bytes);
        (
            head.min(len),
            Self::at(
                start,
                Layout::new(body, 1).swizzled(Swizzle::NONE),
                self.is_narrow,
            ),
        )
    }

    /// A vector's first element, how many are present, and their stride.
    fn as_run(&self) -> (*mut T, usize, usize) {
        intrinsics::require(
            self.view.leaves().len() == 1 && self.swizzle.grain() >= 1 << 63,
            "this needs a vector, which has one extent and no swizzle",
        );
        let leaf = self.view.leaves[0];
        let axis = self.axes[leaf.axis];
        let first = self.single(0);
        let len = if first.is_present {
            leaf.extent.min(axis.room.div_ceil(leaf.stride.max(1)))
        } else {
            0
        };
        (first.pointer, len, leaf.stride.wrapping_mul(axis.stride))
    }
}
