//! Failures that pass through resources, graphs and another library's memory, and those that must
//! not.

use super::{add_up, fill, one};
use crate::{device, fails, waiting};
use std::thread;
use warpsmith::prelude::*;
use warpsmith::{Autotuner, PinnedAtomics, Result, host_ring, oneshot};

#[test]
fn a_failure_spoils_pinned_atomics() -> Result<()> {
    #[kernel]
    fn count(counter: &PinnedAtomics<u32>, fails: bool, out: &mut u32) {
        *out = counter[0].fetch_add(1, Relaxed);
        assert!(!fails, "halfway");
    }
    let _lock = waiting();
    let device = device();
    let counter = PinnedAtomics::new(&device, 1)?;
    let [mut first, mut second] = [device.zeros(1)?, device.zeros(1)?];
    count::launch(&device, one(), &counter, true, &mut first)?;
    count::launch(&device, one(), &counter, false, &mut second)?;
    fails(second.to_vec(), ErrorKind::Panic, &["halfway"]);
    fails(counter.to_vec(), ErrorKind::Panic, &["halfway"]);
    assert!(counter.accept_spoiled()?.is_some());
    assert_eq!(counter.to_vec()?, [1]);
    Ok(())
}

#[test]
fn a_spoiled_kernel_does_not_close_a_ring_as_if_all_were_well() -> Result<()> {
    #[kernel]
    fn send_all(count: &u32, ring: &host_ring::DeviceSender<u32>) {
        (1..*count).for_each(|entry| _ = ring.send(entry));
        ring.close();
    }
    let _lock = waiting();
    let device = device();
    let (ring, mut entries) = host_ring::to_host(&device, 8)?;
    let mut count = device.zeros(1)?;
    send_all::prepare(&device)?;
    fill::launch(&device, one(), &mut count, 3)?;
    send_all::launch(&device, one(), &count, &ring)?;
    fails(entries.recv(), ErrorKind::PeerFailed, &["`send_all`"]);
    fails(device.synchronize(), ErrorKind::Panic, &["failure 3."]);
    Ok(())
}

#[test]
fn a_barrier_alone_passes_no_failure_on() -> Result<()> {
    #[kernel]
    fn meet(barrier: &GlobalBarrier, failing_block: u32, out: &mut [u32]) {
        assert!(block_idx().x != failing_block, "before the barrier");
        barrier.arrive_and_wait();
        out[block::index()] = 1;
    }
    let _lock = waiting();
    let device = device();
    let barrier = GlobalBarrier::new(&device)?;
    let grid = Grid::new(2, 1).cooperative();
    for is_in_graph in [false, true] {
        let [mut spoiled, mut sound] = [device.zeros(2)?, device.zeros(2)?];
        let mut both = || {
            meet::launch(&device, grid, &barrier, 1, &mut spoiled)?;
            meet::launch(&device, grid, &barrier, 2, &mut sound)
        };
        if is_in_graph {
            device.capture(both)?.launch()?
        } else {
            both()?
        }
        assert_eq!(sound.to_vec()?, [1, 1]);
        fails(spoiled.to_vec(), ErrorKind::Panic, &["before the barrier"]);
    }
    let mut refilled = device.zeros(2)?;
    let graph = device.capture(|| {
        meet::launch(&device, grid, &barrier, 1, &mut refilled)?;
        device.fill_zero(&mut refilled)?;
        meet::launch(&device, grid, &barrier, 2, &mut refilled)
    })?;
    graph.launch()?;
    assert_eq!(refilled.to_vec()?, [1, 1]);
    Ok(())
}

#[test]
fn an_autotuner_leaves_an_earlier_failure_to_its_owner() -> Result<()> {
    let device = device();
    let [mut spoiled, mut sound] = [device.zeros(1)?, device.zeros(1)?];
    fill::launch(&device, one(), &mut spoiled, 4)?;
    Autotuner::new().choose(&device, (), &[0], |code| {
        fill::launch(&device, one(), &mut sound, code)
    })?;
    fails(device.synchronize(), ErrorKind::Panic, &["failure 4."]);
    Ok(())
}

