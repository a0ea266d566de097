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
    /// The stream that last used it, and how many failures that stream had had.
    last: Mutex<(Weak<Queue>, u64)>,
}

impl<T: Pod> Scratch<T> {
    /// `length` zeros.
    pub fn new(on: &impl AsStream, length: usize) -> Result<Self> {
        Ok(Self { buffer: on.as_stream().zeros(length)?, last: Mutex::default() })
    }

    /// Its address, which only a kernel can follow.
    pub fn as_device_ptr(&self) -> *mut T {
        self.buffer.as_device_ptr()
    }

    /// Notes a use on `queue`, and tells whether it must be zeroed first.
    ///
    /// Until a failure is reported, its stream's kernels give up their waits. Another stream's would not.
    pub(crate) fn is_suspect(&self, queue: &Arc<Queue>) -> bool {
        let (mut last, failures) = (self.last.lock(), queue.channel.failures());
        let suspect = last.0.as_ptr() != Arc::as_ptr(queue) || last.1 != failures;
        if suspect {
            *last = (Arc::downgrade(queue), failures);
        }
        suspect
    }
}

impl<T: Pod> std::fmt::Debug for Scratch<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.buffer.fmt(f)
    }
}
