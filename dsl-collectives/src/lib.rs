//! Collective operations among ranks that each have a device and a stream, as in NCCL.
//!
//! ```
//! use warpsmith::collective::{Communicator, ReduceOp};
//! # use warpsmith::prelude::*;
//!
//! # fn main() -> warpsmith::Result<()> {
//! let device = Device::open()?;
//! let ranks = Communicator::connect(&[device.stream()?, device.stream()?])?;
//! let mut buffers = [device.upload(&[1.0f32, 2.0])?, device.upload(&[10.0, 20.0])?];
//! for (rank, buffer) in ranks.iter().zip(&mut buffers) {
//!     rank.all_reduce_in_place(buffer, ReduceOp::Sum)?;
//! }
//! assert_eq!(buffers[0].to_vec()?, [11.0, 22.0]);
//! # Ok(())
//! # }
//! ```
//!
//! Each call queues one kernel on its rank's stream, and that kernel waits for those of the other
//! ranks. So queue a call on every rank before waiting for any, or give each rank a thread. For a
//! process to each rank, on one host or on several, see [`Communicator::from_env`].

// The folders import one way: `device`, then `options`, `nccl` and `job`, and `host` on top of all.

extern crate self as warpsmith;

mod device;
mod host;
mod job;
mod nccl;
mod options;

pub use device::channel::Channel;
pub use device::link::Protocol;
pub use device::reduction::{InF32, ReduceOp, Reduction};
pub use device::session::Broken;
pub use host::communicator::Communicator;
pub use host::notice::AbortHandle;
pub use host::operator::Operator;
pub use job::member::{JobId, Member};
#[doc(hidden)]
pub use nccl::library::locate_nccl;
pub use options::{Algorithm, Options, Tuning};
#[doc(hidden)]
pub use warpsmith_runtime::__private;

/// The most ranks that a communicator can have on one host.
pub const MAX_RANKS: usize = 16;
/// The most ranks that a communicator can have over all its hosts.
pub const MAX_JOB_RANKS: usize = 1024;
/// The most channels that a communicator can have.
pub const MAX_CHANNELS: usize = 64;
/// The size of the largest element that a communicator can reduce.
pub const MAX_ELEMENT_BYTES: usize = 256;
