//! A mutex at GPU scope.

use super::ticket::TicketLock;
use warpsmith_core::{HostOnly, Pod};
use warpsmith_device::resource::Owned;
use warpsmith_macros::device;
use warpsmith_runtime::{AsStream, Buffer, Error, Launch, Resource, Result};

/// Data in global memory that one GPU thread at a time can use. Kernels take it by `&`.
///
/// Any threads may contend, lanes of one warp too, and are served in the order in which they came.
/// The launch need not be cooperative. Launches that share a mutex run one after another. A launch
/// that fails poisons it: its data is then spoiled, as a buffer's would be, until [`Self::set`] or
/// [`Self::clear_poison`].
#[device]
#[derive(Debug)]
pub struct DeviceMutex<T: Pod> {
    lock: TicketLock,
    data: Owned<T>,
    memory: HostOnly<Buffer<T>>,
}

// SAFETY: its pointers are into the memory that it attaches.
unsafe impl<T: Pod> Resource for DeviceMutex<T> {
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        self.lock
            .attach(launch)
            .and_then(|()| launch.claim(&self.memory.0))
    }
}

#[device]
impl<T: Pod> DeviceMutex<T> {
    /// In a kernel: waits for the lock as `spin_until` does, runs `work` on the data, and unlocks.
    ///
    /// `work` must not lock this mutex, wait at a barrier or call `exit_thread`.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: this thread holds the lock.
        self.lock.with(|| work(unsafe { &mut *self.data.as_ptr() }))
    }
}

/// On the host. Each waits for the stream, and so for the launches that use the mutex.
impl<T: Pod> DeviceMutex<T> {
    /// An unlocked mutex that guards `value`.
    pub fn new(on: &impl AsStream, value: T) -> Result<Self> {
        let memory = on.as_stream().upload(&[value])?;
        // SAFETY: `attach` keeps the buffer alive.
        let data = unsafe { Owned::new(memory.as_device_ptr()) };
        Ok(Self {
            lock: TicketLock::new(on)?,
            data,
            memory: HostOnly(memory),
        })
    }

    /// A copy of the data.
    ///
    /// # Errors
    /// If it is poisoned, the failure.
    pub fn get(&self) -> Result<T> {
        let mut value = [T::zeroed()];
        self.memory.0.copy_to_slice(&mut value).map(|()| value[0])
    }

    /// Takes the data to be sound, as a failed kernel has left it. It gives the failure, if there
    /// was one.
    pub fn clear_poison(&self) -> Result<Option<Error>> {
        self.memory.0.accept_spoiled()
    }

    /// Replaces the data.
    pub fn set(&mut self, value: T) -> Result<()> {
        self.memory.0.copy_from_slice(&[value])
    }
}
