//! Plain data as 32-bit words, which is how instructions take values of any type.
//!
//! ```
//! # use warpsmith::{prelude::*, words};
//! #[device]
//! fn from_first_lane(value: [f64; 2]) -> [f64; 2] {
//!     let words = words::of(value);
//!     #[unroll]
//!     for word in words.iter_mut() {
//!         unsafe { ptx!("shfl.sync.idx.b32 {0}, {0}, 0, 31, -1;", inout(reg) *word) };
//!     }
//!     words::read(words)
//! }
//! ```
//!
//! The slices are those of [`register_slice`], so with known indices the conversions cost nothing.

use crate::register_slice;
use std::{ptr, slice};
use warpsmith_core::{DeviceType, Pod, intrinsics};
use warpsmith_macros::device;

/// Storage that is aligned for the widest access.
#[device(pod)]
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub(crate) struct Quad(pub [u32; 4]);

/// As many zeros as a `T` takes words.
#[device]
pub fn zeroed<T: Pod>() -> &'static mut [u32] {
    zeros_for(size_of::<T>())
}

#[device]
fn zeros_for(bytes: usize) -> &'static mut [u32] {
    let quads = register_slice(Quad([0; 4]), bytes.div_ceil(16));
    // SAFETY: the quads hold at least that many words.
    unsafe { slice::from_raw_parts_mut(quads.as_mut_ptr().cast::<u32>(), bytes.div_ceil(4)) }
}

/// The bytes of `value`, least significant first, padded with zeros.
#[device]
pub fn of<T: Pod>(value: T) -> &'static mut [u32] {
    let words = zeroed::<T>();
    // SAFETY: the words have room for it, and no access is wider than their alignment.
    unsafe { words.as_mut_ptr().cast::<T>().write(value) };
    words
}

/// Like [`of`], for a value that may have padding, in an order that only [`read_any`] knows.
#[device]
pub(crate) fn of_any<T: DeviceType>(value: T) -> &'static mut [u32] {
    let words = zeros_for(intrinsics::device_size(ptr::null::<T>()));
    // SAFETY: the words have room for it, and no access is wider than their alignment.
    unsafe { intrinsics::cast_opaque(words.as_mut_ptr(), ptr::null::<T>()).write(value) };
    words
}

/// # Safety
/// The words are what [`of_any`] has made of a `T`.
#[device]
pub(crate) unsafe fn read_any<T: DeviceType>(words: &[u32]) -> T {
    // SAFETY: the caller vouches for it.
    unsafe { intrinsics::cast_opaque(words.as_ptr(), ptr::null::<T>()).read() }
}

/// Makes a value from the words that [`of`] gives.
///
/// # Panics
/// If there are too few words.
#[device]
pub fn read<T: Pod>(words: &[u32]) -> T {
    intrinsics::recast(&words[..size_of::<T>().div_ceil(4)], ptr::null())
}

/// The first word that [`of`] gives.
#[device]
pub(crate) fn first<T: Pod>(value: T) -> u32 {
    intrinsics::recast(&[value], ptr::null())
}

/// Values, side by side in words, and then zeros.
#[device]
pub(crate) fn packed<T: Pod, const N: usize>(values: &[T]) -> [u32; N] {
    intrinsics::recast(values, ptr::null())
}

/// One of the values in such a word.
#[device]
pub(crate) fn part<T: Pod>(word: u32, index: usize) -> T {
    intrinsics::recast(&[word >> (8 * size_of::<T>() * index)], ptr::null())
}
