//! A failure spoils the launches that share its memory and may overlap it, and no others.

use super::one;
use crate::{device, fails, waiting};
use warpsmith::prelude::*;
use warpsmith::{DeviceAtomics, Result, spin_until};

#[kernel]
fn share(shared: &DeviceAtomics<u32>, out: &mut u32, fails: bool) {
    assert!(!fails, "a sharer fails");
    *out = shared[0].load(Relaxed) + 7;
}

#[test]
fn a_sharer_is_spoiled_from_another_stream_although_its_own_fails_later() -> Result<()> {
    #[kernel]
    fn await_value(shared: &DeviceAtomics<u32>, out: &mut u32) {
        spin_until(|| shared[0].load(Relaxed) != 0);
        *out = shared[0].load(Relaxed);
    }
    #[kernel]
    fn write_half(shared: &DeviceAtomics<u32>) {
        shared[0].store(13, Relaxed);
        assert!(shared[0].load(Relaxed) != 13, "halfway");
    }
    let _lock = waiting();
    let device = device();
    let [first, second] = [device.stream()?, device.stream()?];
    share::prepare(&device)?;
    write_half::prepare(&device)?;
    for _ in 0..20 {
        let shared = DeviceAtomics::new(&device, 1)?;
        let [mut seen, mut other] = [device.zeros(1)?, device.zeros(1)?];
        device.synchronize()?;
        await_value::launch(&first, one(), &shared, &mut seen)?;
        share::launch(&first, one(), &shared, &mut other, true)?;
        write_half::launch(&second, one(), &shared)?;
        fails(second.synchronize(), ErrorKind::Panic, &[]);
        fails(device.synchronize(), ErrorKind::Panic, &[]);
        fails(seen.to_vec(), ErrorKind::Panic, &[]);
    }
    Ok(())
}

#[test]
fn a_sharer_that_a_failed_one_follows_is_sound() -> Result<()> {
    let _lock = waiting();
    let device = device();
    for host_waits in [false, true] {
        let [first, between, last] = [device.stream()?, device.stream()?, device.stream()?];
        let shared = DeviceAtomics::new(&device, 1)?;
        let [mut sound, mut spoiled] = [device.zeros(1)?, device.zeros(1)?];
        share::launch(&first, one(), &shared, &mut sound, false)?;
        between.wait(&first.record()?)?;
        last.wait(&between.record()?)?;
        if host_waits {
            last.synchronize()?;
        }
        share::launch(&last, one(), &shared, &mut spoiled, true)?;
        fails(last.synchronize(), ErrorKind::Panic, &["a sharer fails"]);
        assert_eq!(sound.to_vec()?, [7]);
    }
    Ok(())
}

#[test]
fn what_has_replaced_a_sharers_output_stays_sound() -> Result<()> {
    let _lock = waiting();
    let device = device();
    let [first, second] = [device.stream()?, device.stream()?];
    let shared = DeviceAtomics::new(&device, 1)?;
    let [mut replaced, mut spoiled] = [device.zeros(1)?, device.zeros(1)?];
    share::launch(&first, one(), &shared, &mut replaced, false)?;
    second.copy(&mut replaced, &device.upload(&[5])?)?;
    second.synchronize()?;
    share::launch(&second, one(), &shared, &mut spoiled, true)?;
    fails(second.synchronize(), ErrorKind::Panic, &["a sharer fails"]);
    assert_eq!(replaced.to_vec()?, [5]);
    Ok(())
}
