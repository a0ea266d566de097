//! Clusters: blocks that run at once, and can wait for each other and reach each other's shared
//! memory. From `sm_90` on.
//!
//! `Grid::cluster` sets their size. Without it each block is a cluster by itself.
//!
//! ```
//! # use warpsmith::prelude::*;
//! #[kernel]
//! fn rotate(values: &mut [u32]) {
//!     let tile = shared_array::<u32, 32>();
//!     let thread = block::thread_rank();
//!     tile[thread] = values[global_thread_index()];
//!     cluster::scope(|peers| {
//!         let next = peers.shared(tile, (cluster::block_rank() + 1) % cluster::block_count());
//!         values[global_thread_index()] = next[thread];
//!     });
//! }
//! ```
//!
//! A peer's memory lasts only as long as the peer. So a panic in a kernel that uses [`Peers`] is
//! recorded and then traps: the message still arrives, but on a GPU the CUDA context is lost.

use super::block;
use crate::shared_array;
use std::slice;
use warpsmith_core::{Pod, intrinsics};
use warpsmith_macros::{device, ptx};

/// The most blocks that a cluster can have. Only 8 are sure to fit on every card.
pub const MAX_SIZE: usize = 16;

#[device]
fn register(name: &'static str) -> usize {
    let value: u32;
    // SAFETY: it reads a register.
    unsafe {
        ptx!("mov.u32 {}, %{};", out(reg) value, const name, options(pure, nomem, divergent, arch = "sm_90"))
    };
    value as usize
}

/// This block's place in its cluster, with `x` varying fastest: `%cluster_ctarank`.
#[doc(alias("cluster_ctarank", "block_rank_in_cluster"))]
#[device]
pub fn block_rank() -> usize {
    register("cluster_ctarank")
}

/// How many blocks a cluster has: `%cluster_nctarank`.
#[doc(alias("cluster_nctarank"))]
#[device]
pub fn block_count() -> usize {
    register("cluster_nctarank")
}

/// This cluster's place in the grid, with `x` varying fastest.
#[device]
pub fn index() -> usize {
    (register("clusterid.z") * register("nclusterid.y") + register("clusterid.y"))
        * register("nclusterid.x")
        + register("clusterid.x")
}

/// How many clusters the grid has.
#[device]
pub fn count() -> usize {
    register("nclusterid.z") * register("nclusterid.y") * register("nclusterid.x")
}

/// Waits for every thread of the cluster that has not ended. What they wrote before it, all can
/// read after it.
#[doc(alias("cluster_sync", "cluster.sync", "barrier.cluster"))]
#[device]
pub fn sync() {
    // SAFETY: the two are a pair.
    unsafe {
        arrive();
        wait();
    }
}

/// Arrives at the cluster's barrier, as the first half of [`sync`]:
/// `barrier.cluster.arrive.release`.
///
/// # Safety
/// The thread calls [`wait`] before it arrives again.
#[doc(alias("cluster_arrive"))]
#[device]
pub unsafe fn arrive() {
    // SAFETY: the caller vouches for it.
    unsafe {
        ptx!(
            "barrier.cluster.arrive.release;",
            options(arch = "sm_90", ptx = "8.0")
        )
    };
}

/// Like [`arrive`], except that it orders none of this thread's accesses, and costs less:
/// `barrier.cluster.arrive.relaxed`.
///
/// # Safety
/// As for [`arrive`].
#[device]
pub unsafe fn arrive_relaxed() {
    // SAFETY: the caller vouches for it.
    unsafe {
        ptx!(
            "barrier.cluster.arrive.relaxed;",
            options(arch = "sm_90", ptx = "8.0")
        )
    };
}

/// Waits at the cluster's barrier, as the second half of [`sync`]: `barrier.cluster.wait.acquire`.
///
/// # Safety
/// The thread has called [`arrive`] since it last waited.
#[doc(alias("cluster_wait"))]
#[device]
pub unsafe fn wait() {
    // SAFETY: the caller vouches for it.
    unsafe {
        ptx!(
            "barrier.cluster.wait.acquire;",
            options(arch = "sm_90", ptx = "8.0")
        )
    };
}

/// Calls `work` between two [`sync`]s, so that every block has started and none ends meanwhile.
///
/// Every thread of the cluster calls it, so none may have returned. To reach a block that has ended
/// is a fault: the simulator reports it, and a GPU loses its context.
#[device]
pub fn scope<R>(work: impl FnOnce(&Peers) -> R) -> R {
    sync();
    let result = work(&Peers(()));
    sync();
    result
}

