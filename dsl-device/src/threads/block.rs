//! What the threads of a block do together.
//!
//! Every thread of the block must call a reduction or a scan, which work for any size and shape of
//! block. The order is that of [`thread_rank`], so `combine` must be associative, but need not
//! commute. Each call has two block barriers and up to 64 values of shared memory of its own, and
//! can be in a loop.

use super::warp;
use super::warp::Lanes;
use crate::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use warpsmith_core::{DeviceType, Element, intrinsics};
use warpsmith_macros::{device, ptx};

/// This thread's place in its block, with `x` varying fastest. Each 32 in a row are a warp.
#[doc(alias("tid"))]
#[device]
pub fn thread_rank() -> usize {
    let thread = thread_idx();
    let size = block_dim();
    ((thread.z * size.y + thread.y) * size.x + thread.x) as usize
}

/// How many threads a block (CTA) has.
#[device]
pub fn thread_count() -> usize {
    let size = block_dim();
    (size.x * size.y * size.z) as usize
}

/// Lowers the kernel's `max_threads` to a number that is known at compile time, such as one that
/// follows from a `#[comptime]` parameter. It holds for the whole kernel, wherever it is called. A
/// number above `max_threads` changes nothing.
#[doc(alias("maxntid"))]
#[device]
pub fn limit_threads(threads: usize) {
    intrinsics::limit_threads(threads);
}

/// How many warps a block has.
#[device]
pub fn warp_count() -> usize {
    thread_count().div_ceil(warp::SIZE)
}

/// This block's place in the grid, with `x` varying fastest.
#[device]
pub fn index() -> usize {
    let block = block_idx();
    let grid = grid_dim();
    (block.z * grid.y + block.y) as usize * grid.x as usize + block.x as usize
}

/// How many blocks the grid has.
#[device]
pub fn count() -> usize {
    let grid = grid_dim();
    (grid.z * grid.y) as usize * grid.x as usize
}

/// How many threads this warp has.
#[device]
fn lane_count() -> usize {
    (thread_count() - warp::index() * warp::SIZE).min(warp::SIZE)
}

/// Shared memory for a value from each warp. Each must be written before it is read.
#[device]
fn for_each_warp<T: Element>() -> &'static mut [T; warp::SIZE] {
    // SAFETY: this is a new allocation of one array.
    unsafe { &mut *intrinsics::shared(std::ptr::null::<[T; warp::SIZE]>(), 1, 1) }
}

/// Gives the inclusive scan within this warp, and the inclusive scan of the warps' totals.
#[device]
fn scan_by_warps<T: Element>(
    value: T,
    combine: &impl Fn(T, T) -> T,
) -> (T, &'static [T; warp::SIZE]) {
    // With one array, a thread that calls again could overwrite what a slower one has yet to read.
    let totals = for_each_warp::<T>();
    let running = for_each_warp::<T>();
    let own = Lanes::WARP.scan_without_gaps(value, combine);
    let lane = warp::lane();
    if lane == warp::SIZE - 1 || thread_rank() == thread_count() - 1 {
        totals[warp::index()] = own;
    }
    sync_threads();
    if thread_rank() < warp_count() {
        running[lane] = Lanes::first(warp_count()).scan_without_gaps(totals[lane], combine);
    }
    sync_threads();
    (own, running)
}

/// Combines the values of all the threads, and gives each the same result. A value can be a tuple
/// or a struct:
///
/// ```
/// # use warpsmith::prelude::*;
/// #[kernel]
/// fn first_largest(x: &[f32], place: &mut usize) {
///     let own = (x[block::thread_rank()], block::thread_rank());
///     let (_, index) = block::reduce(own, |a, b| if b.0 > a.0 { b } else { a });
///     if block::thread_rank() == 0 {
///         *place = index;
///     }
/// }
/// ```
#[doc(alias("BlockReduce"))]
#[device]
pub fn reduce<T: DeviceType + Copy>(value: T, combine: impl Fn(T, T) -> T) -> T {
    // One for each warp, and then the result.
    let totals = intrinsics::shared(std::ptr::null::<T>(), warp::SIZE + 1, 1);
    let own = Lanes::WARP.reverse_scan_without_gaps(lane_count(), value, &combine);
    let warps = warp_count();
    // SAFETY: a block has at most 32 warps, and each value is read after a barrier that follows its
    // write.
    unsafe {
        if warp::lane() == 0 {
            totals.add(warp::index()).write(own);
        }
        sync_threads();
        if thread_rank() < warps {
            let own = totals.add(warp::lane()).read();
            let all = Lanes::first(warps).reverse_scan_without_gaps(warps, own, &combine);
            if warp::lane() == 0 {
                totals.add(warp::SIZE).write(all);
            }
        }
        sync_threads();
        totals.add(warp::SIZE).read()
    }
}

/// Combines the values of the threads up to and including this one.
#[doc(alias("BlockScan"))]
#[device]
pub fn inclusive_scan<T: Element>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let (own, running) = scan_by_warps(value, &combine);
    match warp::index() {
        0 => own,
        warp => combine(running[warp - 1], own),
    }
}

