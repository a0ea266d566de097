//! A queue of slots from one block to the block of a peer.
//!
//! The sender fills a slot in the receiver's region and releases the *tail*. The receiver empties
//! it and releases the *head*. Both counters only grow, and live in device memory, so a graph can
//! be replayed.

use super::endpoint::Endpoint;
use super::region::{SLOTS, Word};
use super::span::Quad;
use warpsmith_device::atomic::{Acquire, Relaxed};
use warpsmith_macros::device;

/// One end. Every thread of the block has its own copy.
#[device]
#[derive(Clone, Copy)]
pub struct Fifo<'a> {
    pub peer: u32,
    slots: *mut Quad,
    slot_quads: u32,
    /// How many slots this end has finished with.
    count: u64,
    /// It can go on while `count` is below this.
    limit: u64,
    /// How far ahead of the other end it may be.
    lead: u64,
    theirs: &'a Word<u64>,
    ours: &'a Word<u64>,
    kept: *mut u64,
}

#[device]
impl<'a> Fifo<'a> {
    /// An end with no peer must not be used.
    ///
    /// # Safety
    /// No other block of this rank has the same end, and `channel` is one of the communicator's.
    pub unsafe fn new(
        endpoint: &'a Endpoint,
        channel: usize,
        peer: Option<u32>,
        sends: bool,
    ) -> Self {
        let is_used = peer.is_some();
        let peer = peer.unwrap_or(0);
        let own = endpoint.region();
        let other = endpoint.peer(peer);
        let rank = endpoint.place();
        let geometry = endpoint.geometry;
        // SAFETY: these are the two ranks' headers.
        unsafe {
            let near = &raw mut (*own).ports[channel][peer as usize];
            let far = &raw mut (*other).ports[channel][rank];
            let (slots, lead, theirs, ours, kept) = match sends {
                true => (
                    geometry.fifo(other, rank as u32, channel as u32),
                    SLOTS as u64,
                    &(*near).head,
                    &(*far).tail,
                    &raw mut (*near).sent,
                ),
                false => (
                    geometry.fifo(own, peer, channel as u32),
                    0,
                    &(*near).tail,
                    &(*far).head,
                    &raw mut (*near).received,
                ),
            };
            Self {
                peer,
                slots,
                slot_quads: geometry.slot_quads,
                count: if is_used { *kept } else { 0 },
                limit: 0,
                lead,
                theirs,
                ours,
                kept,
            }
        }
    }

    /// Whether this thread may use the next slot.
    pub fn is_ready(&mut self) -> bool {
        if self.count >= self.limit {
            self.limit = self.theirs.load(Acquire) + self.lead;
        }
        self.count < self.limit
    }

    pub fn slot(&self) -> *mut Quad {
        self.slots
            .wrapping_add((self.count as u32 % SLOTS as u32 * self.slot_quads) as usize)
    }

    /// Moves on. The one thread that `tells` the peer must have fenced, after a barrier.
    pub fn advance(&mut self, tells: bool) {
        self.count += 1;
        if tells {
            self.ours.store(self.count, Relaxed);
            // SAFETY: it is in the header, and the other threads read it before that barrier.
            unsafe { *self.kept = self.count };
        }
    }
}
