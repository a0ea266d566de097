//! `core::sync::atomic`.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI8, AtomicI64, AtomicU32, fence};
use warpsmith::{Arch, Device, Grid, device, kernel};

agree! {
    fn a_threads_own_atomics(a: i8, b: i8) {
        let number = AtomicI8::new(a);
        let flag = AtomicBool::new(a < b);
        let olds = [
            number.fetch_sub(b, Relaxed),
            number.fetch_nand(b, AcqRel),
            number.fetch_max(b, SeqCst),
            number.update(Release, Acquire, |n| n / 2),
        ];
        let exchanged = number.compare_exchange(0, 5, SeqCst, Relaxed);
        (olds, exchanged, number.into_inner(), flag.fetch_not(Relaxed), flag.load(Acquire))
    }
}

/// The last thread to arrive adds up what the others have written with plain stores.
#[kernel]
fn gather(parts: &mut [u32], counts: &[AtomicU32; 3], least: &mut i64) {
    let thread = warpsmith::global_thread_index();
    let [arrived, total, capped] = counts;
    let least = unsafe { AtomicI64::from_ptr(least) };
    least.fetch_min(5 - thread as i64, SeqCst);
    let _ = capped.try_update(Relaxed, Relaxed, |count| (count < 5).then_some(count + 1));
    parts[thread] = thread as u32;
    fence(Release);
    if arrived.fetch_sub(1, Acquire) == 1 {
        total.store(parts.iter().sum(), Release);
    }
}

#[test]
fn threads_share_atomics() -> warpsmith::Result<()> {
    let device = Device::open()?;
    let mut parts = device.zeros(16)?;
    let mut counts = device.upload(&[16, 0, 0])?;
    let mut least = device.zeros(1)?;
    gather::launch(
        &device,
        Grid::new(2, 8),
        &mut parts,
        &mut counts,
        &mut least,
    )?;
    assert_eq!(counts.to_vec()?, [0, 120, 5]);
    assert_eq!(least.to_vec()?, [-10]);
    Ok(())
}

static COUNTER: AtomicU32 = AtomicU32::new(0);

refused! {
    fn a_static_atomic_is_the_hosts(out) {
        out[0] = COUNTER.load(Relaxed); // refused: static
    } => "cannot read a constant or a static that holds this `Atomic`" at ["static"];

    fn a_shared_atomic_is_a_word(out) {
        let byte = unsafe { AtomicI8::from_ptr(out.as_mut_ptr().cast()) };
        byte.store(1, Relaxed); // refused: narrow
    } => "must be an integer of 32 or 64 bits" at ["narrow"];
}