/// Combines `first` and then the values of the threads before this one.
#[device]
pub fn exclusive_scan<T: Element>(value: T, first: T, combine: impl Fn(T, T) -> T) -> T {
    exclusive_scan_and_total(value, first, combine).0
}

/// Gives both an [`exclusive_scan`] and a [`reduce`], for the price of one. The total does not
/// include `first`.
#[device]
pub fn exclusive_scan_and_total<T: Element>(
    value: T,
    first: T,
    combine: impl Fn(T, T) -> T,
) -> (T, T) {
    let (own, running) = scan_by_warps(value, &combine);
    // SAFETY: every lane before this one takes part.
    let before = unsafe { Lanes::WARP.take_from(own, warp::lane().max(1) - 1) };
    let start = match warp::index() {
        0 => first,
        warp => combine(first, running[warp - 1]),
    };
    (
        if warp::lane() == 0 {
            start
        } else {
            combine(start, before)
        },
        running[(warp_count() - 1) % warp::SIZE],
    )
}

/// Gives the reverse inclusive scan within this warp, and that of the warps' totals.
#[device]
fn reverse_scan_by_warps<T: Element>(
    value: T,
    combine: &impl Fn(T, T) -> T,
) -> (T, &'static [T; warp::SIZE]) {
    let totals = for_each_warp::<T>();
    let running = for_each_warp::<T>();
    let own = Lanes::WARP.reverse_scan_without_gaps(lane_count(), value, combine);
    let lane = warp::lane();
    let warps = warp_count();
    if lane == 0 {
        totals[warp::index()] = own;
    }
    sync_threads();
    if thread_rank() < warps {
        running[lane] = Lanes::first(warps).reverse_scan_without_gaps(warps, totals[lane], combine);
    }
    sync_threads();
    (own, running)
}

/// Combines the values of this thread and those after it.
///
/// The operands stay in the order of the threads, as a recurrence that runs backwards needs them.
#[doc(alias("suffix scan", "BlockReverseScan"))]
#[device]
pub fn reverse_inclusive_scan<T: Element>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let (own, running) = reverse_scan_by_warps(value, &combine);
    let next = warp::index() + 1;
    if next < warp_count() {
        combine(own, running[next % warp::SIZE])
    } else {
        own
    }
}

/// Combines the values of the threads after this one, in their order, and then `last`.
#[device]
pub fn reverse_exclusive_scan<T: Element>(value: T, last: T, combine: impl Fn(T, T) -> T) -> T {
    let (own, running) = reverse_scan_by_warps(value, &combine);
    let next = warp::index() + 1;
    let end = if next < warp_count() {
        combine(running[next % warp::SIZE], last)
    } else {
        last
    };
    let neighbour = (warp::lane() + 1).min(lane_count() - 1);
    // SAFETY: it is one of this warp's threads.
    let after = unsafe { Lanes::WARP.take_from(own, neighbour) };
    if neighbour == warp::lane() {
        end
    } else {
        combine(after, end)
    }
}

/// A barrier for some of a block's warps, as between producers and consumers.
///
/// It counts warps, and would wait for ever for one that has ended. So if a whole warp panics and
/// its block does not end, the kernel traps: the message still arrives, but on a GPU the CUDA
/// context is lost.
#[doc(alias("barrier.sync", "bar.arrive"))]
#[device]
#[derive(Clone, Copy, Debug)]
pub struct NamedBarrier {
    id: u32,
    threads: u32,
}

#[device]
impl NamedBarrier {
    /// The block's barrier number `id`, which opens each time that `threads` threads have reached
    /// it. A warp reaches it as a whole, and counts as 32. Every thread that uses one `id` at a
    /// time must give the same count.
    ///
    /// # Panics
    /// Unless `id` is from 1 to 15, since `sync_threads` has 0, and `threads` is that of 1 or more
    /// of the block's warps.
    pub fn new(id: usize, threads: usize) -> Self {
        assert!(
            (1..16).contains(&id),
            "a named barrier's number is from 1 to 15, and this is {id}"
        );
        let most = warp_count() * warp::SIZE;
        assert!(
            threads.is_multiple_of(warp::SIZE) && (1..=most).contains(&threads),
            "a named barrier counts a multiple of 32 threads, from 32 to the block's {most}, and this one counts {threads}"
        );
        Self {
            id: id as u32,
            threads: threads as u32,
        }
    }

    /// Counts this warp in, and waits. What the others wrote before they reached it can then be
    /// read: `barrier.sync`.
    pub fn arrive_and_wait(self) {
        // SAFETY: `new` checked both operands.
        unsafe {
            ptx!("barrier.sync {}, {};", in(reg) self.id, in(reg) self.threads, options(counts_warps))
        };
    }

    /// Counts this warp in, and goes on: `barrier.arrive`. It must not arrive again before the
    /// barrier has opened.
    pub fn arrive(self) {
        // SAFETY: `new` checked both operands.
        unsafe {
            ptx!("barrier.arrive {}, {};", in(reg) self.id, in(reg) self.threads, options(counts_warps))
        };
    }
}
