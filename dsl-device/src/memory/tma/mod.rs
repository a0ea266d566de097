//! TMA, the tensor memory accelerator, from `sm_90` on.
//!
//! One thread starts a copy between global and shared memory, and TMA does the rest. A load counts
//! its bytes on an [`Mbarrier`], which threads wait at. A thread [`commit`]s its stores as a group,
//! and waits for its older groups. A block must not end before it has waited for its loads, and for
//! its stores to have read their source. The simulator reports one that does. On a GPU, the copy
//! may then meet the next block's data, or fault.
//!
//! | To move | Use |
//! | --- | --- |
//! | A slice | [`load`], [`store`] |
//! | A tile, with its swizzle and its edges | [`TensorMap`], [`TensorMapMut`] |
//! | Tiles from a producer warp to consumers | [`TmaPipeline`] |
//! | Tiles from each warp to global memory | [`StorePipeline`] |
//!
//! This kernel loads a tile, changes it, and stores it:
//!
//! ```
//! use warpsmith::{Mbarrier, layout::Swizzled, prelude::*, tma::{self, TensorMap, TensorMapMut}};
//!
//! #[kernel]
//! fn add_one(x: TensorMap<f32>, y: TensorMapMut<f32>) {
//!     let tile = TensorMut::shared(x.tile_layout());
//!     let barrier = &shared_array::<Mbarrier, 1>()[0];
//!     // It counts tiles, as (row, column).
//!     let index = (block_idx().y as usize, block_idx().x as usize);
//!     let is_leader = block::thread_rank() == 0;
//!     if is_leader {
//!         barrier.init(1);
//!         barrier.arrive_expecting(x.tile_bytes());
//!         x.load(tile, index, barrier);
//!     }
//!     sync_threads(); // The others may now use the barrier.
//!     barrier.wait(0);
//!
//!     let place = (thread_idx().y as usize, thread_idx().x as usize);
//!     tile.set(place, tile.get(place).unwrap_or(0.0) + 1.0);
//!     tma::fence();
//!     sync_threads();
//!
//!     if is_leader {
//!         y.store(index, tile);
//!         tma::commit();
//!         tma::wait_read(0);
//!     }
//! }
//!
//! # fn main() -> warpsmith::Result<()> {
//! # let device = Device::simulator()?;
//! let matrix = Layout::row_major((10, 40));
//! let tile = Swizzled::tile::<f32>((4, 32), 1);
//! let x = device.upload(&[1.5; 400])?;
//! let mut y = device.zeros(400)?;
//! let from = x.view(matrix)?.tensor_map(tile)?;
//! let mut to = y.view_mut(matrix)?.tensor_map(tile)?;
//! add_one::launch(&device, Grid::new((2, 3), (32, 4)), &from, &mut to)?;
//! assert_eq!(y.to_vec()?, [2.5; 400]);
//! # Ok(())
//! # }
//! ```
//!
//! Reductions other than a sum, im2col maps, `tensormap.replace` and `st.async` have no function
//! here. They need `ptx!`, and the simulator does not run them. What lies outside a tensor is
//! always filled with zeros.

mod boxes;
mod map;
mod pipeline;
mod stores;

use crate::Mbarrier;
#[doc(hidden)]
pub use boxes::{BoxAxis, Boxes, MAX_RANK};
#[doc(hidden)]
pub use map::{Encoded, assemble_map};
pub use map::{TensorMap, TensorMapForm, TensorMapMut};
pub use pipeline::{Consumer, Producer, TmaPipeline, TmaStage};
pub use stores::StorePipeline;
use warpsmith_core::Pod;
use warpsmith_macros::{device, ptx};

#[device]
fn bytes_of<T>(target: &[T], source: &[T]) -> u32 {
    let len = source.len();
    let element_bytes = size_of::<T>();
    #[allow(
        clippy::manual_slice_size_calculation,
        reason = "kernels have no `size_of_val`"
    )]
    let bytes = len * element_bytes;
    assert!(
        target.len() == len,
        "cannot copy {len} elements into {}",
        target.len()
    );
    let to = target.as_ptr().addr() % 16;
    let from = source.as_ptr().addr() % 16;
    assert!(
        to | from | (bytes % 16) == 0,
        "a bulk copy moves a multiple of 16 bytes, between addresses that are too: this has {bytes} bytes, its source is {from} past a multiple, and its target {to}"
    );
    bytes as u32
}

