//! The runtime and the device library, on whichever device `WARPSMITH_DEVICE` chooses.

mod abstraction;
mod barrier;
mod buffers;
mod environment;
mod grids;
mod inline_ptx;
mod math;
mod memory;
mod panics;
mod parameters;
mod simulator;
mod streams;

use std::fmt::Debug;
use std::sync::{Mutex, MutexGuard, PoisonError};
use warpsmith::{Device, Error, ErrorKind};

fn device() -> Device {
    Device::open().unwrap()
}

/// Held by a test whose kernels wait, so that two of them do not compete for one GPU.
fn waiting() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Checks that `result` is an error of this kind, whose message has each of `parts`.
#[track_caller]
fn fails<T: Debug>(result: warpsmith::Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let error = result.expect_err("this should fail");
    assert_eq!(error.kind(), kind, "{error}");
    parts.iter().for_each(|part| assert!(error.to_string().contains(part), "`{part}` is not in: {error}"));
    error
}