#[test]
fn wrapping_memory_again_does_not_hide_its_failure() -> Result<()> {
    let device = device();
    let memory = device.upload(&[0u32; 2])?;
    // SAFETY: `memory` outlives each wrapper, and is not used otherwise.
    let wrap = || unsafe { device.wrap(memory.as_device_ptr(), 2, ()) };
    fill::launch(&device, one(), &mut wrap()?, 5)?;
    fails(wrap()?.to_vec(), ErrorKind::Panic, &["failure 5."]);
    let mut live = wrap()?;
    fill::launch(&device, one(), &mut live, 5)?;
    fails(device.synchronize(), ErrorKind::Panic, &["failure 5."]);
    drop(wrap()?);
    fails(live.to_vec(), ErrorKind::Panic, &["failure 5."]);
    drop(live);
    // Its owner has been told, and may have written it since.
    assert_eq!(wrap()?.to_vec()?, [1, 0]);
    Ok(())
}

#[test]
fn a_read_beside_graphs_gives_sound_values_or_an_error() -> Result<()> {
    let device = device();
    let stream = device.stream()?;
    let mut out = device.zeros(2)?;
    let good = stream.capture(|| fill::launch(&stream, one(), &mut out.overwritten(), 0))?;
    let bad = stream.capture(|| {
        stream.fill_zero(&mut out)?;
        fill::launch(&stream, one(), &mut out, 6)
    })?;
    good.launch()?;
    thread::scope(|scope| {
        let launcher = scope.spawn(|| {
            (0..200).for_each(|_| bad.launch().and_then(|()| good.launch()).unwrap());
            fails(stream.synchronize(), ErrorKind::Panic, &["failure 6."]);
        });
        while !launcher.is_finished() {
            assert_eq!(out.to_vec().unwrap_or(vec![1, 1]), [1, 1]);
        }
    });
    Ok(())
}

#[test]
fn more_panics_than_the_mailbox_holds_spoil_nothing_else() -> Result<()> {
    let device = device();
    let [mut spoiled, mut sound] = [device.zeros(1)?, device.zeros(1)?];
    let graph = device.capture(|| {
        (0..1500).try_for_each(|_| fill::launch(&device, one(), &mut spoiled.overwritten(), 7))?;
        fill::launch(&device, one(), &mut sound, 0)
    })?;
    graph.launch()?;
    assert_eq!(sound.to_vec()?, [1]);
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["failure 7.", "1491 more"],
    );
    Ok(())
}

#[test]
fn a_reader_does_not_wait_behind_a_later_kernel_that_waits_for_it() -> Result<()> {
    #[kernel]
    fn await_host(go: &oneshot::DeviceConsumer<u32>) {
        _ = go.consume();
    }
    let _lock = waiting();
    let device = device();
    let [writer, reader] = [device.stream()?, device.stream()?];
    let [mut values, mut total] = [writer.zeros(3)?, reader.zeros(1)?];
    let (publisher, go) = oneshot::to_device(&writer)?;
    add_up::prepare(&device)?;
    fill::launch(&writer, one(), &mut values, 0)?;
    await_host::launch(&writer, one(), &go)?;
    add_up::launch(&reader, one(), &values, &mut total)?;
    assert_eq!(total.to_vec()?, [3]);
    publisher.publish(0);
    device.synchronize()
}

#[test]
fn in_a_graph_of_many_slices_a_failure_spoils_its_own_and_the_sums_until_it_is_replaced()
-> Result<()> {
    const SLICES: usize = 200;
    let device = device();
    let [mut slices, mut sums] = [device.zeros(SLICES)?, device.zeros(SLICES)?];
    let graph = device.capture(|| {
        (0..SLICES).try_for_each(|at| {
            let code = if at == 70 { 8 } else { 0 };
            fill::launch(&device, one(), &mut slices.slice_mut(at..=at)?, code)?;
            if at == 150 {
                device.fill_zero(&mut slices.slice_mut(70..=70)?)?;
            }
            add_up::launch(&device, one(), &slices, &mut sums.slice_mut(at..=at)?)
        })
    })?;
    graph.launch()?;
    for at in 0..SLICES {
        let sum = sums.slice(at..=at)?.to_vec();
        match at {
            ..70 => assert_eq!(sum?, [at as u32 + 1]),
            70..150 => _ = fails(sum, ErrorKind::Panic, &["failure 8."]),
            _ => assert_eq!(sum?, [at as u32]),
        }
    }
    assert_eq!(slices.to_vec()?.iter().sum::<u32>(), SLICES as u32 - 1);
    Ok(())
}
