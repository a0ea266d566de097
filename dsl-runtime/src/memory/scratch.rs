//! Memory that kernels synchronise through.

use crate::backend::Lent;
use crate::queue::node::Node;
use crate::queue::{State, Submission};
use crate::touch::{Effect, Touch};
use crate::{AsStream, Buffer, Result};
use bytemuck::Pod;

/// Global memory for the state of a barrier or a lock, as part of a [`Resource`](crate::Resource).
///
/// Launches that use it never overlap. It starts as zeros, and is zeroed again before a launch that
/// might otherwise be spoiled through it alone. So zeros must be a valid state, and no kernel can
/// count on any other.
pub struct Scratch<T> {
    pub(crate) buffer: Buffer<T>,
}

impl<T: Pod> Scratch<T> {
    /// `length` zeros.
    pub fn new(on: &impl AsStream, length: usize) -> Result<Self> {
        Ok(Self {
            buffer: Buffer::new(on.as_stream(), length, true)?,
        })
    }

    /// Its address, which only a kernel can follow.
    pub fn as_device_ptr(&self) -> *mut T {
        self.buffer.as_device_ptr()
    }
}

/// Zeroes each scratch memory of the launch that is being submitted, unless the launch depends on
/// its last user anyway.
pub fn reset(submission: &mut Submission) -> Result<()> {
    let queue = submission.queue;
    let State {
        scratch,
        lent,
        capture,
        ..
    } = &mut *submission.state;
    let data = Lent::touches(lent).filter(|touch| !scratch.contains(&touch.addresses));
    for addresses in &*scratch {
        let address = addresses.start;
        let bytes = (addresses.end - address) as usize;
        if let Some(capture) = capture
            .as_mut()
            .filter(|capture| capture.takes_this_threads_work())
        {
            let written = data.clone().filter(|touch| touch.effect != Effect::Read);
            let before = capture.scratch.insert(
                addresses.clone(),
                written.map(|touch| touch.addresses.clone()).collect(),
            );
            let is_source = |touch: &Touch| {
                touch.effect != Effect::Overwrite
                    && before
                        .iter()
                        .flatten()
                        .any(|written| *written == touch.addresses)
            };
            if !data.clone().any(is_source) {
                capture.nodes.push(Node::Zero { address, bytes });
            }
        } else if queue
            .ledger
            .current()
            .could_spoil(addresses.clone(), queue.id, data.clone())
        {
            queue.raw.zero(address, bytes)?;
            queue.ledger.lock().forget(addresses.clone());
        }
    }
    Ok(())
}

impl<T: Pod> std::fmt::Debug for Scratch<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.buffer.fmt(f)
    }
}
