//! Uninitialized and illegal accesses.

use super::thread;
use warpsmith::prelude::*;

findings! { "memory.rs"
    ragged_tile: Grid::new(1, 64) => Uninitialized "uninitialised read of element" "the shared array `tile`";
    accumulator_never_cleared: Grid::new(1, 32) => Uninitialized "element 0 of the shared array `total`";
    half_of_a_word: Grid::new(1, 1) => Uninitialized "the shared array `halves`";
    left_by_another_block: Grid::new(2, 1) => Uninitialized "block (1, 0, 0)";
    reduction_after_a_return: Grid::new(1, 64) => Divergence "ended without reaching it" "block.rs";
    past_the_end: Grid::new(1, 1) => Fault "out-of-bounds write" "element 256 of the buffer `x`, which has 256";
    before_a_shared_array: Grid::new(1, 1) => Fault "out-of-bounds write" "element -1 of the shared array `tile`";
    misaligned_word: Grid::new(1, 1) => Fault "misaligned read of 8 bytes" "element 1 of the buffer `x`";
}

#[kernel]
fn ragged_tile(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 64>();
    if fixed || thread() < 50 {
        tile[thread()] = x[thread()];
    }
    sync_threads();
    x[thread()] = tile[63 - thread()]; // fault
}

#[kernel]
fn accumulator_never_cleared(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let total = shared_array::<f32, 1>();
    if fixed && thread() == 0 {
        total[0] = 0.0;
    }
    sync_threads();
    Atomic::from_mut(&mut total[0]).red_add(1.0, Relaxed); // fault
}

#[kernel]
fn half_of_a_word(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let halves = shared_array::<u16, 8>();
    halves[..if fixed { 2 } else { 1 }].fill(3);
    let [low, _high] = halves.as_vectors::<2>().0[0].map(u32::from); // fault
    x[0] = low;
}

#[kernel]
fn left_by_another_block(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let cache = shared_array::<u32, 1>();
    if fixed || block::index() == 0 {
        cache[0] = 4;
    }
    x[block::index()] = cache[0]; // fault
}

#[kernel]
fn reduction_after_a_return(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if !fixed && thread() >= 50 {
        return;
    }
    x[thread()] = block::reduce(u32::from(thread() < 50), |a, b| a + b); // fault
}

#[kernel]
fn past_the_end(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let last = x.len() - usize::from(fixed);
    // SAFETY: only when fixed.
    unsafe { *x.get_unchecked_mut(last) = 1 }; // fault
}

#[kernel]
fn before_a_shared_array(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = shared_array::<u32, 8>();
    // SAFETY: only when fixed.
    unsafe {
        tile.as_mut_ptr()
            .wrapping_add(thread() + usize::from(fixed))
            .wrapping_sub(1)
            .write(1) // fault
    };
}

#[kernel]
fn misaligned_word(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    // SAFETY: only when fixed.
    x[0] = unsafe { x.as_ptr().add(1 + usize::from(fixed)).cast::<u64>().read() } as u32; // fault
}
