//! Lets a Warpsmith kernel call any `no_std` crate, unmodified.
//!
//! Write plain functions in a `no_std` crate of your own, mark them [`export`], and call [`build`]
//! from its build script. rustc then also compiles that crate, with all that it depends on, for the
//! GPU, and a kernel calls the functions like any other. It needs
//! `rustup target add nvptx64-nvidia-cuda`.
//!
//! Warpsmith's manual has an example and the limits, in `docs/crates.md`.
#![cfg_attr(target_arch = "nvptx64", no_std)]

#[cfg(target_arch = "nvptx64")]
mod panic;
#[cfg(not(target_arch = "nvptx64"))]
mod script;
mod shape;
mod signature;

#[cfg(not(target_arch = "nvptx64"))]
pub use script::build;
pub use signature::{Argument, Plain};
pub use warpsmith_link_macros::export;

/// How much of each thread's stack a function's recursion may use, unless its [`export`] says
/// otherwise.
pub const DEFAULT_STACK_BYTES: usize = 4096;

#[doc(hidden)]
pub mod __private {
    pub use crate::shape::Shape;
    pub use warpsmith_link_macros::Plain;

    /// A thread has 512 KiB of local memory, of which this leaves half to the kernel.
    pub const fn checked_stack(bytes: usize) -> usize {
        assert!(bytes <= 256 << 10, "`stack` can be at most 262,144 bytes");
        bytes
    }
}
