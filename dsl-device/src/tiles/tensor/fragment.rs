//! A thread's values, in registers.

use super::Partition;
use crate::Scalar;
use crate::memory::words;
use crate::tiles::layout::{IntoTuple, Layout, Tuple, is};
use std::ops::{Index, IndexMut};
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// How many values a [`Fragment`] can have, which is about as many registers as a thread can.
pub const MAX_FRAGMENT_LEN: usize = 256;

/// Values with a known shape, which stay in registers while every index into them is known.
///
/// One that was loaded from a ragged edge knows which of its values are absent. No closure sees
/// them, and they are stored as zeros.
///
/// One that came from a [`TiledCopy`](super::TiledCopy) or a product remembers its [`Partition`],
/// and so does whatever is mapped or cast from it. The tensor cores refuse it where they need
/// another.
#[doc(alias("make_fragment", "TensorSSA"))]
#[device]
#[derive(Clone, Copy)]
pub struct Fragment<T: Pod> {
    pub(super) values: [T; MAX_FRAGMENT_LEN],
    pub(super) present: [bool; MAX_FRAGMENT_LEN],
    /// Whether an absent value may have been written to.
    is_lent: bool,
    len: usize,
    shape: Tuple,
    /// The [`Partition::fingerprint`] of the partition that its values follow, or
    /// [`UNPARTITIONED`].
    partition: u64,
}

/// Marks values that the user has put in order, and so may follow any partition.
const UNPARTITIONED: u64 = 0;

#[device]
pub(super) fn zeroed<T: Pod>() -> T {
    words::read(words::zeroed::<T>())
}

/// The size of a shape, which must suit a fragment.
#[device]
pub(super) fn fragment_len(shape: Tuple) -> usize {
    let len = shape.size();
    intrinsics::check_early(|| {
        assert!(
            is(len <= MAX_FRAGMENT_LEN),
            "a fragment has a known shape of at most 256 values, and this one would have {shape}\n  \
             help: `partition` a `tile` among enough threads; a mode with several dynamic extents has no tiles of known \
             shape, so `coalesce` it on the host or `slice` it"
        );
    });
    len
}

#[device]
impl<T: Pod> Fragment<T> {
    /// A fragment with one value throughout.
    pub fn filled(shape: impl IntoTuple, value: T) -> Self {
        let shape = shape.into_tuple();
        Self {
            values: [value; MAX_FRAGMENT_LEN],
            present: [true; MAX_FRAGMENT_LEN],
            is_lent: false,
            len: fragment_len(shape),
            shape,
            partition: UNPARTITIONED,
        }
    }

    /// Its shape.
    pub fn shape(&self) -> Tuple {
        self.shape
    }

    /// Its values, with the leftmost mode varying fastest. Indexing it is indexing these.
    pub fn values(&self) -> &[T] {
        &self.values[..self.len]
    }

    /// Its values, for writing. An absent value stays absent.
    pub fn values_mut(&mut self) -> &mut [T] {
        self.is_lent = true;
        &mut self.values[..self.len]
    }

    /// The value at a coordinate or an index, unless that is absent or outside the shape.
    pub fn get(&self, coord: impl IntoTuple) -> Option<T> {
        let index = Layout::column_major(self.shape).try_offset(coord)?;
        self.present[index].then_some(self.values[index])
    }

    /// The same fragment, with `value` in place of each absent one.
    pub fn or(&self, value: T) -> Self {
        let mut whole = Self {
            partition: self.partition,
            ..Self::filled(self.shape, value)
        };
        #[unroll]
        for index in 0..self.len {
            whole.values[index] = if self.present[index] {
                self.values[index]
            } else {
                value
            };
        }
        whole
    }

    /// A function of each value.
    pub fn map<U: Pod>(&self, mut function: impl FnMut(T) -> U) -> Fragment<U> {
        self.zip_with(self, |value, _| function(value))
    }

    /// A function of each value and the other's at the same index. It is absent where either is.
    ///
    /// A fragment with no absent values cannot be zipped with one that may have some, as a running
    /// total would lose its own. Use [`Self::accumulate`].
    ///
    /// # Panics
    /// If the two differ in size.
    pub fn zip_with<U: Pod, V: Pod>(
        &self,
        other: &Fragment<U>,
        mut function: impl FnMut(T, U) -> V,
    ) -> Fragment<V> {
        other.require_size_of(self.shape);
        intrinsics::require(
            other.is_whole() || !self.is_whole(),
            "this fragment has all its values, and `zip_with` would drop those that the other lacks at a ragged edge\n  \
             help: use `accumulate`, fill the other's with `or`, or if that is meant, zip them the other way round",
        );
        let mut result = Fragment::filled(self.shape, zeroed());
        result.partition = if self.partition == UNPARTITIONED {
            other.partition
        } else {
            self.partition
        };
        #[unroll]
        for index in 0..self.len {
            let is_present = self.present[index] & other.present[index];
            let value = if is_present {
                function(self.values[index], other.values[index])
            } else {
                result.values[index]
            };
            (result.values[index], result.present[index]) = (value, is_present);
        }
        result
    }

