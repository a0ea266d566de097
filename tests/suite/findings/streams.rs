//! Faults that take more than one launch, and so a raw pointer: the runtime orders the uses of
//! buffers.

use crate::fails;
use warpsmith::Result;
use warpsmith::prelude::*;

#[kernel]
fn write(address: *mut u32, index: usize) {
    // SAFETY: only in the twins.
    unsafe { *address.add(index) = 1 };
}

#[kernel]
fn read(x: &[u32], out: &mut u32) {
    *out = x[2];
}

#[test]
fn kernels_on_two_streams_race_unless_an_event_or_the_host_orders_them() -> Result<()> {
    for order in [
        "none",
        "event",
        "host",
        "through a third stream",
        "same stream",
    ] {
        let device = Simulator::new().open()?;
        let [first, second, third] = [device.stream()?, device.stream()?, device.stream()?];
        let x = device.zeros(4)?;
        let mut out = device.zeros(1)?;
        device.synchronize()?;
        write::launch(&first, Grid::new(1, 1), x.as_device_ptr(), 2)?;
        match order {
            "event" => second.wait(&first.record()?)?,
            "host" => first.synchronize()?,
            "through a third stream" => third
                .wait(&first.record()?)
                .and_then(|()| second.wait(&third.record()?))?,
            _ => {}
        }
        read::launch(
            if order == "same stream" {
                &first
            } else {
                &second
            },
            Grid::new(1, 1),
            &x,
            &mut out,
        )?;
        // Waiting for the first stream must not count as having ordered what was queued before.
        match device.synchronize() {
            result if order == "none" => {
                let error = fails(
                    result,
                    ErrorKind::DataRace,
                    &["data race", "`write`", "`read`", "an event"],
                );
                assert_eq!(super::reported_lines(&error, "streams.rs"), [11, 16].into());
            }
            result => result?,
        }
    }
    Ok(())
}

#[test]
fn a_freed_buffer_cannot_be_used() -> Result<()> {
    let device = Simulator::new().open()?;
    let x = device.zeros::<u32>(4)?;
    let address = x.as_device_ptr();
    write::launch(&device, Grid::new(1, 1), address, 2).and_then(|()| device.synchronize())?;
    drop(x);
    write::launch(&device, Grid::new(1, 1), address, 2)?;
    let error = fails(
        device.synchronize(),
        ErrorKind::Fault,
        &["use after free", "offset 8 of a freed"],
    );
    assert_eq!(super::reported_lines(&error, "streams.rs"), [11].into());
    Ok(())
}

#[kernel]
fn overrun(part: &mut [u32], index: usize) {
    // SAFETY: only in the twin.
    unsafe { *part.get_unchecked_mut(index) = 1 };
}

#[test]
fn a_kernel_cannot_leave_its_part_of_a_buffer() -> Result<()> {
    let device = Simulator::new().open()?;
    let mut x = device.zeros::<u32>(8)?;
    overrun::launch(&device, Grid::new(1, 1), &mut x.slice_mut(2..5)?, 2)
        .and_then(|()| device.synchronize())?;
    overrun::launch(&device, Grid::new(1, 1), &mut x.slice_mut(2..5)?, 3)?;
    fails(
        device.synchronize(),
        ErrorKind::Fault,
        &[
            "out-of-bounds",
            "element 3 of the buffer `part`, which has 3",
        ],
    );
    Ok(())
}
