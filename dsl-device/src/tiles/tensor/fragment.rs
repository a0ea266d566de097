//! A thread's values, in registers.

use super::Partition;
use super::placement::{MAX_FRAGMENT_LEN, Placement};
use crate::Scalar;
use crate::memory::words;
use crate::numbers::packed::cast_pair;
use crate::tiles::layout::{IntoTuple, Layout, Tuple, is};
use std::fmt;
use std::ops::{Index, IndexMut};
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// Values with a known shape, which stay in registers while every index into them is known.
///
/// One that was loaded from a ragged edge knows which of its values are absent. No closure sees
/// them, and they are stored as zeros.
///
/// One that came from a [`TiledCopy`](super::TiledCopy) or a product remembers its [`Partition`],
/// and so does whatever is computed from it. The tensor cores refuse it where they need
/// another. It also knows the row and the column of each value, so it can be masked, and reduced
/// along its rows or columns. `+`, `-`, `*` and `/` take two fragments, or a fragment and a number,
/// and broadcast a reduction's result. They are like [`Self::zip_with`], and `+=` and its kin like
/// [`Self::accumulate`]:
///
/// ```
/// # use warpsmith::prelude::*;
/// #[device]
/// fn causal_softmax(scores: Fragment<f32>) -> Fragment<f32> {
///     let scores = scores.mask(f32::NEG_INFINITY, |(row, column)| column <= row);
///     let weights = (scores - scores.reduce_rows(f32::NEG_INFINITY, f32::max)).map(f32::exp);
///     weights / weights.reduce_rows(0.0, |a, b| a + b)
/// }
/// ```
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
    pub(super) partition: u64,
    pub(super) placement: Placement,
}

/// Marks values that the user has put in order, and so may follow any partition.
const UNPARTITIONED: u64 = 0;
/// Marks values that follow no partition. A fingerprint is odd.
pub(super) const REGROUPED: u64 = 2;

/// It takes no more of a fragment than it needs, so that the compiler can remember its result.
#[device]
fn are_known_to_hold(conditions: &[bool; MAX_FRAGMENT_LEN], count: usize) -> bool {
    let mut all = true;
    #[unroll]
    for condition in &conditions[..count] {
        all &= is(*condition);
    }
    all
}

#[device]
pub(super) fn zeroed<T: Pod>() -> T {
    intrinsics::recast::<u8, T>(&[], std::ptr::null())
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
            placement: Placement::NOWHERE,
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
            placement: self.placement,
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
        self.map_by_index(|_, value| function(value))
    }

    /// Like [`Self::map`], with each value's index too.
    pub(super) fn map_by_index<U: Pod>(
        &self,
        mut function: impl FnMut(usize, T) -> U,
    ) -> Fragment<U> {
        let mut result = self.like(zeroed());
        #[unroll]
        for index in 0..self.len {
            if self.present[index] {
                result.values[index] = function(index, self.values[index]);
            }
        }
        result
    }

    /// A fragment with `value` wherever this one has a value.
    fn like<U: Pod>(&self, value: U) -> Fragment<U> {
        Fragment {
            values: [value; MAX_FRAGMENT_LEN],
            present: self.present,
            is_lent: false,
            len: self.len,
            shape: self.shape,
            partition: self.partition,
            placement: self.placement,
        }
    }

    /// A function of each value and the other's at the same index. It is absent where either is.
    /// If one is a [line](Self::per_row), that is broadcast.
    ///
    /// A fragment with no absent values cannot be zipped with one that may have some, as a running
    /// total would lose its own. Use [`Self::accumulate`].
    ///
    /// # Panics
    /// If the two differ in size.
    pub fn zip_with<U: Pod, V: Pod>(
        &self,
        other: &Fragment<U>,
        function: impl FnMut(T, U) -> V,
    ) -> Fragment<V> {
        self.broadcast_to(other)
            .zip_by_index(&other.broadcast_to(self), function)
    }

    pub(super) fn zip_by_index<U: Pod, V: Pod>(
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
        let mut result = self.like(zeroed());
        if self.partition == UNPARTITIONED {
            result.partition = other.partition;
        }
        if !self.placement.is_known() {
            result.placement = other.placement;
        }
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
    /// stays as it is. The other can be a [line](Self::per_row), which is broadcast.
    ///
    /// # Panics
    /// If the two differ in size.
    pub fn accumulate<U: Pod>(&mut self, other: &Fragment<U>, mut combine: impl FnMut(T, U) -> T) {
        self.require_room_for(other);
        let other = other.broadcast_to(self);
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

    /// Has its values computed by this point, and all that they depend on.
    ///
    /// The assembler likes to wait for a product early, which puts the work that should overlap it
    /// after the wait. It keeps this call in its place. That costs an instruction for every two
    /// values, so pin a few that depend on the rest, such as the sums of the rows.
    #[doc(alias("fence_operand", "warpgroup_fence_operand"))]
    pub fn pin(&self) {
        let digest = self.fold(0, |digest, value| digest ^ words::first(value));
        // SAFETY: at most it sleeps for no time, which the assembler cannot move.
        unsafe { ptx!("{} nanosleep.u32 0;", in(guard) digest == 0x7fa5_c3e1, options(divergent)) };
    }

    /// Records that these are one thread's values of `partition`.
    pub(crate) fn assign_to(&mut self, partition: &Partition, thread: usize) {
        self.partition = partition.fingerprint();
        self.placement = Placement::new(partition, &self.shape, thread);
    }

    /// A function of each two neighbours, of which the last may have an unspecified second.
    pub(crate) fn map_pairs<U: Pod>(&self, function: impl Fn([T; 2]) -> [U; 2]) -> Fragment<U> {
        let mut result = self.like(zeroed());
        result.is_lent = self.is_lent;
        #[unroll]
        for pair in 0..self.len.div_ceil(2) {
            let index = 2 * pair;
            [result.values[index], result.values[index + 1]] =
                function([self.values[index], self.values[index + 1]]);
        }
        result
    }

    /// Whether it knows its rows and columns.
    pub(crate) fn is_placed(&self) -> bool {
        self.placement.is_known()
    }

    /// Whether these can be one thread's values of `partition`. They cannot if they came from
    /// another.
    pub(crate) fn suits(&self, partition: &Partition) -> bool {
        (self.partition == UNPARTITIONED) | (self.partition == partition.fingerprint())
    }

    /// Whether it is known to have no absent values.
    pub(super) fn is_whole(&self) -> bool {
        are_known_to_hold(&self.present, self.len)
    }

    /// With zeros for its absent values.
    pub(crate) fn to_store(self) -> Self {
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
        self.map_pairs(cast_pair::<T, U>)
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

impl<T: Pod + fmt::Debug> fmt::Debug for Fragment<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.values()).finish()
    }
}
