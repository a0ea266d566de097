//! A panic keeps the CUDA context, unless other warps would wait for ever in hardware.

use super::{fill, one};
use crate::environment::in_child;
use crate::{device, fails};
use warpsmith::Result;
use warpsmith::block::NamedBarrier;
use warpsmith::prelude::*;

/// The threads below `failing` panic.
#[kernel]
fn meet(failing: usize) {
    assert!(block::thread_rank() >= failing, "left early");
    NamedBarrier::new(1, 64).arrive_and_wait();
}

fn still_works(device: &Device) -> Result<()> {
    let mut out = device.zeros(1)?;
    fill::launch(device, one(), &mut out, 0)?;
    out.to_vec().map(|out| assert_eq!(out, [1]))
}

#[test]
fn some_lanes_or_a_whole_block_can_panic_before_a_named_barrier() -> Result<()> {
    let device = device();
    for failing in [1, 31, 64] {
        meet::launch(&device, Grid::new(3, 64), failing)?;
        let error = fails(device.synchronize(), ErrorKind::Panic, &["left early"]);
        assert!(!error.to_string().contains("is lost"), "{error}");
        still_works(&device)?;
    }
    Ok(())
}

#[test]
fn once_a_whole_warp_has_panicked_every_call_gives_that_cause() {
    in_child(&[], || {
        let device = device();
        meet::launch(&device, Grid::new(1, 64), 32).unwrap();
        fails(
            device.synchronize(),
            ErrorKind::Panic,
            &["left early", "context is lost"],
        );
        if !device.properties().is_simulator {
            fails(still_works(&device), ErrorKind::Panic, &["left early"]);
            fails(device.stream(), ErrorKind::Panic, &["left early"]);
        }
    });
}
