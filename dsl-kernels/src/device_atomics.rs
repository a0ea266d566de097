//! Words that running kernels use at once.

use warpsmith_core::HostOnly;
use warpsmith_device::atomic::{Atomic, AtomicNumber};
use warpsmith_device::exit_if_failed;
use warpsmith_device::resource::Owned;
use warpsmith_macros::device;
use warpsmith_runtime::{AsStream, Buffer, Error, Launch, Resource, Result};

/// Atomics in global memory that kernels on several streams can use while they overlap. Kernels
/// take it by `&`.
///
/// An ordinary buffer that is passed as atomics belongs to one launch at a time. If a launch that
/// has these fails, it spoils them, and so the other launches that may overlap it or that follow.
#[device]
#[derive(Debug)]
pub struct DeviceAtomics<T: AtomicNumber> {
    first: Owned<Atomic<T>>,
    length: usize,
    memory: HostOnly<Buffer<T>>,
}

// SAFETY: its pointer is to the buffer that it attaches.
unsafe impl<T: AtomicNumber> Resource for DeviceAtomics<T> {
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        launch.may_wait();
        launch.share(&self.memory.0)
    }
}

#[device]
impl<T: AtomicNumber> DeviceAtomics<T> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// In a kernel: the atomics. If the launch has failed, the thread ends instead. That check
    /// takes a trip to memory, so keep the slice for a loop.
    pub fn as_slice(&self) -> &[Atomic<T>] {
        exit_if_failed();
        // SAFETY: it is the whole buffer.
        unsafe { std::slice::from_raw_parts(self.first.as_ptr(), self.length) }
    }
}

#[device]
impl<T: AtomicNumber> std::ops::Index<usize> for DeviceAtomics<T> {
    type Output = Atomic<T>;

    fn index(&self, index: usize) -> &Atomic<T> {
        &self.as_slice()[index]
    }
}

/// On the host.
impl<T: AtomicNumber> DeviceAtomics<T> {
    /// `length` zeros.
    pub fn new(on: &impl AsStream, length: usize) -> Result<Self> {
        let memory = on.as_stream().zeros(length)?;
        // SAFETY: `attach` keeps the buffer alive, and only `as_slice` follows the address.
        let first = unsafe { Owned::new(memory.as_device_ptr()) };
        Ok(Self {
            first,
            length,
            memory: HostOnly(memory),
        })
    }

    /// Waits for the launches that use them, and takes them to be sound. It gives the failure that
    /// had spoiled them, if any.
    pub fn accept_spoiled(&self) -> Result<Option<Error>> {
        self.memory.0.accept_spoiled()
    }

    /// Waits for the launches that use them, and gives their values.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.memory.0.synchronize()?;
        let values = self.memory.0.to_vec()?;
        // Another thread may have launched a kernel meanwhile.
        self.memory.0.synchronize().map(|()| values)
    }
}
