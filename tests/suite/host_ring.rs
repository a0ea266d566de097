//! Rings between the host and running kernels. Their tickets wrap after 100 entries.

use crate::{device, fails, opcodes, waiting};
use std::time::Duration;
use warpsmith::host_ring::{self, DeviceReceiver, DeviceSender};
use warpsmith::prelude::*;
use warpsmith::{Disconnected, PinnedAtomics, Result};

/// Every word depends on both numbers, so that a torn entry shows.
#[device]
pub fn command(producer: u32, sequence: u32) -> [u32; 4] {
    let mixed = producer.wrapping_mul(0x9E37_79B9) ^ sequence.wrapping_mul(0x85EB_CA6B);
    [producer, sequence, mixed, !mixed.rotate_left(7)]
}

#[kernel]
pub fn produce(ring: &DeviceSender<[u32; 4]>, each: u32) {
    for sequence in 0..each {
        ring.send(command(global_thread_index() as u32, sequence))
            .unwrap();
    }
}

/// Receives until the ring closes, and checks that each producer's entries all came, whole and in
/// order.
pub fn receives_all(
    receiver: &mut host_ring::HostReceiver<[u32; 4]>,
    producers: usize,
    each: u32,
) -> Result<()> {
    let mut next = vec![0; producers];
    for entry in receiver.iter() {
        let entry = entry?;
        assert_eq!(entry, command(entry[0], next[entry[0] as usize]));
        next[entry[0] as usize] += 1;
    }
    assert!(next.iter().all(|count| *count == each));
    Ok(())
}

#[test]
fn many_producers_lose_repeat_and_reorder_nothing_at_any_capacity() -> Result<()> {
    let _lock = waiting();
    let device = device();
    for capacity in [1, 5, 64, 1000] {
        let (sender, mut receiver) = host_ring::to_host(&device, capacity)?;
        produce::launch(&device, Grid::new(3, 40), &sender, 4)?;
        drop(sender);
        receives_all(&mut receiver, 120, 4)?;
        fails(
            receiver.try_recv(),
            ErrorKind::Closed,
            &["the ring is closed"],
        );
    }
    device.synchronize()
}

/// Counts its sends in `state[0]`, and ends by putting why it stopped in `state[1]`.
#[kernel]
fn send_for_ever(ring: &DeviceSender<[u8; 3]>, state: &PinnedAtomics<u32>) {
    let mut sent = 0;
    let why = loop {
        match ring.send([sent as u8; 3]) {
            Ok(()) => sent += 1,
            Err(why) => break why,
        }
        state.as_slice()[0].store(sent, Relaxed);
    };
    assert_eq!(ring.check(), Err(why));
    state.as_slice()[1].store(if why == Disconnected::Closed { 1 } else { 2 }, Relaxed);
}

#[test]
fn a_sender_waits_for_room_and_learns_how_the_host_went() -> Result<()> {
    let _lock = waiting();
    let device = device();
    for panics in [false, true] {
        let (sender, mut receiver) = host_ring::to_host(&device, 5)?;
        let state = PinnedAtomics::new(&device, 2)?;
        send_for_ever::launch(&device, Grid::new(1, 1), &sender, &state)?;
        assert_eq!([receiver.recv()?, receiver.recv()?], [[0; 3], [1; 3]]);
        while state.load(0) < 7 {
            std::thread::yield_now();
        }
        let host = std::thread::spawn(move || {
            let _receiver = receiver;
            assert!(!panics, "on purpose");
        });
        assert_eq!(host.join().is_err(), panics);
        device.synchronize()?;
        assert_eq!([state.load(0), state.load(1)], [7, 1 + u32::from(panics)]);
    }
    Ok(())
}

#[kernel]
fn race_to_close(ring: &DeviceSender<u32>, accepted: &Atomic<u32>) {
    for round in 0.. {
        if global_thread_index() == 17 && round == 3 {
            ring.close();
        }
        if ring.send(1).is_err() {
            return ring.close();
        }
        accepted.red_add(1, Relaxed);
    }
}

#[test]
fn every_send_that_succeeds_before_a_kernel_closes_is_delivered() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let (sender, mut receiver) = host_ring::to_host(&device, 32)?;
    let mut accepted = device.zeros(1)?;
    race_to_close::launch(&device, Grid::new(2, 33), &sender, &mut accepted)?;
    assert_eq!(
        [receiver.iter().sum::<Result<u32>>()?],
        accepted.to_vec()?[..]
    );
    Ok(())
}

#[kernel]
fn echo_until_zero(requests: &DeviceReceiver<u64>, replies: &DeviceSender<u64>) {
    while let Ok(request) = requests.recv() {
        replies.send(1_000_000 / request).unwrap();
    }
}

