//! The mutexes at GPU and at system scope.

use crate::{device, fails, opcodes, waiting};
use warpsmith::Result;
use warpsmith::prelude::*;

/// Two counts that are equal whenever the lock is free.
pub type Pair = [u64; 2];

#[device]
pub fn raise(pair: &mut Pair) -> u64 {
    let before = pair[0];
    pair[0] += 1;
    assert_eq!(pair[1], before);
    pair[1] += 1;
    before
}

#[kernel]
pub fn raise_on_device(mutex: &DeviceMutex<Pair>, failing: u64, seen: &[Atomic<u32>]) {
    for _ in 0..3 {
        let before = mutex.with(|pair| {
            assert!(pair[0] != failing, "on purpose");
            raise(pair)
        });
        seen[before as usize].red_add(1, Relaxed);
    }
}

#[test]
fn lanes_and_blocks_take_turns_and_a_panic_poisons_the_mutex() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let mut mutex = DeviceMutex::new(&device, [0; 2])?;
    let mut seen = device.zeros(600)?;
    raise_on_device::launch(&device, Grid::new(5, 40), &mutex, 77, &mut seen)?;
    fails(mutex.get(), ErrorKind::Panic, &["on purpose"]);
    fails(mutex.get(), ErrorKind::Panic, &["on purpose", "spoiled"]);
    assert!(mutex.clear_poison()?.is_some());
    assert_eq!(mutex.get()?, [77; 2]);

    mutex.set([0; 2])?;
    device.fill_zero(&mut seen)?;
    raise_on_device::launch(&device, Grid::new(5, 40), &mutex, u64::MAX, &mut seen)?;
    assert_eq!((mutex.get()?, seen.to_vec()?), ([600; 2], vec![1; 600]));
    Ok(())
}

#[kernel]
pub fn raise_in_system(mutex: &SystemMutex<Pair>, rounds: u64, fail: bool) {
    for _ in 0..rounds {
        mutex.with(|pair| {
            assert!(!fail, "on purpose");
            raise(pair);
        });
    }
}

/// Four host threads raise it for as long as the kernel does. Gives how often they did.
pub fn race_with_the_host(device: &Device, blocks: u32, threads: u32, rounds: u64) -> Result<u64> {
    let mutex = SystemMutex::new(device, [0; 2])?;
    raise_in_system::launch(device, Grid::new(blocks, threads), &mutex, rounds, false)?;
    let end = device.record()?;
    let host = || {
        (1..).try_fold(0, |_, count: u64| {
            match mutex
                .with_on_host(raise)
                .and_then(|_| end.is_complete())
                .unwrap()
            {
                true => Err(count),
                false => Ok(count),
            }
        })
    };
    let by_host: u64 = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(host))
            .map(|thread| thread.join().unwrap().unwrap_err())
            .iter()
            .sum()
    });
    device.synchronize()?;
    assert_eq!(
        mutex.with_on_host(|pair| *pair)?,
        [by_host + u64::from(blocks * threads) * rounds; 2]
    );
    Ok(by_host)
}

#[test]
fn host_threads_and_gpu_threads_lose_no_update() -> Result<()> {
    let _lock = waiting();
    race_with_the_host(&device(), 3, 20, 3).map(drop)
}

#[test]
fn a_holder_that_panics_poisons_it_for_both_sides() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let mut mutex = SystemMutex::new(&device, [0; 2])?;
    let raise_all = |mutex: &SystemMutex<_>, panics| {
        raise_in_system::launch(&device, Grid::new(2, 8), mutex, 1, panics)
            .and_then(|()| device.synchronize())
    };
    assert!(std::thread::scope(|scope| scope
        .spawn(|| mutex.with_on_host(|_| panic!("on purpose")))
        .join()
        .is_err()));
    fails(
        mutex.with_on_host(raise),
        ErrorKind::PeerFailed,
        &["a host thread panicked", "`reset`"],
    );
    fails(raise_all(&mutex, false), ErrorKind::Panic, &["poisoned"]);
    mutex.reset()?;

    fails(raise_all(&mutex, true), ErrorKind::Panic, &["on purpose"]);
    fails(raise_all(&mutex, false), ErrorKind::Panic, &["on purpose"]);
    fails(
        mutex.with_on_host(raise),
        ErrorKind::PeerFailed,
        &["poisoned", "on purpose"],
    );
    mutex.reset()?;
    mutex.with_on_host(|pair| *pair = [0; 2])?;
    raise_all(&mutex, false)?;
    assert_eq!(mutex.with_on_host(|pair| *pair)?, [16; 2]);
    Ok(())
}

#[test]
fn the_system_mutex_fences_and_never_modifies_a_pinned_word() {
    let found = opcodes(raise_in_system::compile(Arch::SM_80));
    let has = |opcode: &str| found.iter().any(|found| found == opcode);
    assert!(
        [
            "fence.sc.sys",
            "ld.acquire.sys.global.b32",
            "st.release.sys.global.b32"
        ]
        .into_iter()
        .all(has),
        "{found:?}"
    );
    assert!(
        [
            "atom.relaxed.gpu.global.add.u32",
            "ld.acquire.gpu.global.b32",
            "st.release.gpu.global.b32"
        ]
        .into_iter()
        .all(has)
    );
    assert!(!found.iter().any(|opcode| opcode.contains(".sys")
        && (opcode.starts_with("atom") || opcode.starts_with("red"))));
}
