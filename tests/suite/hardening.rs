//! The runtime under many threads, many failures, and drops at bad times. `benches/compare.py soak`
//! looks for leaks.

use crate::{device, fails};
use std::sync::Barrier;
use std::thread;
use warpsmith::Result;
use warpsmith::prelude::*;

/// These can go to other threads, and be shared by them.
const _: fn() = || {
    use warpsmith::{
        Bundle, Compiled, Error, Event, Graph, Kernel, collective::Communicator, interop::DlPack,
    };
    fn check<T: Send + Sync>() {}
    check::<(
        Device,
        Stream,
        Event,
        Graph,
        Buffer<u8>,
        PinnedBuffer<u8>,
        Kernel,
        Compiled,
        Bundle,
        DlPack,
        Error,
    )>();
    check::<(
        GlobalBarrier,
        DeviceMutex<u32>,
        SystemMutex<u32>,
        Communicator,
    )>();
};

#[kernel]
fn add(values: &mut [u32], index: usize, #[comptime] amount: u32) {
    values[index] += amount;
}

#[test]
fn many_threads_compile_and_launch_at_once() {
    const THREADS: u32 = 16;
    let shared = device();
    let start = Barrier::new(THREADS as usize);
    let work = |thread: u32| -> Result<()> {
        let stream = if thread.is_multiple_of(2) {
            shared.stream()?
        } else {
            device().stream()?
        };
        // Each has a kernel of its own, one that it shares with a few, and one that all share.
        let amounts = [1000 + thread, 100 + thread / 4, 1];
        let mut value = stream.zeros(1)?;
        start.wait();
        for amount in amounts.into_iter().cycle().take(3 * 50) {
            add::launch(&stream, Grid::new(1, 1), &mut value, 0, amount)?;
        }
        assert_eq!(value.to_vec()?, [50 * amounts.iter().sum::<u32>()]);
        Ok(())
    };
    thread::scope(|scope| {
        (0..THREADS).for_each(|thread| _ = scope.spawn(move || work(thread).unwrap()))
    });
}

#[test]
fn a_thousand_failing_launches_leave_the_device_usable() -> Result<()> {
    let device = device();
    let one = Grid::new(1, 1);
    let mut value = device.zeros(1)?;
    for index in 1..=1000 {
        add::launch(&device, one, &mut value, index, 1)?;
        fails(
            device.synchronize(),
            ErrorKind::Panic,
            &[&format!("the index is {index}\n")],
        );
        device.fill_zero(&mut value)?;
        fails(
            add::launch(&device, Grid::new(1, 2000), &mut value, 0, 1),
            ErrorKind::BlockTooLarge,
            &[],
        );
    }
    (1..=1000).try_for_each(|index| add::launch(&device, one, &mut value, index, 1))?;
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["the index is 1\n"],
    );
    device.fill_zero(&mut value)?;
    add::launch(&device, one, &mut value, 0, 1)?;
    assert_eq!(value.to_vec()?, [1]);
    Ok(())
}

#[kernel]
fn slow_copy(from: &[u32], to: &mut [u32], rounds: u32) {
    let i = global_thread_index();
    for _ in 0..rounds {
        to[i] = from[i];
        sync_threads();
    }
}

#[test]
fn devices_streams_buffers_and_graphs_can_be_dropped_in_any_order_with_work_in_flight() -> Result<()>
{
    for first in 0..5 {
        let device = device();
        let values = Vec::from_iter(first..first + 256);
        let rounds = if device.properties().is_simulator {
            20
        } else {
            100_000
        };
        let stream = device.stream()?;
        let mut result = device.pinned::<u32>(256)?;
        let from = device.upload(&values)?;
        let mut to = device.zeros(256)?;
        let graph = stream
            .capture(|| slow_copy::launch(&stream, Grid::new(1, 256), &from, &mut to, rounds))?;
        graph.launch()?;
        slow_copy::launch(
            &device.stream()?,
            Grid::new(1, 256),
            &to,
            &mut result,
            rounds,
        )?;

        let mut handles: Vec<Box<dyn Send>> = vec![
            Box::new(device.clone()),
            Box::new(stream),
            Box::new(from),
            Box::new(to),
            Box::new(graph),
        ];
        handles.rotate_left(first as usize);
        drop(handles);
        // These would get the same memory, if it had been freed too early.
        let scribbles = [0; 4].map(|_| device.zeros::<u32>(256));
        drop((scribbles, device));
        assert_eq!(result.as_slice()?, values);
    }
    Ok(())
}

#[kernel]
fn awaits(value: &warpsmith::oneshot::DeviceConsumer<u32>) {
    _ = value.consume();
}

#[test]
fn a_copy_between_pinned_buffers_does_not_wait_for_the_stream() -> Result<()> {
    let _lock = crate::waiting();
    let device = device();
    let mut from = device.pinned::<u32>(3)?;
    let mut to = device.pinned::<u32>(3)?;
    from.as_mut_slice()?.copy_from_slice(&[1, 2, 3]);
    let (sender, receiver) = warpsmith::oneshot::to_device::<u32>(&device)?;
    awaits::launch(&device, Grid::new(1, 1), &receiver)?;
    device.copy(&mut to, &from)?;
    sender.publish(0);
    assert_eq!(to.as_slice()?, [1, 2, 3]);
    Ok(())
}
