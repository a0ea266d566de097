//! Outputs that cannot race: each thread gets only its own part.
//!
//! ```
//! use warpsmith::prelude::*;
//!
//! #[kernel]
//! fn saxpy(a: f32, x: &[f32], y: DisjointSlice<f32>) {
//!     for (i, y) in y.elements() {
//!         *y += a * x[i];
//!     }
//! }
//!
//! # fn main() -> warpsmith::Result<()> {
//! # let device = Device::open()?;
//! let x = device.upload(&[1.0; 100])?;
//! let mut y = device.zeros(100)?;
//! saxpy::launch(&device, Grid::new((2, 2), (4, 2)), 2.0, &x, &mut y)?;
//! assert_eq!(y.to_vec()?, [2.0; 100]);
//! # Ok(())
//! # }
//! ```
//!
//! A kernel takes a [`DisjointSlice`] or a [`DisjointTensor`] by that name. Each method that
//! divides one consumes it, and chooses the parts by the hardware's indices, on a grid of any
//! shape. A kernel that divides one output in two ways is refused, since its threads could
//! disagree. Nothing is checked at run time.

use super::layout::{IntoTuple, Tuple, is};
use super::tensor::{Fragment, Numbers, Partition, TensorForm, TensorMut, TiledCopy, assembled};
use crate::threads::block;
use crate::{block_dim, block_idx, global_thread_index, grid_stride, thread_idx};
use std::slice;
use warpsmith_core::{Element, Pod, intrinsics};
use warpsmith_macros::device;

/// Refuses the kernel if another part of it divides this output in another way.
#[device]
fn divide(output: usize, way: u64) {
    intrinsics::require(
        intrinsics::note(output, way) == way,
        "this kernel divides one output in two ways, so two threads could get one element\n  \
         help: divide it once, before the branch",
    );
}

/// A slice that a kernel writes, of which each thread gets its own elements or chunks. The host
/// passes `&mut buffer`.
#[device]
pub struct DisjointSlice<'a, T: Element> {
    memory: &'a mut [T],
    /// Its number among the kernel's outputs.
    output: usize,
}

/// # Safety
/// Every thread of the launch makes one of the same memory, and has no other way to that.
#[doc(hidden)]
#[device]
pub unsafe fn assemble_slice<T: Element>(memory: &mut [T]) -> DisjointSlice<'_, T> {
    DisjointSlice {
        memory,
        output: intrinsics::new_note(),
    }
}

#[device]
impl<'a, T: Element> DisjointSlice<'a, T> {
    /// How many elements the whole slice has.
    pub fn len(&self) -> usize {
        self.memory.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.memory.is_empty()
    }

    /// The element at this thread's [`global_thread_index`], with that index. A thread past the end
    /// has none.
    pub fn element(self) -> Option<(usize, &'a mut T)> {
        divide(self.output, 1);
        let index = global_thread_index();
        self.memory.get_mut(index).map(|element| (index, element))
    }

    /// This thread's elements, each with its index, as [`grid_stride`] shares them out.
    pub fn elements(self) -> impl Iterator<Item = (usize, &'a mut T)> {
        divide(self.output, 1);
        let start = self.memory.as_mut_ptr();
        // SAFETY: each index is inside the slice, and only one thread gets it, once.
        grid_stride(self.memory.len()).map(move |index| (index, unsafe { &mut *start.add(index) }))
    }

    /// This thread's chunks of a known `size`, each with the index of its first element. The
    /// slice's last may be shorter.
    pub fn chunks(self, size: usize) -> impl Iterator<Item = (usize, &'a mut [T])> {
        intrinsics::require(is(size > 0), "a chunk has a known size, which is not 0");
        divide(self.output, size as u64);
        let start = self.memory.as_mut_ptr();
        let len = self.memory.len();
        grid_stride(len.div_ceil(size)).map(move |number| {
            let first = number * size;
            // SAFETY: each chunk is inside the slice, and only one thread gets it, once.
            (first, unsafe {
                slice::from_raw_parts_mut(start.add(first), size.min(len - first))
            })
        })
    }
}

/// A tensor that a kernel writes, of which each thread gets its own element, or its own part of
/// each of its block's tiles. The host passes what it would for a [`TensorMut`], and the launch
/// refuses a layout whose elements overlap.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[kernel]
/// fn double(x: Tensor<f32>, y: DisjointTensor<f32>) {
///     let partition = Partition::new(Layout::row_major((16, 16)), Layout::row_major((1, 4)));
///     for tile in y.tiles((32, 64), partition) {
///         tile.store(&(TiledCopy::new(partition).load(x.tile((32, 64), tile.index())) * 2.0));
///     }
/// }
/// ```
#[device]
pub struct DisjointTensor<'a, T: Pod> {
    tensor: TensorMut<'a, T>,
    /// Its number among the kernel's outputs.
    output: usize,
}

