//! A block's reductions, scans and named barriers, and the clocks.

use crate::environment::in_child;
use crate::warps::{Affine, FIRST, scans};
use crate::{device, fails, opcodes};
use warpsmith::block::NamedBarrier;
use warpsmith::prelude::*;
use warpsmith::{Result, clock};

/// The loop uses each call's shared memory again.
#[kernel(max_threads = 1024)]
fn scan_block(rounds: usize, out: &mut [[Affine; 5]]) {
    for round in (0..rounds).rev() {
        let value = Affine::of(global_thread_index() + round);
        let (_, total) = block::exclusive_scan_and_total(value, FIRST, Affine::then);
        assert_eq!(total, block::reduce(value, Affine::then));
        out[global_thread_index()] = [
            total,
            block::inclusive_scan(value, Affine::then),
            block::exclusive_scan(value, FIRST, Affine::then),
            block::reverse_inclusive_scan(value, Affine::then),
            block::reverse_exclusive_scan(value, FIRST, Affine::then),
        ];
    }
}

#[test]
fn blocks_of_any_size_reduce_and_scan_in_order() -> Result<()> {
    let device = device();
    for (x, y, z) in [
        (1, 1, 1),
        (31, 1, 1),
        (32, 1, 1),
        (33, 1, 1),
        (5, 7, 3),
        (1, 993, 1),
        (1024, 1, 1),
    ] {
        let threads = x * y * z;
        let mut out = device.zeros(2 * threads)?;
        scan_block::launch(&device, Grid::new(2, (x, y, z)), 3, &mut out)?;
        assert!(
            out.to_vec()? == [scans(0..threads), scans(threads..2 * threads)].concat(),
            "with {threads} threads"
        );
    }
    Ok(())
}

#[test]
fn a_scan_takes_a_tuple() -> Result<()> {
    /// Sums within segments, each of which starts at a `true`.
    #[device]
    fn join(a: (bool, u64), b: (bool, u64)) -> (bool, u64) {
        (a.0 || b.0, if b.0 { b.1 } else { a.1 + b.1 })
    }
    #[kernel]
    fn segments(values: &mut [(bool, u64)]) {
        let own = &mut values[block::thread_rank()];
        *own = block::inclusive_scan(*own, join);
    }
    let device = device();
    let mut values = device.upload(&Vec::from_iter((0..70).map(|i| (i % 40 == 0, 1))))?;
    segments::launch(&device, Grid::new(1, 70), &mut values)?;
    let sums = (0..70).map(|i| (true, i % 40 + 1));
    assert_eq!(values.to_vec()?, Vec::from_iter(sums));
    Ok(())
}

/// Warp 0 produces for warp 1 through one slot, and warp 2 takes no part.
#[kernel]
fn hand_over(rounds: usize, failing_round: usize, totals: &mut [usize; 32]) {
    let slot = shared_array::<usize, 32>();
    let lane = warp::lane();
    let full = NamedBarrier::new(1, 64);
    let empty = NamedBarrier::new(15, 64);
    for round in 0..rounds {
        if warp::index() == 0 {
            assert!(round != failing_round, "on purpose");
            slot[lane] = round * lane;
            full.arrive();
            empty.arrive_and_wait();
        } else if warp::index() == 1 {
            full.arrive_and_wait();
            totals[lane] += slot[31 - lane];
            empty.arrive();
        }
    }
}

#[test]
fn named_barriers_pair_a_producer_with_a_consumer() -> Result<()> {
    let device = device();
    let mut totals = device.zeros(32)?;
    hand_over::launch(&device, Grid::new(1, 96), 10, usize::MAX, &mut totals)?;
    assert!(
        totals
            .to_vec()?
            .into_iter()
            .eq((0..32).rev().map(|lane| 45 * lane))
    );
    let found = opcodes(hand_over::compile(Arch::SM_80));
    assert!(
        ["barrier.arrive", "barrier.sync", "trap"]
            .iter()
            .all(|opcode| found.iter().any(|found| found == opcode))
    );
    Ok(())
}

#[test]
fn a_panic_beside_a_named_barrier_is_reported_and_does_not_hang() {
    in_child(&[], || {
        let device = device();
        let mut totals = device.zeros(32).unwrap();
        hand_over::launch(&device, Grid::new(40, 96), 10, 0, &mut totals).unwrap();
        fails(
            totals.to_vec(),
            ErrorKind::Panic,
            &["on purpose", file!(), "context is lost"],
        );
    });
}

#[test]
fn a_named_barrier_cannot_count_more_threads_than_the_block_has() {
    in_child(&[], || {
        let device = device();
        hand_over::launch(
            &device,
            Grid::new(1, 32),
            1,
            usize::MAX,
            &mut device.zeros(32).unwrap(),
        )
        .unwrap();
        fails(
            device.synchronize(),
            ErrorKind::Panic,
            &["the block's 32, and this one counts 64"],
        );
    });
}

#[kernel]
fn nap(elapsed: &mut [u64; 2]) {
    let cycles = clock::cycles();
    let start = clock::nanoseconds();
    while clock::nanoseconds() - start < 20_000 {
        clock::sleep(1000);
    }
    *elapsed = [clock::cycles() - cycles, clock::nanoseconds() - start];
}

#[test]
fn both_clocks_advance_while_a_thread_sleeps() -> Result<()> {
    let device = device();
    let mut elapsed = device.zeros(2)?;
    nap::launch(&device, Grid::new(1, 1), &mut elapsed)?;
    assert!(matches!(elapsed.to_vec()?[..], [(1_000..), (20_000..)]));
    let kernel = nap::compile(Arch::SM_80)?;
    assert!(
        ["%clock64;", "%globaltimer;", "nanosleep.u32"]
            .iter()
            .all(|part| kernel.ptx().contains(part))
    );
    Ok(())
}

#[kernel]
fn fail() {
    panic!("on purpose");
}

#[kernel]
fn meet_and_wait() {
    NamedBarrier::new(1, 32).arrive_and_wait();
    spin_until(|| true);
}

#[test]
fn a_kernel_with_a_named_barrier_does_not_trap_for_an_earlier_kernels_panic() -> Result<()> {
    let device = device();
    fail::launch(&device, Grid::new(1, 1))?;
    meet_and_wait::launch(&device, Grid::new(2, 32))?;
    let error = fails(device.synchronize(), ErrorKind::Panic, &["on purpose"]);
    assert!(!error.to_string().contains("context"), "{error}");
    meet_and_wait::launch(&device, Grid::new(2, 32))?;
    device.synchronize()
}

#[test]
fn a_reduction_takes_tuples() -> Result<()> {
    #[kernel]
    fn first_largest(x: &[f32], places: &mut [usize; 2]) {
        let rank = block::thread_rank();
        let own = (x[rank], rank, rank == 40);
        let combine = |a: (f32, usize, bool), b: (f32, usize, bool)| {
            let (value, index, _) = if b.0 > a.0 { b } else { a };
            (value, index, a.2 | b.2)
        };
        let (in_block, in_warp) = (block::reduce(own, combine), warp::reduce(own, combine));
        assert!(in_block.2 && in_warp.2 == (rank / 32 == 1));
        if rank == 0 {
            *places = [in_block.1, in_warp.1];
        }
    }
    let device = device();
    let x = device.upload(&Vec::from_iter((0..75).map(|at| (at % 37) as f32)))?;
    let mut places = device.zeros(2)?;
    first_largest::launch(&device, Grid::new(1, 75), &x, &mut places)?;
    assert_eq!(places.to_vec()?, [36, 31]);
    Ok(())
}
