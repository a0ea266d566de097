//! Bounded queues between a CPU thread and running kernels, through pinned memory.
//!
//! [`to_host`] carries entries from any number of GPU threads to one CPU thread, and [`to_device`]
//! from one CPU thread to any number of GPU threads. A sender waits while the ring is full. Each
//! entry arrives once and whole, a sender's entries arrive in order, and what it wrote before
//! sending one can be read after receiving it.
//!
//! ```
//! # use warpsmith::{Result, host_ring::{self, DeviceSender}, prelude::*};
//! #[kernel]
//! fn report(squares: &DeviceSender<usize>) {
//!     squares.send(global_thread_index().pow(2)).unwrap();
//! }
//!
//! # fn main() -> Result<()> {
//! let device = Device::open()?;
//! let (sender, mut receiver) = host_ring::to_host(&device, 16)?;
//! report::launch(&device, Grid::new(1, 100), &sender)?;
//! drop(sender); // The ring closes when the kernel ends.
//! assert_eq!(receiver.iter().sum::<Result<usize>>()?, 328_350);
//! # Ok(())
//! # }
//! ```
//!
//! # Closing and failing
//!
//! | What happens | The other side gets |
//! | --- | --- |
//! | A kernel calls `close`, or the kernels' end is dropped and its launches have ended | `ErrorKind::Closed` |
//! | A kernel that has an end fails | `ErrorKind::PeerFailed`. The ring stays broken, and kernels on other streams then get `KernelFailed`. |
//! | The host's end is closed or dropped | [`Disconnected::Closed`](crate::Disconnected) |
//! | The thread that owns the host's end panics | [`Disconnected::HostFailed`](crate::Disconnected) |
//!
//! A receiver first gets the entries that were sent before that. After a kernel's failure it gets
//! them up to the first gap, where a thread ended in the middle of a send.
//!
//! # While a kernel waits for the host
//!
//! A call that waits for its stream, such as `to_vec` or `upload`, waits for the kernel. So does
//! the first launch of another kernel. Make the rings and buffers, and `prepare` the kernels,
//! first.

mod slots;
mod to_device;
mod to_host;

pub use to_device::{DeviceReceiver, HostSender, to_device};
pub use to_host::{DeviceSender, HostReceiver, to_host};
