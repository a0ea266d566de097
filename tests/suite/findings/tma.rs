//! Mbarriers and TMA, misused.

use super::thread;
use crate::tma::new_barrier;
use warpsmith::block::NamedBarrier;
use warpsmith::prelude::*;
use warpsmith::{Mbarrier, tma};

findings! { "tma.rs"
    barrier_never_initialised: Grid::new(1, 1) => Uninitialized "uninitialised mbarrier" "`barriers`";
    barrier_used_before_it_is_seen: Grid::new(1, 2) => Uninitialized "uninitialised mbarrier";
    too_many_bytes_expected: Grid::new(3, 32) => Deadlock "expects 64 more bytes" "wrong expected bytes";
    too_few_bytes_expected: Grid::new(1, 32) => Deadlock "has had 64 more bytes than it expected";
    one_copy_not_expected: Grid::new(1, 1) => DataRace "element 4 of the shared array `tile`" "too few bytes";
    read_before_the_phase: Grid::new(1, 1) => DataRace "has not been waited for";
    stage_filled_too_early: Grid::new(1, 64) => DataRace "the shared array `tile`";
    read_and_released_without_a_fence: Grid::new(1, 64) => DataRace "missing proxy fence" "before a thread has read it";
    store_without_a_fence: Grid::new(1, 32) => DataRace "missing proxy fence";
    load_without_a_fence: Grid::new(1, 1) => DataRace "missing proxy fence" "the buffer `x`";
    one_look_at_the_phase: Grid::new(1, 32) => DataRace "has not been waited for";
    source_reused_too_early: Grid::new(1, 1) => DataRace "overwritten too early";
    end_before_the_store: Grid::new(1, 1) => DataRace "end of a block";
}

#[kernel]
fn barrier_never_initialised(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let barriers = shared_array::<Mbarrier, 2>();
    barriers[usize::from(fixed)].init(1);
    barriers[1].arrive(); // fault
}

#[kernel]
fn barrier_used_before_it_is_seen(_: &mut [u32], words: &[Atomic<u32>], #[comptime] fixed: bool) {
    let barrier = &shared_array::<Mbarrier, 1>()[0];
    if thread() == 0 {
        barrier.init(1); // fault
        words[0].store(1, Relaxed);
    }
    if fixed {
        sync_threads();
    }
    if thread() == 1 {
        spin_until(|| words[0].load(Relaxed) == 1);
        barrier.arrive(); // fault
    }
}

#[kernel]
fn too_many_bytes_expected(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 16>();
    let barrier = new_barrier();
    if thread() == 0 {
        barrier.arrive_expecting(if fixed { 64 } else { 128 });
        tma::load(tile, &x[..16], barrier);
    }
    barrier.wait(0); // fault
}

#[kernel]
fn too_few_bytes_expected(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 32>();
    let barrier = new_barrier();
    if thread() == 0 {
        barrier.arrive_expecting(if fixed { 128 } else { 64 });
        tma::load(tile, &x[..32], barrier);
    }
    barrier.wait(0); // fault
}

#[kernel]
fn one_copy_not_expected(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 8>();
    let barrier = new_barrier();
    barrier.arrive_expecting(if fixed { 32 } else { 16 });
    tma::load(&mut tile[..4], &x[..4], barrier);
    tma::load(&mut tile[4..], &x[4..8], barrier); // fault
    barrier.wait(0);
    x[9] = tile[0] + tile[4]; // fault
}

#[kernel]
fn read_before_the_phase(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 4>();
    let barrier = new_barrier();
    barrier.arrive_expecting(16);
    tma::load(tile, &x[..4], barrier); // fault
    sync_threads();
    if fixed {
        barrier.wait(0);
    }
    x[9] = tile[0]; // fault
}

#[kernel]
fn stage_filled_too_early(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 32>();
    let pipeline = tma::TmaPipeline::new(1, 1);
    if warp::index() == 1 {
        return pipeline.produce(|producer| {
            for _ in 0..2 {
                producer.fill(|stage| tma::load(tile, &x[..32], stage.expect_bytes(128))); // fault
            }
        });
    }
    let mut consumer = pipeline.consumer();
    consumer.wait();
    if !fixed {
        consumer.release();
    }
    x[32 + thread()] = tile[thread()]; // fault
    if fixed {
        consumer.release();
    }
    consumer.wait();
}

#[kernel]
fn read_and_released_without_a_fence(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 32>();
    let pipeline = tma::TmaPipeline::new(1, 1);
    if warp::index() == 1 {
        return pipeline.produce(|producer| {
            for _ in 0..2 {
                producer.fill(|stage| stage.load_slice(tile, &x[..32])); // fault
            }
        });
    }
    let mut consumer = pipeline.consumer();
    consumer.wait();
    x[32 + thread()] = tile[thread()]; // fault
    if fixed {
        consumer.release();
    } else {
        consumer.release_unfenced();
    }
    // It is too late to order the read.
    NamedBarrier::new(1, 32).arrive_and_wait();
    consumer.wait();
}

#[kernel]
fn store_without_a_fence(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 32>();
    tma::fence();
    tile[thread()] = 1; // fault
    if fixed {
        tma::fence();
    }
    sync_threads();
    if thread() == 0 {
        tma::store(&mut x[..32], tile); // fault
        tma::commit();
        tma::wait_read(0);
    }
}

#[kernel]
fn source_reused_too_early(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 4>();
    for part in x[..8].chunks_mut(4) {
        *tile = [1; 4]; // fault
        tma::fence();
        tma::store(part, tile); // fault
        tma::commit();
        tma::wait_read(if fixed { 0 } else { 1 });
    }
}

#[kernel]
fn end_before_the_store(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 4>();
    *tile = [1; 4];
    tma::fence();
    tma::store(&mut x[..4], tile); // fault
    if fixed {
        tma::commit();
    }
    tma::wait(0);
}

#[kernel]
fn load_without_a_fence(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 4>();
    let barrier = new_barrier();
    x[1] = 7; // fault
    if fixed {
        tma::fence_global()
    } else {
        tma::fence()
    }
    barrier.arrive_expecting(16);
    tma::load(tile, &x[..4], barrier); // fault
    barrier.wait(0);
}

#[kernel]
fn one_look_at_the_phase(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 4>();
    let barrier = new_barrier();
    if thread() == 0 {
        barrier.arrive_expecting(16);
        tma::load(tile, &x[..4], barrier); // fault
    }
    sync_threads();
    while !barrier.try_wait(0) && fixed {}
    x[9 + thread()] = tile[0]; // fault
}
