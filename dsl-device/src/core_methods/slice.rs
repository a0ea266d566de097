//! The methods of slices and arrays.

use super::*;
use std::cmp::Ordering;
use std::ops::{Range, RangeBounds};
use std::slice::{
    ArrayWindows, Chunks, ChunksExact, ChunksExactMut, ChunksMut, GetDisjointMutError, Iter,
    IterMut, RChunks, RChunksExact, RChunksExactMut, RChunksMut, SliceIndex, Windows,
};

const FROM_FRONT: bool = false;
const FROM_BACK: bool = true;

#[core_methods([T])]
pub trait SliceMethods<T> {
    fn len(&self) -> usize;
    fn is_empty(&self) -> bool;
    fn as_ptr(&self) -> *const T;
    fn as_mut_ptr(&mut self) -> *mut T;
    fn get<I: SliceIndex<[T]>>(&self, index: I) -> Option<&I::Output>;
    fn get_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> Option<&mut I::Output>;
    fn get_unchecked<I: SliceIndex<[T]>>(&self, index: I) -> &I::Output;
    fn get_unchecked_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> &mut I::Output;
    fn split_at(&self, middle: usize) -> (&[T], &[T]);
    fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]);
    fn as_chunks<const N: usize>(&self) -> (&[[T; N]], &[T]);
    fn as_chunks_mut<const N: usize>(&mut self) -> (&mut [[T; N]], &mut [T]);
    fn first_chunk<const N: usize>(&self) -> Option<&[T; N]>;
    fn first_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]>;
    fn last_chunk<const N: usize>(&self) -> Option<&[T; N]>;
    fn last_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]>;
    fn split_first_chunk<const N: usize>(&self) -> Option<(&[T; N], &[T])>;
    fn split_first_chunk_mut<const N: usize>(&mut self) -> Option<(&mut [T; N], &mut [T])>;
    fn split_last_chunk<const N: usize>(&self) -> Option<(&[T], &[T; N])>;
    fn split_last_chunk_mut<const N: usize>(&mut self) -> Option<(&mut [T], &mut [T; N])>;
    fn as_rchunks<const N: usize>(&self) -> (&[T], &[[T; N]]);
    fn as_rchunks_mut<const N: usize>(&mut self) -> (&mut [T], &mut [[T; N]]);
    fn as_chunks_unchecked<const N: usize>(&self) -> &[[T; N]];
    fn as_chunks_unchecked_mut<const N: usize>(&mut self) -> &mut [[T; N]];
    fn as_array<const N: usize>(&self) -> Option<&[T; N]>;
    fn as_mut_array<const N: usize>(&mut self) -> Option<&mut [T; N]>;
    fn array_windows<const N: usize>(&self) -> ArrayWindows<'_, T, N>;
    fn get_disjoint_mut<I: SliceIndex<[T]>, const N: usize>(
        &mut self,
        indices: [I; N],
    ) -> Result<[&mut I::Output; N], GetDisjointMutError>;
    fn get_disjoint_unchecked_mut<I: SliceIndex<[T]>, const N: usize>(
        &mut self,
        indices: [I; N],
    ) -> [&mut I::Output; N];
    fn binary_search(&self, value: &T) -> Result<usize, usize>;
    fn binary_search_by<'a, F: FnMut(&'a T) -> Ordering>(
        &'a self,
        compare: F,
    ) -> Result<usize, usize>
    where
        T: 'a;
    fn partition_point<P: FnMut(&T) -> bool>(&self, test: P) -> usize;
    fn rotate_left(&mut self, by: usize);
    fn rotate_right(&mut self, by: usize);
    fn swap(&mut self, a: usize, b: usize);
    fn reverse(&mut self);
    fn fill(&mut self, value: T);
    fn copy_from_slice(&mut self, source: &[T]);
    fn copy_within<R: RangeBounds<usize>>(&mut self, source: R, destination: usize);
    fn clone_from_slice(&mut self, source: &[T]);

    fn first(&self) -> Option<&T> {
        if let [first, ..] = self {
            Some(first)
        } else {
            None
        }
    }

    fn first_mut(&mut self) -> Option<&mut T> {
        if let [first, ..] = self {
            Some(first)
        } else {
            None
        }
    }

    fn last(&self) -> Option<&T> {
        if let [.., last] = self {
            Some(last)
        } else {
            None
        }
    }

    fn last_mut(&mut self) -> Option<&mut T> {
        if let [.., last] = self {
            Some(last)
        } else {
            None
        }
    }

    fn split_first(&self) -> Option<(&T, &[T])> {
        if let [first, rest @ ..] = self {
            Some((first, rest))
        } else {
            None
        }
    }

    fn split_first_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        if let [first, rest @ ..] = self {
            Some((first, rest))
        } else {
            None
        }
    }

    fn split_last(&self) -> Option<(&T, &[T])> {
        if let [rest @ .., last] = self {
            Some((last, rest))
        } else {
            None
        }
    }

    fn split_last_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        if let [rest @ .., last] = self {
            Some((last, rest))
        } else {
            None
        }
    }

    fn split_at_checked(&self, middle: usize) -> Option<(&[T], &[T])> {
        if middle <= self.len() {
            Some(self.split_at(middle))
        } else {
            None
        }
    }

    fn split_at_mut_checked(&mut self, middle: usize) -> Option<(&mut [T], &mut [T])> {
        if middle <= self.len() {
            Some(self.split_at_mut(middle))
        } else {
            None
        }
    }

    fn split_at_unchecked(&self, middle: usize) -> (&[T], &[T]) {
        halves(retype(self), middle)
    }

    fn split_at_mut_unchecked(&mut self, middle: usize) -> (&mut [T], &mut [T]) {
        retype(halves(retype(self), middle))
    }

    fn as_ptr_range(&self) -> Range<*const T> {
        // The compiler steps by the size of the real elements, whatever type is written here.
        let start: *const u8 = retype(self.as_ptr());
        retype(start..start.wrapping_add(self.len()))
    }

    fn as_mut_ptr_range(&mut self) -> Range<*mut T> {
        retype(self.as_ptr_range())
    }

    fn strip_prefix<'a, P: AsRef<[T]> + ?Sized>(&'a self, prefix: &P) -> Option<&'a [T]> {
        let prefix: &[Any] = retype(prefix);
        let (start, rest) = self.split_at_checked(prefix.len())?;
        (start == prefix).then_some(rest)
    }

    fn strip_suffix<'a, P: AsRef<[T]> + ?Sized>(&'a self, suffix: &P) -> Option<&'a [T]> {
        let suffix: &[Any] = retype(suffix);
        let (rest, end) = self.split_at(self.len().checked_sub(suffix.len())?);
        (end == suffix).then_some(rest)
    }

    fn contains(&self, value: &T) -> bool {
        self.iter().position(|element| *element == *value).is_some()
    }

    fn starts_with(&self, prefix: &[T]) -> bool {
        self.get(..prefix.len())
            .is_some_and(|start| prefix == start)
    }

    fn ends_with(&self, suffix: &[T]) -> bool {
        self.len()
            .checked_sub(suffix.len())
            .is_some_and(|start| *suffix == self[start..])
    }

    /// `core` makes all the comparisons of a batch, even after one has failed. The last of them are
    /// not in a batch.
    fn is_sorted(&self) -> bool {
        const BATCH: usize = 32;
        let mut is_sorted = true;
        self.windows(2).enumerate().all(|(index, pair)| {
            is_sorted &= pair[0] <= pair[1];
            let next_is_in_batch =
                index % BATCH + 1 < BATCH && index - index % BATCH + BATCH + 1 < self.len();
            is_sorted || next_is_in_batch
        })
    }

    fn is_sorted_by<'a, F: FnMut(&'a T, &'a T) -> bool>(&'a self, are_sorted: F) -> bool
    where
        T: 'a,
    {
        self.iter()
            .is_sorted_by(|first, second| are_sorted(*first, *second))
    }

    fn is_sorted_by_key<'a, F: FnMut(&'a T) -> K, K: PartialOrd>(&'a self, key: F) -> bool
    where
        T: 'a,
    {
        self.iter().is_sorted_by_key(key)
    }

    fn binary_search_by_key<'a, B: Ord, F: FnMut(&'a T) -> B>(
        &'a self,
        wanted: &B,
        key: F,
    ) -> Result<usize, usize>
    where
        T: 'a,
    {
        self.binary_search_by(|element| Ord::cmp(&key(element), wanted))
    }

    fn fill_with<F: FnMut() -> T>(&mut self, make: F) {
        self.iter_mut().for_each(|element| *element = make());
    }

    fn swap_with_slice(&mut self, other: &mut [T]) {
        assert!(
            self.len() == other.len(),
            "destination and source slices have different lengths"
        );
        self.iter_mut()
            .zip(other)
            .for_each(|(own, other)| std::mem::swap(own, other));
    }

    fn iter(&self) -> Iter<'_, T> {
        retype(iter::elements(self))
    }

    fn iter_mut(&mut self) -> IterMut<'_, T> {
        retype(iter::elements(self))
    }

    fn windows(&self, size: usize) -> Windows<'_, T> {
        retype(iter::windows(self, size))
    }

    fn chunks(&self, size: usize) -> Chunks<'_, T> {
        retype(iter::chunks(self, size, FROM_FRONT))
    }

    fn chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T> {
        retype(iter::chunks(self, size, FROM_FRONT))
    }

    fn rchunks(&self, size: usize) -> RChunks<'_, T> {
        retype(iter::chunks(self, size, FROM_BACK))
    }

    fn rchunks_mut(&mut self, size: usize) -> RChunksMut<'_, T> {
        retype(iter::chunks(self, size, FROM_BACK))
    }

    fn chunks_exact(&self, size: usize) -> ChunksExact<'_, T> {
        retype(iter::exact_chunks(self, size, FROM_FRONT))
    }

    fn chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T> {
        retype(iter::exact_chunks(self, size, FROM_FRONT))
    }

    fn rchunks_exact(&self, size: usize) -> RChunksExact<'_, T> {
        retype(iter::exact_chunks(self, size, FROM_BACK))
    }

    fn rchunks_exact_mut(&mut self, size: usize) -> RChunksExactMut<'_, T> {
        retype(iter::exact_chunks(self, size, FROM_BACK))
    }
}
impl<T> SliceMethods<T> for [T] {}

/// The two parts of a slice, as mutable as it is. `middle` is not checked.
#[library]
fn halves(slice: &[Any], middle: usize) -> (&[Any], &[Any]) {
    let first = part(retype(slice), 0, middle);
    let second = part(retype(slice), middle, slice.len() - middle);
    retype((first, second))
}

#[core_methods([[T; N]])]
pub trait SliceOfArraysMethods<T> {
    fn as_flattened(&self) -> &[T];
    fn as_flattened_mut(&mut self) -> &mut [T];
}
impl<T, const N: usize> SliceOfArraysMethods<T> for [[T; N]] {}

#[core_methods([T; N])]
pub trait ArrayMethods<T, const N: usize>: Sized {
    fn map<F: FnMut(T) -> U, U>(self, function: F) -> [U; N];
    fn each_ref(&self) -> [&T; N];
    fn each_mut(&mut self) -> [&mut T; N];
    fn as_slice(&self) -> &[T];
    fn as_mut_slice(&mut self) -> &mut [T];
}
impl<T, const N: usize> ArrayMethods<T, N> for [T; N] {}
