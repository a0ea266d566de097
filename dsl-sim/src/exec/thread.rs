//! The interpreter: one turn of one thread.

use std::sync::atomic::{Ordering, fence};

use super::Monitor;
use super::async_copy::Copies;
use crate::fault::Faulty;
use crate::memory::{Intent, Space, Verb, View};
use crate::program::{Access, Atomic, Barrier, Collective, Op, Reg, Registers, Scope};
use crate::types::holds;
use crate::{Fault, FaultKind};

/// The most backward branches in a turn.
const QUANTUM: u32 = 1024;
/// The most that are left after a sleep or a look at the clock: enough to get round to the load being waited on.
const QUANTUM_WHILE_WAITING: u32 = 2;

#[derive(Clone, Default)]
pub struct Thread {
    /// The op that the next turn starts with.
    pub next: usize,
    /// The op that ended the last turn.
    pub at: usize,
    pub exited: bool,
    /// A hash of the thread's state, if it has not run since that was taken.
    pub fingerprint: Option<u64>,
    copies: Copies,
}

/// Why a turn ended.
pub enum Stop<'p> {
    Quantum,
    Poll,
    Barrier(&'p Barrier),
    Collective(&'p Collective),
    ActiveMask,
    Exit,
}

impl Thread {
    #[inline]
    pub fn run<'p>(
        &mut self,
        ops: &'p [Op],
        mut r: Registers,
        view: &mut View,
        monitor: &mut Monitor,
    ) -> Faulty<Stop<'p>> {
        let (mut pc, mut loops, mut quantum) = (self.next, 0, QUANTUM);
        let mut jumped_to = None;
        let outcome = loop {
            let op = &ops[pc];
            if let Op::Compute(compute) = op {
                compute(Registers(r.0));
                pc += 1;
                continue;
            }
            let step = match op {
                Op::Compute(_) => unreachable!(),
                &Op::Branch { predicate, when, target } if holds(r[predicate]) == when => Ok(Step::Jump(target)),
                Op::Branch { .. } => Ok(Step::Next),
                Op::Switch { index, targets } => switch(r[*index] as u32, targets),
                Op::Load { access, to } => load(access, to, &mut r, view, monitor),
                Op::Store { access, from } => store(access, from, &r, view, monitor),
                Op::Atomic(atomic) => update(atomic, &mut r, view, monitor),
                Op::AsyncCopy(copy) => self.copies.start(copy, &r, view).map(|()| Step::Next),
                Op::CommitCopies => {
                    self.copies.commit();
                    Ok(Step::Next)
                }
                Op::WaitForCopies { pending } => self.copies.wait(*pending, view).map(|landed| {
                    monitor.events.progress |= landed;
                    Step::Next
                }),
                Op::Fence(scope) => {
                    // Simulated threads see each other's accesses in order. Only the host can tell.
                    if *scope == Scope::System {
                        fence(Ordering::SeqCst);
                    }
                    Ok(Step::Next)
                }
                Op::Clock(to) => {
                    r[*to] = monitor.read_clock();
                    Ok(Step::Wait)
                }
                Op::Sleep => Ok(Step::Wait),
                Op::Barrier(barrier) => break Ok(Stop::Barrier(barrier)),
                Op::Collective(collective) => break Ok(Stop::Collective(collective)),
                Op::ActiveMask(_) => break Ok(Stop::ActiveMask),
                Op::Exit => break Ok(Stop::Exit),
                Op::Trap => Err(Fault::new(FaultKind::Trap, "the kernel executed a trap")),
            };
            match step {
                Ok(Step::Next) => pc += 1,
                Ok(Step::Jump(target)) => {
                    loops += u32::from(target <= pc);
                    if loops == quantum {
                        jumped_to = Some(target);
                        break Ok(if quantum < QUANTUM { Stop::Poll } else { Stop::Quantum });
                    }
                    pc = target;
                }
                Ok(Step::Wait) => {
                    quantum = quantum.min(loops + QUANTUM_WHILE_WAITING);
                    pc += 1;
                }
                Ok(Step::Poll) => break Ok(Stop::Poll),
                Err(fault) => break Err(fault),
            }
        };
        monitor.events.effort += u64::from(loops) + 1;
        (self.next, self.at, self.fingerprint) = (jumped_to.unwrap_or(pc + 1), pc, None);
        outcome
    }
}

/// Where a thread goes after an op.
enum Step {
    Next,
    Jump(usize),
    /// On, but not for long.
    Wait,
    /// On, once the other threads have had a turn.
    Poll,
}

fn switch(index: u32, targets: &[usize]) -> Faulty<Step> {
    targets.get(index as usize).map(|&target| Step::Jump(target)).ok_or_else(|| {
        Fault::new(FaultKind::Trap, format!("`brx.idx` has the index {index} into {} targets", targets.len()))
    })
}

#[inline(always)]
fn load(access: &Access, to: &[Reg], r: &mut Registers, view: &mut View, monitor: &mut Monitor) -> Faulty<Step> {
    let size = access.element.bytes();
    let intent = Intent { verb: Verb::Read, bytes: size * to.len() };
    let place = view.locate(access.space, access.address.resolve(r), intent)?;
    for (index, &reg) in to.iter().enumerate() {
        r[reg] = access.element.extend(place.span.load(index, size));
    }
    monitor.events.read_pinned |= place.pinned;
    if access.strength.is_none() || place.space == Space::Local {
        return Ok(Step::Next);
    }
    monitor.poll(place.address);
    Ok(Step::Poll)
}

#[inline(always)]
fn store(access: &Access, from: &[Reg], r: &Registers, view: &mut View, monitor: &mut Monitor) -> Faulty<Step> {
    let size = access.element.bytes();
    let intent = Intent { verb: Verb::Write, bytes: size * from.len() };
    let place = view.locate(access.space, access.address.resolve(r), intent)?;
    for (index, &reg) in from.iter().enumerate() {
        // Local memory can wake no other thread: it is part of this one's state.
        monitor.events.progress |= place.span.store(index, size, r[reg]) & (place.space != Space::Local);
    }
    Ok(Step::Next)
}

fn update(atomic: &Atomic, r: &mut Registers, view: &mut View, monitor: &mut Monitor) -> Faulty<Step> {
    let Atomic { access, old, operands, update } = atomic;
    let size = access.element.bytes();
    let place = view.locate(access.space, access.address.resolve(r), Intent { verb: Verb::Update, bytes: size })?;
    if place.space == Space::Local {
        return Err(Fault::new(FaultKind::Trap, "an atomic update of local memory, which has no atomics"));
    }
    let operands = operands.map(|reg| r[reg]);
    let (previous, changed) = place.span.update(0, size, |value| update(value, operands, place.space));
    monitor.events.progress |= changed;
    let Some(old) = *old else { return Ok(Step::Next) };
    r[old] = previous;
    monitor.events.read_pinned |= place.pinned;
    monitor.poll(place.address);
    Ok(Step::Poll)
}
