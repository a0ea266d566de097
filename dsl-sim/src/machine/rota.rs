//! The streams that have work, and the order in which they take turns.
//!
//! A stream that waits for another of the machine's is set aside, so that a round costs only as
//! much as can run in it.

use super::stream::Stream;
use super::{Board, Work};
use crate::check::Clock;
use crate::exec::Grid;
use crate::exec::world::World;
use crate::options::StreamId;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A stream's place in each round. It keeps that for as long as it has work.
type Turn = u64;

#[derive(Default)]
pub struct Rota {
    /// Those that a round looks at.
    awake: BTreeMap<Turn, Box<Stream>>,
    /// Those that wait for a signal of this machine's.
    asleep: FxHashMap<Turn, Box<Stream>>,
    /// Which of those wait for each signal, by its identity.
    sleepers: FxHashMap<usize, Vec<Turn>>,
    turns: FxHashMap<StreamId, Turn>,
    last_turn: Turn,
    /// How many launches each stream without work has had.
    launches: FxHashMap<StreamId, u64>,
}

impl Rota {
    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    pub fn enqueue(&mut self, id: StreamId, work: (Work, Clock)) {
        let turn = *self.turns.entry(id).or_insert_with(|| {
            self.last_turn += 1;
            self.last_turn
        });
        let launches = self.launches.remove(&id).unwrap_or(0);
        let stream = self.asleep.get_mut(&turn).unwrap_or_else(|| {
            self.awake
                .entry(turn)
                .or_insert_with(|| Box::new(Stream::new(id, launches)))
        });
        stream.queue.push_back(work);
    }

    /// Steps each stream that can, and returns whether there was one.
    pub fn round(&mut self, world: &mut World, board: &Arc<Board>) -> bool {
        let is_alone = self.turns.len() == 1;
        let mut has_stepped = false;
        let mut next = 0;
        while let Some((&turn, stream)) = self.awake.range_mut(next..).next() {
            next = turn + 1;
            if let Some(signal) = stream.awaited() {
                if signal.is_of(board) {
                    let sleepers = self.sleepers.entry(signal.identity()).or_default();
                    sleepers.push(turn);
                    self.asleep.extend(self.awake.remove_entry(&turn));
                }
                continue;
            }
            let fired = stream.next_signal().map(|signal| signal.identity());
            // A deadlock empties the streams that it ends.
            if !stream.is_empty() {
                stream.step(world, board, is_alone);
                has_stepped = true;
            }
            if stream.is_empty() {
                self.launches.insert(stream.id, stream.launches);
                self.turns.remove(&stream.id);
                self.awake.remove(&turn);
            }
            let woken = fired.and_then(|signal| self.sleepers.remove(&signal));
            for turn in woken.unwrap_or_default() {
                self.awake.extend(self.asleep.remove_entry(&turn));
            }
        }
        has_stepped
    }

    /// The streams that may be running a kernel.
    pub fn awake(&mut self) -> impl Iterator<Item = &mut Stream> {
        self.awake.values_mut().map(Box::as_mut)
    }

    /// The kernels that are running.
    pub fn grids(&mut self) -> impl Iterator<Item = &mut Grid> {
        self.awake().filter_map(|stream| stream.grid.as_mut())
    }
}
