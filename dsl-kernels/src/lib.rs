//! Warpsmith's library of kernels and synchronisation. Use it through the `warpsmith` crate.
//!
//! It is written in the DSL against the public interface, as a user's crate would be.

extern crate self as warpsmith;

mod barrier;

pub use barrier::{Arrival, GlobalBarrier};
#[doc(hidden)]
pub use warpsmith_runtime::__private;
