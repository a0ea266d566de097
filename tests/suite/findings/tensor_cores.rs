//! The tensor cores, misused.

use super::thread;
use warpsmith::layout::Swizzled;
use warpsmith::mma::{self, Descriptor, MmaAtom, TiledMma, wgmma};
use warpsmith::prelude::*;
use warpsmith::{tma, warpgroup};

findings! { "tensor_cores.rs"
    sum_read_in_flight: Grid::new(1, 128) => DataRace "an accumulator is read while its `wgmma` is in flight";
    sum_written_in_flight: Grid::new(1, 128) => DataRace "an accumulator is written while";
    operand_register_written_in_flight: Grid::new(1, 128) => DataRace "an operand's register is written";
    operand_written_in_flight: Grid::new(1, 128) => DataRace "overwritten too early" "executes `wgmma`";
    operand_without_a_proxy_fence: Grid::new(1, 128) => DataRace "missing proxy fence";
    product_without_a_fence: Grid::new(1, 128) => DataRace "has no fence";
    lane_missing_from_a_product: Grid::new(1, 32) => Divergence "all 32 threads of a warp";
    too_few_registers_given_up: Grid::new(1, 384) => Deadlock "waits for 240 registers";
}

/// A tile of ones that `wgmma` can read.
#[device]
fn ones() -> TensorMut<'static, f16> {
    let tile = TensorMut::shared(Swizzled::tile::<f16>((64, 16), 1));
    (thread()..1024)
        .step_by(128)
        .for_each(|i| tile.set(i, f16::ONE));
    tma::fence();
    sync_threads();
    tile
}

#[kernel]
fn sum_read_in_flight(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = ones();
    let mut accumulators = [0.0; 4];
    wgmma::fence(&mut accumulators);
    // SAFETY: if it is fixed, the accumulators are left alone.
    unsafe {
        let a = Descriptor::new(tile, 64);
        let b = Descriptor::new(tile, 8);
        wgmma::start(&mut accumulators, &a, &b, true); // fault
    }
    wgmma::commit();
    wgmma::wait(if fixed { 0 } else { 1 }, &mut accumulators);
    x[thread()] = accumulators[2] as u32; // fault
    wgmma::wait(0, &mut accumulators);
}

#[kernel]
fn sum_written_in_flight(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = ones();
    let mut accumulators = [0.0; 4];
    wgmma::fence(&mut accumulators);
    // SAFETY: if it is fixed, the accumulators are left alone.
    unsafe {
        let a = Descriptor::new(tile, 64);
        let b = Descriptor::new(tile, 8);
        wgmma::start(&mut accumulators, &a, &b, true); // fault
    }
    wgmma::commit();
    if !fixed {
        accumulators[1] = 0.0;
    }
    wgmma::wait(0, &mut accumulators); // fault
    x[thread()] = accumulators[1] as u32;
}

#[kernel]
fn operand_register_written_in_flight(x: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let b = Descriptor::new(ones(), 8);
    let mut accumulators = [0.0; 4];
    for round in 0..x.len() as u32 / 128 {
        let mut a = [round; 4];
        wgmma::pin_words(&mut a);
        wgmma::fence(&mut accumulators);
        // SAFETY: if it is fixed, each round waits.
        unsafe { wgmma::start_from_registers::<f16, f16>(&mut accumulators, a, &b, true) }; // fault
        wgmma::commit();
        wgmma::wait(if fixed { 0 } else { 1 }, &mut accumulators);
    }
    wgmma::wait(0, &mut accumulators);
}

#[kernel]
fn operand_written_in_flight(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = ones();
    let mma = TiledMma::new(MmaAtom::warpgroup(64), (1, 1), (64, 64));
    mma.overlap(&mut mma.zeros(), |products| {
        products.add(tile, tile); // fault
        products.wait(if fixed { 0 } else { 1 });
        sync_threads();
        tile.set(thread(), f16::ZERO); // fault
    });
}

#[kernel]
fn operand_without_a_proxy_fence(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = ones();
    let mma = TiledMma::new(MmaAtom::warpgroup(64), (1, 1), (64, 64));
    tile.set(thread(), f16::ZERO); // fault
    sync_threads();
    // A fence after the barrier will do too.
    if fixed {
        tma::fence();
    }
    mma.multiply(&mut mma.zeros(), tile, tile); // fault
}

#[kernel]
fn product_without_a_fence(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    let tile = ones();
    let mut accumulators = [0.0; 4];
    for round in 0..2 {
        accumulators = accumulators.map(|sum| 0.5 * sum);
        if fixed || round == 0 {
            wgmma::fence(&mut accumulators);
        }
        // SAFETY: if it is fixed, it has its fence.
        unsafe {
            let a = Descriptor::new(tile, 64);
            let b = Descriptor::new(tile, 8);
            wgmma::start(&mut accumulators, &a, &b, true); // fault
        }
        wgmma::commit();
        wgmma::wait(0, &mut accumulators);
    }
}

#[kernel]
fn lane_missing_from_a_product(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if !fixed && thread() == 5 {
        return;
    }
    warp::sync();
    mma::mma_sync::<f16>(&mut [0.0; 4], [0; 4], [0; 2]); // fault
}

#[kernel(max_threads = 384, min_blocks = 1)]
fn too_few_registers_given_up(_: &mut [u32], _: &[Atomic<u32>], #[comptime] fixed: bool) {
    if warpgroup::index() == 0 {
        warpgroup::set_registers(if fixed { 24 } else { 40 });
    } else {
        warpgroup::set_registers(240); // fault
    }
}
