//! Tensor maps in kernels.

use super::{Boxes, MAX_RANK};
use crate::Mbarrier;
use crate::memory::cache::{CacheGlobal, Eviction, Hints, Policy};
use crate::threads::cluster::Group;
use crate::tiles::layout::{IntoTuple, Swizzled};
use crate::tiles::tensor::{
    Access, Numbers, Readable, Summand, Tensor, TensorForm, TensorMut, Whole, Writable, assembled,
};
use std::ops::Range;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// No tensor that has a map is longer than this, and a tile that starts here still has coordinates
/// of 32 bits.
const FAR: usize = 1 << 30;

/// A `CUtensorMap`.
#[device(pod)]
#[repr(C, align(64))]
#[derive(Clone, Copy)]
pub struct Encoded(pub [u64; 16]);

/// What a kernel is compiled for, of a tensor map that it takes: the form of its view, and the
/// layout of its tiles.
///
/// A kernel's `prepare` and `compile` take it in the map's place. The host's map gives it.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorMapForm {
    #[doc(hidden)]
    pub tensor: TensorForm,
    #[doc(hidden)]
    pub boxes: Boxes,
}

/// A tensor in global memory whose tiles TMA moves, to and from one layout in shared memory.
///
/// A kernel can take it by this name, and the host then passes `&view.tensor_map(tile_layout)?`.
/// Elements that stick out of the tensor are loaded as zeros, and are not stored. TMA writes whole
/// units of 16 bytes, so a tensor that is stored to must have rows whose length is a multiple of
/// that.
///
/// A tile's *index* counts tiles, in the order of the layout's modes, such as (row, column). PTX's
/// coordinates differ: they count elements, innermost first. A tile that is wholly outside loads
/// zeros and stores nothing.
///
/// ```
/// use warpsmith::{Mbarrier, layout::Swizzled, prelude::*, tma::{self, TensorMap, TensorMapMut}};
///
/// /// Each block has one thread.
/// #[kernel]
/// fn copy(x: TensorMap<f32>, y: TensorMapMut<f32>) {
///     let tile = TensorMut::shared(x.tile_layout());
///     let barrier = &shared_array::<Mbarrier, 1>()[0];
///     let index = (block_idx().x as usize, block_idx().y as usize);
///     barrier.init(1);
///     barrier.arrive_expecting(x.tile_bytes());
///     x.load(tile, index, barrier);
///     barrier.wait(0);
///     y.store(index, tile);
///     tma::commit();
///     tma::wait_read(0);
/// }
///
/// # fn main() -> warpsmith::Result<()> {
/// # let device = Device::simulator()?;
/// let matrix = Layout::row_major((100, 20));
/// let tile = Swizzled::tile::<f32>((32, 32), 1);
/// let x = device.upload(&[1.5; 2000])?;
/// let mut y = device.zeros(2000)?;
/// let from = x.view(matrix)?.tensor_map(tile)?;
/// copy::launch(&device, Grid::new((4, 1), 1), &from, &mut y.view_mut(matrix)?.tensor_map(tile)?)?;
/// assert_eq!(y.to_vec()?, [1.5; 2000]);
/// # Ok(())
/// # }
/// ```
#[doc(alias("CUtensorMap", "TMA descriptor", "TmaDescriptor", "__grid_constant__"))]
#[device]
#[derive(Clone, Copy)]
pub struct TensorMap<'a, T: Pod, A: Access = Readable> {
    encoded: &'a Encoded,
    boxes: Boxes,
    tensor: Tensor<'a, T, A>,
    hints: Hints,
    /// The part of mode 0 that it has been narrowed to.
    first_row: u32,
    rows: u32,
}

/// A [`TensorMap`] whose tiles can be stored too. The host passes
/// `&mut view_mut.tensor_map(tile_layout)?`.
pub type TensorMapMut<'a, T> = TensorMap<'a, T, Writable>;

/// # Safety
/// All are those of one map of the memory, which can be written if `A` says so.
#[device]
pub unsafe fn assemble_map<'a, T: Pod, A: Access>(
    form: TensorMapForm,
    memory: &'a [T],
    numbers: Numbers,
    encoded: &'a Encoded,
) -> TensorMap<'a, T, A> {
    let tensor = assembled(form.tensor, memory.as_ptr().cast_mut(), &numbers);
    TensorMap {
        encoded,
        boxes: form.boxes,
        tensor,
        hints: CacheGlobal.hints(),
        first_row: 0,
        rows: tensor.extent(0) as u32,
    }
}