/// # Safety
/// As for [`assemble_slice`]. The form and numbers are those of a view of the memory whose elements
/// do not overlap.
#[doc(hidden)]
#[device]
pub unsafe fn assemble_tensor<T: Pod>(
    form: TensorForm,
    memory: &mut [T],
    numbers: Numbers,
) -> DisjointTensor<'_, T> {
    DisjointTensor {
        tensor: assembled(form, memory.as_mut_ptr(), &numbers),
        output: intrinsics::new_note(),
    }
}

#[device]
impl<'a, T: Pod> DisjointTensor<'a, T> {
    /// The size of one mode of the whole tensor.
    pub fn extent(&self, mode: usize) -> usize {
        self.tensor.extent(mode)
    }

    /// The element at this thread's place in the grid, with its coordinate, for a tensor of up to
    /// three modes. `x` runs along the last mode, `y` along the one before, and then `z`. A thread
    /// outside the tensor has none.
    pub fn element<const N: usize>(self) -> Option<([usize; N], &'a mut T)> {
        intrinsics::require(
            N <= 3 && N == self.tensor.shape().rank(),
            "the coordinate has a number for each mode of the tensor, which has at most three",
        );
        divide(self.output, 0);
        let (block, size, thread) = (block_idx(), block_dim(), thread_idx());
        let along =
            |block: u32, size: u32, thread: u32| block as usize * size as usize + thread as usize;
        let place = [
            along(block.z, size.z, thread.z),
            along(block.y, size.y, thread.y),
            along(block.x, size.x, thread.x),
        ];
        let coordinate: [usize; N] = std::array::from_fn(|mode| place[3 - N + mode]);
        let is_inside = (N > 2 || place[0] == 0) && (N > 1 || place[1] == 0);
        let spot = self.tensor.single(coordinate);
        // SAFETY: it is inside the tensor, and no other thread has this place.
        (is_inside && spot.is_present).then(|| (coordinate, unsafe { &mut *spot.pointer }))
    }

    /// This block's tiles of a known shape. It has the one numbered [`block::index`], and every
    /// [`block::count`]th after it, so the grid can have a block for each tile or any fewer.
    ///
    /// In each, a thread has the elements that `partition` gives its rank in the block. That can be
    /// a product's, and must give no element to two threads.
    pub fn tiles(
        self,
        shape: impl IntoTuple,
        partition: Partition,
    ) -> impl Iterator<Item = OwnTile<'a, T>> {
        let shape = shape.into_tuple();
        let layout = partition.layout();
        intrinsics::require(
            is(layout.right_inverse().size() == layout.size()),
            "this partition is not known to give each element to only one thread",
        );
        divide(self.output, partition.fingerprint_in(shape));
        let tensor = self.tensor;
        let count = tensor.tile_count(shape);
        let step = block::count();
        std::iter::successors(Some(block::index()), move |index| Some(index + step))
            .take_while(move |index| *index < count)
            .map(move |index| OwnTile {
                tensor,
                shape,
                index,
                partition,
            })
    }
}

/// A thread's part of one of its block's tiles. [`DisjointTensor::tiles`] gives it.
#[device]
pub struct OwnTile<'a, T: Pod> {
    tensor: TensorMut<'a, T>,
    shape: Tuple,
    index: usize,
    partition: Partition,
}

#[device]
impl<'a, T: Pod> OwnTile<'a, T> {
    /// Its number among the tiles, with the first mode varying fastest, as
    /// [`Tensor::tile`](super::tensor::Tensor::tile) takes it.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Which tile it is along one mode.
    pub fn position(&self, mode: usize) -> usize {
        let tiles = self.tensor.divide(self.shape).layout().mode(1);
        let mut rest = self.index;
        #[unroll]
        for earlier in 0..mode {
            rest /= tiles.mode(earlier).size().max(1);
        }
        rest % tiles.mode(mode).size().max(1)
    }

    /// Reads this thread's elements.
    pub fn load(&self) -> Fragment<T> {
        TiledCopy::new(self.partition).load(self.whole())
    }

    /// Writes this thread's elements.
    ///
    /// # Panics
    /// If the block has fewer threads than the partition.
    pub fn store(&self, fragment: &Fragment<T>) {
        intrinsics::check_early(|| {
            assert!(
                fragment.suits(&self.partition),
                "this fragment is of another partition than the output's"
            );
        });
        TiledCopy::new(self.partition).store(self.whole(), fragment);
    }

    fn whole(&self) -> TensorMut<'a, T> {
        self.tensor.tile(self.shape, self.index)
    }
}
