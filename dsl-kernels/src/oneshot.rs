//! One value between the host and a running kernel, through pinned memory.
//!
//! The publisher writes the value and releases a flag, at system scope. The consumer acquires the
//! flag and reads. So it also sees whatever else the publisher wrote before. Closing and failing
//! are as for a [ring](crate::host_ring).

use crate::Disconnected;
use crate::link::{KernelLink, Link, OPEN, check_open, parting_state};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use warpsmith_core::{HostOnly, Pod};
use warpsmith_device::atomic::{Acquire, Atomic, Relaxed, Release, System};
use warpsmith_device::exit_if_failed;
use warpsmith_device::resource::Owned;
use warpsmith_device::spin_until;
use warpsmith_macros::device;
use warpsmith_runtime::{AsStream, Buffer, Launch, PinnedBuffer, Resource, Result};

/// A state of the flag, beside those of a link.
const PUBLISHED: u32 = u32::MAX;

#[derive(Debug)]
struct Memory<T: Pod> {
    flag: PinnedBuffer<u32>,
    value: PinnedBuffer<T>,
}

#[device]
#[derive(Debug)]
struct DeviceView<T: Pod> {
    flag: Owned<Atomic<u32, System>>,
    value: Owned<T>,
    memory: HostOnly<Arc<Memory<T>>>,
}

impl<T: Pod> Memory<T> {
    fn new(on: &impl AsStream) -> Result<(DeviceView<T>, Arc<Self>)> {
        let device = on.as_stream().device();
        let memory = Arc::new(Self {
            flag: device.pinned(1)?,
            value: device.pinned(1)?,
        });
        // SAFETY: the view attaches both buffers.
        let (flag, value) = unsafe {
            (
                Owned::new(memory.flag.as_device_ptr()),
                Owned::new(memory.value.as_device_ptr()),
            )
        };
        Ok((
            DeviceView {
                flag,
                value,
                memory: HostOnly(memory.clone()),
            },
            memory,
        ))
    }

    fn flag(&self) -> &AtomicU32 {
        // SAFETY: both sides only access it atomically.
        unsafe { AtomicU32::from_ptr(self.flag.as_host_ptr()) }
    }

    fn attach(&self, launch: &mut Launch) -> Result<()> {
        launch
            .read(&self.flag)
            .and_then(|()| launch.read(&self.value))
    }
}

/// Lets one GPU thread publish a value to the host. Kernels take it by `&`.
#[device]
#[derive(Debug)]
pub struct DevicePublisher<T: Pod> {
    view: DeviceView<T>,
    /// In device memory: whether a thread has started to publish.
    claimed: Owned<Atomic<u32>>,
    owner: HostOnly<(Buffer<u32>, KernelLink)>,
}

/// The host's end of a one-shot from the device. Its thread spins while it waits.
#[derive(Debug)]
pub struct HostConsumer<T: Pod> {
    memory: Arc<Memory<T>>,
    link: Link,
}

/// A one-shot from a GPU thread to the host.
pub fn to_host<T: Pod>(on: &impl AsStream) -> Result<(DevicePublisher<T>, HostConsumer<T>)> {
    let (view, memory) = Memory::new(on)?;
    let claim = on.as_stream().zeros(1)?;
    // SAFETY: `attach` keeps the buffer alive.
    let (claimed, (kernel_link, link)) = (
        unsafe { Owned::new(claim.as_device_ptr()) },
        Link::new("one-shot"),
    );
    Ok((
        DevicePublisher {
            view,
            claimed,
            owner: HostOnly((claim, kernel_link)),
        },
        HostConsumer { memory, link },
    ))
}

// SAFETY: its pointers are into the buffers that it attaches.
unsafe impl<T: Pod> Resource for DevicePublisher<T> {
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        let (claim, link) = &self.owner.0;
        self.view.memory.0.attach(launch)?;
        launch.read(claim)?;
        link.attach(launch)
    }
}

