//! Commands of 16 bytes between a kernel and one CPU thread.

use crate::{Times, median};
use std::time::Instant;
use warpsmith::host_ring::{self, DeviceReceiver, DeviceSender};
use warpsmith::prelude::*;

type Command = [u32; 4];

#[device]
fn command(producer: u32, sequence: u32) -> Command {
    [producer, sequence, producer ^ sequence, !sequence]
}

#[kernel]
fn produce(ring: &DeviceSender<Command>, each: u32) {
    for sequence in 0..each {
        ring.send(command(global_thread_index() as u32, sequence))
            .unwrap();
    }
}

/// The time for each command, from the launch until the last is received. The host checks every one
/// as it goes.
pub fn throughput(device: &Device) -> Times {
    const PRODUCERS: usize = 64 * 256;
    const EACH: u32 = 512;
    let (sender, mut receiver) = host_ring::to_host(device, 1 << 16)?;
    let mut batch = || {
        let mut next = vec![0; PRODUCERS];
        let start = Instant::now();
        produce::launch(device, Grid::cover(PRODUCERS), &sender, EACH)?;
        for _ in 0..PRODUCERS * EACH as usize {
            let found = receiver.recv()?;
            let sequence = &mut next[found[0] as usize];
            assert_eq!(found, command(found[0], *sequence));
            *sequence += 1;
        }
        Ok(start.elapsed().as_secs_f64() / (PRODUCERS * EACH as usize) as f64)
    };
    Ok(vec![median(
        (0..5).map(|_| batch()).collect::<warpsmith::Result<_>>()?,
    )])
}

#[kernel]
fn answer(requests: &DeviceReceiver<Command>, replies: &DeviceSender<Command>) {
    while let Ok(request) = requests.recv() {
        replies.send(request).unwrap();
    }
}

/// A command to the kernel through one ring, and back through another.
pub fn round_trip(device: &Device) -> Times {
    const TRIPS: u32 = 10_000;
    let (mut requests, kernels_requests) = host_ring::to_device(device, 1024)?;
    let (kernels_replies, mut replies) = host_ring::to_host(device, 1024)?;
    answer::launch(device, Grid::new(1, 1), &kernels_requests, &kernels_replies)?;
    let batch = |batch| {
        let start = Instant::now();
        for trip in 0..TRIPS {
            requests.send(command(batch, trip))?;
            assert_eq!(replies.recv()?, command(batch, trip));
        }
        Ok(start.elapsed().as_secs_f64() / f64::from(TRIPS))
    };
    Ok(vec![median(
        (0..15).map(batch).collect::<warpsmith::Result<_>>()?,
    )])
}
