//! Clusters, their barrier and their shared memory.

use crate::{device, fails, opcodes, waiting};
use warpsmith::Result;
use warpsmith::prelude::*;

#[kernel]
fn places(out: &mut [[usize; 4]]) {
    out[block::index()] = [
        cluster::block_rank(),
        cluster::block_count(),
        cluster::index(),
        cluster::count(),
    ];
}

#[test]
fn a_block_knows_its_place() -> Result<()> {
    let device = device();
    let mut out = device.zeros(48)?;
    places::launch(&device, Grid::new((4, 6, 2), 1).cluster((2, 3)), &mut out)?;
    let place =
        |(x, y, z): (usize, usize, usize)| [y % 3 * 2 + x % 2, 6, (z * 2 + y / 3) * 2 + x / 2, 8];
    assert!(out.to_vec()?.into_iter().eq((0..48).map(|block| place((
        block % 4,
        block / 4 % 6,
        block / 24
    )))));
    places::launch(&device, Grid::new(48, 1), &mut out)?;
    assert_eq!(out.to_vec()?[7], [0, 1, 7, 48]);
    Ok(())
}

/// In each round a thread takes the next block's value, and counts that in the first block.
#[kernel]
fn rotate(values: &mut [u32], counts: &mut [u32], rounds: u32) {
    let tile = shared_array::<u32, 40>();
    let count = shared_array::<u32, 1>();
    let thread = block::thread_rank();
    tile[thread] = values[global_thread_index()];
    if thread == 0 {
        count[0] = 0;
    }
    for _ in 0..rounds {
        tile[thread] = cluster::scope(|peers| {
            Atomic::<u32>::from_mut(&mut peers.shared_mut(count, 0)[0])
                .scoped(warpsmith::atomic::Cluster)
                .red_add(1, Relaxed);
            peers.shared(tile, (cluster::block_rank() + 1) % cluster::block_count())[thread]
        });
    }
    (values[global_thread_index()], counts[global_thread_index()]) = (tile[thread], count[0]);
}

#[test]
fn blocks_reach_each_others_shared_memory() -> Result<()> {
    let _lock = waiting();
    let device = device();
    for (size, grid) in [1, 3, 8, 16].map(|size| (size, Grid::new(48, 40).cluster(size))) {
        let mut values = device.upload(&Vec::from_iter(0..48 * 40))?;
        let mut counts = device.zeros(48 * 40)?;
        rotate::launch(
            &device,
            if size == 8 { grid.cooperative() } else { grid },
            &mut values,
            &mut counts,
            5,
        )?;
        let source =
            |index: u32| index / (size * 40) * (size * 40) + (index + 5 * 40) % (size * 40);
        assert!(
            values.to_vec()?.into_iter().eq((0..48 * 40).map(source)),
            "clusters of {size}"
        );
        assert_eq!(counts.to_vec()?[size as usize * 40], 5 * 40 * size);
    }
    Ok(())
}

/// Composes the maps `x ↦ 3x + thread`, which do not commute.
#[kernel]
fn compose(out: &mut [[u32; 2]]) {
    for round in 0..2 {
        let own = [3, (global_thread_index() + round) as u32];
        out[global_thread_index()] = cluster::reduce(own, |[a, b], [c, d]| [a * c, b * c + d]);
    }
}

#[test]
fn a_cluster_reduces_in_order() -> Result<()> {
    let device = device();
    let mut out = device.zeros(8 * 35)?;
    compose::launch(&device, Grid::new(8, 35).cluster(4), &mut out)?;
    let expected =
        |first: u32| (first..first + 140).fold([1u32, 0], |[a, b], own| [a * 3, b * 3 + own + 1]);
    assert_eq!(
        out.to_vec()?,
        [[expected(0); 140], [expected(140); 140]].concat()
    );
    let weakenings = Simulator::new().weaken_where(
        0..3,
        |trace| trace.iter().any(|frame| frame.function == "scope"),
        |device| compose::launch(device, Grid::new(2, 33).cluster(2), &mut device.zeros(66)?),
    );
    crate::weakening::survivors_are(weakenings, 2, &[]);
    Ok(())
}

#[kernel]
fn leave_early(x: &mut [u32]) {
    if !block::thread_rank().is_multiple_of(3) || cluster::block_rank() == 1 {
        return;
    }
    x[global_thread_index()] = 1;
    cluster::sync();
    x[global_thread_index() + 1] = x[global_thread_index() ^ 128];
}

#[test]
fn the_barrier_does_not_wait_for_threads_that_have_ended() -> Result<()> {
    let device = device();
    let mut x = device.zeros(256)?;
    leave_early::launch(&device, Grid::new(3, 64).cluster(3), &mut x)?;
    assert_eq!(x.to_vec()?.iter().sum::<u32>(), 4 * 22);
    Ok(())
}

#[kernel]
fn peek(out: &mut u32) {
    let word = shared_array::<u32, 1>();
    cluster::sync();
    // SAFETY: it is never launched.
    *out = unsafe { cluster::address_in(word.as_ptr(), 1).read() };
}

#[test]
fn the_instructions_are_those_of_the_docs() {
    let expected = [
        "barrier.cluster.arrive.release",
        "barrier.cluster.wait.acquire",
        "mapa.u64",
    ];
    assert_eq!(opcodes(peek::compile(Arch::SM_90)), expected);
    fails(
        peek::compile(Arch::SM_80),
        ErrorKind::Compile,
        &["needs sm_90"],
    );
}

#[test]
fn a_cluster_that_does_not_fit_is_refused() -> Result<()> {
    let device = device();
    let launch = |grid| places::launch(&device, grid, &mut device.zeros(64)?);
    fails(
        launch(Grid::new(10, 1).cluster(4)),
        ErrorKind::InvalidArgument,
        &["4 × 1 × 1", "does not divide its grid of 10"],
    );
    fails(
        launch(Grid::new(32, 1).cluster(32)),
        ErrorKind::InvalidArgument,
        &["1 to 16 blocks"],
    );
    fails(
        launch(Grid::new(32, 1).cluster(0)),
        ErrorKind::InvalidArgument,
        &["1 to 16 blocks"],
    );
    Ok(())
}
