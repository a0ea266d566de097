//! The memory that each rank owns, and that its peers write.
//!
//! It is a [`Header`], the two halves of the LL buffer, and then a FIFO for each rank and channel.
//! A rank reads only its own region, so that it polls nearby, and no rank changes a peer's with a
//! read-modify-write.

use super::failure::Failure;
use super::ll::Pair;
use super::span::{QUAD_BYTES, Quad};
use crate::{MAX_CHANNELS, MAX_RANKS};
use warpsmith_device::atomic::{Atomic, System};
use warpsmith_macros::device;

/// How many slots a FIFO has.
pub const SLOTS: usize = 4;
/// A rank meets each other as its sender, and then as its receiver.
pub const ENTRIES: usize = 2 * MAX_RANKS;
/// How many pairs a call takes.
pub const CALL_PAIRS: usize = 3;

pub type Word<T = u32> = Atomic<T, System>;

#[device]
#[repr(C, align(256))]
pub struct Header {
    /// For each channel: twice the number of collectives that it has finished, plus one while it is
    /// in a call.
    pub progress: [Atomic<u64>; MAX_CHANNELS],
    /// For each entry, how many calls have been finished with that peer.
    pub met: [Word; ENTRIES],
    /// The number of the last collective that has wiped half of the LL buffer.
    pub wiped: u64,
    /// Twice the number of stages between hosts that it has finished, plus one while it is in one.
    pub crossings: Word<u64>,
    /// For a transfer that has waited long: the count of the call that has not come, above one more
    /// than its entry.
    pub awaited_call: Word<u64>,
    /// Set by any rank once the communicator is broken.
    pub alarm: Word,
    /// Set by the first of this rank's threads to look into that.
    pub diagnosing: Word,
    /// One more than a rank that this one gave up waiting for.
    pub waited_for: Word,
    /// The same, as each rank has told it.
    pub waits: [Word; MAX_RANKS],
    /// Whether each rank has left for good.
    pub left: [Word; MAX_RANKS],
    pub reports: [Report; MAX_RANKS],
    /// For each entry, that peer's last two calls.
    pub postings: [[[Pair; CALL_PAIRS]; 2]; ENTRIES],
    pub ports: [[Port; MAX_RANKS]; MAX_CHANNELS],
}

#[device]
#[repr(C)]
pub struct Report {
    pub failure: Failure,
    pub is_ready: Word,
}

/// One channel's counts of slots, to and from one peer.
#[device]
#[repr(C, align(128))]
pub struct Port {
    /// How many the peer has filled here.
    pub tail: Word<u64>,
    /// How many of ours it has emptied.
    pub head: Word<u64>,
    /// This rank's copies of what it has told the peer.
    pub sent: u64,
    pub received: u64,
}

/// The sizes that all the ranks' regions have.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub ranks: u32,
    pub channels: u32,
    pub slot_quads: u32,
    /// Of each half of the LL buffer.
    pub ll_pairs: u32,
    /// A power of two, of at least 4. The LL buffer is wiped once in so many collectives.
    pub wipe_period: u32,
}

#[device]
impl Geometry {
    pub fn ll_half(&self, region: *mut Header, half: u32) -> *mut Pair {
        region
            .wrapping_add(1)
            .cast::<Pair>()
            .wrapping_add((half * self.ll_pairs) as usize)
    }

    /// The first slot of a FIFO into the rank that owns `region`.
    pub fn fifo(&self, region: *mut Header, from: u32, channel: u32) -> *mut Quad {
        let index = (from * self.channels + channel) * SLOTS as u32 * self.slot_quads;
        self.ll_half(region, 2)
            .cast::<Quad>()
            .wrapping_add(index as usize)
    }

    pub fn bytes(&self) -> usize {
        let fifos = (self.ranks * self.channels) as usize * SLOTS * self.slot_quads as usize;
        size_of::<Header>() + (2 * self.ll_pairs as usize + fifos) * QUAD_BYTES
    }
}
