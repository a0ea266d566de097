//! Memory that kernels synchronise through.

use crate::queue::Queue;
use crate::{AsStream, Buffer, Result};
use bytemuck::Pod;
use std::ops::Range;

/// Global memory for the state of a barrier or a lock, as part of a [`Resource`](crate::Resource).
///
/// Launches that use it never overlap. It starts as zeros, and is zeroed again before a launch if the last one is known
/// to have failed or was on another stream. So zeros must be a valid state, and no kernel can count on any other. A launch
/// that was queued on the same stream as one that then fails is spoiled by it.
pub struct Scratch<T> {
    pub(crate) buffer: Buffer<T>,
}

impl<T: Pod> Scratch<T> {
    /// `length` zeros.
    pub fn new(on: &impl AsStream, length: usize) -> Result<Self> {
        Ok(Self { buffer: Buffer::new(on.as_stream(), length, true)? })
    }

    /// Its address, which only a kernel can follow.
    pub fn as_device_ptr(&self) -> *mut T {
        self.buffer.as_device_ptr()
    }
}

/// Zeroes the scratch memory at these addresses, if it is spoiled or another stream could yet spoil it. The queue has followed its other uses.
pub fn mend(addresses: Range<u64>, queue: &Queue) -> Result<()> {
    if queue.ledger.current().is_spoiled_or_foreign(addresses.clone(), queue.id) {
        queue.raw.zero(addresses.start, (addresses.end - addresses.start) as usize)?;
        queue.ledger.lock().forget(addresses);
    }
    Ok(())
}

impl<T: Pod> std::fmt::Debug for Scratch<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.buffer.fmt(f)
    }
}
