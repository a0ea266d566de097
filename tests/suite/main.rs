//! The runtime and the device library, on whichever device `WARPSMITH_DEVICE` chooses.

mod abstraction;
mod access;
mod architectures;
mod async_copy;
mod atomics;
mod attention;
mod autotune;
mod barrier;
mod blocks;
mod buffers;
mod bundles;
mod cache;
mod clusters;
mod collective;
mod device_tensors;
mod disjoint;
mod drivers;
mod elementary;
mod elements;
mod environment;
mod events;
mod export;
mod failures;
mod findings;
mod float_atomics;
mod fragments;
mod gemm;
mod graphs;
mod grids;
mod hardening;
mod host_ring;
mod inline_ptx;
mod inspection;
mod interop;
mod isolation;
mod job;
mod layouts;
mod math;
mod memory;
mod mma;
mod mutex;
mod oneshot;
mod ops;
mod packed;
mod panics;
mod parameters;
mod phases;
mod random;
mod ranges;
mod scheduler;
mod schedules;
mod simulator;
mod streams;
mod stress;
mod tensors;
mod tma;
mod warps;
mod weakening;

use std::fmt::Debug;
use std::sync::{Mutex, MutexGuard, PoisonError};
use warpsmith::prelude::*;
use warpsmith::{Compiled, Error, Result};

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
fn fails<T: Debug>(result: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let error = result.expect_err("this should fail");
    assert_eq!(error.kind(), kind, "{error}");
    parts.iter().for_each(|part| {
        assert!(
            error.to_string().contains(part),
            "`{part}` is not in: {error}"
        )
    });
    error
}

/// Fills the stream's workspace with NaN.
fn poison_workspace(device: &Device) -> Result<()> {
    #[kernel]
    fn poison(words: &mut [u32]) {
        grid_stride(words.len()).for_each(|i| words[i] = u32::MAX);
    }
    let words = if device.properties().is_simulator {
        1 << 17
    } else {
        10 << 20
    };
    // An op takes up to three at once.
    let held = [(); 3].map(|()| device.as_stream().workspace::<u32>(words));
    for workspace in &mut held.into_iter().collect::<Result<Vec<_>>>()? {
        poison::launch(device, Grid::new(2, 128), &mut workspace.overwritten())?;
    }
    Ok(())
}

/// The opcodes of a kernel's inline PTX, in order, with `@` before each that is guarded. The kernel
/// must not panic.
fn opcodes(kernel: Result<Compiled>) -> Vec<String> {
    let kernel = kernel.unwrap();
    // LLVM 23 puts a line's number inside its snippet.
    let lines = kernel.ptx().split_inclusive('\n');
    let ptx = String::from_iter(lines.filter(|line| !line.trim_start().starts_with(".loc\t")));
    let snippets = ptx
        .split("// begin inline asm")
        .skip(1)
        .filter_map(|rest| rest.split("// end").next());
    let opcode = |snippet: &str| match snippet
        .split([' ', '\t', '\n', ';'])
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()[..]
    {
        [] => None,
        [guard, opcode, ..] if guard.starts_with('@') => Some(format!("@{opcode}")),
        [opcode, ..] => Some(opcode.to_owned()),
    };
    snippets.filter_map(opcode).collect()
}
