//! Collectives in which every rank writes straight to every other, for messages that are too small
//! to repay a ring's hops.
//!
//! They use the LL buffer. A thread has the same unit of every part, so they also work in place.

use super::ll;
use super::ll::Parcel;
use super::reduction::Reduction;
use super::region::Header;
use super::session::{Outcome, Session};
use super::span::{Quad, Span, assign, finish, fold, quads, registers};
use std::marker::PhantomData;
use std::ops::Range;
use warpsmith_core::Pod;
use warpsmith_device::grid_stride;
use warpsmith_macros::device;

/// How many quads a thread has in flight, from or for several ranks.
const QUADS_IN_FLIGHT: usize = 4;

/// What a round has for each rank.
#[device]
#[derive(Clone, Copy)]
pub enum Parts<T: Pod> {
    /// The same for all.
    Whole(Span<T>),
    /// So many elements each, in the order of the ranks.
    Split(Span<T>, usize),
}

#[device]
impl<T: Pod> Parts<T> {
    pub fn of(self, rank: u32) -> Span<T> {
        match self {
            Self::Whole(data) => data,
            Self::Split(data, len) => data.part(rank as usize * len, len),
        }
    }
}

/// One round, with a parcel of the same size from each rank to each.
#[device]
#[derive(Clone, Copy)]
pub struct Round<'a, T> {
    session: Session<'a>,
    units: usize,
    /// Where its parcels start in each rank's half of the LL buffer.
    offset: usize,
    element: PhantomData<T>,
}

#[device]
impl<'a, T: Pod> Round<'a, T> {
    /// The `number`th of a call's rounds, from 0.
    pub fn new(session: Session<'a>, units: usize, number: usize) -> Self {
        let geometry = session.endpoint.geometry;
        let pairs = ll::pairs(units, quads::<T, T>());
        let offset = |number| number * geometry.ranks as usize * pairs;
        assert!(offset(number + 1) <= geometry.ll_pairs as usize);
        Self {
            session,
            units,
            offset: offset(number),
            element: PhantomData,
        }
    }

    fn parcel(self, region: *mut Header, from: u32) -> Parcel {
        let offset = self.offset + from as usize * ll::pairs(self.units, quads::<T, T>());
        Parcel {
            start: self.session.ll_half(region).wrapping_add(offset),
            units: self.units as u32,
            flag: self.session.flag(),
        }
    }

    /// Calls `load` and then `using` for each of some ranks, a few at a time so that the loads
    /// overlap. `load` tells whether its unit was there.
    fn each(
        self,
        ranks: Range<u32>,
        load: impl Fn(u32, &mut [Quad]) -> bool,
        mut using: impl FnMut(u32, &[Quad]),
    ) -> Outcome {
        let width = quads::<T, T>();
        let batch = (QUADS_IN_FLIGHT / width).max(1);
        for first in (ranks.start..ranks.end).step_by(batch) {
            let units = registers(batch * width);
            let mut wait = self.session.wait();
            loop {
                let mut missing = None;
                #[unroll]
                for index in 0..batch {
                    let rank = (first + index as u32).min(ranks.end - 1);
                    let is_there = load(rank, &mut units[index * width..][..width]);
                    missing = if is_there { missing } else { Some(rank) };
                }
                let Some(peer) = missing else { break };
                wait.go_on(peer)?;
            }
            #[unroll]
            for index in 0..batch {
                if first + (index as u32) < ranks.end {
                    using(first + index as u32, &units[index * width..][..width]);
                }
            }
        }
        Ok(())
    }

    fn receive(self, from: Range<u32>, unit: usize, using: impl FnMut(u32, &[Quad])) -> Outcome {
        let own = self.session.endpoint.region();
        // SAFETY: `new` found room for a parcel from each rank.
        self.each(
            from,
            |rank, quads| unsafe { self.parcel(own, rank).try_receive(unit as u32, quads) },
            using,
        )
    }

    /// Sends each of some ranks its part.
    pub fn scatter(self, to: Range<u32>, parts: Parts<T>) -> Outcome {
        let endpoint = self.session.endpoint;
        for unit in grid_stride(self.units) {
            let load = |rank, quads: &mut [Quad]| {
                parts.of(rank).load(unit, quads);
                true
            };
            // SAFETY: `new` found room for a parcel from each rank.
            self.each(to.start..to.end, load, |rank, quads| unsafe {
                self.parcel(endpoint.peer(rank), endpoint.behind(0))
                    .send(unit as u32, quads);
            })?;
        }
        Ok(())
    }

    /// Puts what each of some ranks has sent in its part.
    pub fn gather(self, from: Range<u32>, parts: Parts<T>) -> Outcome {
        for unit in grid_stride(self.units) {
            self.receive(from.start..from.end, unit, |rank, quads| {
                parts.of(rank).store(unit, quads)
            })?;
        }
        Ok(())
    }

    /// Reduces what all have sent, in the order of the ranks, so that each gets the same bits.
    pub fn reduce<R: Reduction<T>>(self, output: Span<T>, reduction: &R) -> Outcome {
        let ranks = self.session.endpoint.geometry.ranks;
        for unit in grid_stride(output.units().min(self.units)) {
            let partial = registers(quads::<T, R::Partial>());
            let len = output.len_of(unit);
            self.receive(0..ranks, unit, |rank, theirs| match rank {
                0 => assign(
                    partial,
                    fold((reduction, ranks), (None, theirs, len), false),
                ),
                _ => {
                    let combined = fold((reduction, ranks), (Some(partial), theirs, len), false);
                    assign(partial, combined);
                }
            })?;
            output.store(unit, finish((reduction, ranks), partial, len));
        }
        Ok(())
    }
}
