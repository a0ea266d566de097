//! Threads that go past a barrier or a collective which others wait at.
//!
//! A thread that has ended is not waited for, so such a kernel does not hang, and returning early
//! is allowed. What gives the fault away is that the thread, before it ended, accessed memory in
//! the code that *follows* the barrier.
//!
//! In a loop, an early return and the loop's own end look alike. There a thread that ends with
//! `exit` is taken to have left on purpose, and one that ends with `ret` to have run on.

use super::sequel::{Sequel, sequel};
use super::{BlockChecks, LaunchChecks};
use crate::program::Op;

/// A thread that went past, and the op that shows it.
pub struct Skipped {
    pub rank: usize,
    pub op: usize,
}

impl BlockChecks {
    /// Looks for one among the `threads` that should meet at the op `at`, each with the op that it
    /// stopped at.
    ///
    /// An access inside the barrier's loop counts only at their first meeting there. Later, it may
    /// be from an earlier round.
    pub fn skipped(
        &mut self,
        launch: &mut LaunchChecks,
        ops: &[Op],
        (at, warp): (usize, usize),
        threads: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Option<Skipped> {
        let is_first = self.met_at.insert((at, warp));
        let accesses = threads.filter_map(|(rank, stop)| {
            let early = if let Op::Exit { early } = ops[stop] {
                Some(early)
            } else {
                None
            };
            Some((rank, self.last_accesses[rank]? as usize, early))
        });
        let mut ended = accesses
            .clone()
            .filter_map(|(rank, op, early)| Some((rank, op, early?)))
            .peekable();
        ended.peek()?;
        let Sequel {
            follows,
            is_beyond,
            is_in_loop,
        } = launch.sequels.entry(at).or_insert_with(|| sequel(ops, at));
        let is_fresh = is_first
            && accesses
                .filter(|(.., early)| early.is_none())
                .all(|(_, op, _)| !follows[op]);
        let went_past = |op: usize| is_beyond[op] || (is_fresh && follows[op]);
        ended
            .find(|&(_, op, early)| !(early && *is_in_loop) && went_past(op))
            .map(|(rank, op, _)| Skipped { rank, op })
    }
}
