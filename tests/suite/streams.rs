use crate::buffers::add_one;
use crate::{device, fails, waiting};
use std::time::Duration;
use warpsmith::prelude::*;

/// Copies, after long enough for anything that does not wait for it to get in first.
#[kernel]
fn copy_late(from: &[u32], to: &mut [u32], mut state: u32) {
    for _ in 0..100_000 {
        state = state.wrapping_mul(state) | 1;
    }
    to[0] = from[(state & 1 ^ 1) as usize];
}

fn one() -> Grid {
    Grid::new(1, 1)
}

#[test]
fn conflicting_uses_on_different_streams_keep_their_order() -> warpsmith::Result<()> {
    let device = device();
    let first = device.stream()?;
    let second = device.stream()?;
    let mut a = device.upload(&[10u32])?;
    let mut b = first.zeros::<u32>(1)?;
    let mut c = second.zeros::<u32>(1)?;
    add_one::prepare(&device)?;
    // A write after a read, a write after a write, and a read after a write.
    copy_late::launch(&first, one(), &a, &mut b, 3)?;
    second.fill_zero(&mut a)?;
    copy_late::launch(&first, one(), &b, &mut c, 3)?;
    add_one::launch(&second, one(), &a, &mut c)?;
    copy_late::launch(&second, one(), &b, &mut a, 3)?;
    add_one::launch(&first, one(), &a, &mut b)?;
    assert_eq!([b.to_vec()?, c.to_vec()?, a.to_vec()?], [[11], [1], [10]]);
    Ok(())
}

#[test]
fn many_parts_of_one_buffer_keep_their_order() -> warpsmith::Result<()> {
    let device = device();
    let streams = [device.stream()?, device.stream()?];
    let mut values = device.zeros::<u32>(81)?;
    for step in 0..80 {
        let (done, mut rest) = values.split_at_mut(step + 1)?;
        add_one::launch(
            &streams[usize::from(step % 20 > 17)],
            one(),
            &done.slice(step..)?,
            &mut rest.slice_mut(..1)?,
        )?;
    }
    assert!(values.to_vec()?.into_iter().eq(0..81));
    Ok(())
}

#[test]
fn memory_and_streams_dropped_under_a_kernel_outlive_it() -> warpsmith::Result<()> {
    let device = device();
    let mut results = [device.zeros::<u32>(1)?, device.zeros::<u32>(1)?];
    let from = device.upload(&[7u32])?;
    let mut pinned = device.pinned::<u32>(1)?;
    let stream = device.stream()?;
    pinned.as_mut_slice()?[0] = 8;
    copy_late::launch(&stream, one(), &from, &mut results[0], 3)?;
    copy_late::launch(&stream, one(), &pinned, &mut results[1], 3)?;
    drop((from, pinned, stream));
    let _reusers = (device.upload(&[99u32])?, device.pinned::<u32>(1)?);
    assert_eq!([results[0].to_vec()?, results[1].to_vec()?], [[7], [8]]);
    Ok(())
}

#[test]
fn the_host_waits_before_it_touches_pinned_memory() -> warpsmith::Result<()> {
    let device = device();
    let mut from = device.pinned::<u32>(1)?;
    let mut to = device.pinned::<u32>(1)?;
    from.as_mut_slice()?[0] = 5;
    copy_late::launch(&device.stream()?, one(), &from, &mut to, 3)?;
    from.as_mut_slice()?[0] = 6;
    assert_eq!(to.as_slice()?, [5]);
    Ok(())
}

#[test]
fn events_order_streams_and_measure_time() -> warpsmith::Result<()> {
    let device = device();
    let first = device.stream()?;
    let second = device.stream()?;
    let from = device.upload(&[1u32])?;
    let mut to = device.zeros::<u32>(1)?;
    let start = first.record()?;
    copy_late::launch(&first, one(), &from, &mut to, 3)?;
    let copied = first.record()?;
    second.wait(&copied)?;
    second.synchronize()?;
    assert!(copied.is_complete()?);
    assert!(copied.duration_since(&start)? > Duration::ZERO);
    assert_eq!(start.duration_since(&copied)?, Duration::ZERO);
    Ok(())
}

