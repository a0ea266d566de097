//! Loads, stores and atomics.

use super::Step;
use super::mbarrier::Mbarriers;
use crate::check::{Element, Kind, Witness};
use crate::exec::Monitor;
use crate::fault::Faulty;
use crate::memory::{Intent, Space, Verb, View};
use crate::program::{Access, Atomic, Reg, Registers};
use crate::{Fault, FaultKind};

/// What an access needs beside its operands.
pub struct Surroundings<'a, 'w> {
    pub view: View<'a>,
    pub monitor: &'a mut Monitor,
    /// Those of each block of the cluster, and this block's place among them.
    pub mbarriers: (&'a mut [Mbarriers], usize),
    /// `None` with the checks off.
    pub witness: Option<Witness<'w>>,
}

fn truncate(word: u64, bytes: usize) -> u64 {
    word & u64::MAX >> (64 - 8 * bytes)
}

impl Surroundings<'_, '_> {
    #[inline(always)]
    pub fn load(
        &mut self,
        op: usize,
        access: &Access,
        to: &[Reg],
        r: &mut Registers,
    ) -> Faulty<Step> {
        // With the shape a constant and nothing to check, a load takes a third of the time.
        let done = match (to, access.element.bits) {
            _ if access.strength.is_some()
                || self.witness.is_some() && access.space != Space::Parameter =>
            {
                None
            }
            (&[a], 32) => self.load_directly::<4, _>(access, [a], r),
            (&[a], 64) => self.load_directly::<8, _>(access, [a], r),
            (&[a, b], 32) => self.load_directly::<4, _>(access, [a, b], r),
            (&[a, b, c, d], 32) => self.load_directly::<4, _>(access, [a, b, c, d], r),
            _ => None,
        };
        if done.is_some() {
            Ok(Step::Next)
        } else {
            self.load_any(op, access, to, r)
        }
    }

    #[inline(always)]
    fn load_directly<const SIZE: usize, const N: usize>(
        &self,
        access: &Access,
        to: [Reg; N],
        r: &mut Registers,
    ) -> Option<()> {
        let intent = Intent {
            verb: Verb::Read,
            bytes: SIZE * N,
        };
        let span = self
            .view
            .direct(access.space, access.address.resolve(r), intent)?;
        let is_signed = SIZE == 4 && access.element.is_signed();
        for (index, reg) in to.into_iter().enumerate() {
            let word = span.load(index, SIZE);
            r[reg] = if is_signed { word as i32 as u64 } else { word };
        }
        Some(())
    }

    #[inline(never)]
    fn load_any(
        &mut self,
        op: usize,
        access: &Access,
        to: &[Reg],
        r: &mut Registers,
    ) -> Faulty<Step> {
        let size = access.element.bytes();
        let intent = Intent {
            verb: Verb::Read,
            bytes: size * to.len(),
        };
        let place = self
            .view
            .locate(access.space, access.address.resolve(r), intent)?;
        self.monitor.events.read_pinned |= place.pinned;
        let Some(strength) = access.strength.filter(|_| place.is_shared_by_threads()) else {
            if let Some(witness) = &mut self.witness {
                witness.access(&place, op, Kind::Read, || false)?;
            }
            for (index, &reg) in to.iter().enumerate() {
                r[reg] = access.element.extend(place.span.load(index, size));
            }
            return Ok(Step::Next);
        };
        for (index, &reg) in to.iter().enumerate() {
            let mut value = place.span.load(index, size);
            if let Some(witness) = &mut self.witness {
                value =
                    witness.atomic_load(&Element::of(&place, index, size, op, strength), value)?;
            }
            r[reg] = access.element.extend(value);
        }
        self.monitor.poll(place.address);
        Ok(Step::Poll)
    }

    #[inline(always)]
    pub fn store(
        &mut self,
        op: usize,
        access: &Access,
        from: &[Reg],
        r: &Registers,
    ) -> Faulty<Step> {
        if let (&[from], 32, None) = (from, access.element.bits, &self.witness)
            && let Some(span) = self.view.direct(
                access.space,
                access.address.resolve(r),
                Intent {
                    verb: Verb::Write,
                    bytes: 4,
                },
            )
        {
            self.monitor.events.progress |= span.store(0, 4, r[from]);
            return Ok(Step::Next);
        }
        self.store_any(op, access, from, r)
    }

    #[inline(never)]
    fn store_any(
        &mut self,
        op: usize,
        access: &Access,
        from: &[Reg],
        r: &Registers,
    ) -> Faulty<Step> {
        let size = access.element.bytes();
        let intent = Intent {
            verb: Verb::Write,
            bytes: size * from.len(),
        };
        let place = self
            .view
            .locate(access.space, access.address.resolve(r), intent)?;
        let mut step = Step::Next;
        if let Some(witness) = self
            .witness
            .as_mut()
            .filter(|_| place.is_shared_by_threads())
        {
            let values = || {
                from.iter().enumerate().map(|(index, &reg)| {
                    (index, place.span.load(index, size), truncate(r[reg], size))
                })
            };
            if let Some(strength) = access.strength {
                for (index, old, new) in values() {
                    witness.atomic_store(
                        &Element::of(&place, index, size, op, strength),
                        old,
                        new,
                    )?;
                }
                step = Step::Yield;
            } else {
                witness.access(&place, op, Kind::Write, || {
                    values().all(|(_, old, new)| old == new)
                })?;
            }
        }
        for (index, &reg) in from.iter().enumerate() {
            // Local memory can wake no other thread: it is part of this one's state.
            self.monitor.events.progress |=
                place.span.store(index, size, r[reg]) & (place.space != Space::Local);
        }
        Ok(step)
    }

    #[inline(never)]
    pub fn update(&mut self, op: usize, atomic: &Atomic, r: &mut Registers) -> Faulty<Step> {
        let Atomic {
            access,
            old,
            operands,
            update,
        } = atomic;
        let size = access.element.bytes();
        let operands = operands.map(|reg| r[reg]);
        let place = self.view.locate(
            access.space,
            access.address.resolve(r),
            Intent {
                verb: Verb::Update,
                bytes: size,
            },
        )?;
        if place.space == Space::Local {
            return Err(Fault::new(
                FaultKind::Trap,
                "an atomic update of local memory, which has no atomics",
            ));
        }
        let update = |value| truncate(update(value, operands, place.space), size);
        let (previous, changed) = place.span.update(0, size, update);
        self.monitor.events.progress |= changed;
        if let (Some(witness), Some(strength)) = (&mut self.witness, access.strength) {
            witness.atomic_update(
                &Element::of(&place, 0, size, op, strength),
                previous,
                update(previous),
                old.is_some(),
            )?;
        }
        let Some(old) = *old else {
            return Ok(Step::Next);
        };
        r[old] = previous;
        self.monitor.events.read_pinned |= place.pinned;
        self.monitor.poll(place.address);
        Ok(Step::Poll)
    }
}
