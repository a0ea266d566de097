//! Accesses of up to 16 bytes.

use std::slice;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::device;

/// Views a slice as arrays of `N` elements, each of which is read or written with as few
/// instructions as can be.
///
/// Four `f32` make one 16-byte access (`ld.v4`, `st.v4`), the widest there is, and the way to reach
/// the memory's full bandwidth. Buffers and shared arrays start aligned; a part of one may not.
#[device(__unconfirmed)]
pub trait Vectors<T: Pod>: crate::sealed::Sealed {
    /// The whole vectors, and the elements left over.
    ///
    /// # Panics
    /// If there is a whole vector and the slice is not aligned for it. See [`Self::vector_offset`].
    fn as_vectors<const N: usize>(&self) -> (&[[T; N]], &[T]);

    /// The same as [`Self::as_vectors`], for writing.
    fn as_vectors_mut<const N: usize>(&mut self) -> (&mut [[T; N]], &mut [T]);

    /// How many elements come before the first that is aligned for a vector, or the length if none
    /// is.
    fn vector_offset<const N: usize>(&self) -> usize;
}

/// The alignment that lets `[T; N]` use its widest access.
#[device]
fn alignment<T, const N: usize>() -> usize {
    1 << (size_of::<[T; N]>() | 16).trailing_zeros()
}

#[device]
fn check_alignment<T, const N: usize>(vectors: &[[T; N]]) {
    let bytes = alignment::<T, N>();
    let excess = vectors.as_ptr().addr() % bytes;
    assert!(
        (excess == 0) | vectors.is_empty(),
        "a vector needs a {bytes}-byte boundary, and this slice starts {excess} bytes past one; split it at `vector_offset`"
    );
}

#[device]
impl<T: Pod> Vectors<T> for [T] {
    fn as_vectors<const N: usize>(&self) -> (&[[T; N]], &[T]) {
        let (vectors, rest) = self.as_chunks::<N>();
        check_alignment(vectors);
        let start = intrinsics::assume_aligned(vectors.as_ptr(), alignment::<T, N>());
        // SAFETY: it is the same slice.
        (unsafe { slice::from_raw_parts(start, vectors.len()) }, rest)
    }

    fn as_vectors_mut<const N: usize>(&mut self) -> (&mut [[T; N]], &mut [T]) {
        let (vectors, rest) = self.as_chunks_mut::<N>();
        check_alignment(vectors);
        let start = intrinsics::assume_aligned(vectors.as_mut_ptr(), alignment::<T, N>());
        // SAFETY: it is the same slice.
        (
            unsafe { slice::from_raw_parts_mut(start, vectors.len()) },
            rest,
        )
    }

    fn vector_offset<const N: usize>(&self) -> usize {
        let address = self.as_ptr().addr();
        let bytes = alignment::<T, N>();
        let mut offset = self.len();
        #[unroll]
        for candidate in (0..bytes / align_of::<T>().min(bytes)).rev() {
            if (address + candidate * size_of::<T>()).is_multiple_of(bytes) {
                offset = candidate.min(self.len());
            }
        }
        offset
    }
}