    /// Combines each value with the other's at the same index. Where either is absent, this one
    /// stays as it is.
    ///
    /// # Panics
    /// If the two differ in size.
    pub fn accumulate<U: Pod>(&mut self, other: &Fragment<U>, mut combine: impl FnMut(T, U) -> T) {
        other.require_size_of(self.shape);
        #[unroll]
        for index in 0..self.len {
            if self.present[index] & other.present[index] {
                self.values[index] = combine(self.values[index], other.values[index]);
            }
        }
    }

    /// Combines `first` with each value in turn. `block::reduce` and `warp::reduce` go on across
    /// threads.
    pub fn fold<U>(&self, first: U, mut combine: impl FnMut(U, T) -> U) -> U {
        let mut result = first;
        #[unroll]
        for index in 0..self.len {
            result = if self.present[index] {
                combine(result, self.values[index])
            } else {
                result
            };
        }
        result
    }

    /// Records that these are one thread's values of `partition`.
    pub(crate) fn assign_to(&mut self, partition: &Partition) {
        self.partition = partition.fingerprint();
    }

    /// Whether these can be one thread's values of `partition`. They cannot if they came from
    /// another.
    pub(crate) fn suits(&self, partition: &Partition) -> bool {
        (self.partition == UNPARTITIONED) | (self.partition == partition.fingerprint())
    }

    /// Whether it is known to have no absent values.
    fn is_whole(&self) -> bool {
        let mut is_whole = true;
        #[unroll]
        for is_present in &self.present[..self.len] {
            is_whole &= is(*is_present);
        }
        is_whole
    }

    /// With zeros for its absent values.
    pub(super) fn to_store(self) -> Self {
        if self.is_lent {
            self.or(zeroed())
        } else {
            self
        }
    }

    pub(super) fn require_size_of(&self, shape: Tuple) {
        intrinsics::check_early(|| {
            assert!(
                is(shape.size() == self.len),
                "the shapes {shape} and {} differ in size",
                self.shape
            );
        });
    }
}

#[device]
impl<T: Scalar> Fragment<T> {
    /// Each value `as U`. From `f32` to `f16` or `bf16` it converts two at a time, which
    /// [`Self::map`] would not.
    pub fn cast<U: Scalar>(&self) -> Fragment<U> {
        let mut result = Fragment::filled(self.shape, U::ZERO);
        result.present = self.present;
        result.is_lent = self.is_lent;
        result.partition = self.partition;
        #[unroll]
        for index in (0..self.len).step_by(2) {
            [result.values[index], result.values[index + 1]] =
                cast_pair([self.values[index], self.values[index + 1]]);
        }
        result
    }
}

/// PTX's name for a type that is a float of up to 32 bits.
#[device]
fn float_name<T: Scalar>() -> &'static str {
    match (!T::IS_INTEGER, size_of::<T>()) {
        (true, 4) => "f32",
        (true, 2) if T::MAX.cast::<f32>() > 1e5 => "bf16",
        (true, 2) => "f16",
        _ => "",
    }
}

#[device]
fn cast_pair<T: Scalar, U: Scalar>(pair: [T; 2]) -> [U; 2] {
    match (float_name::<T>(), float_name::<U>()) {
        ("f32", "f16" | "bf16") => {
            let [low, high]: [f32; 2] = pair.map(T::cast);
            let both: u32;
            // SAFETY: it only converts.
            unsafe {
                ptx!(
                    "cvt.rn.{}x2.f32 {}, {}, {};",
                    const float_name::<U>(), out(reg) both, in(reg) high, in(reg) low,
                    options(pure, nomem, divergent, arch = "sm_80"),
                )
            };
            words::read(&[both])
        }
        ("bf16", "f32") => {
            let both = words::of(pair)[0];
            [both << 16, both & 0xffff_0000].map(|bits| U::from_f32(f32::from_bits(bits)))
        }
        _ => pair.map(T::cast),
    }
}

#[device]
impl<T: Pod> Index<usize> for Fragment<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.values()[index]
    }
}

#[device]
impl<T: Pod> IndexMut<usize> for Fragment<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.values_mut()[index]
    }
}