#[kernel]
fn wait_for_nothing() {
    spin_until(|| false);
}

#[test]
fn a_failure_goes_to_those_who_wait_for_it_and_not_to_other_streams() -> warpsmith::Result<()> {
    let _lock = waiting();
    let device = device();
    let failing = device.stream()?;
    let unrelated = device.stream()?;
    let dependent = device.stream()?;
    let empty = device.zeros::<u32>(0)?;
    let mut middle = device.zeros::<u32>(1)?;
    let mut end = device.zeros::<u32>(1)?;
    add_one::launch(&failing, one(), &empty, &mut middle)?;
    add_one::launch(
        &unrelated,
        one(),
        &unrelated.upload(&[1u32])?,
        &mut unrelated.zeros(1)?,
    )?;
    unrelated.synchronize()?;
    add_one::launch(&dependent, one(), &middle, &mut end)?;
    fails(end.to_vec(), ErrorKind::Panic, &["index out of bounds"]);
    fails(
        failing.synchronize(),
        ErrorKind::Panic,
        &["index out of bounds"],
    );
    device.synchronize()?;

    wait_for_nothing::launch(&failing, one().timeout(Duration::from_millis(1)))?;
    drop(failing);
    device.stream()?.synchronize()?;
    fails(
        device.synchronize(),
        ErrorKind::Timeout,
        &["wait_for_nothing"],
    );
    Ok(())
}

#[kernel]
fn multiply<const N: u32>(values: &mut [u32], #[comptime] factor: u32) {
    values[global_thread_index()] *= N * factor;
}

#[test]
fn threads_that_launch_at_once_share_one_compilation_of_each_specialisation() {
    let device = device();
    let work = |factor: u32| {
        let mut values = device.upload(&[1u32, 2]).unwrap();
        multiply::launch::<3>(
            &device.stream().unwrap(),
            Grid::new(1, 2),
            &mut values,
            factor,
        )
        .unwrap();
        assert_eq!(values.to_vec().unwrap(), [3 * factor, 6 * factor]);
        multiply::prepare::<3>(&device, factor)
            .unwrap()
            .compiled()
            .ptx()
            .as_ptr()
            .addr()
    };
    let code = std::thread::scope(|scope| {
        [5, 7, 5, 7, 5, 7]
            .map(|factor| scope.spawn(move || work(factor)))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(code, [code[0], code[1], code[0], code[1], code[0], code[1]]);
    assert_ne!(code[0], code[1]);
}

#[test]
fn reclaiming_memory_or_streams_does_not_hide_a_failure() -> warpsmith::Result<()> {
    let device = device();
    let stream = device.stream()?;
    let pinned = device.pinned::<u32>(0)?;
    let mut out = device.zeros::<u32>(1)?;
    add_one::launch(&stream, one(), &pinned, &mut out)?;
    let end = stream.record()?;
    drop((pinned, stream));
    for _ in 0..20 {
        while !end.is_complete()? {}
        drop((device.pinned::<u32>(1)?, device.stream()?));
    }
    fails(out.to_vec(), ErrorKind::Panic, &["index out of bounds"]);
    Ok(())
}

#[test]
fn a_new_buffer_does_not_make_its_user_wait_for_later_work() -> warpsmith::Result<()> {
    let _lock = waiting();
    let device = device();
    let stream = device.stream()?;
    let from = device.upload(&[1u32])?;
    let mut zeros = device.zeros::<u32>(1)?;
    let mut copied = device.zeros::<u32>(1)?;
    add_one::prepare(&device)?;
    device.copy(&mut copied, &from)?;
    wait_for_nothing::launch(&device, one().timeout(Duration::from_millis(1)))?;
    let shared = std::sync::Arc::new(copied);
    let end = device.record()?;
    add_one::launch(&stream, one(), &shared, &mut zeros.chunks_mut(5)?[0])?;
    // The stream has followed the copy, and not the kernel after it, so it sees no failure.
    while !end.is_complete()? {}
    stream.synchronize()?;
    fails(
        device.synchronize(),
        ErrorKind::Timeout,
        &["wait_for_nothing"],
    );
    assert_eq!(zeros.to_vec()?, [2]);
    Ok(())
}
