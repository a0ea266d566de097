//! How the threads of a block move one step's units.

use super::fifo::Fifo;
use super::ll::Parcel;
use super::session::{Outcome, Session, agree};
use super::span::{Quad, Span, quads, registers, unit_len};
use warpsmith_core::Pod;
use warpsmith_device::atomic::{Release, System, fence};
use warpsmith_device::cache::CacheGlobal;
use warpsmith_device::{block, global, warp};
use warpsmith_macros::device;

/// Data is split at multiples of this many units, so that warps touch whole lines.
pub const LINE_UNITS: usize = 8;
/// How many times the size of an element its partial result can be.
pub const MAX_WIDENING: usize = 4;
/// How many slots one step can fill. A peer works on the first while this rank fills the second.
pub const SLOTS_PER_STEP: usize = 2;
/// How many quads of each source a thread has in flight. With these, 15 warps fill a slot in one
/// go.
const QUADS_IN_FLIGHT: usize = 5;
/// In a block of at least this size, the last warp moves no data: it only fences and signals, while
/// the others go on.
pub const THREADS_FOR_SIGNALLER: usize = 128;

/// What one step does with each unit. Which parts it has is known when the kernel is compiled.
#[device]
#[derive(Clone, Copy)]
pub struct Step<T> {
    /// How many quads come from the previous rank, or 0.
    pub receives: usize,
    pub source: Option<Span<T>>,
    pub target: Option<Span<T>>,
    /// How many go to the next, or 0.
    pub sends: usize,
    pub len: usize,
}

#[device]
impl<T: Pod> Step<T> {
    pub fn units(self) -> usize {
        self.len.div_ceil(unit_len::<T>())
    }

    fn len_of(self, unit: usize) -> usize {
        (self.len - unit * unit_len::<T>()).min(unit_len::<T>())
    }

    fn part(self, start: usize, len: usize) -> Self {
        let len = len.min(self.len - start);
        let [source, target] =
            [self.source, self.target].map(|span| span.map(|span| span.part(start, len)));
        Self {
            source,
            target,
            len,
            ..self
        }
    }

    pub fn through_parcels(
        self,
        session: Session,
        from: u32,
        [incoming, outgoing]: [Parcel; 2],
        make: &impl Fn(&[Quad], &[Quad], usize) -> &'static [Quad],
    ) -> Outcome {
        for unit in (block::thread_rank() as u32..incoming.units).step_by(block::thread_count()) {
            let received = registers(self.receives);
            let own = registers(quads::<T, T>());
            if let Some(source) = self.source {
                source.load(unit as usize, own);
            }
            let mut wait = session.wait();
            // SAFETY: `Link::step` found room for both parcels.
            while !unsafe { incoming.try_receive(unit, received) } {
                wait.go_on(from)?;
            }
            let result = make(received, own, self.len_of(unit as usize));
            // SAFETY: as above.
            unsafe { outgoing.send(unit, &result[..self.sends]) };
            if let Some(target) = self.target {
                target.store(unit as usize, result);
            }
        }
        Ok(())
    }

    /// How many elements go in each slot. Both ends must agree, so it cannot depend on how wide
    /// they are on the way.
    fn slot_len(self, slot_quads: u32) -> usize {
        let units = self.units();
        let slot_quads = slot_quads as usize;
        let is_small = units <= slot_quads / (MAX_WIDENING * quads::<T, T>());
        let units = if is_small {
            units
        } else {
            units.div_ceil(SLOTS_PER_STEP).next_multiple_of(LINE_UNITS)
        };
        let len = self.len;
        assert!(
            units * self.sends.max(self.receives) <= slot_quads,
            "a step of {len} elements is longer than `step_len`"
        );
        units * unit_len::<T>()
    }

    fn wait_for_slots(self, session: Session, incoming: &mut Fifo, outgoing: &mut Fifo) -> Outcome {
        let mut wait = session.wait();
        loop {
            let peer = if self.sends > 0 && !outgoing.is_ready() {
                outgoing.peer
            } else if self.receives > 0 && !incoming.is_ready() {
                incoming.peer
            } else {
                return Ok(());
            };
            wait.go_on(peer)?;
        }
    }

