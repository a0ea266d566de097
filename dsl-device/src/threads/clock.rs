//! Time, on any architecture. The simulator's clock is virtual: it says nothing of a GPU's speed.

use warpsmith_macros::{device, ptx};

/// The cycles that this SM has counted: `%clock64`. Those of two blocks cannot be compared.
#[doc(alias("clock64"))]
#[device]
pub fn cycles() -> u64 {
    let cycles: u64;
    // SAFETY: this reads a register.
    unsafe { ptx!("mov.u64 {}, %clock64;", out(reg) cycles, options(divergent)) };
    cycles
}

/// The time in nanoseconds, the same across the GPU: `%globaltimer`. It may advance in steps of a
/// microsecond.
#[doc(alias("globaltimer"))]
#[device]
pub fn nanoseconds() -> u64 {
    let now: u64;
    // SAFETY: this reads a register.
    unsafe { ptx!("mov.u64 {}, %globaltimer;", out(reg) now, options(divergent)) };
    now
}

/// Suspends this thread for between none and twice that long, and at most a millisecond:
/// `nanosleep`.
#[doc(alias("__nanosleep"))]
#[device]
pub fn sleep(nanoseconds: u32) {
    // SAFETY: this only waits.
    unsafe { ptx!("nanosleep.u32 {};", in(reg) nanoseconds, options(nomem, divergent)) };
}
