//! Each failure reaches whoever launched its kernel.

use super::{fill, one};
use crate::environment::in_child;
use crate::{device, fails};
use std::sync::LazyLock;
use std::thread;
use warpsmith::Result;
use warpsmith::prelude::*;

#[test]
fn another_thread_does_not_take_it_away() -> Result<()> {
    let device = device();
    let stream = device.stream()?;
    fill::launch(&stream, one(), &mut stream.zeros(1)?, 1)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(stream.upload(&[1u8]).unwrap().to_vec().unwrap(), [1]);
            fails(device.synchronize(), ErrorKind::Panic, &["failure 1."]);
        });
    });
    fails(stream.synchronize(), ErrorKind::Panic, &["failure 1."]);
    stream.synchronize()
}

#[test]
fn a_stream_that_waited_for_earlier_work_does_not_get_it() -> Result<()> {
    let device = device();
    let [own, other] = [device.stream()?, device.stream()?];
    let earlier = own.record()?;
    other.wait(&earlier)?;
    fill::launch(&own, one(), &mut own.zeros(1)?, 1)?;
    let end = own.record()?;
    while !end.is_complete().unwrap_or(true) {}
    earlier.synchronize().and(other.synchronize())?;
    fails(own.synchronize(), ErrorKind::Panic, &["failure 1."]);
    Ok(())
}

#[test]
fn a_second_failure_is_reported_too() -> Result<()> {
    let device = device();
    let mut buffers = [device.zeros(1)?, device.zeros(1)?];
    (1..)
        .zip(&mut buffers)
        .try_for_each(|(code, buffer)| fill::launch(&device, one(), buffer, code))?;
    fails(
        device.synchronize(),
        ErrorKind::Panic,
        &["failure 1.", "failure 2."],
    );
    fails(buffers[1].to_vec(), ErrorKind::Panic, &["failure 2."]);
    Ok(())
}

#[test]
fn a_race_is_reported_though_a_panic_follows() -> Result<()> {
    #[kernel]
    fn race(out: &mut u32) {
        *out = thread_idx().x;
    }
    let device = Simulator::new().open()?;
    race::launch(&device, Grid::new(1, 2), &mut device.zeros(1)?)?;
    fill::launch(&device, one(), &mut device.zeros(1)?, 1)?;
    fails(
        device.synchronize(),
        ErrorKind::DataRace,
        &["data race", "failure 1."],
    );
    Ok(())
}

#[test]
fn a_program_that_never_waits_says_so_at_its_exit() {
    static DEVICE: LazyLock<Device> = LazyLock::new(device);
    let launch = || fill::launch(&*DEVICE, one(), &mut DEVICE.zeros(1).unwrap(), 1).unwrap();
    if let Some((_, stderr)) = in_child(&[], launch) {
        assert!(
            stderr.contains("nothing waited for") && stderr.contains("failure 1."),
            "{stderr}"
        );
    }
}

#[test]
fn sound_work_between_spoiled_launches_gives_no_error() -> Result<()> {
    let device = device();
    let [mut spoiled, mut sound] = [device.zeros(1)?, device.zeros(1)?];
    fill::launch(&device, one(), &mut spoiled, 3)?;
    let after_failure = device.record()?;
    fill::launch(&device, one(), &mut sound, 0)?;
    let after_sound = device.record()?;
    fill::launch(&device, one(), &mut spoiled, 0)?;
    fails(
        after_failure.synchronize(),
        ErrorKind::Panic,
        &["failure 3."],
    );
    after_sound.synchronize()?;
    fails(device.synchronize(), ErrorKind::Panic, &["failure 3."]);
    Ok(())
}

#[test]
fn a_library_that_is_spoiled_by_its_callers_failure_leaves_that_to_the_caller() -> Result<()> {
    let device = device();
    let stream = device.stream()?;
    let mut spoiled = stream.zeros(1)?;
    fill::launch(&stream, one(), &mut spoiled, 4)?;
    let start = stream.record()?;
    fill::launch(&stream, one(), &mut spoiled, 0)?;
    fails(
        stream.synchronize_since(&start),
        ErrorKind::Panic,
        &["failure 4."],
    );
    fails(stream.synchronize(), ErrorKind::Panic, &["failure 4."]);
    stream.synchronize()
}
