//! A block's job in the backward pass: a tile of keys, against all the queries that see them.

use super::super::geometry::{LAST, Tile};
use super::super::schedule::Schedule;
use super::super::tiling::{KEYS, QUERIES};
use super::rows::query_slot;
use warpsmith_device::atomic::{Acquire, Atomic, Relaxed, Release};
use warpsmith_device::{block, shared_array, spin_until, sync_threads};
use warpsmith_macros::device;

#[device]
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub schedule: Schedule<'a>,
    pub keys: Tile,
    /// The first, if there is one, hands out the jobs. There are no others if the jobs add to Q's
    /// gradient in any order. Otherwise each has one more than the last tile of keys that has added
    /// to its queries.
    counters: &'a [Atomic<u32>],
}

#[device]
impl<'a> Job<'a> {
    /// This block's job, if it has one. Every thread calls it.
    pub fn take(schedule: Schedule<'a>, counters: &'a [Atomic<u32>]) -> Option<Self> {
        let mut number = block::index() as u32;
        // A job waits only for earlier ones, and this makes sure that those have started.
        if let Some(counter) = counters.first() {
            let taken = shared_array::<u32, 1>();
            if block::thread_rank() == 0 {
                taken[0] = counter.fetch_add(1, Relaxed);
            }
            sync_threads();
            number = taken[0];
        }
        let parts = schedule.tiling.parts() as u32;
        let geometry = schedule.geometry;
        let mut keys = schedule.job(number, geometry.heads / geometry.group.max(1) * parts)?;
        keys.part = keys.heads[0] % parts;
        keys.heads[KEYS] = keys.heads[0] / parts;
        Some(Self {
            schedule,
            keys,
            counters,
        })
    }

    /// Whether any query sees its keys.
    pub fn has_tiles(&self) -> bool {
        self.schedule.tiles(self.keys).next().is_some()
    }

    /// Visits its tiles, for each head of queries that shares its keys.
    pub fn for_each_tile(&self, mut visit: impl FnMut(Tile)) {
        let group = self.schedule.geometry.group;
        for head in 0..group {
            for mut tile in self.schedule.tiles(self.keys) {
                tile.heads[QUERIES] = self.keys.heads[KEYS] * group + head;
                tile.flags &= if head + 1 < group { !LAST } else { u32::MAX };
                visit(tile);
            }
        }
    }

    fn turn(&self, tile: &Tile) -> Option<&Atomic<u32>> {
        let parts = self.schedule.tiling.parts();
        self.counters
            .get(1 + query_slot(&self.schedule, tile) * parts + tile.part as usize)
    }

    /// Whether jobs with these counters take turns to add to Q's gradient.
    pub fn takes_turns(counters: &[Atomic<u32>]) -> bool {
        counters.len() > 1
    }

    /// If they do, waits until those with earlier keys have added to a tile's queries.
    pub fn wait_for_turn(&self, tile: &Tile) {
        let Some(turn) = self.turn(tile) else {
            return;
        };
        let mut earlier = self.schedule.met(tile, QUERIES).start..tile.index[KEYS];
        let has_added = |keys: &u32| {
            self.schedule
                .is_computed(&tile.sequence, *keys, tile.index[QUERIES])
        };
        if let Some(keys) = earlier.rfind(has_added) {
            spin_until(|| turn.load(Acquire) == keys + 1);
        }
    }

    /// If they do, lets the next add to a tile's queries.
    pub fn pass_turn(&self, tile: &Tile) {
        if let Some(turn) = self.turn(tile) {
            turn.store(tile.index[KEYS] + 1, Release);
        }
    }
}