#[device]
impl<T: Pod> DevicePublisher<T> {
    /// Hands the host a value, without waiting. If the launch is spoiled, the thread ends instead.
    ///
    /// # Panics
    /// If any thread has called it before.
    pub fn publish(&self, value: T) {
        exit_if_failed();
        assert!(
            self.claimed.get().swap(1, Relaxed) == 0,
            "this one-shot has already been published"
        );
        // SAFETY: only this thread writes it, and the host reads it only after the flag.
        unsafe { self.view.value.as_ptr().write(value) };
        self.view.flag.get().store(PUBLISHED, Release);
    }
}

impl<T: Pod> HostConsumer<T> {
    fn peek(&self) -> Result<Option<T>> {
        let published = self.memory.flag().load(Ordering::Acquire) == PUBLISHED;
        // SAFETY: once the flag is set, nothing writes the value.
        Ok(published.then(|| unsafe { self.memory.value.as_host_ptr().read() }))
    }

    /// Waits for the value.
    ///
    /// # Errors
    /// `ErrorKind::Closed` or `ErrorKind::PeerFailed`, if no kernel will publish it.
    pub fn consume(&self) -> Result<T> {
        self.link.wait(None, || self.peek())
    }

    /// Like [`Self::consume`], but gives an `ErrorKind::Timeout` after this long.
    pub fn consume_timeout(&self, timeout: Duration) -> Result<T> {
        self.link.wait(Some(timeout), || self.peek())
    }

    /// Like [`Self::consume`], but gives `None` at once if it is not there yet.
    pub fn try_consume(&self) -> Result<Option<T>> {
        self.link.poll(|| self.peek())
    }
}

/// The host's end of a one-shot to the device. Dropping it unused ends the kernels' waits with an
/// error.
#[derive(Debug)]
pub struct HostPublisher<T: Pod>(Arc<Memory<T>>);

/// Lets any number of GPU threads wait for a value from the host. Kernels take it by `&`.
#[device]
#[derive(Debug)]
pub struct DeviceConsumer<T: Pod>(DeviceView<T>);

/// A one-shot from the host to GPU threads.
pub fn to_device<T: Pod>(on: &impl AsStream) -> Result<(HostPublisher<T>, DeviceConsumer<T>)> {
    Memory::new(on).map(|(view, memory)| (HostPublisher(memory), DeviceConsumer(view)))
}

// SAFETY: its pointers are into the buffers that it attaches.
unsafe impl<T: Pod> Resource for DeviceConsumer<T> {
    fn attach<'a>(&'a self, launch: &mut Launch<'a>) -> Result<()> {
        launch.watch();
        self.0.memory.0.attach(launch)
    }
}

impl<T: Pod> HostPublisher<T> {
    /// Hands the kernels a value, without waiting.
    pub fn publish(self, value: T) {
        // SAFETY: only this writes it, and kernels read it only after the flag.
        unsafe { self.0.value.as_host_ptr().write(value) };
        self.0.flag().store(PUBLISHED, Ordering::Release);
    }
}

impl<T: Pod> Drop for HostPublisher<T> {
    fn drop(&mut self) {
        if self.0.flag().load(Ordering::Relaxed) == OPEN {
            self.0.flag().store(parting_state(), Ordering::Relaxed);
        }
    }
}

#[device]
impl<T: Pod> DeviceConsumer<T> {
    /// Waits for the value, as `spin_until` does, and lends it where it lies in pinned memory.
    ///
    /// # Errors
    /// If the host dropped its end without publishing.
    pub fn consume(&self) -> std::result::Result<&T, Disconnected> {
        let mut state = OPEN;
        spin_until(|| {
            state = self.0.flag.get().load(Acquire);
            state != OPEN
        });
        if state != PUBLISHED {
            check_open(state)?;
        }
        Ok(self.0.value.get())
    }
}
