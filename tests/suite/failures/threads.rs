//! Host threads and waiting kernels beside each other: no race, no hang, and no failure in the
//! wrong place.

use super::{add_up, fill, one};
use crate::environment::in_child;
use crate::{device, fails, waiting};
use std::thread;
use std::time::Duration;
use warpsmith::prelude::*;
use warpsmith::{DeviceAtomics, PinnedAtomics, Result, oneshot};

/// Lets another thread or a kernel get to where it waits.
fn pause() {
    thread::sleep(Duration::from_millis(100));
}

#[kernel]
fn await_host(go: &oneshot::DeviceConsumer<u32>, out: &mut u32) {
    _ = go.consume();
    *out = 1;
}

#[kernel]
fn await_flag(flags: &DeviceAtomics<u32>) {
    let flag = &flags[0];
    spin_until(|| flag.load(Acquire) == 1);
}

#[kernel]
fn raise_flag(ready: &[u32], flags: &DeviceAtomics<u32>) {
    if ready[1] == 1 {
        flags[0].store(1, Release);
    }
}

#[test]
fn a_graph_and_launches_on_another_thread_are_ordered() -> Result<()> {
    #[kernel]
    fn increment(count: &mut u32) {
        *count += 1;
    }
    let device = device();
    let stream = device.stream()?;
    let mut count = device.zeros(1)?;
    let graph = stream.capture(|| increment::launch(&stream, one(), &mut count))?;
    thread::scope(|scope| {
        scope.spawn(|| (0..3000).for_each(|_| graph.launch().unwrap()));
        (0..3000).try_for_each(|_| increment::launch(&device, one(), &mut count))
    })?;
    assert_eq!(count.to_vec()?, [6000]);
    Ok(())
}

#[test]
fn a_read_that_waits_for_a_graph_holds_up_no_other() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let [first, second] = [device.stream()?, device.stream()?];
    let [mut held, mut other] = [first.zeros(1)?, first.zeros(1)?];
    let ready = second.upload(&[1, 1])?;
    let flags = DeviceAtomics::new(&device, 1)?;
    let (publisher, go) = oneshot::to_device(&first)?;
    let _holder = first.capture(|| fill::launch(&first, one(), &mut held, 0))?;
    let waiter = first.capture(|| await_flag::launch(&first, one(), &flags))?;
    let raiser = second.capture(|| raise_flag::launch(&second, one(), &ready, &flags))?;
    fill::launch(&first, one(), &mut held, 0)?;
    await_host::launch(&first, one(), &go, &mut other)?;
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(held.to_vec().unwrap(), [1]));
        pause();
        waiter.launch()?;
        publisher.publish(0);
        pause();
        raiser.launch()
    })?;
    device.synchronize()
}

#[test]
fn a_reader_does_not_wait_behind_a_stream_that_follows_a_waiting_kernel() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let [writer, reader, waiter] = [device.stream()?, device.stream()?, device.stream()?];
    let [mut values, mut follower] = [writer.zeros(3)?, writer.zeros(1)?];
    let [mut total, mut late] = [reader.zeros(1)?, waiter.zeros(1)?];
    let (publisher, go) = oneshot::to_device(&waiter)?;
    add_up::prepare(&device)?;
    fill::launch(&writer, one(), &mut values, 0)?;
    await_host::launch(&waiter, one(), &go, &mut late)?;
    add_up::launch(&writer, one(), &late, &mut follower)?;
    add_up::launch(&reader, one(), &values, &mut total)?;
    assert_eq!(total.to_vec()?, [3]);
    publisher.publish(0);
    device.synchronize()
}

#[test]
fn one_of_many_readers_does_not_follow_a_writer_that_has_ended() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let [writer, reader] = [device.stream()?, device.stream()?];
    let [mut values, mut late] = [writer.zeros(70)?, writer.zeros(1)?];
    let mut total = reader.zeros(1)?;
    let (publisher, go) = oneshot::to_device(&writer)?;
    fill::launch(&writer, one(), &mut values, 0)?;
    for index in 0..70 {
        add_up::launch(&device, one(), &values.slice(index..=index)?, &mut total)?;
    }
    device.synchronize()?;
    await_host::launch(&writer, one(), &go, &mut late)?;
    add_up::launch(&reader, one(), &values, &mut total)?;
    assert_eq!(total.to_vec()?, [70]);
    publisher.publish(0);
    device.synchronize()
}