#[test]
fn a_kernel_that_fails_breaks_both_its_rings_after_what_it_sent() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let (mut requests, kernel_requests) = host_ring::to_device(&device, 4)?;
    let (kernel_replies, mut replies) = host_ring::to_host(&device, 4)?;
    let launch =
        || echo_until_zero::launch(&device, Grid::new(1, 1), &kernel_requests, &kernel_replies);
    launch()?;
    for request in 1..300 {
        requests.send(request)?;
        assert_eq!(replies.recv()?, 1_000_000 / request);
    }
    assert_eq!(replies.try_recv()?, None);
    fails(
        replies.recv_timeout(Duration::from_millis(1)),
        ErrorKind::Timeout,
        &["waited 1ms for the ring"],
    );

    [2, 0]
        .into_iter()
        .try_for_each(|request| requests.send(request))?;
    assert_eq!(replies.recv()?, 500_000);
    fails(
        replies.recv(),
        ErrorKind::PeerFailed,
        &["`echo_until_zero`", "`synchronize`"],
    );
    fails(
        requests.send(1),
        ErrorKind::PeerFailed,
        &["the ring is broken"],
    );
    fails(device.synchronize(), ErrorKind::Panic, &["divide by zero"]);
    fails(launch(), ErrorKind::PeerFailed, &["make a new ring"]);
    assert_eq!(replies.iter().count(), 1);
    Ok(())
}

#[test]
fn a_ring_outlasts_a_later_failure_of_a_kernel_that_never_had_it() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let (sender, mut receiver) = host_ring::to_host(&device, 8)?;
    let (closed, _) = host_ring::to_host(&device, 1)?;
    produce::launch(&device, Grid::new(1, 2), &sender, 3)?;
    device.synchronize()?;
    produce::launch(&device, Grid::new(1, 1), &closed, 2)?;
    fails(device.synchronize(), ErrorKind::Panic, &["Closed"]);
    drop(sender);
    receives_all(&mut receiver, 2, 3)
}

/// Odd threads never wait.
#[kernel]
pub fn consume(ring: &DeviceReceiver<[u32; 4]>, seen: &[Atomic<u32>], host_failed: &Atomic<u32>) {
    let mut last = None;
    let why = loop {
        match if global_thread_index() % 2 == 1 {
            ring.try_recv()
        } else {
            ring.recv().map(Some)
        } {
            Ok(None) => {}
            Ok(Some(entry)) => {
                assert!(entry == command(9, entry[1]) && last.replace(entry[1]) < Some(entry[1]));
                seen[entry[1] as usize].red_add(1, Relaxed);
            }
            Err(why) => break why,
        }
    };
    host_failed.red_add((why == Disconnected::HostFailed).into(), Relaxed);
}

#[test]
fn many_consumers_get_each_entry_once_and_then_learn_how_the_host_went() -> Result<()> {
    let _lock = waiting();
    let device = device();
    for (capacity, panics) in [(1, false), (6, true), (1024, false)] {
        let (mut sender, receiver) = host_ring::to_device(&device, capacity)?;
        let mut seen = device.zeros(300)?;
        let mut host_failed = device.zeros(1)?;
        consume::launch(
            &device,
            Grid::new(2, 5),
            &receiver,
            &mut seen,
            &mut host_failed,
        )?;
        let host = std::thread::spawn(move || {
            (0..300).for_each(|sequence| sender.send(command(9, sequence)).unwrap());
            assert!(!panics, "on purpose");
        });
        assert_eq!(host.join().is_err(), panics);
        assert_eq!(
            (seen.to_vec()?, host_failed.to_vec()?),
            (vec![1; 300], vec![10 * u32::from(panics)])
        );
    }
    Ok(())
}

#[kernel]
fn take_one(ring: &DeviceReceiver<u8>, close: bool) {
    assert_eq!(ring.recv(), Ok(1));
    if close {
        ring.close();
    }
}

#[test]
fn the_host_waits_for_room_and_learns_that_the_kernels_have_gone() -> Result<()> {
    let _lock = waiting();
    let device = device();
    for close in [false, true] {
        let (mut sender, receiver) = host_ring::to_device(&device, 3)?;
        assert_eq!(
            [(); 4].map(|()| sender.try_send(1).unwrap()),
            [Ok(()), Ok(()), Ok(()), Err(1)]
        );
        fails(
            sender.send_timeout(1, Duration::from_millis(1)),
            ErrorKind::Timeout,
            &[],
        );
        take_one::launch(&device, Grid::new(1, 1), &receiver, false)?;
        sender.send(1)?;
        take_one::launch(&device, Grid::new(1, 1), &receiver, close)?;
        let _kept = close.then_some(receiver);
        fails(
            sender.send(1).and_then(|()| sender.send(1)),
            ErrorKind::Closed,
            &[],
        );
    }
    device.synchronize()
}

