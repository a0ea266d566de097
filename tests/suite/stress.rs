//! Long runs, in which a fault in a protocol would show on real hardware.

use crate::barrier::passes;
use crate::environment::in_child;
use crate::host_ring::{command, consume, produce, receives_all};
use crate::mutex::{race_with_the_host, raise_on_device};
use crate::waiting;
use warpsmith::prelude::*;
use warpsmith::{Result, host_ring};

/// Runs a test in a process of its own. Its kernel waits for the host for so long that another
/// test's first launch would give up.
fn alone(test: impl FnOnce() -> Result<()>) {
    let _lock = waiting();
    in_child(&[], || test().unwrap());
}

#[test]
#[ignore = "needs a GPU"]
fn a_million_barrier_rounds_pass_their_data_on() -> Result<()> {
    let _lock = waiting();
    let device = Device::gpu(0)?;
    let barrier = GlobalBarrier::new(&device)?;
    let multiprocessors = device.properties().multiprocessors as usize;
    // Each round has two phases. The second grid is split into groups.
    for (blocks, threads) in [(multiprocessors, 128), (multiprocessors * 8 + 3, 64)] {
        passes(
            &device,
            &barrier,
            Grid::new(blocks, threads),
            blocks * threads,
            1_000_000,
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_hundred_million_entries_reach_the_host_in_sequence() {
    alone(|| {
        let device = Device::gpu(0)?;
        let (sender, mut receiver) = host_ring::to_host(&device, 1 << 16)?;
        produce::launch(&device, Grid::new(125, 128), &sender, 6250)?;
        drop(sender);
        receives_all(&mut receiver, 125 * 128, 6250)?;
        device.synchronize()
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_million_entries_reach_the_device_once_each() {
    const ENTRIES: u32 = 1_000_000;
    alone(|| {
        let device = Device::gpu(0)?;
        let (mut sender, receiver) = host_ring::to_device(&device, 1000)?;
        let mut seen = device.zeros(ENTRIES as usize)?;
        let mut host_failed = device.zeros(1)?;
        consume::launch(
            &device,
            Grid::new(64, 2),
            &receiver,
            &mut seen,
            &mut host_failed,
        )?;
        (0..ENTRIES).try_for_each(|sequence| sender.send(command(9, sequence)))?;
        sender.close();
        assert!(seen.to_vec()?.iter().all(|count| *count == 1));
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn the_system_mutex_counts_exactly_with_four_host_threads_and_every_multiprocessor() {
    alone(|| {
        let device = Device::gpu(0)?;
        // Blocks go to the SMs in turn.
        let by_host = race_with_the_host(&device, 2 * device.properties().multiprocessors, 32, 25)?;
        assert!(by_host > 1000, "the host hardly contended");
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn the_device_mutex_counts_exactly_with_every_lane_of_a_large_grid() -> Result<()> {
    let _lock = waiting();
    let device = Device::gpu(0)?;
    let mutex = DeviceMutex::new(&device, [0; 2])?;
    let mut seen = device.zeros(3 * 300 * 128)?;
    raise_on_device::launch(&device, Grid::new(300, 128), &mutex, u64::MAX, &mut seen)?;
    assert!(seen.to_vec()?.iter().all(|count| *count == 1));
    Ok(())
}
