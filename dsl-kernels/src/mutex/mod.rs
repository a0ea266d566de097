//! Locks that run a closure on the data that they guard.

mod dekker;
mod device;
mod system;
mod ticket;

pub use device::DeviceMutex;
pub use system::SystemMutex;