#[device]
impl<'a, T: Pod, A: Access> TensorMap<'a, T, A> {
    /// The tensor itself, for its extents or for ordinary accesses.
    pub fn tensor(&self) -> Tensor<'a, T, A> {
        if !self.boxes.is_narrowable {
            return self.tensor;
        }
        self.tensor.narrow(
            0,
            self.first_row as usize..(self.first_row + self.rows) as usize,
        )
    }

    /// The map of a dynamic range of its first mode, as [`Tensor::narrow`] gives it. Tiles then
    /// count from the range's start, and what is past its end is loaded as zeros and is not stored.
    /// The host's map must say `narrowable`.
    #[doc(alias("ragged", "varlen"))]
    pub fn narrow(&self, range: Range<usize>) -> Self {
        intrinsics::require(
            self.boxes.is_narrowable,
            "this tensor map cannot be narrowed\n  help: pass the host's map with `.narrowable()`",
        );
        let end = range.end.min(self.rows as usize) as u32;
        let start = range.start.min(end as usize) as u32;
        Self {
            first_row: self.first_row + start,
            rows: end - start,
            ..*self
        }
    }

    /// The same tensor map, with copies that tell L2 when to evict what they move. That must be
    /// known.
    pub fn evict(self, eviction: Eviction) -> Self {
        Self {
            hints: CacheGlobal.evict(eviction).hints(),
            ..self
        }
    }

    /// How a tile lies in shared memory. It is known at compile time.
    pub fn tile_layout(&self) -> Swizzled {
        self.boxes.layout::<T>()
    }

    /// How many bytes a load counts on its barrier, even at an edge. It is known at compile time.
    pub fn tile_bytes(&self) -> usize {
        let (size, count) = self.boxes.sizes();
        size * count * size_of::<T>()
    }

    /// How many tiles there are along a mode.
    pub fn tiles_along(&self, mode: usize) -> usize {
        self.tensor()
            .extent(mode)
            .div_ceil(self.boxes.mode(mode).size())
    }

    /// Starts to fetch the map itself, so that the first copy need not wait for that:
    /// `prefetch.tensormap`.
    #[doc(alias("prefetch.tensormap", "prefetch_tma_descriptor"))]
    pub fn prefetch(&self) {
        // SAFETY: it has no effect on any value.
        unsafe {
            ptx!("prefetch.tensormap [{}];", in(reg) self.encoded, options(divergent, nomem, arch = "sm_90", ptx = "8.0"))
        };
    }

    /// Starts to load the tile with this index, which counts tiles along each of the tensor's
    /// modes, and counts its bytes on `barrier`: `cp.async.bulk.tensor`. The target must have the
    /// [`Self::tile_layout`].
    #[doc(alias(
        "cp.async.bulk.tensor",
        "cp.async.bulk.tensor.2d",
        "SM90_TMA_LOAD",
        "CopyBulkTensorTileG2SOp",
        "cp_async_bulk_tensor_2d_global_to_shared"
    ))]
    pub fn load(&self, target: TensorMut<T>, index: impl IntoTuple, barrier: &Mbarrier) {
        // SAFETY: no other block is involved.
        unsafe { self.start_load(target, self.origin(index), barrier, Group::new(1, 1)) };
    }

    /// Like [`Self::load`], for a tile whose first element has this coordinate, which may be
    /// negative, as a halo's is.
    ///
    /// # Panics
    /// If along the contiguous mode that is not a multiple of 16 bytes.
    pub fn load_at<const N: usize>(
        &self,
        target: TensorMut<T>,
        origin: [isize; N],
        barrier: &Mbarrier,
    ) {
        // SAFETY: no other block is involved.
        unsafe { self.start_load(target, self.origin_at(origin), barrier, Group::new(1, 1)) };
    }

    /// Like [`Self::load`], by all the blocks of a group together. Each reads a part of the tile
    /// for all, and each one's barrier counts the whole. The host's map must say `multicast`, with
    /// the size of the group. It is for `sm_90a` only.
    ///
    /// # Safety
    /// Each of the blocks has initialised its barrier before a `cluster::sync`, and does not end
    /// before it has waited for the tile.
    /// [`TmaStage::load_multicast`](super::TmaStage::load_multicast) sees to that.
    #[doc(alias("SM90_TMA_LOAD_MULTICAST"))]
    pub unsafe fn load_multicast(
        &self,
        target: TensorMut<T>,
        index: impl IntoTuple,
        barrier: &Mbarrier,
        group: Group,
    ) {
        let parts = usize::from(self.boxes.parts);
        let blocks = group.size;
        intrinsics::check_early(|| {
            assert!(
                parts == blocks,
                "this map splits its tiles among {parts} blocks, and the group has {blocks}\n  \
                 help: pass the host's map with `.multicast({blocks})`"
            );
        });
        // SAFETY: the caller vouches for it.
        unsafe { self.start_load(target, self.origin(index), barrier, group) };
    }

    unsafe fn start_load(
        &self,
        target: TensorMut<T>,
        origin: [i32; MAX_RANK],
        barrier: &Mbarrier,
        group: Group,
    ) {
        // SAFETY: each box is inside the target, TMA keeps to the tensor, and the caller vouches
        // for the group.
        self.for_each_box(target, origin, (group.size > 1).then_some(group.rank), |address, at| unsafe {
            if group.size == 1 {
                return ptx!(
                    "cp.async.bulk.tensor.{}d{}.global.mbarrier::complete_tx::bytes{}",
                    "[{}], [{}, {}], [{}]{};",
                    const at.len(), const super::own_shared_memory(), const self.hints.eviction_qualifier(),
                    in(reg) address, in(reg) self.encoded, in(reg) *at, in(shared) barrier, in(optional) self.hints.operand(),
                    options(divergent, arch = "sm_90", ptx = "8.0"),
                );
            }
            ptx!(
                "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster{}",
                "[{}], [{}, {}], [{}], {}{};",
                const at.len(), const self.hints.eviction_qualifier(),
                in(reg) address, in(reg) self.encoded, in(reg) *at, in(shared) barrier,
                in(reg) group.mask, in(optional) self.hints.operand(),
                options(divergent, counts_threads, arch = "sm_90a, sm_100f, sm_110f, sm_120f"),
            )
        });
    }

    fn require_rank(&self, given: usize) {
        intrinsics::check_early(|| {
            assert!(
                given == usize::from(self.boxes.rank),
                "a tile's place takes one number for each mode of the tensor {}, and this has {given}",
                self.tensor.shape()
            );
        });
    }

    /// The coordinate of a tile's first element.
    ///
    /// TMA clips only at the end of an axis. So in a map that can be narrowed, mode 0 is [`FAR`]
    /// long and the range is put at its end. Two more axes undo that shift: one steps forward by
    /// rows, and one goes back by `FAR` of them, as addresses wrap round.
    fn origin(&self, index: impl IntoTuple) -> [i32; MAX_RANK] {
        let index = index.into_tuple().0;
        let mut origin = [0; MAX_RANK];
        self.require_rank(index.leaves().len());
        #[unroll]
        for axis in &self.boxes.axes[..index.len] {
            let mode = usize::from(axis.mode);
            let extent = usize::from(axis.extent) * usize::from(axis.count);
            origin[mode] =
                index.leaves[mode].extent.min(FAR.div_ceil(extent)) as i32 * extent as i32;
        }
        if self.boxes.is_narrowable {
            origin[0] = (FAR as u32 - self.rows.saturating_sub(origin[0] as u32)) as i32;
            origin[index.len] = (self.first_row + self.rows) as i32;
            origin[index.len + 1] = FAR as i32;
        }
        origin
    }

    /// The same for a coordinate that counts elements.
    fn origin_at<const N: usize>(&self, origin: [isize; N]) -> [i32; MAX_RANK] {
        self.require_rank(N);
        intrinsics::require(
            !self.boxes.is_narrowable,
            "a map that can be narrowed takes only the index of a tile\n  help: `narrow` it to start at the tile's first row",
        );
        let first = origin[usize::from(self.boxes.axes[0].mode)];
        assert!(
            first.unsigned_abs().is_multiple_of(16 / size_of::<T>()),
            "a tile starts at a multiple of 16 bytes along its contiguous mode, and this is at element {first}"
        );
        let mut narrow = [0; MAX_RANK];
        #[unroll]
        for (narrow, wide) in narrow.iter_mut().zip(origin) {
            *narrow = wide.clamp(-(FAR as isize), FAR as isize) as i32;
        }
        narrow
    }

    /// Calls `visit` with the address and the coordinates of one `part` of each box, or else of
    /// every part.
    fn for_each_box<B: Access>(
        &self,
        tile: Tensor<T, B>,
        origin: [i32; MAX_RANK],
        part: Option<usize>,
        visit: impl Fn(u32, &[i32]),
    ) {
        let Whole {
            layout,
            row_bytes,
            start,
            offset,
            alignment,
        } = tile.whole("TMA");
        let boxes = &self.boxes;
        let is_alike = row_bytes == usize::from(boxes.row_bytes) && boxes.make_up(&layout.layout);
        intrinsics::check_early(|| {
            assert!(
                is_alike,
                "this map's tiles have the layout {}, and the tensor in shared memory has {layout}\n  \
                 help: make that with the map's `tile_layout`",
                self.tile_layout()
            );
            assert!(
                alignment >= 128,
                "TMA needs the tile {layout} to start at a multiple of 128 bytes, and only {alignment} is known\n  \
                 help: make it with `TensorMut::shared`"
            );
        });
        let (size, count) = boxes.sizes();
        let parts = usize::from(boxes.parts);
        let last = boxes.last();
        #[unroll]
        for number in 0..if part.is_some() { count } else { count * parts } {
            let part = part.unwrap_or(number / count);
            let mut rest = number % count;
            let mut at = [0; MAX_RANK];
            let mut element = part * (size / parts);
            #[unroll]
            for (at, axis) in at.iter_mut().zip(&boxes.axes) {
                let digit = rest % usize::from(axis.count);
                (rest, element) = (
                    rest / usize::from(axis.count),
                    element + digit * axis.step as usize,
                );
                *at = origin[usize::from(axis.mode)] + digit as i32 * i32::from(axis.extent);
            }
            at[last] += (part * (usize::from(boxes.axes[last].extent) / parts)) as i32;
            visit(
                start + offset + (element * size_of::<T>()) as u32,
                &at[..usize::from(boxes.rank) + 2 * usize::from(boxes.is_narrowable)],
            );
        }
    }
}

