//! Memory that kernels synchronise through.

use crate::queue::Queue;
use crate::{AsStream, Buffer, Result};
use bytemuck::Pod;
use parking_lot::Mutex;
use std::sync::{Arc, Weak};

/// Global memory for the state of a barrier or a lock, as part of a [`Resource`](crate::Resource).
///
/// Launches that use it never overlap. It starts as zeros, and is zeroed again before a launch whenever the last one
/// might have failed halfway. So zeros must be a valid state, and no kernel can count on any other.
pub struct Scratch<T> {
    pub(crate) buffer: Buffer<T>,
    pub(crate) upkeep: Arc<Upkeep>,
}

/// What it takes to zero a [`Scratch`] when that is due.
pub(crate) struct Upkeep {
    address: u64,
    bytes: usize,
    /// The stream that last used it, and how many failures that stream had had.
    last: Mutex<(Weak<Queue>, u64)>,
}

impl<T: Pod> Scratch<T> {
    /// `length` zeros.
    pub fn new(on: &impl AsStream, length: usize) -> Result<Self> {
        let buffer = Buffer::new(on.as_stream(), length, true)?;
        let (address, bytes) = (buffer.span().address(), buffer.span().bytes().len());
        Ok(Self { buffer, upkeep: Arc::new(Upkeep { address, bytes, last: Mutex::default() }) })
    }

    /// Its address, which only a kernel can follow.
    pub fn as_device_ptr(&self) -> *mut T {
        self.buffer.as_device_ptr()
    }
}

impl Upkeep {
    /// Notes a use on `queue`, and first zeroes the memory if the last may have failed.
    ///
    /// Until a failure is reported, its stream's kernels give up their waits. Another stream's would not.
    pub fn before_use(&self, queue: &Arc<Queue>) -> Result<()> {
        let (mut last, failures) = (self.last.lock(), queue.channel.failures());
        if self.bytes == 0 || (last.0.as_ptr() == Arc::as_ptr(queue) && last.1 == failures) {
            return Ok(());
        }
        *last = (Arc::downgrade(queue), failures);
        queue.raw.zero(self.address, self.bytes)
    }
}

impl<T: Pod> std::fmt::Debug for Scratch<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.buffer.fmt(f)
    }
}