/// The state space of a load into this block. On `sm_120` one that names the cluster's is a system
/// call, and PTX has had the other since the first Blackwell.
#[device]
fn own_shared_memory() -> &'static str {
    if warpsmith_core::intrinsics::architecture() >= 100 {
        ".shared::cta"
    } else {
        ".shared::cluster"
    }
}

/// Starts to copy a slice from global to shared memory, and counts its bytes on `barrier`:
/// `cp.async.bulk`.
///
/// # Panics
/// If the two differ in length, or that or either's start is not a multiple of 16 bytes.
#[doc(alias("cp.async.bulk", "SM90_BULK_COPY_G2S"))]
#[device]
pub fn load<T: Pod>(target: &mut [T], source: &[T], barrier: &Mbarrier) {
    let bytes = bytes_of(target, source);
    // SAFETY: it stays inside the slices, which outlast it.
    unsafe {
        ptx!(
            "{} cp.async.bulk{}.global.mbarrier::complete_tx::bytes [{}], [{}], {}, [{}];",
            in(guard) bytes > 0, const own_shared_memory(), in(shared) target.as_ptr(), in(global) source.as_ptr(), in(reg) bytes, in(shared) barrier,
            options(divergent, arch = "sm_90", ptx = "8.0"),
        )
    };
}

/// Starts to copy a slice from shared to global memory. What threads wrote there needs a [`fence`]
/// first.
///
/// # Panics
/// As [`load`] does.
#[doc(alias("cp.async.bulk", "SM90_BULK_COPY_S2G"))]
#[device]
pub fn store<T: Pod>(target: &mut [T], source: &[T]) {
    let bytes = bytes_of(target, source);
    // SAFETY: it stays inside the slices, which outlast it.
    unsafe {
        ptx!(
            "{} cp.async.bulk.global.shared::cta.bulk_group [{}], [{}], {};",
            in(guard) bytes > 0, in(global) target.as_ptr(), in(shared) source.as_ptr(), in(reg) bytes,
            options(divergent, arch = "sm_90", ptx = "8.0"),
        )
    };
}

/// Makes this thread's writes to shared memory visible to TMA and `wgmma`: `fence.proxy.async`.
///
/// Each thread that wrote calls it, before the barrier after which a copy or a product starts. So
/// does one that has read what a copy will overwrite, unless a block's, a cluster's or a named
/// barrier comes between them: an arrival at an `Mbarrier` can overtake a read.
#[doc(alias(
    "fence.proxy.async",
    "tma_store_fence",
    "fence_view_async_shared",
    "fence_proxy_async_shared_cta"
))]
#[device]
pub fn fence() {
    // SAFETY: it only orders.
    unsafe {
        ptx!(
            "fence.proxy.async.shared::cta;",
            options(divergent, arch = "sm_90", ptx = "8.0")
        )
    };
}

/// Like [`fence`], for global memory too, as when a kernel loads what it wrote itself. It is
/// slower. The simulator misses the lack of it only between blocks.
#[device]
pub fn fence_global() {
    // SAFETY: it only orders.
    unsafe {
        ptx!(
            "fence.proxy.async;",
            options(divergent, arch = "sm_90", ptx = "8.0")
        )
    };
}

/// Makes a group of this thread's stores since the last commit, even if there are none:
/// `cp.async.bulk.commit_group`.
#[doc(alias(
    "cp.async.bulk.commit_group",
    "cp_async_bulk_commit_group",
    "tma_store_arrive"
))]
#[device]
pub fn commit() {
    // SAFETY: it only groups copies.
    unsafe {
        ptx!(
            "cp.async.bulk.commit_group;",
            options(divergent, arch = "sm_90", ptx = "8.0")
        )
    };
}

/// Waits until at most `pending` of this thread's groups of stores are unfinished. That number must
/// be known at compile time.
#[doc(alias("cp.async.bulk.wait_group"))]
#[device]
pub fn wait(pending: usize) {
    // SAFETY: it only waits.
    unsafe {
        ptx!("cp.async.bulk.wait_group {};", const pending, options(divergent, arch = "sm_90", ptx = "8.0"))
    };
}

/// Waits until all but this thread's newest `pending` groups have read their source, which can then
/// be written again.
#[doc(alias(
    "cp.async.bulk.wait_group.read",
    "cp_async_bulk_wait_group_read",
    "tma_store_wait"
))]
#[device]
pub fn wait_read(pending: usize) {
    // SAFETY: it only waits.
    unsafe {
        ptx!("cp.async.bulk.wait_group.read {};", const pending, options(divergent, arch = "sm_90", ptx = "8.0"))
    };
}
