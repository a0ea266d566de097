//! Capturing work, and launching it again.

use crate::{device, fails, waiting};
use warpsmith::prelude::*;
use warpsmith::{Result, oneshot};

#[kernel]
fn add(x: &[u32], total: &mut [u32]) {
    grid_stride(x.len()).for_each(|i| total[i] += x[i]);
}

#[test]
fn a_graph_runs_only_when_launched_and_owns_its_buffers() -> Result<()> {
    let device = device();
    let mut x = device.upload(&[1, 2])?;
    let mut total = device.zeros(2)?;
    let graph = device.capture(|| {
        let mut twice = device.zeros(2)?;
        let mut copy = device.zeros(2)?;
        (0..2).try_for_each(|_| add::launch(&device, Grid::cover(2), &x, &mut twice))?;
        device.copy(&mut copy, &twice)?;
        add::launch(&device, Grid::cover(2), &copy, &mut total)
    })?;
    assert_eq!(total.to_vec()?, [0, 0]);
    graph.launch()?;
    x.copy_from_slice(&[10, 20])?;
    drop(x);
    graph.launch().and_then(|()| graph.launch())?;
    drop(graph);
    assert_eq!(total.to_vec()?, [42, 84]);
    Ok(())
}

#[test]
fn a_graph_is_ordered_with_other_streams_that_use_its_buffers() -> Result<()> {
    let device = device();
    let stream = device.stream()?;
    let one = device.upload(&[1])?;
    let mut x = device.zeros(1)?;
    let mut total = device.zeros(1)?;
    let graph = stream.capture(|| add::launch(&stream, Grid::cover(1), &x, &mut total))?;
    for _ in 0..20 {
        add::launch(&device, Grid::cover(1), &one, &mut x)?;
        graph.launch()?;
    }
    assert_eq!(total.to_vec()?, [210]);
    Ok(())
}

#[kernel]
fn meet(barrier: &GlobalBarrier, fails: &u32) {
    assert!(*fails == 0 || block::index() > 0, "told to");
    barrier.arrive_and_wait();
}

#[test]
fn a_graph_that_fails_says_so_and_then_works_again() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let barrier = GlobalBarrier::new(&device)?;
    let mut flag = device.upload(&[1])?;
    let graph = device
        .capture(|| meet::launch(&device, Grid::new(3, 32).cooperative(), &barrier, &flag))?;
    fails(
        graph.launch().and_then(|()| device.synchronize()),
        ErrorKind::Panic,
        &["told to"],
    );
    flag.copy_from_slice(&[0])?;
    graph
        .launch()
        .and_then(|()| graph.launch())
        .and_then(|()| device.synchronize())
}

#[kernel]
fn publish(to_host: &oneshot::DevicePublisher<u32>) {
    to_host.publish(1);
}

#[test]
fn what_cannot_be_replayed_is_refused_and_ends_the_capture() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let x = device.upload(&[5])?;
    let mut pinned = device.pinned::<u32>(1)?;
    let (publisher, consumer) = oneshot::to_host(&device)?;
    let refused = |work: &dyn Fn() -> Result<()>, part| {
        drop(fails(
            device.capture(work),
            ErrorKind::InvalidArgument,
            &[part],
        ))
    };
    refused(&|| device.synchronize(), "cannot wait for a device");
    refused(&|| x.to_vec().map(drop), "cannot copy to or from the host");
    refused(&|| device.record().map(drop), "cannot record an event");
    refused(
        &|| device.capture(|| Ok(())).map(drop),
        "cannot start another",
    );
    refused(
        &|| publish::launch(&device, Grid::new(1, 1), &publisher),
        "`publish`, which talks to the host",
    );
    fails(
        device.capture(|| device.copy(&mut pinned, &x)),
        ErrorKind::Unsupported,
        &["pinned memory"],
    );
    let mut target = device.zeros(1)?;
    let reader = device.capture(|| device.copy(&mut target, &pinned))?;
    fails(
        pinned.as_mut_slice(),
        ErrorKind::Unsupported,
        &["a graph", "copy_from_slice"],
    );
    pinned
        .copy_from_slice(&[7])
        .and_then(|()| reader.launch())?;
    drop(reader);
    pinned.as_mut_slice()?[0] = 8;
    assert_eq!(target.to_vec()?, [7]);

    device.rehearse(|| publish::launch(&device, Grid::new(1, 1), &publisher))?;
    assert_eq!((consumer.try_consume()?, x.to_vec()?), (None, vec![5]));
    Ok(())
}
