//! The target of an asynchronous copy, used too soon.

use super::thread;
use warpsmith::async_copy::{commit, copy, wait, wait_all};
use warpsmith::cache::CacheAll;
use warpsmith::prelude::*;

findings! { "copies.rs"
    read_before_the_wait: Grid::new(1, 1) => DataRace "element 0 of the shared array `tile`" "has not been waited for";
    overwrite_before_the_wait: Grid::new(1, 1) => DataRace "asynchronous copy";
    wait_without_a_commit: Grid::new(1, 1) => DataRace "asynchronous copy";
    wait_for_one_group_too_few: Grid::new(1, 1) => DataRace "element 1 of the shared array `tile`";
    wait_without_a_barrier: Grid::new(1, 32) => DataRace "the shared array `tile`";
    copy_over_a_tile_in_use: Grid::new(1, 64) => DataRace "starts an asynchronous copy";
}

#[kernel]
fn read_before_the_wait(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 1>();
    copy(&mut tile[0], &x[0], CacheAll); // fault
    if fixed {
        wait_all();
    }
    x[1] = tile[0]; // fault
}

#[kernel]
fn overwrite_before_the_wait(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 2>();
    copy(&mut tile[0], &x[0], CacheAll); // fault
    tile[usize::from(fixed)] = 5; // fault
    wait_all();
}

#[kernel]
fn wait_without_a_commit(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 1>();
    copy(&mut tile[0], &x[0], CacheAll); // fault
    if fixed {
        commit();
    }
    wait(0);
    x[1] = tile[0]; // fault
}

#[kernel]
fn wait_for_one_group_too_few(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 3>();
    for stage in 0..3 {
        copy(&mut tile[stage], &x[stage], CacheAll); // fault
        commit();
    }
    wait(if fixed { 1 } else { 2 });
    x[9] = tile[0] + tile[1]; // fault
    wait_all();
}

#[kernel]
fn wait_without_a_barrier(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 32>();
    copy(&mut tile[thread()], &x[thread()], CacheAll); // fault
    sync_threads();
    wait_all();
    if fixed {
        sync_threads();
    }
    x[100 + thread()] = tile[31 - thread()]; // fault
}

#[kernel]
fn copy_over_a_tile_in_use(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 64>();
    for round in 0..2 {
        copy(&mut tile[thread()], &x[64 * round + thread()], CacheAll); // fault
        wait_all();
        sync_threads();
        x[128 + thread()] += tile[63 - thread()]; // fault
        if fixed {
            sync_threads();
        }
    }
}
