//! Deadlock and livelock.

use super::thread;
use warpsmith::block::NamedBarrier;
use warpsmith::prelude::*;

findings! { "progress.rs"
    flag_never_set: Grid::new(1, 64) => Deadlock "deadlock" "like 62 more, waits at a block barrier";
    flag_set_after_the_barrier: Grid::new(1, 2) => Deadlock "deadlock";
    locks_in_opposite_orders: Grid::new(1, 2) => Deadlock "thread (0, 0, 0)" "thread (1, 0, 0)";
    named_barrier_that_counts_too_many: Grid::new(1, 96) => Deadlock "cannot complete" "barrier 1, which 64 of its 96";
    wait_for_a_later_block: Grid::new(2, 1) => Deadlock "cooperative launch" "have not started";
    wait_for_an_earlier_block: Grid::new(4, 1) => Deadlock "cooperative launch";
    home_made_grid_barrier: Grid::new(4, 1) => Deadlock "cooperative launch";
    lock_that_is_never_given_back: Grid::new(1, 2) => Deadlock "livelock";
}

#[kernel]
fn flag_never_set(_: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if thread() == 0 {
        while words[0].load(Acquire) == 0 {} // fault
    } else if thread() == 1 {
        words[usize::from(!fixed)].store(1, Release);
    }
    sync_threads(); // fault
}

#[kernel]
fn flag_set_after_the_barrier(_: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if fixed {
        words[0].store(1, Release);
    }
    if thread() == 0 {
        while words[0].load(Acquire) == 0 {} // fault
    }
    sync_threads(); // fault
    words[0].store(1, Release);
}

#[kernel]
#[allow(
    clippy::if_same_then_else,
    reason = "each thread is reported at a line of its own"
)]
fn locks_in_opposite_orders(_: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    let first = if fixed { 0 } else { thread() };
    while words[first].swap(1, Acquire) == 1 {}
    if !fixed {
        sync_threads();
    }
    if thread() == 0 {
        while words[1 - first].swap(1, Acquire) == 1 {} // fault
    } else {
        while words[1 - first].swap(1, Acquire) == 1 {} // fault
    }
    words[..2].iter().for_each(|lock| lock.store(0, Release));
}

#[kernel]
fn named_barrier_that_counts_too_many(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if warp::index() < 2 {
        NamedBarrier::new(1, if fixed { 64 } else { 96 }).arrive_and_wait(); // fault
    }
}

/// In the twin, a block waits only for one that is known to have started.
#[kernel]
fn wait_for_a_later_block(_: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    if if fixed {
        words[1].fetch_add(1, Relaxed) == 1
    } else {
        block::index() == 0
    } {
        while words[0].load(Acquire) == 0 {} // fault
    } else {
        words[0].store(1, Release);
    }
}

#[kernel]
fn wait_for_an_earlier_block(_: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    let turn = if fixed {
        words[1].fetch_add(1, Relaxed)
    } else {
        block::index() as u32
    };
    while words[0].load(Acquire) != turn {} // fault
    words[0].store(turn + 1, Release);
}

#[kernel]
fn home_made_grid_barrier(x: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    let is_last = words[0].fetch_add(1, AcqRel) == 3;
    while !fixed && words[0].load(Acquire) < 4 {} // fault
    x[block::index()] = is_last.into();
}

/// One thread keeps announcing itself and backing off, so memory never stops changing.
#[kernel]
fn lock_that_is_never_given_back(_: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    let try_lock =
        || words[0].fetch_add(1, Acquire) == 0 || words[0].fetch_sub(1, Relaxed) == u32::MAX; // fault
    while !try_lock() {}
    if fixed {
        words[0].red_sub(1, Release);
    }
}
