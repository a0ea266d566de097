//! Races that barriers and atomics mend.

use super::thread;
use warpsmith::atomic::Block;
use warpsmith::block::NamedBarrier;
use warpsmith::prelude::*;
use warpsmith::warp::Lanes;

findings! { "races.rs"
    read_before_the_barrier: Grid::new(1, 64) => DataRace "data race on element" "the shared array `tile`" "put a barrier";
    overwrite_before_the_barrier: Grid::new(1, 64) => DataRace "the shared array `tile`";
    reduction_that_trusts_the_warp: Grid::new(1, 32) => DataRace "the shared array `sums`";
    warp_barrier_across_warps: Grid::new(1, 64) => DataRace "the shared array `tile`";
    warp_barrier_for_half: Grid::new(1, 32) => DataRace "the shared array `tile`";
    shuffle_as_a_barrier: Grid::new(1, 32) => DataRace "the shared array `tile`";
    arrive_before_the_write: Grid::new(1, 64) => DataRace "the shared array `slot`";
    third_warp_at_a_named_barrier: Grid::new(1, 96) => DataRace "the shared array `slot`";
    dynamic_shared_neighbours: Grid::new(1, 64).shared_bytes(256) => DataRace "the shared array `staged`";
    plain_counter: Grid::new(1, 64) => DataRace "element 3 of the buffer `x`";
    same_value: Grid::new(1, 2) => DataRace "element 7 of the buffer `x`" "same value" "atomic store";
    same_value_from_two_blocks: Grid::new(2, 1) => DataRace "block (0, 0, 0)" "block (1, 0, 0)" "atomic store";
    stencil_in_place: Grid::new(1, 64) => DataRace "the buffer `x`";
    block_barrier_across_blocks: Grid::new(2, 32) => DataRace "element 0 of the buffer `x`" "grid barrier";
    overlapping_vectors: Grid::new(1, 2) => DataRace "element 3 of the buffer `x`";
    one_byte_in_common: Grid::new(1, 3) => DataRace "element 1 of the shared array `bytes`";
    plain_read_of_a_counter: Grid::new(1, 64) => DataRace "element 0 of the buffer `x`" "updates atomically";
    histogram_cleared_too_late: Grid::new(1, 64) => DataRace "the shared array `bins`";
    block_scope_counter: Grid::new(2, 32) => DataRace "element 2 of the buffer `words`" "at block scope" "GPU scope";
    unused_read: Grid::new(1, 2) => DataRace "element 0 of the buffer `x`";
}

/// Every element has a value before the threads part.
#[device]
fn fill(tile: &mut [u32]) {
    tile[thread()] = 0;
    sync_threads();
}

#[kernel]
fn read_before_the_barrier(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 64>();
    fill(tile);
    tile[thread()] = 1; // fault
    if fixed {
        sync_threads();
    }
    x[thread()] = tile[63 - thread()]; // fault
}

#[kernel]
fn overwrite_before_the_barrier(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 64>();
    for round in 0..x.len() as u32 / 100 {
        tile[thread()] = round; // fault
        sync_threads();
        x[thread()] += tile[63 - thread()]; // fault
        if fixed {
            sync_threads();
        }
    }
}

#[kernel]
fn reduction_that_trusts_the_warp(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let sums = shared_array::<u32, 32>();
    fill(sums);
    for half in [16, 8, 4, 2, 1] {
        if thread() < half {
            sums[thread()] += sums[thread() + half]; // fault
        }
        if fixed {
            warp::sync();
        }
    }
}

#[kernel]
fn warp_barrier_across_warps(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 64>();
    fill(tile);
    tile[thread()] = 1; // fault
    warp::sync();
    x[thread()] = tile[thread() ^ if fixed { 16 } else { 32 }]; // fault
}

#[kernel]
fn warp_barrier_for_half(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 32>();
    fill(tile);
    tile[thread()] = 1; // fault
    Lanes::from_mask(0xffff << (thread() & 16)).sync();
    x[thread()] = tile[thread() ^ if fixed { 8 } else { 16 }]; // fault
}

