//! Memory that kernels synchronise through.

use crate::backend::Lent;
use crate::failure::step::Step;
use crate::queue::node::Node;
use crate::queue::{State, Submission};
use crate::touch::{Effect, Touch};
use crate::{AsStream, Buffer, Result};
use std::ops::Range;
use warpsmith_core::Pod;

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
            let last = capture.scratch.get(addresses);
            let since = last.map_or(&[][..], |last| {
                capture.nodes.get(*last..).unwrap_or_default()
            });
            let is_source = |touch: &Touch| {
                touch.effect != Effect::Overwrite && comes_from_first(&touch.addresses, since)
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
    if let Some(capture) = capture
        .as_mut()
        .filter(|capture| capture.takes_this_threads_work())
    {
        let own = capture.nodes.len();
        capture
            .scratch
            .extend(scratch.iter().map(|addresses| (addresses.clone(), own)));
    }
    Ok(())
}

/// Whether the first of these nodes writes this memory, and none of the others replaces any of it.
fn comes_from_first(memory: &Range<u64>, nodes: &[Node]) -> bool {
    let overlaps = |other: &Range<u64>| other.start < memory.end && memory.start < other.end;
    let mut steps = nodes.iter().filter_map(Node::step);
    let Some(Step::Launch { touches, .. }) = steps.next() else {
        return false;
    };
    touches
        .iter()
        .any(|touch| touch.effect != Effect::Read && overlaps(&touch.addresses))
        && !steps.any(|step| match step {
            Step::Launch { touches, .. } | Step::Other(touches) => touches
                .iter()
                .any(|touch| touch.effect == Effect::Overwrite && overlaps(&touch.addresses)),
            Step::Copy { to, from } => overlaps(&(to..to + from.end - from.start)),
            Step::Fill(addresses) => overlaps(&addresses),
        })
}

impl<T: Pod> std::fmt::Debug for Scratch<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.buffer.fmt(f)
    }
}
