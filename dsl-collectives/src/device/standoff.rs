//! Finds ranks that each wait in a `send` or a `recv` for the next to make its call, as when all
//! send first.
//!
//! A rank that has waited for a while says which call it waits for. That holds for as long as its
//! peer has not posted the call, which any rank can check. None of the ranks in a cycle of such
//! waits can ever post another.

use super::ll;
use super::region::{CALL_PAIRS, ENTRIES, Header};
use super::session::Session;
use crate::MAX_RANKS;
use warpsmith_device::atomic::Relaxed;
use warpsmith_macros::device;

/// The rank that this one is held up by, if it has said so and that is still true.
///
/// # Safety
/// It is a peer's header.
#[device]
unsafe fn holding_up(header: *mut Header) -> Option<u32> {
    // SAFETY: the caller vouches for it.
    let header = unsafe { &*header };
    let awaited = header.awaited_call.load(Relaxed);
    let entry = (awaited as usize & 0xff).checked_sub(1)? % ENTRIES;
    let count = (awaited >> 32) as u32;
    // SAFETY: it is in the header.
    let (_, is_posted) = unsafe {
        ll::load(
            &header.postings[entry][count as usize % 2][CALL_PAIRS - 1],
            count,
            false,
        )
    };
    let is_pending = !is_posted && header.met[entry].load(Relaxed).wrapping_add(1) == count;
    is_pending.then_some((entry % MAX_RANKS) as u32)
}

#[device]
impl Session<'_> {
    /// Says which call this rank waits for, and gives the entry of that if the wait is part of a
    /// cycle.
    pub fn find_standoff(self) -> Option<usize> {
        let endpoint = self.endpoint;
        let entries = self.open_entries();
        let entry = (0..ENTRIES)
            .find(|&entry| entries >> entry & 1 != 0 && self.posted(entry).is_none())?;
        endpoint.header().awaited_call.store(
            u64::from(self.count(entry)) << 32 | (entry as u64 + 1),
            Relaxed,
        );
        // The second lap shows that each wait has lasted since the first, and so that all were
        // there at once.
        let own = endpoint.place() as u32;
        let mut rank = own;
        let mut laps = 0;
        for _ in 0..2 * endpoint.places() {
            // SAFETY: it is a peer's header.
            rank = unsafe { holding_up(endpoint.peer(rank)) }?;
            laps += u32::from(rank == own);
        }
        (laps >= 2).then_some(entry)
    }
}