#[kernel]
fn shuffle_as_a_barrier(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 32>();
    fill(tile);
    tile[thread()] = 1; // fault
    let partner = warp::shuffle_xor(thread() as u32, 1) as usize;
    if fixed {
        warp::sync();
    }
    x[thread()] = tile[partner]; // fault
}

#[kernel]
fn arrive_before_the_write(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let slot = shared_array::<u32, 64>();
    let full = NamedBarrier::new(1, 64);
    fill(slot);
    if warp::index() == 1 {
        full.arrive_and_wait();
        x[thread()] = slot[warp::lane()]; // fault
    } else if fixed {
        slot[thread()] = 1;
        full.arrive();
    } else {
        full.arrive();
        slot[thread()] = 1; // fault
    }
}

#[kernel]
fn third_warp_at_a_named_barrier(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let slot = shared_array::<u32, 96>();
    let warps = if fixed { 3 } else { 2 };
    fill(slot);
    slot[thread()] = 1; // fault
    if warp::index() < warps {
        NamedBarrier::new(1, 32 * warps).arrive_and_wait();
    }
    x[thread()] = slot[warp::lane()]; // fault
}

#[kernel]
fn dynamic_shared_neighbours(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let staged = dynamic_shared::<u32>();
    fill(staged);
    x[thread()] = staged[(thread() + 1) % 64]; // fault
    if fixed {
        sync_threads();
    }
    staged[thread()] = 1; // fault
}

#[kernel]
fn plain_counter(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if fixed {
        Atomic::from_mut(&mut x[3]).red_add(1, Relaxed);
    } else {
        x[3] += 1; // fault
    }
}

#[kernel]
fn same_value(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if fixed {
        Atomic::from_mut(&mut x[7]).store(1, Relaxed);
    } else {
        x[7] = 1; // fault
    }
}

#[kernel]
fn same_value_from_two_blocks(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if !fixed || block::index() == 0 {
        x[0] = 0; // fault
    }
}

#[kernel]
fn stencil_in_place(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let mean = (x[thread()] + x[thread() + 2]) / 2; // fault
    if fixed {
        sync_threads();
    }
    x[thread() + 1] = mean; // fault
}

#[kernel]
fn block_barrier_across_blocks(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let slot = if fixed { block::index() } else { 0 };
    if thread() == 0 && block::index() == slot {
        x[slot] = 5; // fault
    }
    sync_threads();
    x[100 + global_thread_index()] = x[slot]; // fault
}

#[kernel]
fn overlapping_vectors(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if thread() == 0 {
        x.as_vectors_mut::<4>().0[0] = [1, 2, 3, 4]; // fault
    } else {
        x[if fixed { 4 } else { 3 }] = 9; // fault
    }
}

#[kernel]
fn one_byte_in_common(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let bytes = shared_array::<u8, 4>();
    bytes[if fixed { thread() } else { thread().min(1) }] = thread() as u8; // fault
}

#[kernel]
fn plain_read_of_a_counter(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    Atomic::from_mut(&mut x[0]).red_add(1, Relaxed); // fault
    if fixed {
        sync_threads();
    }
    x[1 + thread()] = x[0]; // fault
}

#[kernel]
fn histogram_cleared_too_late(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let bins = shared_array::<u32, 64>();
    fill(bins);
    bins[thread()] = 0; // fault
    if fixed {
        sync_threads();
    }
    Atomic::from_mut_slice(bins)[thread() / 8]
        .scoped(Block)
        .red_add(1, Relaxed); // fault
}

#[kernel]
fn block_scope_counter(_: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    words[2 + if fixed { block::index() } else { 0 }]
        .scoped(Block)
        .red_add(1, Relaxed); // fault
}

/// An optimiser would delete the read.
#[kernel]
fn unused_read(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if thread() == 0 {
        x[0] = 1; // fault
    } else {
        let _value = x[usize::from(fixed)]; // fault
    }
}