    pub fn through_fifos(
        self,
        session: Session,
        incoming: &mut Fifo,
        outgoing: &mut Fifo,
        make: &impl Fn(&[Quad], &[Quad], usize) -> &'static [Quad],
    ) -> Outcome {
        let thread = block::thread_rank();
        let threads = block::thread_count();
        let workers = if threads >= THREADS_FOR_SIGNALLER {
            (threads - 1) / warp::SIZE * warp::SIZE
        } else {
            threads
        };
        let signals = thread == threads - 1;
        let slot_len = self.slot_len(session.endpoint.geometry.slot_quads);
        let mut start = 0;
        while start < self.len {
            let part = self.part(start, slot_len);
            let mut outcome = Ok(());
            if thread < workers.min(part.units()) {
                outcome = self.wait_for_slots(session, incoming, outgoing);
                if outcome.is_ok() {
                    // SAFETY: a slot has room for the part, and both are this block's until it
                    // signals.
                    unsafe {
                        part.through_slots(
                            (incoming.slot(), outgoing.slot()),
                            (thread as u32, workers as u32),
                            make,
                        )
                    };
                }
            }
            agree(outcome)?;
            if signals {
                fence(Release, System);
            }
            if self.sends > 0 {
                outgoing.advance(signals);
            }
            if self.receives > 0 {
                incoming.advance(signals);
            }
            start += slot_len;
        }
        Ok(())
    }

    /// Reads a unit from a slot, in which the units' first quads lie side by side, and then their
    /// second.
    ///
    /// # Safety
    /// The slot has room for its units.
    unsafe fn receive(self, slot: *const Quad, unit: u32, into: &mut [Quad]) {
        #[unroll]
        for (index, quad) in into.iter_mut().enumerate() {
            let place = index as u32 * self.units() as u32 + unit;
            // SAFETY: the caller vouches for it.
            *quad = global::load(unsafe { &*slot.add(place as usize) }, CacheGlobal);
        }
    }

    /// Writes a unit to a slot, where [`Self::receive`] finds it.
    ///
    /// # Safety
    /// The slot has room for its units.
    unsafe fn send(self, slot: *mut Quad, unit: u32, from: &[Quad]) {
        #[unroll]
        for (index, quad) in from[..self.sends].iter().enumerate() {
            let place = index as u32 * self.units() as u32 + unit;
            // SAFETY: the caller vouches for it.
            global::store(
                unsafe { &mut *slot.add(place as usize) },
                *quad,
                CacheGlobal,
            );
        }
    }

    /// How many of its first units are whole and aligned, in both the source and the target.
    fn aligned_units(self) -> u32 {
        let [source, target] =
            [self.source, self.target].map(|span| span.map_or(usize::MAX, Span::aligned_units));
        source.min(target) as u32
    }

    /// # Safety
    /// Each slot that it uses has room for its units.
    unsafe fn through_slots(
        self,
        (incoming, outgoing): (*const Quad, *mut Quad),
        (worker, workers): (u32, u32),
        make: &impl Fn(&[Quad], &[Quad], usize) -> &'static [Quad],
    ) {
        let units = self.units() as u32;
        let aligned = self.aligned_units();
        let width = quads::<T, T>();
        let batch = (QUADS_IN_FLIGHT / self.receives.max(width)).max(1);
        for first in (worker..aligned).step_by(batch * workers as usize) {
            let received = registers(batch * self.receives);
            let own = registers(batch * width);
            #[unroll]
            for is_loaded in [false, true] {
                #[unroll]
                for index in 0..batch {
                    let unit = first + index as u32 * workers;
                    let received = &mut received[index * self.receives..][..self.receives];
                    let own = &mut own[index * width..][..width];
                    if unit < aligned && !is_loaded {
                        // SAFETY: the caller vouches for it.
                        unsafe { self.receive(incoming, unit, received) };
                        if let Some(source) = self.source {
                            // SAFETY: it is one of the aligned units.
                            unsafe { source.load_aligned(unit as usize, own) };
                        }
                    } else if unit < aligned {
                        let result = make(received, own, unit_len::<T>());
                        // SAFETY: the caller vouches for it.
                        unsafe { self.send(outgoing, unit, result) };
                        if let Some(target) = self.target {
                            // SAFETY: as above.
                            unsafe { target.store_aligned(unit as usize, result) };
                        }
                    }
                }
            }
        }
        for unit in (aligned + worker..units).step_by(workers as usize) {
            let received = registers(self.receives);
            let own = registers(width);
            // SAFETY: the caller vouches for it.
            unsafe { self.receive(incoming, unit, received) };
            if let Some(source) = self.source {
                source.load(unit as usize, own);
            }
            let result = make(received, own, self.len_of(unit as usize));
            // SAFETY: the caller vouches for it.
            unsafe { self.send(outgoing, unit, result) };
            if let Some(target) = self.target {
                target.store(unit as usize, result);
            }
        }
    }
}