#[test]
fn a_kernel_that_waits_for_a_spoiled_one_ends() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let [waiter, raiser] = [device.stream()?, device.stream()?];
    let mut ready = raiser.zeros(2)?;
    let flags = DeviceAtomics::new(&device, 1)?;
    raise_flag::prepare(&device)?;
    fill::launch(&raiser, one(), &mut ready, 1)?;
    fails(raiser.synchronize(), ErrorKind::Panic, &["failure 1."]);
    await_flag::launch(&waiter, one(), &flags)?;
    pause();
    raise_flag::launch(&raiser, one(), &ready, &flags)?;
    fails(waiter.synchronize(), ErrorKind::Panic, &["failure 1."]);
    Ok(())
}

#[test]
fn a_sharer_that_has_ended_is_not_spoiled_by_a_later_one() -> Result<()> {
    #[kernel]
    fn count(step: &u32, counter: &PinnedAtomics<u32>, out: &mut u32) {
        *out = counter[0].fetch_add(*step, Relaxed) + 7;
    }
    let _lock = waiting();
    let device = device();
    let stream = device.stream()?;
    let [mut spoiled, mut first, mut second] =
        [device.zeros(1)?, device.zeros(1)?, device.zeros(1)?];
    let counter = PinnedAtomics::new(&device, 1)?;
    fill::launch(&device, one(), &mut spoiled, 2)?;
    count::launch(&stream, one(), &stream.zeros(1)?, &counter, &mut first)?;
    fails(device.synchronize(), ErrorKind::Panic, &["failure 2."]);
    count::launch(&device, one(), &spoiled, &counter, &mut second)?;
    assert_eq!(first.to_vec()?, [7]);
    fails(second.to_vec(), ErrorKind::Panic, &["failure 2."]);
    Ok(())
}

#[test]
fn a_read_of_atomics_covers_a_launch_that_comes_while_it_waits() -> Result<()> {
    #[kernel]
    fn hold(go: &oneshot::DeviceConsumer<u32>, words: &PinnedAtomics<u32>, fails: bool) {
        words[0].fetch_add(fails.into(), Relaxed);
        _ = go.consume();
        assert!(!fails, "halfway");
    }
    let _lock = waiting();
    let device = device();
    let [first, second] = [device.stream()?, device.stream()?];
    let words = PinnedAtomics::new(&device, 1)?;
    let (end_first, first_go) = oneshot::to_device(&first)?;
    let (end_second, second_go) = oneshot::to_device(&second)?;
    hold::launch(&first, one(), &first_go, &words, false)?;
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(words.to_vec().unwrap_or(vec![0]), [0]));
        pause();
        hold::launch(&second, one(), &second_go, &words, true).unwrap();
        pause();
        end_first.publish(0);
        pause();
        end_second.publish(0);
    });
    fails(device.synchronize(), ErrorKind::Panic, &["halfway"]);
    Ok(())
}

#[test]
fn another_thread_cannot_dismiss_a_failure_for_its_owner() -> Result<()> {
    let stream = device().stream()?;
    fill::launch(&stream, one(), &mut stream.zeros(1)?, 3)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            stream
                .dismiss_failures(|_| true)
                .and_then(|()| stream.synchronize())
                .unwrap()
        });
    });
    fails(stream.synchronize(), ErrorKind::Panic, &["failure 3."]);
    Ok(())
}

#[test]
fn dropping_a_device_ends_a_kernel_that_waits_for_the_host() {
    #[kernel]
    fn await_word(words: &PinnedAtomics<u32>) {
        let word = &words[0];
        spin_until(|| word.load(Acquire) != 0);
    }
    in_child(&[], || {
        let device = device();
        // So that the host has already told the waiting kernel that it is sound.
        fill::launch(&device, one(), &mut device.zeros(1).unwrap(), 4).unwrap();
        fails(device.synchronize(), ErrorKind::Panic, &["failure 4."]);
        let words = PinnedAtomics::new(&device, 1).unwrap();
        await_word::launch(&device, one(), &words).unwrap();
        drop((words, device));
        // On a GPU, a first load would wait for that kernel.
        add_up::prepare(&crate::device()).unwrap();
    });
}
