//! Which algorithm a call uses, and on how many blocks. Every rank works out the same.

use crate::device::algorithms::share;
use crate::device::call::{Collective, Method};
use crate::device::link::ll_share;
use crate::device::ll;
use crate::device::region::Geometry;
use crate::device::span::{QUAD_BYTES, quads, unit_len};
use crate::device::step::THREADS_FOR_SIGNALLER;
use crate::options::{Algorithm, Tuning};
use warpsmith_device::warp;

/// With fewer, the ring has so few hops that it is faster.
const RANKS_FOR_TWO_SHOTS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub method: Method,
    pub blocks: usize,
    pub threads: usize,
    /// How many elements of each part a block of a ring takes.
    pub piece: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Planner {
    pub geometry: Geometry,
    pub tuning: Tuning,
    pub algorithm: Algorithm,
}

impl Planner {
    /// For `count` elements of `T`, which travel as `Partial` until they are reduced.
    pub fn plan<T, Partial>(&self, collective: Collective, count: usize) -> Plan {
        let ranks = self.geometry.ranks as usize;
        let room = self.geometry.ll_pairs as usize;
        let units = |len: usize| len.div_ceil(unit_len::<T>());
        let width = quads::<T, T>();
        let chunk = |len| {
            if collective == Collective::AllReduce {
                share::<T>(len, ranks).min(len)
            } else {
                len
            }
        };
        let spread = |method, units| self.spread::<T>(method, units, count);

        // Each rank receives this many pairs in a round of one shot.
        let round = |len| ll::pairs(units(len), width).saturating_mul(ranks);
        let is_scattered = matches!(
            collective,
            Collective::ReduceScatter | Collective::AllGather | Collective::AllToAll
        );
        let one_shot = if is_scattered {
            room
        } else {
            room.min(2 * self.tuning.one_shot_bytes / QUAD_BYTES)
        };
        if ranks == 1 {
            return spread(Method::Alone, units(count));
        } else if self.algorithm == Algorithm::Automatic && round(count) <= one_shot {
            return spread(Method::OneShot, units(count));
        } else if self.algorithm == Algorithm::Automatic
            && collective == Collective::AllReduce
            && ranks >= RANKS_FOR_TWO_SHOTS
            && 2 * round(share::<T>(count, ranks)) <= room
        {
            return spread(Method::TwoShot, units(share::<T>(count, ranks)));
        }

        let low_latency = spread(Method::Ll, units(chunk(count)));
        let partial = quads::<T, Partial>();
        let received = match collective {
            Collective::AllReduce => (ranks - 1) * (partial + width),
            Collective::ReduceScatter | Collective::AllGather => (ranks - 1) * partial,
            _ => partial,
        };
        let fits = ll::pairs(units(chunk(low_latency.piece)), received)
            <= ll_share(room as u32, low_latency.blocks as u32);
        if fits && collective != Collective::AllToAll {
            low_latency
        } else {
            spread(Method::Fifo, units(chunk(count)))
        }
    }

    /// How many blocks move so many bytes to one peer. They leave half of the channels for the
    /// other direction.
    pub fn transfer_blocks(&self, bytes: usize) -> usize {
        bytes
            .div_ceil(self.tuning.threads * QUAD_BYTES)
            .clamp(1, self.geometry.channels as usize / 2)
    }

    /// The size of a block that moves so many units in a step through a FIFO.
    pub fn fifo_threads(&self, units: usize) -> usize {
        let workers = units
            .clamp(1, self.tuning.threads)
            .next_multiple_of(warp::SIZE);
        let signallers = if workers + warp::SIZE >= THREADS_FOR_SIGNALLER {
            warp::SIZE
        } else {
            0
        };
        (workers + signallers).min(self.tuning.threads)
    }

    /// Shares a step of so many units among blocks.
    fn spread<T>(&self, method: Method, units: usize, count: usize) -> Plan {
        let blocks = units
            .div_ceil(self.tuning.units_per_block)
            .clamp(1, self.geometry.channels as usize);
        let threads = match (method, units.div_ceil(blocks)) {
            (Method::Fifo, units) => self.fifo_threads(units),
            (_, units) => units
                .clamp(1, self.tuning.threads)
                .next_multiple_of(warp::SIZE),
        };
        Plan {
            method,
            blocks,
            threads,
            piece: share::<T>(count, blocks),
        }
    }
}
