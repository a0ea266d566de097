//! What the code that `#[device]` generates calls. `warpsmith-macros` explains the scheme.
#![doc(hidden)]
#![allow(missing_docs, reason = "only generated code names these")]

pub mod describe;
mod facts;
mod registry;
mod slot;

pub use crate::message::Shown;
pub use crate::types::{Deep, Definition, Depth, HostType, Reflect, To, Variant};
pub use facts::{Fact, Facts, Instance, Uses};
pub(crate) use registry::registry;
pub use registry::{register, type_marker};
pub use slot::*;

/// The body of anything that only a GPU can do. The host's optimiser must not see that it never returns, or it would
/// drop the rest of the caller, and with it the registration of what that calls.
#[inline(never)]
#[track_caller]
pub fn only_on_device<T>() -> T {
    panic!("this function uses the GPU, so only a kernel can call it")
}

/// # Safety
/// It stands for the contract of the PTX in a `ptx!`.
#[inline(never)]
#[track_caller]
pub unsafe fn inline_ptx() {
    only_on_device()
}

pub const fn operand<T: ?Sized>(_: &T) {}

pub fn address<T>(value: &T) -> *const () {
    std::ptr::from_ref(value).cast()
}

/// Makes a closure or a function item out of nothing.
pub(crate) fn conjure_zero_sized<T>() -> T {
    const { assert!(size_of::<T>() == 0, "a probe captured a variable") };
    // SAFETY: it has no bytes to get wrong, and the callers only pass the types of closures and functions.
    unsafe { std::mem::zeroed() }
}
