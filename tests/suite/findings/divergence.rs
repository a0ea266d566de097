//! Barriers and shuffles that only some of their live threads reach.

use super::thread;
use warpsmith::prelude::*;

findings! { "divergence.rs"
    barrier_in_a_branch: Grid::new(1, 64) => Divergence "only some of the block's live threads" "goes past it";
    barrier_in_a_branch_in_a_loop: Grid::new(1, 64) => Divergence "only some";
    barrier_in_a_grid_stride_loop: Grid::new(1, 64) => Divergence "only some of the block's live threads";
    vote_in_a_grid_stride_loop: Grid::new(1, 64) => Divergence "live lanes in its mask";
    barrier_that_is_first_reached_late: Grid::new(1, 64) => Divergence "only some";
    barrier_in_both_branches: Grid::new(1, 32) => Divergence "two different ones";
    one_warp_a_barrier_ahead: Grid::new(1, 64) => Divergence "two different ones";
    vote_in_a_branch: Grid::new(1, 32) => Divergence "live lanes in its mask";
    shuffle_from_a_lane_that_returned: Grid::new(1, 32) => Divergence "ended without reaching it";
    shuffle_against_a_barrier: Grid::new(1, 32) => Deadlock "waits for its warp at `shfl" "waits at a block barrier";
}

#[kernel]
fn barrier_in_a_branch(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if fixed && thread() >= 40 {
        x[thread()] = 2;
        return;
    }
    if thread() < 40 {
        sync_threads(); // fault
    }
    x[thread()] = 1; // fault
}

/// In the twin, threads leave the loop in different rounds, which is allowed.
#[kernel]
fn barrier_in_a_branch_in_a_loop(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    for round in 0..x.len() / 64 {
        if thread() < 64 >> round >> 1 {
            sync_threads(); // fault
        } else if fixed {
            x[thread()] = 9;
            return;
        }
        x[thread()] = 1; // fault
    }
}

#[kernel]
fn barrier_in_a_grid_stride_loop(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let mut sum = 0;
    for i in grid_stride(if fixed { 128 } else { 100 }) {
        sum += x[i];
        sync_threads(); // fault
    }
    x[128 + thread()] = sum; // fault
}

#[kernel]
fn vote_in_a_grid_stride_loop(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let mut votes = 0;
    for i in grid_stride(if fixed { 96 } else { 100 }) {
        votes ^= warp::ballot(x[i] == 0); // fault
    }
    x[128 + thread()] = votes; // fault
}

#[kernel]
fn barrier_that_is_first_reached_late(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    for round in 0..x.len() / 32 {
        if round % 4 == 3 {
            sync_threads(); // fault
        }
        x[thread()] += 1;
        match (thread() >= 32, fixed) {
            (true, true) => return,
            (true, false) => break,
            _ => {}
        }
    }
    x[64 + thread()] = 1; // fault
}

#[kernel]
fn barrier_in_both_branches(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if (if fixed { block::index() } else { thread() }) < 16 {
        x[thread()] = 1;
        sync_threads(); // fault
    } else {
        sync_threads(); // fault
    }
}

#[kernel]
fn one_warp_a_barrier_ahead(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if fixed || warp::index() == 0 {
        sync_threads(); // fault
    }
    sync_threads(); // fault
}

#[kernel]
fn vote_in_a_branch(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let lanes = if fixed {
        warp::partition(thread() < 10)
    } else {
        warp::Lanes::WARP
    };
    let mut votes = 0;
    if thread() < 10 {
        votes = lanes.ballot(true); // fault
    }
    x[thread()] = votes; // fault
}

#[kernel]
fn shuffle_from_a_lane_that_returned(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if thread() >= 20 {
        return;
    }
    x[thread()] = if fixed {
        warp::reduce(1, |a, b| a + b)
    } else {
        warp::shuffle_down(1, 16) // fault
    };
}

#[kernel]
fn shuffle_against_a_barrier(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if fixed || thread() < 8 {
        x[thread()] = warp::shuffle(1, 0); // fault
    }
    sync_threads(); // fault
}
