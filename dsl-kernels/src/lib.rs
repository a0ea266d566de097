//! Warpsmith's library of kernels and synchronisation. Use it through the `warpsmith` crate.
//!
//! It is written in the DSL against the public interface, as a user's crate would be.

extern crate self as warpsmith;

mod autotune;
mod barrier;
mod device_atomics;
pub mod host_ring;
mod link;
mod mutex;
pub mod oneshot;
pub mod ops;
mod pinned_atomics;

pub use autotune::Autotuner;
pub use barrier::{Arrival, GlobalBarrier};
pub use device_atomics::DeviceAtomics;
pub use link::Disconnected;
pub use mutex::{DeviceMutex, SystemMutex};
pub use pinned_atomics::PinnedAtomics;
#[doc(hidden)]
pub use warpsmith_runtime::__private;