/// The way to the other blocks' shared memory, while they are sure to have it.
#[doc(alias("DSMEM", "distributed shared memory", "map_shared_rank"))]
#[device]
#[derive(Debug)]
pub struct Peers(());

#[device]
impl Peers {
    /// What the block with this rank has where this block has `own`, which is in shared memory.
    ///
    /// # Panics
    /// If the cluster has no such block.
    pub fn shared<T: Pod>(&self, own: &[T], rank: usize) -> &[T] {
        // SAFETY: every block has the same shared memory, and this one's lasts while `self` is
        // borrowed.
        unsafe { slice::from_raw_parts(mapped(own.as_ptr(), rank), own.len()) }
    }

    /// Like [`Self::shared`], for writing. Like all shared memory, it belongs to every thread.
    #[allow(clippy::mut_from_ref)]
    pub fn shared_mut<T: Pod>(&self, own: &mut [T], rank: usize) -> &mut [T] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(mapped(own.as_ptr(), rank), own.len()) }
    }
}

#[device]
pub(crate) fn mapped<T>(own: *const T, rank: usize) -> *mut T {
    assert!(
        rank < block_count(),
        "a cluster of {} blocks has no rank {rank}",
        block_count()
    );
    // SAFETY: it is empty. It makes a panic trap.
    unsafe { ptx!("", options(pure, nomem, divergent, counts_threads)) };
    address_in(own, rank)
}

/// The address in another block of what `own` points at in this one's shared memory: `mapa`.
///
/// It can be followed if that block exists, after a cluster barrier and before one which that block
/// waits for.
#[doc(alias("mapa"))]
#[device]
pub fn address_in<T>(own: *const T, rank: usize) -> *mut T {
    intrinsics::require(
        intrinsics::state_space(own) == ".shared",
        "only shared memory has a twin in the cluster's other blocks, and this is not known to be in it",
    );
    let address: usize;
    // SAFETY: it only works out an address.
    unsafe {
        ptx!(
            "mapa.u64 {}, {}, {};",
            out(reg) address, in(reg) own, in(reg) rank as u32,
            options(pure, nomem, divergent, arch = "sm_90"),
        )
    };
    intrinsics::assume_aligned(address as *const T, intrinsics::known_alignment(own))
}

/// The same as a 32-bit address in `.shared::cluster`.
#[device]
pub(crate) fn short_address_in<T>(own: *const T, rank: usize) -> u32 {
    let address: u32;
    // SAFETY: it only works out an address.
    unsafe {
        ptx!(
            "mapa.shared::cluster.u32 {}, {}, {};",
            out(reg) address, in(shared) own, in(reg) rank as u32,
            options(pure, nomem, divergent, arch = "sm_90"),
        )
    };
    address
}

/// Some blocks of the cluster, this one among them, that need the same tile. Each loads a part of
/// it for all.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    pub(crate) size: usize,
    pub(crate) rank: usize,
    pub(crate) mask: u16,
}

#[device]
impl Group {
    /// The `blocks` blocks whose ranks are `step` apart. Both must be known at compile time. If a
    /// cluster is a column-major grid of `m` × `n`, this block's column is `new(m, 1)` and its row
    /// is `new(n, m)`.
    ///
    /// # Panics
    /// Unless the cluster's size is a multiple of the two's product.
    pub fn new(blocks: usize, step: usize) -> Self {
        let span = blocks.saturating_mul(step);
        intrinsics::require(
            (1..=MAX_SIZE).contains(&span),
            "a group spans 1 to 16 blocks of its cluster",
        );
        if blocks == 1 {
            return Self {
                size: 1,
                rank: 0,
                mask: 0,
            };
        }
        assert!(
            block_count().is_multiple_of(span),
            "a cluster of {} blocks has no groups of {blocks}, {step} apart",
            block_count()
        );
        let own = block_rank() / step % blocks;
        let mut mask = 0u16;
        #[unroll]
        for member in 0..blocks {
            mask |= 1 << (member * step);
        }
        Self {
            size: blocks,
            rank: own,
            mask: mask << (block_rank() - own * step),
        }
    }
}

/// Combines the values of all the cluster's threads in order, as [`block::reduce`] does for a
/// block. Every thread calls it, as for [`scope`].
#[device]
pub fn reduce<T: Pod>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let own = block::reduce(value, &combine);
    let totals = shared_array::<T, MAX_SIZE>();
    scope(|peers| {
        for peer in (block::thread_rank()..block_count()).step_by(block::thread_count()) {
            peers.shared_mut(totals, peer)[block_rank()] = own;
        }
    });
    totals[1..block_count()]
        .iter()
        .fold(totals[0], |all, total| combine(all, *total))
}
