use super::*;
use std::cmp::Ordering;
use std::ops::RangeBounds;
use std::slice::{Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, SliceIndex, Windows};

#[builtins]
pub trait SliceMethods<T> {
    fn len(&self) -> usize;
    fn is_empty(&self) -> bool;
    fn as_ptr(&self) -> *const T;
    fn as_mut_ptr(&mut self) -> *mut T;
    fn iter(&self) -> Iter<'_, T>;
    fn iter_mut(&mut self) -> IterMut<'_, T>;
    fn get<I: SliceIndex<[T]>>(&self, index: I) -> Option<&I::Output>;
    fn get_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> Option<&mut I::Output>;
    fn get_unchecked<I: SliceIndex<[T]>>(&self, index: I) -> &I::Output;
    fn get_unchecked_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> &mut I::Output;
    fn first(&self) -> Option<&T>;
    fn first_mut(&mut self) -> Option<&mut T>;
    fn last(&self) -> Option<&T>;
    fn last_mut(&mut self) -> Option<&mut T>;
    fn split_first(&self) -> Option<(&T, &[T])>;
    fn split_first_mut(&mut self) -> Option<(&mut T, &mut [T])>;
    fn split_last(&self) -> Option<(&T, &[T])>;
    fn split_last_mut(&mut self) -> Option<(&mut T, &mut [T])>;
    fn split_at(&self, middle: usize) -> (&[T], &[T]);
    fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]);
    fn split_at_checked(&self, middle: usize) -> Option<(&[T], &[T])>;
    fn chunks(&self, size: usize) -> Chunks<'_, T>;
    fn chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T>;
    fn chunks_exact(&self, size: usize) -> ChunksExact<'_, T>;
    fn chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T>;
    fn windows(&self, size: usize) -> Windows<'_, T>;
    fn as_chunks<const N: usize>(&self) -> (&[[T; N]], &[T]);
    fn as_chunks_mut<const N: usize>(&mut self) -> (&mut [[T; N]], &mut [T]);
    fn first_chunk<const N: usize>(&self) -> Option<&[T; N]>;
    fn first_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]>;
    fn last_chunk<const N: usize>(&self) -> Option<&[T; N]>;
    fn last_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]>;
    fn binary_search(&self, value: &T) -> Result<usize, usize>;
    fn binary_search_by<'a, F: FnMut(&'a T) -> Ordering>(&'a self, compare: F) -> Result<usize, usize>
    where
        T: 'a;
    fn partition_point<P: FnMut(&T) -> bool>(&self, test: P) -> usize;
    fn contains(&self, value: &T) -> bool;
    fn starts_with(&self, prefix: &[T]) -> bool;
    fn ends_with(&self, suffix: &[T]) -> bool;
    fn rotate_left(&mut self, by: usize);
    fn rotate_right(&mut self, by: usize);
    fn swap(&mut self, a: usize, b: usize);
    fn reverse(&mut self);
    fn fill(&mut self, value: T);
    fn copy_from_slice(&mut self, source: &[T]);
    fn copy_within<R: RangeBounds<usize>>(&mut self, source: R, destination: usize);
    fn clone_from_slice(&mut self, source: &[T]);
}
impl<T> SliceMethods<T> for [T] {}

#[builtins]
pub trait SliceOfArraysMethods<T> {
    fn as_flattened(&self) -> &[T];
    fn as_flattened_mut(&mut self) -> &mut [T];
}
impl<T, const N: usize> SliceOfArraysMethods<T> for [[T; N]] {}

#[builtins]
pub trait ArrayMethods<T, const N: usize>: Sized {
    fn map<F: FnMut(T) -> U, U>(self, function: F) -> [U; N];
    fn each_ref(&self) -> [&T; N];
    fn each_mut(&mut self) -> [&mut T; N];
    fn as_slice(&self) -> &[T];
    fn as_mut_slice(&mut self) -> &mut [T];
}
impl<T, const N: usize> ArrayMethods<T, N> for [T; N] {}

macro_rules! pointer_methods {
    ($name:ident for *$mutability:tt T { $($own:tt)* }) => {
        #[builtins]
        pub trait $name<T>: Sized {
            fn add(self, count: usize) -> Self;
            fn sub(self, count: usize) -> Self;
            fn offset(self, count: isize) -> Self;
            fn wrapping_add(self, count: usize) -> Self;
            fn wrapping_sub(self, count: usize) -> Self;
            #[callee(Described<Self, *$mutability U>)]
            fn cast<U>(self) -> *$mutability U;
            fn addr(self) -> usize;
            fn is_null(self) -> bool;
            fn offset_from(self, origin: *const T) -> isize;
            fn read(self) -> T;
            fn read_unaligned(self) -> T;
            fn read_volatile(self) -> T;
            $($own)*
        }
        impl<T> $name<T> for *$mutability T {}
    };
}

pointer_methods!(ConstPointerMethods for *const T { fn cast_mut(self) -> *mut T; });
pointer_methods!(MutPointerMethods for *mut T {
    fn cast_const(self) -> *const T;
    fn write(self, value: T);
    fn write_unaligned(self, value: T);
    fn write_volatile(self, value: T);
});