#[device]
impl<T: Pod> TensorMapMut<'_, T> {
    /// Starts to store a tile at this index, which counts tiles. What threads wrote in it needs a
    /// [`fence`](super::fence) first.
    #[doc(alias(
        "cp.async.bulk.tensor",
        "SM90_TMA_STORE",
        "CopyBulkTensorTileS2GOp",
        "cp_async_bulk_tensor_2d_shared_to_global"
    ))]
    pub fn store<B: Access>(&self, index: impl IntoTuple, source: Tensor<T, B>) {
        self.start_store(("", ""), self.origin(index), source);
    }

    /// Like [`Self::store`], for a tile whose first element has this coordinate.
    ///
    /// # Panics
    /// If along the contiguous mode that is not a multiple of 16 bytes.
    pub fn store_at<B: Access, const N: usize>(&self, origin: [usize; N], source: Tensor<T, B>) {
        let origin = self.origin_at(origin.map(|start| start.min(FAR) as isize));
        self.start_store(("", ""), origin, source);
    }

    /// Like [`Self::store`], but it adds each element to what is there, atomically:
    /// `cp.reduce.async.bulk.tensor`.
    ///
    /// Floats that several blocks add can give other bits in each run. Subnormal `f32`s count as
    /// zeros.
    #[doc(alias("cp.reduce.async.bulk", "SM90_TMA_REDUCE_ADD"))]
    pub fn store_add<B: Access>(&self, index: impl IntoTuple, source: Tensor<T, B>)
    where
        T: Summand,
    {
        self.start_store((".reduce", ".add"), self.origin(index), source);
    }

    fn start_store<B: Access>(
        &self,
        (reduce, operation): (&'static str, &'static str),
        origin: [i32; MAX_RANK],
        source: Tensor<T, B>,
    ) {
        // SAFETY: each box is inside the source, and TMA keeps to the tensor.
        self.for_each_box(source, origin, None, |address, at| unsafe {
            ptx!(
                "cp{}.async.bulk.tensor.{}d.global.shared::cta{}.bulk_group{} [{}, {}], [{}]{};",
                const reduce, const at.len(), const operation, const self.hints.eviction_qualifier(),
                in(reg) self.encoded, in(reg) *at, in(reg) address, in(optional) self.hints.operand(),
                options(divergent, arch = "sm_90", ptx = "8.0"),
            )
        });
    }
}