#[test]
fn a_ring_of_an_impossible_size_is_refused() {
    let device = device();
    fails(
        host_ring::to_host::<u32>(&device, 0),
        ErrorKind::InvalidArgument,
        &["1 to 16777216 entries"],
    );
    fails(
        host_ring::to_device::<u32>(&device, usize::MAX),
        ErrorKind::InvalidArgument,
        &["1 to 16777216 entries"],
    );
    fails(
        host_ring::to_host::<[u8; 257]>(&device, 1),
        ErrorKind::InvalidArgument,
        &["`[u8; 257]` has 257"],
    );
}

#[test]
fn an_entry_crosses_in_vectors_at_system_scope_and_no_atom_does() {
    let [sends, receives] = [produce::compile(Arch::SM_80), consume::compile(Arch::SM_80)]
        .map(|kernel| opcodes(kernel).join(" "));
    assert!(
        sends.contains("st.release.sys.global.v2.b64 st.relaxed.sys.global.v2.b64"),
        "{sends}"
    );
    assert!(
        receives.contains("ld.relaxed.sys.global.v2.b64 ld.acquire.sys.global.v2.b64"),
        "{receives}"
    );
    assert!(
        !sends
            .split(' ')
            .chain(receives.split(' '))
            .any(|opcode| opcode.starts_with("atom") && opcode.contains(".sys"))
    );
}

#[kernel]
fn loaded_late(out: &mut [u32]) {
    let mut spilled = [0u32; 2000];
    spilled[out[0] as usize] = 7;
    out[0] = spilled[out[1] as usize];
}

#[test]
fn a_thread_that_loads_a_kernel_does_not_stop_another_from_serving_its_own() -> Result<()> {
    let (_lock, device, other) = (waiting(), device(), device());
    let (mut sender, receiver) = host_ring::to_device(&device, 1)?;
    let mut out = other.zeros(2)?;
    let large = other.pinned::<u8>(4 << 20)?;
    loaded_late::compile(other.properties().arch)?;
    take_one::launch(&device, Grid::new(1, 1), &receiver, false)?;
    std::thread::scope(|scope| {
        let loader = scope.spawn(|| {
            drop(large);
            other
                .synchronize()
                .and_then(|()| loaded_late::launch(&other, Grid::new(1, 1), &mut out))
        });
        // It only gives the loader time to get in the way.
        std::thread::sleep(Duration::from_millis(200));
        device.record()?;
        sender.send(1)?;
        loader.join().unwrap()
    })?;
    assert_eq!(out.to_vec()?, [7, 0]);
    device.synchronize()
}

#[test]
fn dropping_an_end_makes_no_stream_wait_for_another() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let (requests, kernel_requests) = host_ring::to_device(&device, 1)?;
    let (kernel_replies, _replies) = host_ring::to_host(&device, 1)?;
    let (_, closed) = host_ring::to_device(&device, 1)?;
    let [serving, brief] = [device.stream()?, device.stream()?];
    echo_until_zero::launch(&serving, Grid::new(1, 1), &kernel_requests, &kernel_replies)?;
    echo_until_zero::launch(&brief, Grid::new(1, 1), &closed, &kernel_replies)?;
    drop(kernel_replies);
    brief.synchronize()?;
    requests.close();
    device.synchronize()
}

/// Fills the ring, and then waits for room with the first ticket that has none, until the launch
/// times out.
#[kernel]
fn send_two(ring: &DeviceSender<u8>, expected: Option<Disconnected>) {
    assert_eq!(ring.send(1).and_then(|()| ring.send(2)).err(), expected);
}

#[test]
fn a_kernels_failure_reaches_the_senders_on_other_streams_and_is_final() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let (sender, mut receiver) = host_ring::to_host(&device, 1)?;
    let other = device.stream()?;
    // The second launch is queued first, so that it is not refused, and starts once the first has
    // failed.
    let (mut go, gate) = host_ring::to_device(&device, 1)?;
    let first = device.stream()?;
    send_two::prepare(&device)?;
    take_one::launch(&other, Grid::new(1, 1), &gate, false)?;
    send_two::launch(
        &other,
        Grid::new(1, 1),
        &sender,
        Some(Disconnected::KernelFailed),
    )?;
    send_two::launch(
        &first,
        Grid::new(1, 1).timeout(Duration::from_millis(5)),
        &sender,
        None,
    )?;
    fails(first.synchronize(), ErrorKind::Timeout, &[]);
    go.send(1)?;

    assert_eq!(receiver.recv()?, 1);
    for _ in 0..2 {
        fails(receiver.recv(), ErrorKind::PeerFailed, &["`send_two`"]);
    }
    other.synchronize()
}

#[kernel]
fn poll_or_fail(ring: &DeviceReceiver<u8>) {
    assert!(thread_idx().x == 0, "on purpose");
    while ring.try_recv() == Ok(None) {}
}

#[test]
fn a_thread_that_polls_without_waiting_ends_with_its_kernel() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let (_sender, receiver) = host_ring::to_device(&device, 1)?;
    poll_or_fail::launch(&device, Grid::new(1, 2), &receiver)?;
    fails(device.synchronize(), ErrorKind::Panic, &["on purpose"]);
    Ok(())
}
